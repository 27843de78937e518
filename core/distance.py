"""The metrics that callers choose, and the geometry that each becomes after preprocessing.

A length is a distance in that geometry: a straight line, city blocks, or as the caller gave it.
"""

from typing import Literal

import numpy as np

from core.arrays import Floats
from core.kernels import forms
from core.sparse import Rows, SparseRows

Metric = Literal[
    "euclidean", "manhattan", "cosine", "mahalanobis", "haversine", "gower", "precomputed"
]

EARTH_RADIUS_KM = 6371.0088
EMBEDDING_WIDTH = 32
FORMS: dict[Metric, int] = {
    "euclidean": forms.STRAIGHT,
    "manhattan": forms.CITY,
    "cosine": forms.SQUARED,
    "mahalanobis": forms.STRAIGHT,
    "haversine": forms.ARC,
    "gower": forms.CITY,
    "precomputed": forms.GIVEN,
}
ANY_METRIC = tuple(FORMS)
WITH_MEANS: tuple[Metric, ...] = ("euclidean", "cosine", "mahalanobis", "haversine")
FLAT: tuple[Metric, ...] = ("euclidean", "mahalanobis")


def is_spherical(metric: Metric) -> bool:
    """Whether rows are unit vectors, among which the straight line ranks as the angle does."""
    return metric in ("cosine", "haversine")


def are_like_texts(rows: Rows, metric: Metric) -> bool:
    """Whether they are directions in so many dimensions that their number tells nothing."""
    return isinstance(rows, SparseRows) or (metric == "cosine" and rows.shape[1] >= EMBEDDING_WIDTH)


def with_zero_axis(points: Floats) -> Floats:
    """Unit rows, and an axis for those of zeros: like one another, and 1 from all the rest."""
    return np.column_stack([points, ~points.any(axis=1)])


def with_zeros_apart(points: Floats, metric: Metric) -> Floats:
    """Rows to compare with one another. As it is, a row of zeros lies 0.5 from every direction."""
    return with_zero_axis(points) if metric == "cosine" and not points.any(axis=1).all() else points


def in_own_units(lengths: Floats, metric: Metric) -> Floats:
    if metric == "cosine":
        return lengths * lengths / 2
    if metric == "haversine":
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(lengths / 2, 1.0))
    return lengths


def as_length(distance: float, metric: Metric) -> float:
    if metric == "cosine":
        return float(np.sqrt(2 * distance))
    if metric == "haversine":
        return float(2 * np.sin(min(distance / EARTH_RADIUS_KM, np.pi) / 2))
    return distance


def squared_for_inertia(lengths: Floats, metric: Metric) -> Floats:
    return np.square(in_own_units(lengths, metric) if metric == "haversine" else lengths)
