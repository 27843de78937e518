"""The two steps of Lloyd's algorithm, as a map over fixed parts of the rows and a merge.

A row is looked at again only when the centres have moved far enough to close the gap between its
nearest two (Hamerly 2010). Its two bounds are kept as one number, its `expiry`: the `drift` of its
cluster at which that may happen. Only rows that change cluster touch the sums.

    totals  (parts, k, columns + 2)  each cluster's weighted sum, then its weight and row count
    drift   (2k + 1)                 for each cluster and the label k; then each centre's travel
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from core.arrays import Array, Floats, Index, Labels, Points
from core.kernels.compiler import inlined, kernel, summing_kernel
from core.kernels.distances import BATCH, rank_centres, to_own_centre, weight_at

# Bounds are loosened by more than float32 can round them.
SLACK = 1e-5


@inlined
def _add_row(totals: Floats, label: Index, points: Points, row: Index, weight: float) -> None:
    columns, cluster, source = points.shape[1], np.uintp(label), np.uintp(row)
    for column in range(columns):
        totals[cluster, column] += weight * points[source, column]
    totals[cluster, np.uintp(columns)] += weight
    totals[cluster, np.uintp(columns + 1)] += 1.0 if weight > 0 else -1.0


@inlined
def move_row(
    totals: Floats, points: Points, row: Index, before: Index, label: Index, weight: float
) -> None:
    """A row that had no cluster yet has the label k."""
    _add_row(totals, label, points, row, weight)
    if before < len(totals):
        _add_row(totals, before, points, row, -weight)


@inlined
def _expired(labels: Labels, expiry: Array, due: Array, start: int, stop: int) -> Any:
    """One bit for each of up to 64 rows. Writing to memory here would stall the loads."""
    bits, first = np.uint64(0), np.uintp(start)
    for place in range(np.uintp(stop - start)):
        row = first + place
        bits |= np.uint64(expiry[row] <= due[np.uint32(labels[row])]) << place
    return bits


@kernel
def reassign(
    points: Points,
    weights: Floats,
    centres: Points,
    drift: Floats,
    labels: Labels,
    expiry: Array,
    totals: Floats,
    start: Index,
    stop: int,
) -> float:
    """Relabel the expired rows of one part. Returns the cost of the rows that it looked at.

    Rows start with the label k, whose drift is infinite.
    """
    k, cost, row = len(centres), 0.0, start
    rows = np.empty(BATCH, np.intp)
    ranks = np.empty((3, BATCH), points.dtype)
    due = np.empty(k + 1, points.dtype)
    for cluster in range(k + 1):
        due[cluster] = drift[cluster] * (1 + SLACK)
    shrink = points.dtype.type(1 - SLACK)
    while row < stop:
        count = 0
        while row < stop and count <= BATCH - 64:
            bits = _expired(labels, expiry, due, row, min(stop, row + 64))
            while bits:
                rows[np.uintp(count)] = row + np.intp(trailing_zeros(bits))
                bits, count = bits & (bits - np.uint64(1)), count + 1
            row += 64
        rank_centres(points, rows, count, centres, ranks)
        for place in range(count):
            ranks[2, place] = np.sqrt(ranks[2, place]) * shrink - np.sqrt(ranks[1, place])
        coming = np.uintp(rows[0]), np.int32(ranks[0, 0])
        for place in range(count):
            # Reading one row ahead lets its stores begin before this row's have landed.
            at, label = coming
            ahead = np.uintp(min(place + 1, count - 1))
            coming = np.uintp(rows[ahead]), np.int32(ranks[0, ahead])
            weight, before = weight_at(weights, at), labels[at]
            cost += weight * ranks[1, place]
            expiry[at] = ranks[2, place] + drift[np.uint32(label)]
            if label != before:
                labels[at] = label
                move_row(totals, points, at, before, label, weight)
    return cost


@summing_kernel
def _place(centres: Points, cluster: int, target: Floats) -> float:
    """Move a centre, and return the square of how far it went."""
    moved = 0.0
    for column in range(centres.shape[1]):
        before = np.float64(centres[cluster, column])
        centres[cluster, column] = target[column]
        moved += (centres[cluster, column] - before) ** 2
    return moved


@kernel
def _refill(points: Points, labels: Labels, centres: Points, sizes: Floats, moves: Floats) -> bool:
    """Give each empty cluster the row that lies farthest from any centre. False if none does."""
    gaps, other = np.empty(len(points), points.dtype), np.empty(len(points), points.dtype)
    same, target = np.empty(len(points), np.int32), np.empty(points.shape[1])
    to_own_centre(points, centres, labels, gaps)
    refilled = False
    for cluster in range(len(centres)):
        if sizes[cluster] > 0:
            continue
        farthest = 0
        for row in range(len(points)):
            same[row] = cluster
            if gaps[row] > gaps[farthest]:
                farthest = row
        if gaps[farthest] == 0:
            break
        for column in range(len(target)):
            target[column] = points[farthest, column]
        moves[cluster], refilled = _place(centres, cluster, target), True
        to_own_centre(points, centres, same, other)
        for row in range(len(points)):
            gaps[row] = min(gaps[row], other[row])
    return refilled


@inlined
def _add_drift(drift: Floats, moves: Floats) -> None:
    """A row's gap closes by at most its own centre's move and the largest other."""
    largest = runner_up = 0.0
    for move in moves:
        runner_up = max(runner_up, min(move, largest))
        largest = max(largest, move)
    for cluster, move in enumerate(moves):
        drift[cluster] += np.sqrt(move) + np.sqrt(runner_up if move == largest else largest)
        drift[len(moves) + 1 + cluster] += np.sqrt(move)


@kernel
def recentre(
    points: Points,
    labels: Labels,
    totals: Floats,
    spherical: bool,
    stride: float,
    centres: Points,
    drift: Floats,
) -> float:
    """Move each centre `stride` times the way to its rows' mean.

    Returns what a move to the mean saves, or infinity after a refill.
    """
    k, columns = centres.shape
    merged, moves, sizes = np.empty(columns + 2), np.empty(k), np.empty(k)
    saved, any_empty = 0.0, False
    for cluster in range(k):
        for column in range(columns + 2):
            merged[column] = totals[0, cluster, column]
        for part in range(1, len(totals)):
            for column in range(columns + 2):
                merged[column] += totals[part, cluster, column]
        divisor = weight = float(merged[columns])
        sizes[cluster], moves[cluster] = merged[columns + 1], 0.0
        if spherical:
            divisor = 0.0
            for column in range(columns):
                divisor += merged[column] ** 2
            divisor = np.sqrt(divisor)
        if sizes[cluster] == 0:
            any_empty = True
        elif divisor > 0:
            for column in range(columns):
                mean = merged[column] / divisor
                merged[column] = mean + (stride - 1) * (mean - centres[cluster, column])
            moves[cluster] = _place(centres, cluster, merged)
            saved += weight * moves[cluster] / stride**2
    if any_empty and _refill(points, labels, centres, sizes, moves):
        saved = np.inf
    _add_drift(drift, moves)
    return saved


@kernel
def iterate(
    points: Points,
    weights: Floats,
    centres: Points,
    drift: Floats,
    labels: Labels,
    expiry: Array,
    totals: Floats,
    spherical: bool,
    stride: float,
    least_saving: float,
    steps: int,
) -> tuple[int, bool]:
    """Take both steps on rows that form one part. Returns the steps taken, and if it settled."""
    for step in range(steps):
        saved = recentre(points, labels, totals, spherical, stride, centres, drift)
        if saved > 0:
            start, stop = np.intp(0), len(points)
            reassign(points, weights, centres, drift, labels, expiry, totals[0], start, stop)
        if saved <= least_saving:
            return step + 1, True
    return steps, False


@kernel
def tally(gaps: Array, weights: Floats, labels: Labels, k: int) -> Floats:
    """(2, k): each cluster's weighted sum of `gaps`, and its weight."""
    sums = np.empty((2, k))
    for cluster in range(k):
        sums[0, cluster] = sums[1, cluster] = 0.0
    coming = np.uint32(labels[0])
    for row in range(len(gaps)):
        label, coming = coming, np.uint32(labels[np.uintp(min(row + 1, len(gaps) - 1))])
        weight = weight_at(weights, row)
        sums[0, label], sums[1, label] = (
            sums[0, label] + weight * gaps[row],
            sums[1, label] + weight,
        )
    return sums


@kernel
def tally_own(
    points: Points,
    weights: Floats,
    centres: Points,
    labels: Labels,
    gaps: Array,
    start: int,
    stop: int,
) -> Floats:
    """Fill in one part's `gaps` to its own centres, and tally them."""
    to_own_centre(points[start:stop], centres, labels[start:stop], gaps[start:stop])
    return tally(gaps[start:stop], weights[start:stop], labels[start:stop], len(centres))
