"""Sums of distances from rows to whole clusters, in memory that does not grow with the pairs."""

import numpy as np

from core.arrays import Array, Floats, Points
from core.kernels.compiler import kernel
from core.kernels.distances import fill_tile, to_four
from core.kernels.forms import CITY, finished, reduced
from core.kernels.lanes import WIDTH, add, filled, store

# float32 lanes sum this many terms before float64 takes over.
_RUN = 256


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
                for member in range(start, last + 1 if form == CITY else start):
                    total = add(total, reduced(tile, members, member, form))
                for member in range(start, start if form == CITY else last + 1, 4):
                    a, b, c, d = to_four(tile, members, member, last)
                    some = finished(tile, a, form)
                    if member + 1 <= last:
                        some = add(some, finished(tile, b, form))
                    if member + 2 <= last:
                        some = add(some, finished(tile, c, form))
                    if member + 3 <= last:
                        some = add(some, finished(tile, d, form))
                    total = add(total, some)
                store(partial, 0, total)
                for lane in range(WIDTH):
                    out[first + lane, cluster] += partial[lane]
