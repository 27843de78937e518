"""Lloyd's algorithm from given centres. O(rows x k x columns) a step at worst, O(rows) memory."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from core.algorithms.pacing import Settling
from core.arrays import UNWEIGHTED, Array, Floats, Labels, Points, weights_of
from core.kernels import lloyd as steps
from core.kernels.distances import nearest_two
from core.kernels.pool import BLOCK_ROWS, Item, Result, run_blocks, run_each
from core.kernels.wide import reassign_wide

_MOST_PARTS = 16
# With fewer rows or less work than this, another part does not repay its handling.
_PART_ROWS = 6000
_PART_WORK = 16_000_000
# A search returns to Python between passes. Below this work in one, threads queue for their turn.
_THREADED_PASS_WORK = 400_000
# Each of these steps fills at least one cluster; they can empty another only by lowering the cost.
_MOST_REFILLS = 100
_PLAIN_STEPS = 4
# From here on, a bound for each row and centre costs less than the distances that it saves.
_WIDE_COLUMNS = 128
# Any stride under 2 still lowers the cost.
_LONG_STRIDE = 1.85


class Rows(NamedTuple):
    """What is clustered. Weights are positive; spherical rows and centres have length 1."""

    points: Points
    weights: Floats = UNWEIGHTED
    spherical: bool = False

    def work(self, k: int) -> int:
        """The arithmetic steps to label one row, with its share of the bookkeeping."""
        return int(self.points.shape[1] + 4) * (k + 16)

    def run_searches(
        self, k: int, search: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Map `search`, which makes many passes over these rows with k centres, over `items`."""
        is_long = len(self.points) * self.work(k) >= _THREADED_PASS_WORK
        return run_each(search, items, np.inf if is_long else 0)


class Solution(NamedTuple):
    centres: Points
    labels: Labels
    gaps: Array
    """Each row's squared distance to its centre."""
    masses: Floats
    costs: Floats
    inertia: float
    n_iter: int
    converged: bool


def rank(points: Points, centres: Points) -> tuple[Labels, Array, Array]:
    """Each row's nearest centre, and its squared distances to the nearest two."""
    labels = np.empty(len(points), np.int32)
    best, second = np.empty(len(points), points.dtype), np.empty(len(points), points.dtype)

    def one_block(start: int, stop: int) -> None:
        block = slice(start, stop)
        nearest_two(points[block], centres, labels[block], best[block], second[block])

    run_blocks(one_block, len(points), Rows(points).work(len(centres)))
    return labels, best, second


def measure(rows: Rows, centres: Points) -> Solution:
    """The rows labelled by these centres, which stay where they are."""
    n, k = len(rows.points), len(centres)
    labels, gaps = np.empty(n, np.int32), np.empty(n, rows.points.dtype)

    def one_block(start: int, stop: int) -> Floats:
        block = slice(start, stop)
        nearest_two(
            rows.points[block], centres, labels[block], gaps[block], np.empty_like(gaps[block])
        )
        return steps.tally(gaps[block], weights_of(rows.weights, block), labels[block], k)

    costs, masses = np.sum(run_blocks(one_block, n, rows.work(k), 2 * BLOCK_ROWS), axis=0)
    return Solution(centres, labels, gaps, masses, costs, float(costs.sum()), 0, False)


def lloyd(
    rows: Rows,
    start: Points,
    max_iter: int,
    least_gain: float,
    *,
    hasty: bool = False,
    paced: bool = False,
) -> Solution:
    """Iterate until a step saves under `least_gain` of the cost. Labels match the last centres.

    A hasty run overshoots the means while they creep, so it can end in another optimum.
    A paced one reports its progress.
    """
    run = _Run(rows, start, Settling(max_iter) if paced else None)
    cost = run.reassign()
    n_iter, converged = 0, False
    if hasty and not rows.spherical and max_iter > 2 * _PLAIN_STEPS:
        n_iter, converged = run.iterate(least_gain * cost, _PLAIN_STEPS)
        if not converged:
            n_iter += run.iterate(least_gain * cost, max_iter - 2 * _PLAIN_STEPS, _LONG_STRIDE)[0]
    while True:
        if not converged:
            more, converged = run.iterate(least_gain * cost, max_iter - n_iter)
            n_iter += more
        solution = run.solution(n_iter, converged)
        # The first cost sets the bar for stopping, and a poor start makes that too easy.
        if not least_gain or n_iter >= max_iter or solution.inertia >= cost / 4:
            return solution
        cost, converged = solution.inertia, False


class _Run:
    """A search makes thousands of runs on a few rows, so one part goes straight to its kernel."""

    def __init__(self, rows: Rows, start: Points, pace: Settling | None) -> None:
        (points, weights, _), (k, columns) = rows, start.shape
        n, self.rows, self.work, self.pace = len(points), rows, rows.work(k), pace
        most = min(_MOST_PARTS, n * self.work // _PART_WORK * 2, n // max(k, _PART_ROWS))
        self.part_rows = -(-n // max(1, most))
        self.centres = start.astype(points.dtype, "C")
        self.drift, self.labels = np.zeros(2 * k + 1), np.empty(n, np.int32)
        self.drift[k] = np.inf
        self.labels.fill(k)
        self.wide = columns >= _WIDE_COLUMNS and 16 <= k <= columns
        expiry = np.zeros((n, k + 1) if self.wide else n, points.dtype)
        self.totals = np.zeros((-(-n // self.part_rows), k, columns + 2))
        self.is_simple = self.part_rows == n and not self.wide
        self.state = (points, weights, self.centres, self.drift, self.labels, expiry)

    def reassign(self) -> float:
        if self.is_simple:
            return steps.reassign(*self.state, self.totals[0], 0, self.part_rows)
        points, weights, centres, drift, labels, bounds = self.state
        kernel = reassign_wide if self.wide else steps.reassign
        drift = drift[len(centres) + 1 :].astype(points.dtype) if self.wide else drift

        def one_part(start: int, stop: int) -> float:
            totals = self.totals[start // self.part_rows]
            return kernel(points, weights, centres, drift, labels, bounds, totals, start, stop)

        return sum(run_blocks(one_part, len(self.labels), self.work, self.part_rows))

    def iterate(self, least_saving: float, max_iter: int, stride: float = 1.0) -> tuple[int, bool]:
        points, _, spherical = self.rows
        if self.is_simple:
            return steps.iterate(
                *self.state, self.totals, spherical, stride, least_saving, max_iter
            )
        for step in range(max_iter):
            saved = steps.recentre(
                points, self.labels, self.totals, spherical, stride, self.centres, self.drift
            )
            if saved > 0:
                self.reassign()
            if self.pace:
                self.pace.step(saved, least_saving)
            if saved <= least_saving:
                return step + 1, True
        return max_iter, False

    def solution(self, n_iter: int, converged: bool) -> Solution:
        solution = self._measured(n_iter, converged)
        for _ in range(_MOST_REFILLS):
            if all(solution.masses.tolist()) or not solution.inertia:
                break
            self.iterate(0.0, 1)
            solution = self._measured(n_iter, converged)
        return solution

    def _measured(self, n_iter: int, converged: bool) -> Solution:
        (points, weights, _), centres, labels = self.rows, self.centres, self.labels
        gaps = np.empty(len(points), points.dtype)
        tally = partial(steps.tally_own, points, weights, centres, labels, gaps)
        if self.is_simple:
            sums = tally(0, len(points))
        else:
            sums = reduce(add, run_blocks(tally, len(points), self.rows.work(0), self.part_rows))
        costs, masses = sums[0], sums[1]
        return Solution(
            centres, labels, gaps, masses, costs, sum(costs.tolist()), n_iter, converged
        )
