"""Means and quantiles of one input, in which a row of weight 3 counts as three rows."""

from typing import cast

import numpy as np
import polars as pl

from core.arrays import UNWEIGHTED, Floats
from core.kernels.columns import moments

_SORTED_VALUES = 2048


def mean_and_deviation(values: Floats, weights: Floats) -> tuple[float, float]:
    least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    _, mean, deviation = moments(values, weights, least, most)
    return mean, deviation


def quantiles(values: Floats, weights: Floats, shares: list[float]) -> list[float]:
    """Interpolated as numpy does by default. Skips missing values."""
    if not len(weights):
        absent = np.isnan(values)
        return _unweighted_quantiles(values[~absent] if absent.any() else values, shares)
    rows = np.flatnonzero(~np.isnan(values) & (weights > 0))
    if not len(rows):
        return quantiles(values, UNWEIGHTED, shares)
    order = rows[np.argsort(values[rows])]
    ends = np.cumsum(weights[order] / min(1.0, weights[order].min()))
    places = np.array(shares) * (ends[-1] - 1)
    found = np.searchsorted(ends, [np.floor(places), np.ceil(places)], "right")
    below, above = values[order[np.minimum(found, len(order) - 1)]]
    return [float(value) for value in below + (above - below) * (places % 1)]


def _unweighted_quantiles(values: Floats, shares: list[float]) -> list[float]:
    """polars selects them, since numpy's own selection is six times slower on AMD's Zen 4."""
    if (count := len(values)) > _SORTED_VALUES:
        return cast(list[float], pl.Series(values).quantile(shares, "linear"))
    ordered = np.sort(values) if count else np.zeros(1)
    places = np.multiply(shares, len(ordered) - 1)
    return cast(list[float], np.interp(places, np.arange(len(ordered)), ordered).tolist())
