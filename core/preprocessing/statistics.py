"""Means and quantiles of one input, in which a row of weight 3 counts as three rows."""

import numpy as np

from core.arrays import Floats
from core.kernels.columns import moments


def mean_and_deviation(values: Floats, weights: Floats) -> tuple[float, float]:
    least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    _, mean, deviation = moments(values, weights, least, most)
    return mean, deviation


def quantiles(values: Floats, weights: Floats, shares: list[float]) -> list[float]:
    """Interpolated as numpy does by default. Skips missing values."""
    if not len(weights):
        ordered = np.sort(values)
        count = int(np.searchsorted(ordered, np.nan))
        places = np.array(shares) * (count - 1)
        below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    else:
        present = np.flatnonzero(~np.isnan(values) & (weights > 0))
        if not len(present):
            return quantiles(values, weights[:0], shares)
        order = present[np.argsort(values[present])]
        ends = np.cumsum(weights[order] / min(1.0, weights[order].min()))
        places = np.array(shares) * (ends[-1] - 1)
        found = np.searchsorted(ends, [np.floor(places), np.ceil(places)], "right")
        below, above = values[order[np.minimum(found, len(order) - 1)]]
    return [float(value) for value in below + (above - below) * (places % 1)]
