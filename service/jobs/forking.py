"""Workers are forked from one process that has imported Covey, so a new one costs little."""

import multiprocessing
from multiprocessing import forkserver

from core.kernels.cache import COMPILED

PROCESSES = multiprocessing.get_context("forkserver")


def start_forkserver() -> None:
    """Returns at once, so it loads beside the caller. Before the first compile it does nothing."""
    if COMPILED.exists():
        PROCESSES.set_forkserver_preload(["service.jobs.preload"])
        forkserver.ensure_running()
