"""What a serving process does as it starts and stops."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from types import FrameType

from anyio import to_thread
from fastapi import FastAPI

from core.errors import UnavailableError
from core.kernels.cache import COMPILED
from core.kernels.pool import set_thread_count
from core.warmup import warm_up
from service.jobs.forking import start_forkserver
from service.jobs.upkeep import tidy_forever
from service.logs import start_logging
from service.routes.context import Context
from service.settings import Settings

_log = logging.getLogger("covey")


@asynccontextmanager
async def lifespan(_api: FastAPI) -> AsyncIterator[dict[str, Context]]:
    start_logging()
    start_forkserver()
    settings = Settings()
    if settings.threads:
        set_thread_count(settings.threads)
    context, deadline = await _opened(settings), 0.0

    def begin_to_drain() -> None:
        nonlocal deadline
        context.is_stopping, deadline = True, time.monotonic() + settings.drain_seconds
        context.runner.stop_claiming()

    _when_told_to_stop(begin_to_drain)
    chores = [
        asyncio.create_task(_prepare(context)),
        asyncio.create_task(tidy_forever(context.store, settings)),
    ]
    yield {"context": context}
    for chore in chores:
        chore.cancel()
    await context.runner.stop(max(0.0, deadline - time.monotonic()))
    context.store.database.engine.dispose()


async def _opened(settings: Settings) -> Context:
    """A replica can start before its database does."""
    for _ in range(60):
        try:
            return Context(settings)
        except UnavailableError as error:
            _log.warning("Waiting for the catalog: %s", getattr(error.__cause__, "orig", error))
            await asyncio.sleep(1)
    return Context(settings)


def _when_told_to_stop(act: Callable[[], None]) -> None:
    """uvicorn tells the application only once its last connection has closed."""
    loop = asyncio.get_running_loop()
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(act)
        if callable(usual := handlers[signal.Signals(number)]):
            usual(number, frame)

    for stop in handlers:
        signal.signal(stop, handle)


async def _prepare(context: Context) -> None:
    """Until this process has loaded its own kernels, its workers place small batches too."""
    # What exists by now lives as long as the process, so the collector need not walk it again.
    gc.freeze()
    gc.enable()
    try:
        if not COMPILED.exists():
            _log.info("First start: compiling the kernels for this CPU, once. It takes about 30 s.")
            await to_thread.run_sync(warm_up)
            start_forkserver()
        await context.runner.start()
        context.ready = True
        _log.info("Ready: http://%s:%d/", context.settings.host, context.settings.port)
        await to_thread.run_sync(warm_up)
    except Exception:
        _log.exception("The kernels could not be prepared.")
        return
    gc.freeze()
    context.is_warm = True
