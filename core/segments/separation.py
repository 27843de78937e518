"""How much of a column's variation lies between the clusters, from 0 to 1.

That is eta squared for numbers, and the same over indicators for levels (Goodman and Kruskal's
tau) and for words, each less what chance alone would give.
"""

import numpy as np
from scipy import sparse

from core.arrays import Array, Floats
from core.preprocessing.automatic import log_unit
from core.segments.groups import Sample
from core.segments.terms import Terms
from core.tables.columns import Column

_WILD_SHARE = 0.002


def separation(column: Column, sample: Sample, k: int, terms: Terms | None) -> float | None:
    if terms is not None:
        values, present = terms.held, np.diff(terms.held.indptr) > 0
    elif column.levels:
        codes = column.levels.codes[sample.rows]
        cells = np.arange(len(codes)), np.maximum(codes, 0)
        values, present = sparse.csr_array((np.ones(len(codes)), cells)), codes >= 0
    else:
        values = column.values[sample.rows].reshape(len(sample.rows), -1)
        present = ~np.isnan(values).any(axis=1)
    rows = np.flatnonzero(present & (sample.places < k))
    places, weights = sample.places[rows], sample.weights[rows]
    if not 1 < (groups := np.count_nonzero(np.bincount(places))) < len(rows):
        return None
    values = values[rows] if sparse.issparse(values) else _tamed(values[rows])
    sums = sparse.csr_array((weights, (places, np.arange(len(rows))))) @ values
    chance = np.square(sums.sum(axis=0)).sum() / weights.sum()
    between = ((sums * sums).sum(axis=1) / np.maximum(np.bincount(places, weights), 1)).sum()
    total = weights @ (values * values).sum(axis=1) - chance
    if total <= 1e-12 * weights.sum():
        return 0.0
    within = 1 - (between - chance) / total
    return float(np.clip(1 - within * (len(rows) - 1) / (len(rows) - groups), 0, 1))


def _tamed(values: Floats) -> Array:
    """So that a long tail, or a wild value or two, is not most of the variation."""
    if values.shape[1] == 1:
        ordered, ends = np.sort(values[:, 0]), int(_WILD_SHARE * len(values))
        values = np.clip(values, ordered[ends], ordered[-1 - ends])
        if unit := log_unit(ordered):
            values = np.arcsinh(values / unit)
    values = values - values.mean(axis=0)
    return np.asarray(values / max(np.abs(values).max(), 1e-300))
