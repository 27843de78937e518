"""The metrics that callers choose, and the geometry that each becomes after preprocessing."""

from typing import Literal

import numpy as np

from core.arrays import Floats

Metric = Literal["euclidean", "cosine", "haversine"]

EARTH_RADIUS_KM = 6371.0088


def is_spherical(metric: Metric) -> bool:
    """Whether rows are unit vectors, among which the straight line ranks as the angle does."""
    return metric in ("cosine", "haversine")


def in_own_units(lengths: Floats, metric: Metric) -> Floats:
    """From straight lines in the clustered space to the metric's own distances."""
    if metric == "cosine":
        return lengths * lengths / 2
    if metric == "haversine":
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(lengths / 2, 1.0))
    return lengths


def squared_for_inertia(lengths: Floats, metric: Metric) -> Floats:
    return np.square(in_own_units(lengths, metric) if metric == "haversine" else lengths)
