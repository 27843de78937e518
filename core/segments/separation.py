"""How much of a column's variation goes with the clusters, from 0 to 1.

That is eta squared for numbers and Cramér's V squared for levels, which agree on a flag, each less
what chance alone would give. For a text, it is how well each cluster's own words pick it out.
"""

import numpy as np
from scipy import sparse

from core.arrays import Array, Floats
from core.preprocessing.automatic import log_unit
from core.segments.groups import Sample
from core.segments.terms import Terms
from core.tables.columns import Column

_WILD_SHARE, _WORDS, _MOST_TOPICS = 0.002, 3, 100


def separation(column: Column, sample: Sample, k: int, terms: Terms | None) -> float | None:
    if terms is not None:
        values, present = sample.rows, np.diff(terms.held.indptr) > 0
    elif column.levels:
        values = column.levels.codes[sample.rows]
        present = values >= 0
    else:
        values = column.values[sample.rows].reshape(len(sample.rows), -1)
        present = np.asarray(~np.isnan(values).any(axis=1))
    rows = np.flatnonzero(present & (sample.places < k))
    places, weights = sample.places[rows], sample.weights[rows]
    if not 1 < (groups := np.count_nonzero(np.bincount(places))) < len(rows):
        return None
    if terms is not None:
        share = _of_words(terms, rows, places, weights)
    elif column.levels:
        share = _of_levels(values[rows], places, weights)
    else:
        within = 1 - _of_numbers(_tamed(values[rows]), places, weights)
        share = 1 - within * (len(rows) - 1) / (len(rows) - groups)
    return float(np.clip(share, 0, 1))


def _of_numbers(values: Floats, places: Array, weights: Floats) -> float:
    masses = np.bincount(places, weights)
    sums = np.array([np.bincount(places, weights * part) for part in values.T])
    chance = np.square(sums.sum(axis=1)).sum() / masses.sum()
    between = (np.square(sums) / np.maximum(masses, 1)).sum() - chance
    total = weights @ np.square(values).sum(axis=1) - chance
    return float(between / total) if total > 1e-12 * masses.sum() else 0.0


def _of_levels(codes: Array, places: Array, weights: Floats) -> float:
    """With Bergsma's (2013) correction."""
    cells = sparse.coo_array((weights, (places, codes)))
    cells.sum_duplicates()
    across, down = np.bincount(places, weights), np.bincount(codes, weights)
    phi = (np.square(cells.data) / (across[cells.row] * down[cells.col])).sum() - 1
    free, others = np.count_nonzero(across) - 1, np.count_nonzero(down) - 1
    most = min(count - count**2 / (len(codes) - 1) for count in (free, others))
    return float((phi - free * others / (len(codes) - 1)) / most) if most > 0 else 0.0


def _of_words(terms: Terms, rows: Array, places: Array, weights: Floats) -> float:
    masses = np.bincount(places, weights)
    largest = np.argsort(-masses, kind="stable")[:_MOST_TOPICS]
    shares = [
        _of_numbers(
            np.sign(terms.presence(terms.marking(place, _WORDS)).sum(axis=0))[rows, None],
            1 * (places == place),
            weights,
        )
        for place in largest.tolist()
    ]
    return float(np.average(shares, weights=masses[largest]))


def _tamed(values: Floats) -> Array:
    """So that a long tail, or a wild value or two, is not most of the variation."""
    if values.shape[1] == 1:
        ordered, ends = np.sort(values[:, 0]), int(_WILD_SHARE * len(values))
        if ordered[ends] < ordered[-1 - ends]:
            values = np.clip(values, ordered[ends], ordered[-1 - ends])
        if unit := log_unit(ordered):
            values = np.arcsinh(values / unit)
    values = values - values.mean(axis=0)
    return np.asarray(values / max(np.abs(values).max(), 1e-300))
