"""Weighted draws of rows: for k-means++, and for the sample that the search runs on."""

import numpy as np

from core.arrays import Array, Floats, Index, Labels, Points
from core.kernels.compiler import inlined, kernel, summing_kernel
from core.kernels.distances import fill_run, to_four, weight_at
from core.kernels.lanes import WIDTH, store

_STRETCH = 64


@summing_kernel
def _capped_cost(gaps: Array, caps: Array, weights: Floats, start: Index, stop: Index) -> float:
    total = 0.0
    for row in range(np.uintp(start), np.uintp(stop)):
        total += weight_at(weights, row) * min(gaps[row], caps[row])
    return total


@inlined
def _draw(gaps: Array, weights: Floats, stretches: Floats, target: float) -> int:
    """The row at which the running weighted sum of `gaps` passes `target`."""
    stretch = 0
    while stretch < len(stretches) - 1 and target >= stretches[stretch]:
        target -= stretches[stretch]
        stretch += 1
    stop = min(len(gaps), (stretch + 1) * _STRETCH)
    for row in range(stretch * _STRETCH, stop):
        target -= weight_at(weights, row) * gaps[row]
        if target < 0:
            return row
    return stop - 1


@kernel
def _to_candidates(points: Points, candidates: Points, out: Array) -> None:
    """Fill `out` (candidates, rows rounded up to 16). Candidates come in fours."""
    tile, rows = np.empty((points.shape[1], WIDTH), points.dtype), np.empty(WIDTH, np.intp)
    stride = out.shape[1]
    for first in range(0, len(points), WIDTH):
        fill_run(points, first, rows, tile)
        for candidate in range(0, len(candidates), 4):
            a, b, c, d = to_four(tile, candidates, candidate, len(candidates) - 1)
            store(out, candidate * stride + first, a)
            store(out, (candidate + 1) * stride + first, b)
            store(out, (candidate + 2) * stride + first, c)
            store(out, (candidate + 3) * stride + first, d)


@kernel
def add_centres(points: Points, weights: Floats, gaps: Array, draws: Floats, fresh: bool) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007). Returns the rows that become centres.

    `gaps` holds each row's squared distance to the centres so far, or ones if `fresh`, and is
    updated. `draws` (centres to add, a multiple of 4 trials) is uniform on [0, 1).
    """
    n, trials = len(points), draws.shape[1]
    chosen, drawn = np.empty(len(draws), np.intp), np.empty(trials, np.intp)
    candidates = np.empty((trials, points.shape[1]), points.dtype)
    tried = np.empty((trials, n + -n % WIDTH), points.dtype)
    stretches = np.empty((n + _STRETCH - 1) // _STRETCH)
    for added in range(len(draws)):
        total = 0.0
        for stretch in range(len(stretches)):
            start = stretch * _STRETCH
            stretches[stretch] = _capped_cost(gaps, gaps, weights, start, min(n, start + _STRETCH))
            total += stretches[stretch]
        for trial in range(trials):
            drawn[trial] = _draw(gaps, weights, stretches, draws[added, trial] * total)
            for column in range(points.shape[1]):
                candidates[trial, column] = points[drawn[trial], column]
        _to_candidates(points, candidates, tried)
        first, best, least = fresh and added == 0, 0, np.inf
        for trial in range(0 if first else trials):
            cost = _capped_cost(tried[trial], gaps, weights, np.intp(0), n)
            if cost < least:
                best, least = trial, cost
        chosen[added], winner = drawn[best], tried[best]
        for row in range(n):
            gaps[row] = winner[row] if first else min(gaps[row], winner[row])
    return chosen


@kernel
def draw_coreset(
    gaps: Array,
    weights: Floats,
    labels: Labels,
    base_rates: Floats,
    gap_rate: float,
    salt: int,
) -> tuple[Array, Floats]:
    """Take each row with chance `weight * (base_rates[label] + gap_rate * gap)`, at most 1.

    Returns the rows taken, and weights that make up for the chance.
    """
    rows, made_up, count = np.empty(len(gaps), np.intp), np.empty(len(gaps)), 0
    for row in range(len(gaps)):
        # A hash of the row number stands in for a generator, so blocks need no order.
        bits = np.uint64(row + salt) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        weight = weight_at(weights, row)
        chance = weight * (base_rates[np.uint32(labels[row])] + gap_rate * gaps[row])
        if np.int64(bits >> np.uint64(32)) < chance * 2.0**32:
            rows[count], made_up[count] = row, weight / min(chance, 1.0)
            count += 1
    return rows[:count], made_up[:count]
