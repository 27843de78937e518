"""The cost of swapping a medoid, for every medoid at once (Schubert and Rousseeuw 2021)."""

import numpy as np

from core.arrays import Array, Floats, Labels
from core.kernels.compiler import kernel
from core.kernels.distances import fill_run, fill_tile, weight_at
from core.kernels.forms import finished, reduced
from core.kernels.lanes import WIDTH, add, broadcast, filled, least, load, multiply, store, subtract


@kernel
def distances_from(points: Floats, rows: Array, form: int, out: Floats) -> None:
    """Fill `out` (rows of `points`, 16) with each one's distances to the 16 `rows`."""
    tile = np.empty((points.shape[1], WIDTH))
    fill_tile(points, rows, np.intp(0), tile)
    for row in range(len(points)):
        store(out, row * WIDTH, finished(tile, reduced(tile, points, row, form), form))


@kernel
def swap_losses(
    points: Floats,
    weights: Floats,
    labels: Labels,
    best: Floats,
    second: Floats,
    first: int,
    form: int,
    out: Floats,
) -> None:
    """Add to `out` (k, 16) the loss if each medoid gave way to each of the 16 rows from `first`."""
    tile, rows = np.empty((points.shape[1], WIDTH)), np.empty(WIDTH, np.intp)
    fill_run(points, first, rows, tile)
    shared = filled(tile, 0.0)
    for row in range(len(points)):
        lanes = finished(tile, reduced(tile, points, row, form), form)
        weight, at = filled(tile, weight_at(weights, row)), labels[row] * WIDTH
        if_kept, if_gone = least(lanes, broadcast(best, row)), least(lanes, broadcast(second, row))
        shared = add(shared, multiply(weight, if_kept))
        store(out, at, add(load(out, at), multiply(weight, subtract(if_gone, if_kept))))
    for medoid in range(len(out)):
        store(out, medoid * WIDTH, add(load(out, medoid * WIDTH), shared))
