"""Progress that only rises, from parts that run side by side and from loops that settle."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from core.kernels.pool import run_each
from core.progress import advance, reporting_to

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def quiet() -> Iterator[None]:
    """For a part whose own progress says nothing of the whole."""
    with reporting_to(lambda *_: None):
        yield


def paced_each(task: Callable[[Item], Result], items: Sequence[Item], work: float) -> list[Result]:
    """`run_each`, which reports the share of the items done. With no `work`, they run in turn."""
    done: list[None] = []

    def counted(item: Item) -> Result:
        with quiet():
            result = task(item)
        done.append(None)
        advance(len(done) / len(items))
        return result

    return run_each(counted, items, work)


class Settling:
    """Gains shrink about geometrically, so progress is their way down to the goal, in logs."""

    def __init__(self, most_steps: int) -> None:
        self._most_steps, self._steps, self._first, self._share = most_steps, 0, 0.0, 0.0

    def step(self, gain: float, goal: float) -> None:
        self._steps += 1
        self._share = max(self._share, self._steps / self._most_steps)
        if 0 < goal < gain < math.inf:
            self._first = self._first or gain
            whole_way = math.log(self._first) - math.log(goal)
            if gain < self._first:
                self._share = max(self._share, math.log(self._first / gain) / whole_way)
        advance(min(self._share, 1.0))
