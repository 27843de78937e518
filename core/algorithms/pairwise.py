"""Average and complete linkage, which need the distances between all pairs of rows.

Rounds of mutual nearest neighbours (Sumengen et al. 2021) merge clusters with no matrix, until one
of 130 to 540 MB holds what is left. Merges come as two member rows and a height.
"""

import numpy as np

from core.arrays import Array, Floats, Labels
from core.budget import reserve
from core.distance import EARTH_RADIUS_KM, FORMS, Metric, in_own_units
from core.kernels import linkage as chains
from core.kernels.lanes import WIDTH
from core.kernels.pool import run_blocks
from core.kernels.swaps import group_rows
from core.neighbours.tree import TreeIndex
from core.progress import advance

_MATRIX_ROWS = 4096
_UNITS = {"cosine": 0.5, "haversine": EARTH_RADIUS_KM}


class _Clusters:
    """Rows in clusters, whose linkages are computed as they are needed."""

    def __init__(
        self, points: Floats, masses: Floats, labels: Labels, metric: Metric, complete: bool
    ) -> None:
        self.k, self.form, self.complete = int(labels.max()) + 1, FORMS[metric], complete
        order, bounds = group_rows(labels, self.k)
        self.masses = np.bincount(labels, masses).astype(np.float64)
        self.members = order[bounds[:-1]]
        points = points[order]
        shares = (masses / self.masses[labels])[order]
        sizes = np.diff(bounds)
        # Sixteen clusters share as many tiles as the largest has rows. Repeats get the share 0.
        depths = np.maximum.reduceat(sizes, np.arange(0, self.k, WIDTH))
        layer_bounds = np.r_[0, np.cumsum(depths)]
        groups = np.repeat(np.arange(len(depths)), depths)
        layers = (np.arange(len(groups)) - layer_bounds[groups])[:, None]
        owners = np.minimum(groups[:, None] * WIDTH + np.arange(WIDTH), self.k - 1)
        rows = bounds[owners] + np.minimum(layers, sizes[owners] - 1)
        tiles = chains.as_tiles(points[rows.ravel()])
        tile_shares = shares[rows] * (layers < sizes[owners])
        self.rows, self.layer_bounds = (points, shares, bounds, tiles, tile_shares), layer_bounds

    def distances(self, clusters: Array, out: Floats, up_to: int) -> Floats:
        wanted = self.layer_bounds[: -(-up_to // WIDTH) + 1]
        chains.cluster_distances(*self.rows, wanted, clusters, self.form, self.complete, out)
        return out

    def nearest(self, clusters: Array) -> tuple[Array, Floats]:
        # Ties go to the nearest in number, so that rows on a grid still form mutual pairs.
        def one_block(start: int, stop: int) -> tuple[Array, Floats]:
            apart = self.distances(clusters[start:stop], np.empty((stop - start, self.k)), self.k)
            rows = np.arange(stop - start)
            partners = np.minimum(clusters[start:stop] ^ 1, self.k - 1)
            found = apart.argmin(axis=1)
            found = np.where(apart[rows, partners] == apart[rows, found], partners, found)
            return found, apart[rows, found]

        found, heights = zip(*run_blocks(one_block, len(clusters), np.inf, 16), strict=True)
        return np.concatenate(found), np.concatenate(heights)

    def matrix(self) -> Floats:
        reserve(8 * self.k**2)
        apart = np.empty((self.k, self.k))
        run_blocks(
            lambda a, b: self.distances(np.arange(a, b), apart[a:b], b),
            self.k,
            8 * self.rows[0].size,
            64,
        )
        # Only the lower triangle was computed.
        run_blocks(lambda a, b: np.copyto(apart[:a, a:b], apart[a:b, :a].T), self.k, 8 * self.k, 64)
        for start in range(0, self.k, 64):
            corner = apart[start : start + 64, start : start + 64]
            corner[:] = np.tril(corner) + np.tril(corner, -1).T
        return apart


def merges_by_matrix(apart: Floats, masses: Floats, complete: bool) -> Floats:
    merges = np.empty((len(apart) - 1, 3))
    chains.matrix_chain(apart, masses, complete, merges)
    return merges


def merges_by_rounds(points: Floats, masses: Floats, metric: Metric, complete: bool) -> Floats:
    n, merges = len(points), []
    # In many dimensions a round costs more than a larger matrix does.
    matrix_rows = _MATRIX_ROWS * (1 if points.shape[1] < 32 else 2)
    labels = np.arange(n, dtype=np.int32)
    if n > matrix_rows:
        _, firsts, places = np.unique(
            (points + 0.0).view(f"V{8 * points.shape[1]}").ravel(), True, True
        )
        repeats, labels = np.flatnonzero(firsts[places] != labels), places.astype(np.int32)
        merges.append(np.c_[firsts[places[repeats]], repeats, np.zeros(len(repeats))])
    clusters = _Clusters(points, masses, labels, metric, complete)
    nearest, heights = np.full(clusters.k, -1), np.empty(clusters.k)
    if clusters.k > matrix_rows:
        # While each cluster is one row, a tree finds the nearest sooner.
        index, singles = TreeIndex(points, metric), np.arange(clusters.k, dtype=np.int32)
        rows, lengths = index.nearest(points[clusters.members], index.grouped(labels), singles)
        paired = labels[rows][labels[rows]] == singles
        if paired.mean() > 0.1:
            nearest = labels[rows].astype(np.intp)
            heights = in_own_units(lengths, metric) / _UNITS.get(metric, 1.0)
    while clusters.k > matrix_rows:
        own, stale = np.arange(clusters.k), np.flatnonzero(nearest < 0)
        if len(stale):
            nearest[stale], heights[stale] = clusters.nearest(stale)
        mutual = nearest[nearest] == own
        gone = mutual & (nearest < own)
        merges.append(np.c_[clusters.members[gone], clusters.members[nearest[gone]], heights[gone]])
        merged = (np.cumsum(~gone) - 1)[np.where(gone, nearest, own)]
        by_size = np.argsort(-np.bincount(merged[labels]), kind="stable")
        renumbered = np.argsort(by_size)[merged]
        # A merge never brings a cluster nearer, so only those beside one need to look again.
        nearest = np.where(mutual[nearest], -1, renumbered[nearest])[~gone][by_size]
        heights, labels = heights[~gone][by_size], renumbered[labels].astype(np.int32)
        clusters = _Clusters(points, masses, labels, metric, complete)
        advance(1 - clusters.k / n)
        if gone.mean() < 0.005:
            break
    rest = merges_by_matrix(clusters.matrix(), clusters.masses, complete)
    rest[:, :2] = clusters.members[rest[:, :2].astype(np.intp)]
    return np.vstack([*merges, rest]) * [1, 1, _UNITS.get(metric, 1.0)]
