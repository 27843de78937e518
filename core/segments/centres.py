"""Each cluster's centre in the table's own units, and the traits that set it apart."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Floats, Labels, or_none, weights_of
from core.kernels.columns import add_by_label, read_only
from core.kernels.pool import run_each
from core.preprocessing.sources import on_the_sphere
from core.segments.groups import Groups, Sample
from core.segments.terms import Terms
from core.segments.traits import Standing, Trait, level_trait, number_traits
from core.segments.wording import as_flag, shown
from core.tables.columns import Column
from core.tables.dates import as_iso

_RANKED_ROWS, _READ_TEXTS, _ROWS_EACH = 2000, 4000, 30
_CENTRE_TERMS, _NAME_TERMS = 5, 3


class Described(NamedTuple):
    """One column, for each cluster."""

    name: str
    centres: list[Any]
    traits: list[Trait]
    standing: Standing | None = None


def describe(used: list[Column], labels: Labels, weights: Floats, k: int) -> list[Described]:
    longitudes = [column for column in used if column.type == "longitude"]
    latitudes = [column for column in used if column.type == "latitude"]
    if not used:
        return []
    groups = Groups(labels, range(k))
    sample = groups.sample(max(_RANKED_ROWS, _ROWS_EACH * k))
    if len(weights):
        sample = sample._replace(weights=sample.weights * weights[sample.rows])
    sizes = np.bincount(sample.places, sample.weights, k)[:k].tolist()
    members = _Members(labels, weights, k, sample, sizes)
    others = [c for c in used if c.type in ("number", "date", "category", "vector")]
    described = run_each(members.describe, others, 32 * len(labels) * len(others))
    for north, east in zip(latitudes, longitudes, strict=True):
        described += members.places(north, east)
    described += [_topics(column, groups) for column in used if column.type == "text"]
    order = {column.name: place for place, column in enumerate(used)}
    return sorted(described, key=lambda column: order[column.name])


def _topics(column: Column, groups: Groups) -> Described:
    """A text's centre is the words that mark the cluster."""
    assert column.texts is not None
    sample = groups.sample(max(_READ_TEXTS, _ROWS_EACH * groups.k))
    terms = Terms(column.texts, sample, groups.k + 1)
    marks = [
        [terms.words[term] for term in terms.marking(place, _CENTRE_TERMS)]
        for place in range(groups.k)
    ]
    topics = [", ".join(words[:_NAME_TERMS]) for words in marks]
    return Described(column.name, marks, [Trait(0.9 * bool(text), text, text) for text in topics])


class _Members(NamedTuple):
    labels: Labels
    weights: Floats
    k: int
    sample: Sample
    sampled_sizes: list[float]

    def means(self, values: Floats, origin: float = 0.0) -> Floats:
        sums = np.zeros((self.k, 2))
        add_by_label(read_only(values), self.weights, self.labels, origin, sums)
        means: Floats = origin + sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)
        return means

    def describe(self, column: Column) -> Described:
        if column.levels:
            return self._modes(column)
        if column.type == "vector":
            means = np.array([self.means(values) for values in column.values.T]).T
            return Described(column.name, [_plain(mean) for mean in means], [])
        means = self.means(column.values, column.extent.least)
        centres = _plain(means)
        if column.type == "date":
            centres = [None if day is None else as_iso(day) for day in centres]
        found = number_traits(column, means, self.sample, self.sampled_sizes)
        return Described(column.name, centres, *found)

    def _modes(self, column: Column) -> Described:
        assert column.levels is not None
        codes, keys, labels, _ = column.levels
        rows = (codes >= 0) & (self.labels >= 0)
        pairs = self.labels[rows].astype(np.int64) * len(keys) + codes[rows]
        weights = or_none(weights_of(self.weights, rows))
        if self.k * len(keys) > 4 * len(pairs):
            present, pairs = np.unique(pairs, return_inverse=True)
        else:
            present = np.arange(self.k * len(keys))
        totals = np.bincount(pairs, weights, len(present))
        bounds = np.searchsorted(present, np.arange(self.k + 1) * len(keys))
        everywhere = np.bincount(codes + 1, or_none(self.weights), len(keys) + 1)[1:]
        # A blank cell has no level, and so counts against every level's share.
        members = np.bincount(self.labels + 1, or_none(self.weights), self.k + 1)
        is_flag = set(map(as_flag, labels[:3])) == {True, False}
        modes: list[Any] = []
        traits = []
        for size, (start, stop) in zip(members[1:], pairwise(bounds), strict=True):
            if not totals[start:stop].any():
                modes.append(None)
                traits.append(Trait(0.0))
                continue
            top = start + totals[start:stop].argmax()
            code, rest = present[top] % len(keys), members.sum() - size
            elsewhere = (everywhere[code] - totals[top]) / rest if rest > 1e-9 * size else 1.0
            level = (
                ("yes" if as_flag(labels[code]) else "no") if is_flag else shown(labels[code], 28)
            )
            modes.append(labels[code])
            traits.append(level_trait(level, totals[top] / size, elsewhere))
        return Described(column.name, modes, traits)

    def places(self, north: Column, east: Column) -> Iterator[Described]:
        x, y, z = (self.means(values) for values in on_the_sphere(north.values, east.values))
        latitudes, longitudes = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        spots = _spots(latitudes, longitudes)
        yield Described(north.name, _plain(latitudes), [Trait(0.7 * bool(s), s, s) for s in spots])
        yield Described(east.name, _plain(longitudes), [])


def _spots(latitudes: Floats, longitudes: Floats) -> list[str]:
    """With as many decimals as tell them apart, and enough to find each on a map."""
    known = ~np.isnan(latitudes)
    fewest = 1 if known.any() and np.ptp(latitudes[known]) > 2 else 2
    for digits in range(fewest, 6):
        spots = [
            f"near {abs(a):.{digits}f}°{'NS'[a < 0]} {abs(b):.{digits}f}°{'EW'[b < 0]}" * (a == a)
            for a, b in zip(latitudes.tolist(), longitudes.tolist(), strict=True)
        ]
        if len(set(spots) - {""}) == known.sum():
            break
    return spots


def _plain(values: Floats) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
