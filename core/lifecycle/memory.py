"""The sums by cluster from which an update goes on without the old rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import model_validator

from core.arrays import Floats, Labels, or_none
from core.kernels.columns import add_by_label, read_only
from core.plain import Plain, StoredFloats, require
from core.preprocessing.sources import on_the_sphere
from core.tables.columns import Column
from core.tables.dates import as_iso
from core.tables.levels import Levels

_MOST_LEVEL_CELLS, _FEWEST_LEVELS = 200_000, 20


class Tally(Plain):
    sums: StoredFloats
    """(k, values + 1): the weighted sum of each of a column's values, and last their weight."""
    keys: list[str] = []
    labels: list[bool | int | str] = []
    """A category's levels, each of which is a value that is 0 or 1."""

    @model_validator(mode="after")
    def _check(self) -> "Tally":
        require(self.sums.ndim == 2 and self.sums.shape[1] > 1, "a tally has no values")
        require(np.isfinite(self.sums).all(), "a tally is infinite")
        require(len(self.keys) == len(self.labels), "a tally's levels differ")
        require(len(self.keys) in (0, self.sums.shape[1] - 1), "a tally's levels differ")
        return self

    def centres(self, names: list[str], kind: str) -> dict[str, list[Any]]:
        """In the table's units, for each of the columns that it was taken from."""
        sums, masses = self.sums[:, :-1], self.sums[:, -1:]
        means = sums / np.where(masses > 0, masses, 1.0)
        found: list[Any] = [means.tolist() if kind == "vector" else means[:, 0].tolist()]
        if kind == "category":
            found = [[self.labels[code] for code in means.argmax(axis=1)]]
        elif kind == "date":
            found = [list(map(as_iso, found[0]))]
        elif kind == "place":
            x, y, z = means.T
            found = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).tolist()
        return {
            name: [value if mass > 0 else None for value, mass in zip(own, masses, strict=True)]
            for name, own in zip(names, found, strict=True)
        }


class Memory(Plain):
    """Its clusters are in order of id."""

    masses: StoredFloats
    pulls: StoredFloats
    """The weight with which each centre stays put. On a sphere, spread rows pull less."""
    cost: float
    """The weighted sum of the squared lengths to the centres."""
    tallies: dict[str, Tally]
    """By column. A column of numbers with no gaps has none: its centres and `masses` say it all."""

    @model_validator(mode="after")
    def _check(self) -> "Memory":
        require(self.masses.ndim == 1 and self.masses.shape == self.pulls.shape, "masses differ")
        both = np.concatenate([self.masses, self.pulls, [self.cost]])
        require(((both >= 0) & (both < np.inf)).all(), "a mass is out of range")
        rows = {len(tally.sums) for tally in self.tallies.values()}
        require(rows <= {len(self.masses)}, "tallies differ")
        return self


class Members(NamedTuple):
    labels: Labels
    """From 0 to k - 1, or -1."""
    weights: Floats
    k: int

    def totals(self, values: Floats) -> Floats:
        """(k, 2): the weighted sum of the values that are present, and their weight."""
        sums = np.zeros((self.k, 2))
        add_by_label(read_only(values), self.weights, self.labels, 0.0, sums)
        return sums

    def tallies(
        self, columns: list[Column], before: dict[str, Tally] | None = None
    ) -> Iterator[tuple[str, Tally]]:
        """A place goes by its latitude. A category keeps the order of the levels `before`."""
        longitudes = (column for column in columns if column.type == "longitude")
        for column in columns:
            if column.levels:
                yield column.name, self._levels(column.levels, (before or {}).get(column.name))
            elif column.type == "latitude":
                yield column.name, self._sums(on_the_sphere(column.values, next(longitudes).values))
            elif column.type in ("number", "date", "vector"):
                yield column.name, self._sums(np.atleast_2d(column.values.T))

    def _sums(self, lanes: Floats) -> Tally:
        totals = np.array([self.totals(values) for values in lanes])
        return Tally(sums=np.vstack([totals[:, :, 0], totals[0, :, 1]]).T)

    def _levels(self, levels: Levels, before: Tally | None) -> Tally:
        named: dict[str, Any] = dict(zip(before.keys, before.labels, strict=True)) if before else {}
        room = max(_FEWEST_LEVELS, _MOST_LEVEL_CELLS // self.k)
        # The commonest of the new levels always find room, or one could never become a mode.
        for key, label in zip(levels.keys[:room], levels.labels, strict=False):
            named.setdefault(key, label)
        place, width = {key: at for at, key in enumerate(named)}, len(named) + 1
        places = np.array([*(place.get(key, width - 1) for key in levels.keys), width - 1])
        cells = (self.labels + 1) * np.intp(width) + places.take(levels.codes)
        weights = or_none(self.weights)
        sums = np.bincount(cells, weights, (self.k + 1) * width).reshape(-1, width)[1:]
        sums[:, -1] = sums[:, :-1].sum(axis=1)
        return Tally(sums=sums, keys=list(named), labels=list(named.values()))
