"""Sums of distances from rows to whole clusters, in memory that does not grow with the pairs."""

from typing import Any

import numpy as np

from core.arrays import Array, Floats, Points
from core.kernels.compiler import inlined, kernel
from core.kernels.distances import fill_tile, to_four
from core.kernels.lanes import WIDTH, add, divide, filled, if_less, multiply, root, store

STRAIGHT, SQUARED, ARC = range(3)
# float32 lanes sum this many terms before float64 takes over.
_RUN = 256


@inlined
def _arc(tile: Array, squared: Any) -> Any:
    """The angle under a chord of the unit sphere: halve it twice, then sum arcsine's series."""
    zero, two, four = filled(tile, 0.0), filled(tile, 2.0), filled(tile, 4.0)
    for _ in range(2):
        rest = add(four, multiply(squared, filled(tile, -1.0)))
        squared = divide(squared, add(two, root(if_less(rest, zero, zero, rest))))
    series = zero
    for term in (63 / 2816, 35 / 1152, 15 / 336, 3 / 40, 1 / 6, 1.0):
        series = add(multiply(series, divide(squared, four)), filled(tile, term))
    return multiply(multiply(root(squared), series), four)


@inlined
def _distance(tile: Array, squared: Any, form: int) -> Any:
    if form == STRAIGHT:
        return root(squared)
    return squared if form == SQUARED else _arc(tile, squared)


@kernel
def sum_distances(
    points: Points, rows: Array, members: Points, bounds: Array, form: int, out: Floats
) -> None:
    """Add to `out[i, j]` the distances from `points[rows[i]]` to cluster j.

    That is `members[bounds[j] : bounds[j + 1]]`. The length of `rows` is a multiple of 16.
    """
    tile, partial = np.empty((points.shape[1], WIDTH), points.dtype), np.empty(WIDTH, points.dtype)
    for first in range(0, len(rows), WIDTH):
        fill_tile(points, rows, first, tile)
        for cluster in range(len(bounds) - 1):
            for start in range(bounds[cluster], bounds[cluster + 1], _RUN):
                last, total = min(start + _RUN, bounds[cluster + 1]) - 1, filled(tile, 0.0)
                for member in range(start, last + 1, 4):
                    a, b, c, d = to_four(tile, members, member, last)
                    some = _distance(tile, a, form)
                    if member + 1 <= last:
                        some = add(some, _distance(tile, b, form))
                    if member + 2 <= last:
                        some = add(some, _distance(tile, c, form))
                    if member + 3 <= last:
                        some = add(some, _distance(tile, d, form))
                    total = add(total, some)
                store(partial, 0, total)
                for lane in range(WIDTH):
                    out[first + lane, cluster] += partial[lane]
