"""Each cluster's most typical rows, and its most extreme."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from core.arrays import Array, Floats
from core.segments.fitted import FittedRows
from core.segments.shapes import Member
from core.segments.wording import cut
from core.tables.columns import Column

_SHOWN, _CANDIDATES, _MOST_CHARACTERS = 3, 1000, 500
_PLACED_AT_ONCE, _MANY_VALUES = 6000, 20_000
BY_MEMBERS = ("dense_groups", "nearest_member")
"""The assigners whose lengths are to the nearest fitted row, and so say nothing of those rows."""


class Members:
    def __init__(self, rows: FittedRows, columns: Sequence[Column]) -> None:
        self.rows, self.columns = rows, [column for column in columns if column.type != "vector"]

    def typical_and_extreme(self, places: Sequence[int]) -> list[tuple[list[Member], list[Member]]]:
        """For each place. The noise has no typical rows."""
        near, far = zip(*map(self._near_and_far, places), strict=True)
        if self.rows.is_clipped and self.rows.model.assigner.kind not in BY_MEMBERS:
            far = self._wildest_first(far)
        return [
            (self._described(typical), self._described(extreme[:_SHOWN]))
            for typical, extreme in zip(near, far, strict=True)
        ]

    def _near_and_far(self, place: int) -> tuple[Array, Array]:
        members, is_noise = self.rows.groups.members(place), place == self.rows.groups.k
        lengths = self._lengths(members, is_noise)
        if is_noise:
            members, lengths = members[~np.isnan(lengths)], lengths[~np.isnan(lengths)]
        near = least(lengths, 0 if is_noise else min(_SHOWN, -(-len(members) // 2)))
        lengths[near] = -np.inf
        far = least(
            -lengths, min(_CANDIDATES if self.rows.is_clipped else _SHOWN, len(members) - len(near))
        )
        return members[near], members[far]

    def _wildest_first(self, far: Sequence[Array]) -> tuple[Array, ...]:
        """Clipping makes the wildest value look like any other that is far out."""
        rows, assigner = np.concatenate(far), self.rows.model.assigner
        lengths = np.empty(len(rows))
        for start in range(0, len(rows), _PLACED_AT_ONCE):
            block = slice(start, start + _PLACED_AT_ONCE)
            lengths[block] = assigner.place(self.rows.points(rows[block], unclipped=True)).lengths
        apart = np.split(lengths, np.cumsum([len(own) for own in far])[:-1])
        return tuple(
            own[np.argsort(-wild, kind="stable")] for own, wild in zip(far, apart, strict=True)
        )

    @cached_property
    def _points(self) -> Floats:
        return self.rows.points(unclipped=True)

    def _lengths(self, members: Array, is_noise: bool) -> Floats:
        model = self.rows.model
        if model.assigner.kind not in BY_MEMBERS or not len(members):
            return self.rows.assignment.distances[members]
        if model.labeller.metric == "precomputed":
            among = slice(None) if is_noise else members
            return np.asarray(self._points[members][:, among].mean(axis=1))
        points = self._points[members]
        return np.asarray(np.linalg.norm(points - points.mean(axis=0), axis=1))

    def _described(self, rows: Array) -> list[Member]:
        ids = self.rows.ids(rows) or [None] * len(rows)
        return [
            Member(
                index=self.rows.table.number(row) - 1,
                id=name,
                values={c.name: cell_of(c, row) for c in self.columns},
            )
            for row, name in zip(rows.tolist(), ids, strict=True)
        ]


def cell_of(column: Column, row: int) -> Any:
    value = column.value_at(row)
    long = isinstance(value, str) and len(value) > _MOST_CHARACTERS
    return cut(value, _MOST_CHARACTERS) if long else value


def least(values: Floats, count: int) -> Array:
    """The places of the `count` lowest, in order, without sorting the rest."""
    if not (count := min(count, len(values))):
        return np.empty(0, np.intp)
    if len(values) > _MANY_VALUES:  # numpy's selection is slower there, by five times on Zen 4.
        bar = pl.Series(values).bottom_k(count).max()
    else:
        bar = np.partition(values, count - 1)[count - 1]
    places = np.flatnonzero(np.less_equal(values, np.asarray(bar)))
    return places[np.argsort(values[places], kind="stable")[:count]]
