"""Each column's exact figures in each cluster, which add up over blocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from core.arrays import UNWEIGHTED, Floats, Labels, or_none
from core.kernels.columns import extremes_by_label
from core.lifecycle.memory import Members
from core.summary import ColumnSummary
from core.tables.columns import Column
from core.tables.dates import as_iso

_MOST_LEVEL_CELLS, _FEWEST_LEVELS = 200_000, 20
_MOST_BLANKS = 1000


class _Sums(BaseModel):
    """Lists are by place: the clusters in order of id, and then the rows in none."""

    model_config = ConfigDict(ser_json_inf_nan="constants")


class Count(_Sums):
    label: bool | int | str
    rows: list[float]
    mass: list[float]


class ColumnCensus(_Sums):
    present: list[float]
    total: list[float] = []
    mass: list[float] = []
    weighted_total: list[float] = []
    least: list[float] = []
    most: list[float] = []
    levels: dict[str, Count] = {}
    blanks: list[str] = []
    """The cells that could not be read."""

    @classmethod
    def of(cls, column: Column, places: Labels, weights: Floats, size: int) -> "ColumnCensus":
        if column.levels:
            return cls._of_levels(column, places, weights, size)
        if column.texts is not None or column.type == "vector":
            texts = column.texts
            absent = (
                np.isnan(column.values).any(axis=1) if texts is None else texts.is_null().to_numpy()
            )
            return cls(present=np.bincount(places, ~absent, size).tolist())
        plain = Members(places, UNWEIGHTED, size).totals(column.values)
        weighted = Members(places, weights, size).totals(column.values) if len(weights) else plain
        least, most = extremes_by_label(column.values, places, size)
        return cls(
            total=plain[:, 0].tolist(),
            present=plain[:, 1].tolist(),
            weighted_total=weighted[:, 0].tolist(),
            mass=weighted[:, 1].tolist(),
            least=least.tolist(),
            most=most.tolist(),
            blanks=column.blanks,
        )

    @classmethod
    def _of_levels(
        cls, column: Column, places: Labels, weights: Floats, size: int
    ) -> "ColumnCensus":
        assert column.levels is not None
        codes, keys, labels, _ = column.levels
        room = min(len(keys), max(_FEWEST_LEVELS, _MOST_LEVEL_CELLS // size))
        cells = (np.minimum(codes, room) + 1) * np.intp(size) + places
        rows, masses = (
            np.bincount(cells, given, (room + 2) * size).reshape(-1, size)[1:]
            for given in (None, or_none(weights))
        )
        levels = {
            key: Count(label=label, rows=own.tolist(), mass=mass.tolist())
            for key, label, own, mass in zip(keys[:room], labels, rows, masses, strict=False)
        }
        return cls(
            present=rows.sum(axis=0).tolist(), mass=masses.sum(axis=0).tolist(), levels=levels
        )

    def __add__(self, other: "ColumnCensus") -> "ColumnCensus":
        sums: dict[str, Any] = {
            name: _added(getattr(self, name), getattr(other, name))
            for name in ("present", "total", "mass", "weighted_total")
        }
        levels = dict(self.levels)
        for key, new in other.levels.items():
            if old := levels.get(key):
                rows, mass = _added(old.rows, new.rows), _added(old.mass, new.mass)
                levels[key] = Count(label=old.label, rows=rows, mass=mass)
            elif len(levels) * len(self.present) < 2 * _MOST_LEVEL_CELLS:
                levels[key] = new
        return ColumnCensus(
            least=list(map(min, self.least, other.least)),
            most=list(map(max, self.most, other.most)),
            levels=levels,
            blanks=list(dict.fromkeys(self.blanks + other.blanks))[:_MOST_BLANKS],
            **sums,
        )

    def summarised(self, column: ColumnSummary, rows: int) -> ColumnSummary:
        present = sum(self.present)
        facts: dict[str, Any] = {"missing": rows - round(present)}
        if self.levels and column.distinct is not None:
            facts["distinct"] = max(column.distinct, len(self.levels))
        elif present and self.total and column.min is not None:
            ends: list[Any] = [min(self.least), max(self.most)]
            facts["min"], facts["max"] = map(as_iso, ends) if column.type == "date" else ends
            facts["mean"] = None if column.mean is None else sum(self.total) / present
        return column.changed(**facts)


class Census(_Sums):
    sizes: list[int]
    columns: dict[str, ColumnCensus]

    @classmethod
    def of(cls, columns: Sequence[Column], places: Labels, weights: Floats, size: int) -> "Census":
        found = {column.name: ColumnCensus.of(column, places, weights, size) for column in columns}
        return cls(sizes=np.bincount(places, minlength=size).tolist(), columns=found)

    def __add__(self, other: "Census") -> "Census":
        both = {
            name: own + other.columns[name]
            for name, own in self.columns.items()
            if name in other.columns
        }
        return Census(sizes=_added(self.sizes, other.sizes), columns=both)

    def summarised(self, columns: Sequence[ColumnSummary]) -> list[ColumnSummary]:
        rows, known = sum(self.sizes), self.columns
        return [known[c.name].summarised(c, rows) if c.name in known else c for c in columns]


def _added(one: list[Any], other: list[Any]) -> list[Any]:
    return [a + b for a, b in zip(one, other, strict=True)]
