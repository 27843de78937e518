"""Watching a server's jobs, processes and files from outside."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.support import eventually, npy

CLOUD = npy(np.random.default_rng(0).random((40_000, 8)))
ENDLESS = {"k": 200, "params.n_init": 1000, "params.tol": 0}
SLOW = {"k": 40, "params.n_init": 12}


def submit(client, options=SLOW, content=CLOUD, path="/fit", **more):
    answer = client.post(path, params=options | {"async": True}, content=content, **more)
    assert answer.status_code == 202, answer.text
    return answer.headers["location"]


def once(client, job, *statuses, **facts):
    def reached():
        found = client.get(job).json()
        is_there = found["status"] in statuses and facts.items() <= found.items()
        assert is_there or found["status"] in ("queued", "running", 503), found
        return is_there and found

    return eventually(reached, 120)


def workers(process):
    """The children of the process that forks them."""
    family = psutil.Process(process.pid).children(recursive=True)
    return [member for member in family if _parent_of(member) not in (process.pid, None)]


def _parent_of(process):
    with suppress(psutil.NoSuchProcess):
        return process.ppid() if process.status() != psutil.STATUS_ZOMBIE else None


def busy_worker(process):
    """The one that holds an upload open."""

    def find():
        for worker in workers(process):
            with suppress(psutil.Error, OSError):
                if any(" (deleted)" in path for path in _open_paths(worker)):
                    return worker
        return None

    return eventually(find)


def _open_paths(worker):
    handles = Path(f"/proc/{worker.pid}/fd").iterdir()
    return [str(handle.readlink()) for handle in handles if int(handle.name) > 2]


def is_gone(process):
    return _parent_of(process) is None


def stored_folders(folder, storage, request):
    if not storage:
        return {path.name for path in (folder / "artifacts").iterdir()}
    prefix = storage["COVEY_STORE_URL"].rpartition("/")[2]
    listed = request.getfixturevalue("s3").bucket.list(prefix).collect()
    return {found["path"].split("/")[1] for found in listed}
