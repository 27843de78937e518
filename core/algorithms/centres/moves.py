"""Local search on one set of rows: swaps that are sure to pay, and breaths that may."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.algorithms.centres.lloyd import Rows, Solution, lloyd, rank
from core.arrays import Floats, Points
from core.kernels.seeding import add_centres
from core.kernels.swaps import bisect_all, merge_centres, move_rows

Random = np.random.Generator

_GAIN = 1e-4
_MAX_ITER = 100
_BISECT_STEPS = 4
_DEEPEST_BREATH = 5
_INHALE_STEPS = 5
_MOST_SWEEPS = 8
# Rows in a cluster, for each column, past which one row hardly moves its centre.
_SMALL_CLUSTER = 30
# The spread of the log-normal factors that let a near-best split or merge have its turn.
_WHIM = 0.3


class Optimum(NamedTuple):
    solution: Solution
    firm: bool
    """No split comes near to paying for the cheapest merge."""


def settle(rows: Rows, start: Points) -> Solution:
    return lloyd(rows, start, _MAX_ITER, _GAIN, hasty=True)


def descend(rows: Rows, start: Points, random: Random) -> Optimum:
    """Halve every cluster and merge back to k by Ward's rule, for as long as that pays."""
    k, best = len(start), settle(rows, start)
    while True:
        halves, masses, savings = bisect(rows, best, random)
        profit = savings.sum() - merge_centres(halves, masses, np.ones(2 * k), k)
        if profit <= _GAIN * best.inertia:
            break
        swapped = settle(rows, halves[:k])
        if swapped.inertia >= best.inertia:
            break
        best = swapped
    cheapest_merge = merge_centres(best.centres.copy(), best.masses.copy(), np.ones(k), k - 1)
    return Optimum(best, bool(savings.max() < 0.5 * cheapest_merge))


def loosen(rows: Rows, best: Solution) -> Solution:
    """Free the rows that stay in a small cluster only because they pull its centre toward them."""
    for _ in range(_MOST_SWEEPS):
        if len(rows.points) > _SMALL_CLUSTER * rows.points.shape[1] * len(best.centres):
            break
        labels, near, second = rank(rows.points, best.centres)
        pull = (rows.weights if len(rows.weights) else 1.0) / best.masses[labels]
        loose = (second * (1 - pull) ** 2 < near * 1.02).nonzero()[0]
        means = best.centres.astype(np.float64)
        if not move_rows(rows.points, rows.weights, loose, labels, means, best.masses.copy()):
            break
        moved = lloyd(rows, means, _MAX_ITER, 0.0)
        if moved.inertia >= best.inertia:
            break
        best = moved
    return best


def stands_apart(rows: Rows, solution: Solution) -> bool:
    """Whether few rows lie near a border, as when the clusters are real and not cuts of a cloud."""
    k, probes = len(solution.centres), rows.points[:: max(1, len(rows.points) // 1024)]
    labels, best, second = rank(np.concatenate([solution.centres, probes]), solution.centres)
    near_border = (second - best)[k:] < 0.2 * second[labels[k:]]
    return bool(np.count_nonzero(near_border) < 0.1 * len(probes))


def breathe(rows: Rows, best: Solution, inhale: "Inhale", random: Random) -> Solution:
    """Add a few centres, let them settle, and merge back to k (after Fritzke 2020)."""
    k = len(best.centres)
    depth = int(random.integers(1, min(k, _DEEPEST_BREATH) + 1))
    full = lloyd(rows, inhale(rows, best, depth, random), _INHALE_STEPS, _GAIN)
    merge_centres(full.centres, full.masses, random.lognormal(0, _WHIM, k + depth), k)
    return settle(rows, full.centres[:k])


def _split_widest(rows: Rows, best: Solution, depth: int, random: Random) -> Points:
    k = len(best.centres)
    halves, _, savings = bisect(rows, best, random)
    chosen = (-savings * random.lognormal(0, _WHIM, k)).argsort()[:depth]
    centres = np.concatenate([best.centres, halves[k + chosen]])
    centres[chosen] = halves[chosen]
    return centres


def _seed_far_rows(rows: Rows, best: Solution, depth: int, random: Random) -> Points:
    draws = random.random((depth, 4))
    added = add_centres(rows.points, rows.weights, best.gaps.copy(), draws, False)
    return np.concatenate([best.centres, rows.points[added]])


def bisect(rows: Rows, best: Solution, random: Random) -> tuple[Points, Floats, Floats]:
    """Each cluster's two halves, their masses, and what each split saves."""
    targets = best.costs * random.random(len(best.costs))
    clusters = (best.labels, best.gaps, best.centres, best.masses)
    return bisect_all(rows.points, rows.weights, *clusters, targets, _BISECT_STEPS)


Inhale = Callable[[Rows, Solution, int, Random], Points]
INHALES: tuple[Inhale, Inhale] = (_split_widest, _seed_far_rows)
