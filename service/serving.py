"""Starting the server."""

import gc
import logging
import math
import os
import sys
import tempfile
from contextlib import ExitStack

from service import VERSION
from service.jobs.forking import start_forkserver
from service.logs import start_logging
from service.settings import Settings


def serve(settings: Settings) -> None:
    if settings.is_exposed:
        sys.exit(
            f"covey: anyone who can reach {settings.host} could read and delete everything. Set "
            "COVEY_API_KEYS, or pass --allow-unauthenticated if something else guards it."
        )
    _prepare_folder(settings)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Python would start workers with the current folder on their path, and run any `core` in it.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Large arrays and bodies then take a few huge pages, and not a fault for every 4 kB.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    # polars's allocator would keep large blocks that it has freed, and numpy could not use them.
    os.environ["_RJEM_MALLOC_CONF"] = f"oversize_threshold:{1 << 20},muzzy_decay_ms:0"
    with ExitStack() as stack:
        if settings.workers == 1:
            start_forkserver()
            gc.disable()  # Until the application is imported, which is then a fifth quicker.
        else:
            shared = stack.enter_context(tempfile.TemporaryDirectory(prefix="covey-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        start_logging()
        logging.getLogger("covey").info("Covey %s keeps its data in %s", VERSION, settings.data_dir)
        _listen(settings)


def _prepare_folder(settings: Settings) -> None:
    os.umask(0o077)
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        if not os.access(settings.data_dir, os.W_OK):
            raise PermissionError("it is read-only")
    except OSError as error:
        sys.exit(
            f"covey: cannot keep data in {settings.data_dir}: {error}. Choose a folder with "
            "--data-dir."
        )


def _listen(settings: Settings) -> None:
    import uvicorn

    uvicorn.run(
        "service.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=math.ceil(settings.drain_seconds),
        # Compiling can hold the interpreter for longer than uvicorn's default allows a worker.
        timeout_worker_healthcheck=60,
    )
