"""Means and quantiles of one input, in which a row of weight 3 counts as three rows."""

import numpy as np

from core.arrays import UNWEIGHTED, Floats
from core.kernels.columns import moments


def mean_and_deviation(values: Floats, weights: Floats) -> tuple[float, float]:
    least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    _, mean, deviation = moments(values, weights, least, most)
    return mean, deviation


def quantiles(values: Floats, weights: Floats, shares: list[float]) -> list[float]:
    """Interpolated as numpy does by default. Skips missing values."""
    if not len(weights):
        absent = np.isnan(values)
        present = values[~absent] if absent.any() else values.copy()
        return [_select(present, share * (len(present) - 1)) for share in shares]
    rows = np.flatnonzero(~np.isnan(values) & (weights > 0))
    if not len(rows):
        return quantiles(values, UNWEIGHTED, shares)
    order = rows[np.argsort(values[rows])]
    ends = np.cumsum(weights[order] / min(1.0, weights[order].min()))
    places = np.array(shares) * (ends[-1] - 1)
    found = np.searchsorted(ends, [np.floor(places), np.ceil(places)], "right")
    below, above = values[order[np.minimum(found, len(order) - 1)]]
    return [float(value) for value in below + (above - below) * (places % 1)]


def _select(values: Floats, place: float) -> float:
    """Reorders `values`. numpy's vectorised selection takes only one place at a time."""
    if not len(values):
        return 0.0
    below = int(place)
    values.partition(below)
    step = values[below + 1 :].min() - values[below] if place > below else 0.0
    return float(values[below] + step * (place - below))
