"""Squared Euclidean distances, sixteen rows against four centres at a time.

They are sums of squared differences. The shorter `|x|² - 2xc + |c|²` cancels far from the origin.
"""

from typing import Any

import numpy as np

from core.arrays import Array, Floats, Index, Labels, Points
from core.kernels.compiler import inlined, kernel, summing_kernel
from core.kernels.lanes import (
    WIDTH,
    add_squared_gap,
    broadcast,
    filled,
    if_less,
    load,
    load_four_columns,
    store,
)

BATCH = 512


@inlined
def weight_at(weights: Floats, row: Index) -> Any:
    return weights[np.uintp(row)] if len(weights) else 1.0


@inlined
def fill_tile(points: Points, rows: Array, first: Index, tile: Array) -> None:
    """Copy the rows `rows[first : first + 16]` into `tile` (columns, 16)."""
    columns = points.shape[1]
    if columns < 4:
        for column in range(columns):
            for lane in range(WIDTH):
                tile[column, lane] = points[np.uintp(rows[np.uintp(first + lane)]), column]
        return
    for start in range(0, columns, 4):
        column = min(start, columns - 4)
        a, b, c, d = load_four_columns(points, rows, first, column)
        store(tile, column * WIDTH, a)
        store(tile, (column + 1) * WIDTH, b)
        store(tile, (column + 2) * WIDTH, c)
        store(tile, (column + 3) * WIDTH, d)


@inlined
def fill_run(points: Points, first: Index, rows: Array, tile: Array) -> None:
    """Copy 16 rows from `first` on into `tile`, repeating the last. `rows` gets their numbers."""
    for lane in range(WIDTH):
        rows[lane] = min(first + lane, len(points) - 1)
    fill_tile(points, rows, np.intp(0), tile)


@inlined
def to_four(tile: Array, centres: Points, first: int, last: int) -> Any:
    """From the tile's rows to the four centres at `first`; those past `last` repeat it."""
    columns = centres.shape[1]
    at_a, at_b = first * columns, min(first + 1, last) * columns
    at_c, at_d = min(first + 2, last) * columns, min(first + 3, last) * columns
    a = b = c = d = filled(tile, 0.0)
    for column in range(columns):
        values = load(tile, column * WIDTH)
        a = add_squared_gap(a, values, broadcast(centres, at_a + column))
        b = add_squared_gap(b, values, broadcast(centres, at_b + column))
        c = add_squared_gap(c, values, broadcast(centres, at_c + column))
        d = add_squared_gap(d, values, broadcast(centres, at_d + column))
    return a, b, c, d


@inlined
def _ranked(ranking: Any, distance: Any, index: Any) -> Any:
    label, best, second = ranking
    loser = if_less(best, distance, distance, best)
    return (
        if_less(distance, best, index, label),
        if_less(distance, best, distance, best),
        if_less(loser, second, loser, second),
    )


@kernel
def rank_centres(points: Points, rows: Array, count: int, centres: Points, out: Array) -> None:
    """For `rows[:count]`, fill `out` (3, BATCH) with the label and the two least distances.

    `rows` has BATCH places, and those past `count` are overwritten. Ties go to the lower label.
    """
    k = len(centres)
    tile = np.empty((points.shape[1], WIDTH), points.dtype)
    for spare in range(count, count + -count % WIDTH):
        rows[spare] = rows[0]
    for first in range(0, count, WIDTH):
        fill_tile(points, rows, first, tile)
        ranking = filled(tile, 0.0), filled(tile, np.inf), filled(tile, np.inf)
        for centre in range(0, k, 4):
            a, b, c, d = to_four(tile, centres, centre, k - 1)
            ranking = _ranked(ranking, a, filled(tile, centre))
            if centre + 1 < k:
                ranking = _ranked(ranking, b, filled(tile, centre + 1))
            if centre + 2 < k:
                ranking = _ranked(ranking, c, filled(tile, centre + 2))
            if centre + 3 < k:
                ranking = _ranked(ranking, d, filled(tile, centre + 3))
        store(out, first, ranking[0])
        store(out, BATCH + first, ranking[1])
        store(out, 2 * BATCH + first, ranking[2])


@kernel
def nearest_two(
    points: Points, centres: Points, labels: Labels, best: Array, second: Array
) -> None:
    """Fill in each row's nearest centre, and its squared distances to the nearest two."""
    rows = np.empty(BATCH, np.intp)
    ranks = np.empty((3, BATCH), points.dtype)
    for start in range(0, len(points), BATCH):
        count = min(BATCH, len(points) - start)
        for place in range(count):
            rows[place] = start + place
        rank_centres(points, rows, count, centres, ranks)
        for place in range(count):
            row = np.uintp(start + place)
            labels[row], best[row], second[row] = ranks[0, place], ranks[1, place], ranks[2, place]


@summing_kernel
def to_own_centre(points: Points, centres: Points, labels: Labels, out: Array) -> None:
    """Fill in each row's squared distance to the centre that it is labelled with."""
    zero = points.dtype.type(0)
    for row in range(len(points)):
        label, total = np.uintp(labels[row]), zero
        for column in range(points.shape[1]):
            gap = points[row, column] - centres[label, column]
            total += gap * gap
        out[row] = total


@kernel
def add_offsets(
    points: Floats, weights: Floats, labels: Labels, origins: Floats, out: Floats
) -> None:
    """Add to `out` (k, columns) each row's weighted offset from its cluster's origin."""
    for row in range(len(points)):
        label, weight = np.uint32(labels[row]), weight_at(weights, row)
        for column in range(points.shape[1]):
            out[label, column] += weight * (points[row, column] - origins[label, column])


@kernel
def as_margins(best: Floats, second: Floats) -> None:
    """From the two least squared distances to the least distance and the margin, in place."""
    for row in range(len(best)):
        margin = 1 - np.sqrt(best[row] / second[row])
        best[row], second[row] = np.sqrt(best[row]), margin if margin > 0 else 0.0


@kernel
def least_two(scores: Floats, labels: Labels, best: Floats, second: Floats) -> None:
    """Fill in the place of each row's least score, that score, and the next."""
    for row in range(len(scores)):
        label, lowest, runner_up = 0, np.inf, np.inf
        for place in range(scores.shape[1]):
            score = scores[row, place]
            label = place if score < lowest else label
            runner_up, lowest = min(runner_up, max(score, lowest)), min(lowest, score)
        labels[row], best[row], second[row] = label, lowest, runner_up


@summing_kernel
def walk_splits(
    points: Floats,
    centres: Floats,
    children: Labels,
    nodes: Labels,
    lengths: Floats,
    margins: Floats,
) -> None:
    """Take each row from node 0 to a leaf, by the nearer of `children[node]` and the next.

    Fills in the leaf, the distance to its centre, and the narrowest margin on the way.
    """
    for row in range(len(points)):
        node, child, ratio, near = 0, 0, 0.0, 0.0
        while child >= 0:
            sibling, left, right = child + (child > 0), 0.0, 0.0
            for column in range(points.shape[1]):
                left += (points[row, column] - centres[np.uintp(child), column]) ** 2
                right += (points[row, column] - centres[np.uintp(sibling), column]) ** 2
            node, near = sibling if right < left else child, min(left, right)
            if child and near > 0:
                ratio = max(ratio, near / max(left, right))
            child = children[node]
        nodes[row], lengths[row], margins[row] = node, np.sqrt(near), 1 - np.sqrt(ratio)
