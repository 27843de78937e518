"""The few rows of a large fit that its charts and examples are made of."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.arrays import Array
from core.model import Assignment
from core.tables.pieces import joined, of_one_type
from core.tables.table import Table

FEW_MEMBERS = 50
_FARTHEST = 500


class View(NamedTuple):
    table: Table
    """Its `places` tell which rows they are."""
    assignment: Assignment

    def rows(self, rows: Array) -> "View":
        return View(self.table.rows(rows), self.assignment.rows(rows))

    def notable(self, rare: Array) -> "View":
        """The rows that lie farthest out, and some members of the `rare` clusters."""
        lengths, labels = np.nan_to_num(self.assignment.distances, nan=-1), self.assignment.labels
        rows = [np.argpartition(-lengths, min(_FARTHEST, len(lengths)) - 1)[:_FARTHEST]]
        members = np.flatnonzero(np.isin(labels, rare)) if len(rare) else rows[0][:0]
        rows += [members[labels[members] == cluster][:FEW_MEMBERS] for cluster in rare]
        return self.rows(np.unique(np.concatenate(rows)))

    def in_order(self) -> "View":
        return self.rows(np.unique(np.asarray(self.table.places), return_index=True)[1])


def joined_views(views: Sequence[View]) -> View:
    table = joined([view.table for view in views])
    table.places = np.concatenate([np.asarray(view.table.places) for view in views])
    return View(table, joined_assignments([view.assignment for view in views]))


def joined_assignments(parts: Sequence[Assignment]) -> Assignment:
    def whole(values: tuple[Any, ...]) -> Any:
        if isinstance(values[0], pl.Series):
            return pl.concat(of_one_type(values))
        return None if values[0] is None else np.concatenate(values)

    return parts[0] if len(parts) == 1 else Assignment._make(map(whole, zip(*parts, strict=True)))
