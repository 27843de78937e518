"""Outliers by DBSCAN's rule: a row is one unless a core point lies within eps of it."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from core.arrays import Floats, Labels, Mask
from core.errors import InvalidError
from core.neighbours.tree import TreeIndex
from core.plain import Plain, StoredFloats
from core.preprocessing.options import Outliers


class DenseRegion(Plain):
    cores: StoredFloats
    eps: float = Field(ge=0)
    action: Literal["clip", "exclude"]

    @cached_property
    def _index(self) -> tuple[TreeIndex, tuple[Labels, Labels]]:
        index = TreeIndex(self.cores, "euclidean")
        return index, index.grouped(np.zeros(len(self.cores), np.int32))

    def apply(self, points: Floats) -> Mask:
        """Mark the rows to exclude, or pull them, in place, to eps from the nearest core."""
        index, grouped = self._index
        nearest, gaps = index.nearest(points, grouped, np.ones(len(points), np.int32))
        outside: Mask = gaps > self.eps
        if self.action == "exclude":
            return outside
        cores = self.cores[nearest[outside]]
        points[outside] = cores + (points[outside] - cores) * (self.eps / gaps[outside, None])
        return np.zeros_like(outside)


def fit_dense_region(points: Floats, options: Outliers) -> DenseRegion:
    neighbours = min(len(points), options.min_samples or min(max(5, 2 * points.shape[1]), 20))
    reach = TreeIndex(points, "euclidean").kth_nearest(neighbours)
    low, high = np.quantile(reach, [0.25, 0.75])
    eps = options.threshold or float(max(high + 3 * (high - low), np.quantile(reach, 0.95)))
    if not (reach <= eps).any():
        detail = f"No row has {neighbours} rows within {eps:g} of it, so all would be outliers."
        raise InvalidError("all_outliers", f"{detail} Raise `preprocessing.outliers.threshold`.")
    return DenseRegion(
        cores=np.unique(points[reach <= eps], axis=0), eps=eps, action=options.action
    )
