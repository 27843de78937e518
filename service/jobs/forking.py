"""Workers are forked from one process that has imported Covey, so a new one costs little."""

import multiprocessing
from multiprocessing import forkserver

import core.kernels.cache  # noqa: F401  (It settles the folder that the workers inherit.)

PROCESSES = multiprocessing.get_context("forkserver")


def start_forkserver() -> None:
    """Returns at once, so its imports can run beside the caller's own."""
    # Imports only: polars and the kernels start threads at first use, and a fork would lose them.
    PROCESSES.set_forkserver_preload(["service.jobs.inside", "service.operations.models"])
    forkserver.ensure_running()
