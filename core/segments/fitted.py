"""A model's fitted rows, read again as the fit read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from core.arrays import UNWEIGHTED, Array, Floats
from core.evaluation.partition import means_by
from core.kernels.encoding import LARGEST, Step
from core.model import Assignment, Model
from core.preprocessing.plan import Encoded, Plan
from core.preprocessing.sources import Findings
from core.segments.groups import SKETCH_ROWS, Groups
from core.segments.statistics import Figures
from core.segments.typed import typed_columns
from core.summary import ColumnSummary
from core.tables import cells
from core.tables.columns import Column
from core.tables.table import Table

_CLIPS = [Step._fields.index("low"), Step._fields.index("high")]


@dataclass
class FittedRows:
    model: Model
    table: Table
    assignment: Assignment
    exact: Callable[[Column, Figures, bool], Figures] | None = None
    """For a sample: corrects a column's figures, weighted or not, to those of all the rows."""
    is_sketch: bool = False
    """Whether these are just the rows of `sketch`."""

    def __post_init__(self) -> None:
        self.table = self.table.remembering()

    @cached_property
    def groups(self) -> Groups:
        summary = self.model.summary
        sizes = [*(c.size for c in summary.clusters), summary.n_noise] if self.is_sketch else None
        return Groups(self.assignment.labels, [c.id for c in summary.clusters], sizes)

    @cached_property
    def judged(self) -> Array:
        """The members and the noise: not the rows that were dropped, or lie outside `within`."""
        return np.flatnonzero(~np.isnan(self.assignment.distances) | self.assignment.outlier)

    def sketch(self) -> tuple[Table, Assignment]:
        """Stored apart, it spares a chart of a long table from loading all the rows."""
        rows = self.groups.sample(SKETCH_ROWS).rows
        return self.table.rows(rows), self.assignment.rows(rows)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """All that describe a row: not its id, nor the caller's own distances."""
        return self.some_columns(described_columns(self.model))

    def some_columns(self, wanted: Sequence[ColumnSummary]) -> dict[str, Column]:
        typed = typed_columns(wanted, self.table, not self.model.scope)
        return {column.name: column for column in typed}

    @cached_property
    def weight_column(self) -> str | None:
        name = self.model.summary.config.get("weight_column")
        return None if name is None else self.table.find(name)

    @cached_property
    def weights(self) -> Floats:
        if self.weight_column is None:
            return UNWEIGHTED
        values = cells.read_numbers(self.table, self.weight_column).values
        return np.where((values > 0) & (values < LARGEST), values, 0.0)

    def points(self, rows: Array | None = None, unclipped: bool = False) -> Floats:
        return self.encoded(rows, unclipped, sparse=False).points

    def among(self, rows: Array, sparse: bool = False) -> Encoded:
        """`encoded`, in which the caller's own distances are those between these rows alone."""
        encoded = self.encoded(rows, sparse=sparse)
        if self.model.labeller.metric != "precomputed":
            return encoded
        return encoded._replace(points=np.ascontiguousarray(encoded.points[:, rows]))

    def encoded(
        self, rows: Array | None = None, unclipped: bool = False, sparse: bool = True
    ) -> Encoded:
        """In the clustered space. The marks of numbers and dates are those of the fit."""
        plan, table = self.model.plan, self.table if rows is None else self.table.rows(rows)
        if unclipped:
            steps = plan.steps.copy()
            steps[:, _CLIPS] = -np.inf, np.inf
            plan = plan.model_copy(update={"steps": steps})
        headers = {name: name for name in plan.names}
        return plan.apply(table, headers, forgiving(), sparse)

    def means(self, points: Floats, places: Array) -> Floats:
        """(k, dimensions): each cluster's mean among some rows. One with none gets zeros."""
        return means_by(points, places, self.groups.k + 1)[:-1]

    @property
    def is_clipped(self) -> bool:
        return bool(np.isfinite(self.model.plan.steps[:, _CLIPS]).any())

    def ids(self, rows: Array) -> list[Any] | None:
        ids = self.assignment.ids
        return None if ids is None else pl.Series(ids).gather(rows).to_list()

    def indices(self, rows: Array) -> Array:
        """Their places in the fitted table, of which these rows may be a sample."""
        return rows if self.table.places is None else np.asarray(self.table.places)[rows]


def described_columns(model: Model) -> list[ColumnSummary]:
    given = model.labeller.metric == "precomputed"
    return [c for c in model.summary.columns if c.type != "id" and not (given and c.used)]


def forgiving() -> Findings:
    """For rows that were read once already, with whatever was wrong in them told then."""
    return Findings(skip_errors=True, lenient=True)


def input_names(plan: Plan) -> list[str]:
    """The column behind each dimension, before any projection."""
    return plan.model_copy(update={"projection": None}).dimension_names()
