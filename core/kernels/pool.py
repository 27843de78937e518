"""The threads that kernels run on. Work is cut by its size alone, never by the thread count."""

import itertools
import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_ROWS = 16_384
# Arithmetic steps, about 0.2 ms of them. Less than that does not repay waking a thread.
THREADED_WORK = 4_000_000
# Items smaller than this are mostly Python, and threads would only queue for the interpreter.
_THREADED_ITEM_WORK = 400_000


class _Pool:
    def __init__(self, threads: int) -> None:
        self.resize(threads)

    def resize(self, threads: int) -> None:
        self.threads = threads
        self.executor = ThreadPoolExecutor(max(1, threads - 1), "covey-kernel")


_pool = _Pool(cpu_count())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.resize(_pool.threads))


def thread_count() -> int:
    return _pool.threads


def set_thread_count(threads: int) -> None:
    _pool.resize(threads)


def run_each(task: Callable[[Item], Result], items: Sequence[Item], work: float) -> list[Result]:
    """Map `task` over `items`, in order. `work` is roughly the arithmetic steps in all.

    The caller takes items too and never waits for a helper that has not begun, so calls may nest.
    """
    helpers = min(_pool.threads, len(items)) - 1
    if helpers < 1 or work < max(THREADED_WORK, _THREADED_ITEM_WORK * len(items)):
        return [task(item) for item in items]
    results: dict[int, Result] = {}
    turns = itertools.count()

    def drain() -> None:
        while (turn := next(turns)) < len(items):
            results[turn] = task(items[turn])

    # A cancelled call stays queued while the helpers are busy, and must not keep the task's arrays.
    offered = weakref.ref(drain)
    futures = [_pool.executor.submit(_help, offered) for _ in range(helpers)]
    drain()
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[turn] for turn in range(len(items))]


def _help(offered: "weakref.ref[Callable[[], None]]") -> None:
    if drain := offered():
        drain()


def run_blocks(
    task: Callable[[int, int], Result], rows: int, row_work: float, size: int = BLOCK_ROWS
) -> list[Result]:
    """Call `task(start, stop)` on each fixed block of rows."""
    if rows <= size:
        return [task(0, rows)]
    starts = range(0, rows, size)
    return run_each(lambda start: task(start, min(start + size, rows)), starts, rows * row_work)
