"""Agglomerative merges by the nearest-neighbour chain (Murtagh 1983).

Each kernel fills `merges` (n - 1, 3) with two members and a height, in no order of height.
"""

import numpy as np

from core.arrays import Array, Floats
from core.kernels.compiler import kernel
from core.kernels.distances import fill_run
from core.kernels.forms import STRAIGHT, finished, reduced
from core.kernels.lanes import (
    WIDTH,
    add,
    bits_less,
    broadcast,
    divide,
    filled,
    greatest,
    load,
    multiply,
    store,
)


@kernel
def as_tiles(points: Floats) -> Floats:
    """(tiles, columns, 16), the last row repeated to fill the last tile."""
    tiles, rows = (
        np.empty(((len(points) + WIDTH - 1) // WIDTH, points.shape[1], WIDTH)),
        np.empty(WIDTH, np.intp),
    )
    for tile in range(len(tiles)):
        fill_run(points, tile * WIDTH, rows, tiles[tile])
    return tiles


@kernel
def _nearest_by_ward(
    tiles: Floats, inverses: Floats, count: int, centre: Floats, own: int, rival: int
) -> tuple[int, float]:
    """The cheapest cluster to merge with `own`, and the cost. `rival` wins a tie."""
    costs, nearest, lowest = np.empty(WIDTH), -1, np.inf
    for turn in range(-1 if rival >= 0 else 0, (count + WIDTH - 1) // WIDTH):
        tile = turn if turn >= 0 else rival // WIDTH
        masses = add(load(inverses, tile * WIDTH), broadcast(inverses, own))
        lanes = divide(reduced(tiles[tile], centre, np.intp(0), np.intp(STRAIGHT)), masses)
        if turn < 0 or bits_less(lanes, filled(costs, lowest)):
            store(costs, 0, lanes)
            for lane in range(min(WIDTH, count - tile * WIDTH)):
                other = tile * WIDTH + lane
                if costs[lane] < lowest and other != own and (turn >= 0 or other == rival):
                    nearest, lowest = other, costs[lane]
    return nearest, lowest


@kernel
def ward_chain(points: Floats, masses: Floats, merges: Floats) -> None:
    """From the clusters' means alone: O(n² x columns) time, O(n x columns) memory."""
    tiles, count, columns = as_tiles(points), len(points), points.shape[1]
    inverses, centre = np.empty(len(tiles) * WIDTH), np.empty((1, columns))
    members, chain, length = np.empty(count, np.intp), np.empty(count, np.intp), 0
    for slot in range(len(inverses)):
        inverses[slot] = 1 / masses[min(slot, count - 1)]
    for slot in range(count):
        members[slot] = slot
    while count > 1:
        if not length:
            chain[0], length = 0, 1
        own, rival = chain[length - 1], chain[length - 2] if length > 1 else -1
        for column in range(columns):
            centre[0, column] = tiles[own // WIDTH, column, own % WIDTH]
        other, cost = _nearest_by_ward(tiles, inverses, count, centre, own, rival)
        if other != rival:
            chain[length], length = other, length + 1
            continue
        merge, length, count = len(points) - count, length - 2, count - 1
        merges[merge, 0], merges[merge, 1], merges[merge, 2] = (
            members[own],
            members[other],
            np.sqrt(2 * cost),
        )
        # The merged cluster takes the lower slot, and the last cluster fills the other.
        kept, gone = min(own, other), max(own, other)
        share = inverses[kept] / (inverses[kept] + inverses[gone])
        for column in range(columns):
            step = (
                tiles[gone // WIDTH, column, gone % WIDTH]
                - tiles[kept // WIDTH, column, kept % WIDTH]
            )
            tiles[kept // WIDTH, column, kept % WIDTH] += share * step
            tiles[gone // WIDTH, column, gone % WIDTH] = tiles[
                count // WIDTH, column, count % WIDTH
            ]
        inverses[kept] = inverses[gone] * share
        inverses[gone], members[gone] = inverses[count], members[count]
        for link in range(length):
            chain[link] = gone if chain[link] == count else chain[link]


@kernel
def matrix_chain(apart: Floats, masses: Floats, complete: bool, merges: Floats) -> None:
    """Average or complete linkage, which uses up its inputs. Ties fall as they do in SciPy."""
    count = len(apart)
    alive, chain, length = np.empty(count, np.intp), np.empty(count, np.intp), 0
    for slot in range(count):
        alive[slot], apart[slot, slot] = slot, np.inf
    while count > 1:
        if not length:
            chain[0], length = alive[0], 1
        own, rival = chain[length - 1], chain[length - 2] if length > 1 else -1
        other, lowest, row = rival, apart[own, rival] if rival >= 0 else np.inf, apart[own]
        for slot in alive[:count]:
            if row[np.uintp(slot)] < lowest:
                other, lowest = slot, row[np.uintp(slot)]
        if other != rival:
            chain[length], length = other, length + 1
            continue
        merge, length, left = len(apart) - count, length - 2, 0
        gone, kept = min(own, other), max(own, other)
        merges[merge, 0], merges[merge, 1], merges[merge, 2] = gone, kept, lowest
        one, two = masses[gone], masses[kept]
        for slot in alive[:count]:
            a, b = apart[gone, np.uintp(slot)], apart[kept, np.uintp(slot)]
            apart[kept, np.uintp(slot)] = (
                max(a, b) if complete else (one * a + two * b) / (one + two)
            )
        for slot in alive[:count]:
            if slot != gone:
                apart[np.uintp(slot), kept] = apart[kept, np.uintp(slot)]
                alive[left], left = slot, left + 1
        masses[kept], count = one + two, left


@kernel
def cluster_distances(
    points: Floats,
    shares: Floats,
    bounds: Array,
    layers: Floats,
    layer_shares: Floats,
    layer_bounds: Array,
    clusters: Array,
    form: int,
    complete: bool,
    out: Floats,
) -> None:
    """Fill `out` with the linkage from each of `clusters` to every cluster, from the rows alone.

    Rows come twice, with their shares of their clusters' weights: in order of label, and as tiles
    that hold one member from each of 16 clusters, so that a lane sums a cluster.
    """
    k, last = out.shape[1], np.empty(WIDTH)
    for group in range(len(layer_bounds) - 1):
        for place, cluster in enumerate(clusters):
            total = filled(last, 0.0)
            for layer in range(layer_bounds[group], layer_bounds[group + 1]):
                tile, own = layers[layer], load(layer_shares, layer * WIDTH)
                for member in range(bounds[cluster], bounds[cluster + 1]):
                    lanes = finished(tile, reduced(tile, points, member, form), form)
                    weighted = multiply(lanes, multiply(own, broadcast(shares, member)))
                    total = greatest(total, lanes) if complete else add(total, weighted)
            if (group + 1) * WIDTH <= k:
                store(out, place * k + group * WIDTH, total)
                continue
            store(last, 0, total)
            for lane in range(k - group * WIDTH):
                out[place, group * WIDTH + lane] = last[lane]
    for place, cluster in enumerate(clusters):
        out[place, cluster] = np.inf
