"""Each cluster's centre in the table's own units, and the traits that set it apart."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Floats, Labels, or_none, weights_of
from core.kernels.columns import add_by_label, read_only
from core.kernels.pool import run_each
from core.preprocessing.sources import on_the_sphere
from core.tables.columns import Column
from core.tables.dates import as_iso


class Trait(NamedTuple):
    strength: float
    """How far the cluster lies from the whole table, in standard deviations."""
    text: str


class Described(NamedTuple):
    """One column, for each cluster."""

    name: str
    centres: list[Any]
    traits: list[Trait]


def describe(used: list[Column], labels: Labels, weights: Floats, k: int) -> list[Described]:
    longitudes = [column for column in used if column.type == "longitude"]
    latitudes = [column for column in used if column.type == "latitude"]
    members = _Members(labels, weights, k)
    others = [c for c in used if c.type in ("number", "date", "category", "vector")]
    described = run_each(members.describe, others, 32 * len(labels) * len(others))
    for north, east in zip(latitudes, longitudes, strict=True):
        described += members.places(north, east)
    order = {column.name: place for place, column in enumerate(used)}
    return sorted(described, key=lambda column: order[column.name])


class _Members(NamedTuple):
    labels: Labels
    weights: Floats
    k: int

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
        gaps = np.nan_to_num((means - column.extent.mean) / max(column.extent.deviation, 1e-300))
        words = ("late", "early") if column.type == "date" else ("high", "low")
        traits = [Trait(abs(gap), f"{words[gap < 0]} {column.name}") for gap in gaps.tolist()]
        if column.type == "date":
            return Described(column.name, [day and as_iso(day) for day in _plain(means)], traits)
        return Described(column.name, _plain(means), traits)

    def _modes(self, column: Column) -> Described:
        assert column.levels is not None
        codes, keys, labels, counts = column.levels
        rows = (codes >= 0) & (self.labels >= 0)
        pairs = self.labels[rows].astype(np.int64) * len(keys) + codes[rows]
        weights = or_none(weights_of(self.weights, rows))
        if self.k * len(keys) > 4 * len(pairs):
            present, pairs = np.unique(pairs, return_inverse=True)
        else:
            present = np.arange(self.k * len(keys))
        totals = np.bincount(pairs, weights, len(present))
        bounds = np.searchsorted(present, np.arange(self.k + 1) * len(keys))
        modes: list[Any] = []
        traits = []
        for start, stop in pairwise(bounds):
            if not totals[start:stop].any():
                modes.append(None)
                traits.append(Trait(0.0, ""))
                continue
            top = start + totals[start:stop].argmax()
            code, share = present[top] % len(keys), totals[top] / totals[start:stop].sum()
            usual = counts[code] / sum(counts)
            strength = (share - usual) / (usual * (1 - usual)) ** 0.5 if share > 0.5 else 0.0
            modes.append(labels[code])
            traits.append(Trait(float(strength), f"{column.name} {labels[code]}"))
        return Described(column.name, modes, traits)

    def places(self, north: Column, east: Column) -> Iterator[Described]:
        x, y, z = (self.means(values) for values in on_the_sphere(north.values, east.values))
        latitudes, longitudes = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        spots = [f"near {a:.2f}, {b:.2f}" for a, b in zip(latitudes, longitudes, strict=True)]
        yield Described(
            north.name, _plain(latitudes), [Trait(0.5 * ("nan" not in s), s) for s in spots]
        )
        yield Described(east.name, _plain(longitudes), [])


def _plain(values: Floats) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
