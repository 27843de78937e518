"""How much of a column's variation goes with the clusters, from 0 to 1.

That is eta squared for numbers and Cramér's V squared for levels, which agree on a flag, each less
what chance alone would give. For a text, it is how well each cluster's own words pick it out.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from core.arrays import Array, Floats, Labels, unless_all
from core.kernels.columns import add_by_label, read_only
from core.preprocessing.automatic import log_unit
from core.segments.groups import Sample
from core.segments.terms import Terms
from core.tables.columns import Column

_WILD_SHARE, _WORDS, _MOST_TOPICS = 0.002, 3, 100


def separations_of(
    columns: Iterable[Column], sample: Sample, k: int, terms: Mapping[str, Terms]
) -> dict[str, float | None]:
    inside = np.flatnonzero(sample.places < k)
    members = Sample._make(part[inside] for part in sample)
    return {c.name: _separation(c, members, inside, terms.get(c.name)) for c in columns}


def _separation(
    column: Column, members: Sample, inside: Array, terms: Terms | None
) -> float | None:
    """`inside` has the members' places in the sample, which is what the terms were counted on."""
    if terms is not None:
        values, present = inside, terms.has_words[inside]
    elif column.levels:
        values = column.levels.codes.take(members.rows)
        present = values >= 0
    else:
        values = column.values.take(members.rows, axis=0)
        present = ~np.isnan(values if values.ndim == 1 else values.min(axis=1))
    kept = unless_all(present)
    values, places, weights = values[kept], members.places[kept], members.weights[kept]
    if not 1 < (groups := np.count_nonzero(np.bincount(places))) < len(values):
        return None
    if terms is not None:
        share = _of_words(terms, values, places, weights)
    elif column.levels:
        share = _of_levels(values, places, weights)
    else:
        within = 1 - _of_numbers(_scaled(values), places, weights)
        share = 1 - within * (len(values) - 1) / (len(values) - groups)
    return min(max(share, 0.0), 1.0)


def _of_numbers(parts: Floats, places: Labels, weights: Floats) -> float:
    """`parts` is (dimensions, rows)."""
    sums = np.zeros((len(parts), places.max() + 1, 2))
    for part, out in zip(parts, sums, strict=True):
        add_by_label(read_only(part), weights, places, 0.0, out)
    totals, masses = sums[:, :, 0], sums[0, :, 1]
    chance = np.square(totals.sum(axis=1)).sum() / masses.sum()
    between = (np.square(totals) / np.maximum(masses, 1)).sum() - chance
    total = (np.square(parts) @ weights).sum() - chance
    return float(between / total) if total > 1e-12 * masses.sum() else 0.0


def _of_levels(codes: Array, places: Array, weights: Floats) -> float:
    """With Bergsma's (2013) correction."""
    across, down = np.bincount(places, weights), np.bincount(codes, weights)
    cells = places.astype(np.int64) * len(down) + codes
    if len(across) * len(down) > len(codes):  # Most pairs would be empty.
        cells = np.unique(cells, return_inverse=True)[1]
    phi = (weights * np.bincount(cells, weights)[cells] / (across[places] * down[codes])).sum() - 1
    free, others = np.count_nonzero(across) - 1, np.count_nonzero(down) - 1
    most = min(count - count**2 / (len(codes) - 1) for count in (free, others))
    return float((phi - free * others / (len(codes) - 1)) / most) if most > 0 else 0.0


def _of_words(terms: Terms, rows: Array, places: Array, weights: Floats) -> float:
    masses = np.bincount(places, weights)
    largest = np.argsort(-masses, kind="stable")[:_MOST_TOPICS]
    shares = [
        _of_numbers(
            terms.any_of(terms.marking(place, _WORDS))[None, rows].astype(np.float64),
            (places == place).astype(np.int32),
            weights,
        )
        for place in largest.tolist()
    ]
    return float(np.average(shares, weights=masses[largest]))


def _scaled(values: Floats) -> Floats:
    """(dimensions, rows), centred and within 1."""
    parts = _tamed(values.ravel())[None] if values.size == len(values) else values.T
    parts = parts - parts.mean(axis=1, keepdims=True)
    return np.asarray(parts / max(np.abs(parts).max(), 1e-300))


def _tamed(values: Floats) -> Floats:
    """So that a long tail, or a wild value or two, is not most of the variation."""
    ordered, ends = np.sort(values), int(_WILD_SHARE * len(values))
    if ordered[ends] < ordered[-1 - ends]:
        values = values.clip(ordered[ends], ordered[-1 - ends])
    return np.arcsinh(values / unit) if (unit := log_unit(ordered)) else values
