"""Lloyd's assignment step with a bound for each row and centre (Elkan 2003), for wide rows.

travel  (k)            how far each centre has moved in all
floors  (rows, k + 1)  each distance as last measured plus the centre's travel by then; and
                       last, the row's own distance less its centre's travel
"""

import numpy as np

from core.arrays import Array, Floats, Index, Labels, Points
from core.kernels.compiler import kernel, summing_kernel
from core.kernels.distances import fill_run, to_four, weight_at
from core.kernels.lanes import WIDTH, root, store
from core.kernels.lloyd import SLACK, move_row


@summing_kernel
def _doubts(
    floors: Array, labels: Labels, travel: Array, start: Index, stop: Index, out: Labels
) -> int:
    """For each of these rows, how many other centres the bounds do not rule out, and their sum."""
    k, total, shrink = len(travel), 0, floors.dtype.type(1 - SLACK)
    for row in range(np.uintp(start), np.uintp(stop)):
        label = np.uintp(labels[row])
        if label == k:
            return k * WIDTH
        length, count = floors[row, k] + travel[label], np.int32(0)
        for cluster in range(k):
            count += np.int32(floors[row, cluster] * shrink - travel[cluster] < length)
        out[row % WIDTH] = count - (floors[row, label] * shrink - travel[label] < length)
        total += out[row % WIDTH]
    return total


@kernel
def _measure_all(
    points: Points, first: Index, centres: Points, travel: Array, floors: Array, found: Labels
) -> None:
    k, measured = len(centres), np.empty((len(centres) + 3, WIDTH), points.dtype)
    tile, rows = np.empty((points.shape[1], WIDTH), points.dtype), np.empty(WIDTH, np.intp)
    fill_run(points, first, rows, tile)
    for cluster in range(0, k, 4):
        for place, lanes in enumerate(to_four(tile, centres, cluster, k - 1)):
            store(measured, (cluster + place) * WIDTH, root(lanes))
    for lane, row in enumerate(rows):
        label, length = 0, measured[0, lane]
        for cluster in range(k):
            floors[row, cluster] = measured[cluster, lane] + travel[cluster]
            if measured[cluster, lane] < length:
                label, length = cluster, measured[cluster, lane]
        found[lane], floors[row, k] = label, length - travel[label]


@summing_kernel
def _measure_doubts(
    points: Points, row: Index, label: Index, centres: Points, travel: Array, floors: Array
) -> Index:
    k, at, exact = len(centres), np.uintp(row), False
    length, cluster = floors[at, k] + travel[label], 0
    while cluster < k:
        if cluster == label or floors[at, cluster] * (1 - SLACK) - travel[cluster] >= length:
            cluster += 1
            continue
        # The row's own distance is only bounded at first, and may settle the doubt by itself.
        other, total = np.uintp(cluster if exact else label), points.dtype.type(0)
        for column in range(points.shape[1]):
            gap = points[at, column] - centres[other, column]
            total += gap * gap
        floors[at, other] = np.sqrt(total) + travel[other]
        if not exact or np.sqrt(total) < length:
            label, length = np.intp(other), np.sqrt(total)
        cluster, exact = cluster + exact, True
    floors[at, k] = length - travel[label]
    return label


@kernel
def reassign_wide(
    points: Points,
    weights: Floats,
    centres: Points,
    travel: Array,
    labels: Labels,
    floors: Array,
    totals: Floats,
    start: Index,
    stop: int,
) -> float:
    """Relabel one part's rows. Returns their cost, or after the first step a bound on it."""
    k, cost, found = len(centres), 0.0, np.empty(WIDTH, np.int32)
    doubts = np.empty(WIDTH, np.int32)
    for first in range(start, stop, WIDTH):
        last = min(stop, first + WIDTH)
        # Measuring 16 rows against every centre costs about a third as much for each pair.
        afresh = 3 * _doubts(floors, labels, travel, first, last, doubts) > k * WIDTH
        if afresh:
            _measure_all(points[:stop], first, centres, travel, floors, found)
        for row in range(first, last):
            before, weight = np.intp(labels[row]), weight_at(weights, row)
            label = found[row - first] if afresh else before
            if not afresh and doubts[row % WIDTH]:
                label = _measure_doubts(points, row, before, centres, travel, floors)
            cost += weight * (floors[row, k] + travel[label]) ** 2
            if label != before:
                labels[row] = label
                move_row(totals, points, row, before, label, weight)
    return cost
