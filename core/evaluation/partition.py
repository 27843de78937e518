"""Labelled rows, with what every internal metric needs of them."""

from functools import cached_property

import numpy as np
from scipy import sparse

from core.arrays import NOISE, UNWEIGHTED, Array, Floats, Labels, gapless, or_none, unless_all
from core.distance import Metric, with_zeros_apart
from core.kernels.distances import add_offsets, to_own_centre
from core.kernels.precision import Centred, centred
from core.kernels.swaps import group_rows


def among(points: Floats, rows: Array | slice, metric: Metric) -> Floats:
    """Some of the rows. The caller's own distances lose the other rows' columns too."""
    return np.ascontiguousarray(points[rows][:, rows]) if metric == "precomputed" else points[rows]


def means_by(points: Floats, labels: Array, k: int, weights: Floats = UNWEIGHTED) -> Floats:
    """(k, columns). Unlike in a `Partition`, a label may have no weight, and then gets zeros."""
    masses = np.maximum(np.bincount(labels, or_none(weights)), 1e-300)
    shares = (weights if len(weights) else 1) / masses.take(labels)
    owners = sparse.csc_array((shares, labels, np.arange(len(labels) + 1)), (k, len(labels)))
    return np.asarray(owners @ np.asarray(points))


class Partition:
    """`labels` run from 0 to k - 1, with none unused and no noise."""

    def __init__(self, points: Floats, labels: Labels, metric: Metric) -> None:
        # Kernels need an array, and `DeferredPoints` only stand in for one.
        self.points, self.labels, self.metric = np.asarray(points), labels, metric
        self.sizes: Array = np.bincount(labels)
        self.k = len(self.sizes)

    @classmethod
    def of_members(cls, points: Floats, labels: Labels, metric: Metric) -> "Partition":
        """From labels that may have gaps, and without the noise."""
        members = unless_all(labels > NOISE)
        return cls(among(points, members, metric), gapless(labels[members]), metric)

    @cached_property
    def grouping(self) -> tuple[Array, Array]:
        """Row numbers in order of label, and where each label begins."""
        return group_rows(self.labels, self.k)

    def means(self, weights: Floats = UNWEIGHTED) -> Floats:
        order, bounds = self.grouping
        origins = self.points[order[bounds[:-1]]]
        sums = np.zeros((self.k, self.points.shape[1]))
        add_offsets(self.points, weights, self.labels, origins, sums)
        masses = np.bincount(self.labels, or_none(weights))
        means: Floats = origins + sums / np.maximum(masses, 1e-300)[:, None]
        return means

    def gaps_to(self, centres: Floats) -> Floats:
        """Each row's squared distance to its own cluster's centre."""
        gaps = np.empty(len(self.points))
        to_own_centre(self.points, centres, self.labels, gaps)
        return gaps

    @cached_property
    def centres(self) -> Floats:
        return self.means()

    @cached_property
    def gaps(self) -> Floats:
        return self.gaps_to(self.centres)

    @cached_property
    def narrowed(self) -> Centred:
        narrowed = centred(points := with_zeros_apart(self.points, self.metric))
        return narrowed if narrowed.resolves(self.gaps.mean()) else centred(points, precise=True)
