"""Metrics of a clustering that need only its centres. Each is None where it is undefined."""

import numpy as np
from scipy.spatial.distance import cdist

from core.arrays import Floats, or_none
from core.distance import is_spherical, squared_for_inertia
from core.evaluation.partition import Partition
from core.kernels.encoding import to_unit_length


def inertia(partition: Partition, weights: Floats) -> float:
    centres = partition.means(weights)
    if is_spherical(partition.metric):
        to_unit_length(centres)
    squares = squared_for_inertia(np.sqrt(partition.gaps_to(centres)), partition.metric)
    return weighted_sum(squares, weights)


def weighted_sum(values: Floats, weights: Floats) -> float:
    return float(values.sum() if or_none(weights) is None else (values * weights).sum())


def calinski_harabasz(partition: Partition) -> float | None:
    n, k, centres = len(partition.points), partition.k, partition.centres - partition.centres[0]
    middle = np.average(centres, axis=0, weights=partition.sizes)
    between = (np.square(centres - middle).sum(axis=1) * partition.sizes).sum()
    within = partition.gaps.sum()
    return float(between / within * (n - k) / (k - 1)) if within > 1e-290 * between else None


def davies_bouldin(partition: Partition) -> float | None:
    radii = np.bincount(partition.labels, np.sqrt(partition.gaps)) / partition.sizes
    apart = cdist(partition.centres, partition.centres)
    np.fill_diagonal(apart, np.inf)
    spans = radii[:, None] + radii
    if (apart <= 1e-12 * spans).any():
        return None
    return float((spans / apart).max(axis=1).mean())
