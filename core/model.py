"""A fitted model: plain, immutable data that places new rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import model_validator

from core.arrays import NOISE, Array, Floats, Labels, Mask
from core.assigners import Assigner, placed_by, sparse_in
from core.assigners.placed import Placed
from core.distance import Metric, in_own_units
from core.errors import InvalidError
from core.lifecycle.baseline import Baseline
from core.lifecycle.memory import Memory
from core.plain import Plain, StoredFloats, StoredInts, require
from core.preprocessing.plan import Encoded, Plan
from core.preprocessing.sources import Findings
from core.summary import Summary
from core.tables import cells
from core.tables.table import Expecting, ReadOptions, Table


class Assignment(NamedTuple):
    """Parallel to the rows. One that is set apart has the label -1, and NaN for the numbers."""

    labels: Labels
    distances: Floats
    confidence: Floats
    outlier: Mask
    ids: list[Any] | pl.Series | None = None
    probabilities: Floats | None = None
    """(rows, k), in order of cluster id."""
    roles: Array | None = None

    def rows(self, rows: Array) -> "Assignment":
        parts: list[Any] = list(self)
        return Assignment._make(None if part is None else part[rows] for part in parts)


def spread_out(assignment: Assignment, inside: Mask) -> Assignment:
    """An assignment of the rows `inside`, with the others set apart. It loses its ids."""

    def whole(part: Any, apart: float) -> Any:
        if part is None:
            return None
        values = np.full((len(inside), *part.shape[1:]), apart, part.dtype)
        values[inside] = part
        return values

    return Assignment._make(map(whole, assignment._replace(ids=None), _SET_APART))


_SET_APART = (NOISE, np.nan, np.nan, False, 0, np.nan, 0)


class Labeller(Plain):
    """From the assigner's answer to the caller's: public ids, own units and outlier flags."""

    metric: Metric
    ids: StoredInts
    """The public id of each of the assigner's clusters."""
    reach: StoredFloats
    """For each of them, the length past which a row is an outlier."""

    @cached_property
    def _with_noise(self) -> tuple[Labels, Floats]:
        """The label -1 takes the last place of each."""
        return np.append(self.ids, np.int32(NOISE)), np.append(self.reach, -1.0)

    @cached_property
    def places(self) -> Labels:
        """For each of the assigner's clusters, its place in order of id."""
        return np.argsort(np.argsort(self.ids)).astype(np.int32)

    def label(self, placed: Placed, encoded: Encoded) -> Assignment:
        ids, reach = self._with_noise
        assignment = Assignment(
            ids.take(placed.labels),
            in_own_units(placed.lengths, self.metric),
            placed.confidence,
            placed.lengths > reach.take(placed.labels),
            None,
            None
            if placed.probabilities is None
            else placed.probabilities.take(np.argsort(self.ids), axis=1),
            placed.roles,
        )
        if not encoded.kept.all():
            inside = (
                None if part is None else np.asarray(part)[encoded.kept] for part in assignment
            )
            assignment = spread_out(Assignment._make(inside), encoded.kept)
        if encoded.outlying is not None:
            assignment.outlier[encoded.outlying] = True
        return assignment


class Scope(Plain):
    """The rows that another model places in some of its clusters."""

    parent: "Model"
    clusters: list[int]

    def holds(self, table: Table, findings: Findings) -> Mask:
        labels = self.parent.assign(self.parent.encode(table, findings), findings).labels
        return np.isin(labels, self.clusters)

    def rows_of(self, table: Table) -> tuple[Table, Mask]:
        inside = self.holds(table, Findings(lenient=True))
        if inside.sum() < 2:
            detail = f"The clusters named in `within` hold {inside.sum()} of these rows."
            raise InvalidError("too_few_rows", f"{detail} Send at least 2 such rows.")
        return table.subset(inside), inside


class Model(Plain):
    summary: Summary
    plan: Plan
    assigner: Assigner
    labeller: Labeller
    id_column: str | None
    missing: list[str | float] = []
    """The values that the fit was told are missing cells."""
    scope: Scope | None = None
    k_is_given: bool = True
    """Whether a caller chose k, so that a fit that follows this one keeps it."""
    chosen: list[str] = []
    """What in `config` a caller chose, of all that the rows might have decided."""
    baseline: Baseline
    memory: Memory | None = None
    """For the algorithms that can be updated."""

    @model_validator(mode="after")
    def _check(self) -> "Model":
        shape = (self.assigner.k,)
        require(self.plan.width == self.assigner.width, "the plan and the assigner differ in width")
        sparse, grams = sparse_in(self.assigner), self.plan.vocabularies.values()
        width = sum(len(vocabulary.buckets) for vocabulary in grams)
        require(width == (0 if sparse is None else sparse.width), "the n-grams differ")
        require(self.labeller.ids.shape == self.labeller.reach.shape == shape, "clusters differ")
        ids, summary = np.sort(self.labeller.ids).tolist(), self.summary
        require([c.id for c in summary.clusters] == ids and summary.k == len(ids), "ids differ")
        require(
            (np.diff([NOISE, *ids, summary.lineage.next_id]) > 0).all(), "an id is out of range"
        )
        require(len(self.baseline.placement.clusters.shares) == len(ids), "shares differ")
        require(self.memory is None or self.memory.masses.shape == shape, "masses differ")
        compared = [] if self.labeller.metric == "precomputed" else self.plan.names
        require(sorted(c.name for c in self.baseline.columns) == sorted(compared), "columns differ")
        return self

    @cached_property
    def names(self) -> dict[int, str | None]:
        return {NOISE: None} | {cluster.id: cluster.name for cluster in self.summary.clusters}

    def names_of(self, labels: Labels) -> list[str | None]:
        names: list[str | None] = self.names_by_id.take(labels).tolist()
        return names

    @cached_property
    def names_by_id(self) -> Array:
        names = np.full(max(self.names) + 2, None, object)
        names[list(self.names)] = list(self.names.values())
        return names

    @property
    def holds_rows(self) -> bool:
        """Whether the used columns of fitted rows can be read back from it."""
        own = (
            self.assigner.holds_rows or self.plan.dense_region or "medoids" in self.summary.details
        )
        return bool(own or (self.scope and self.scope.parent.holds_rows))

    @cached_property
    def column_names(self) -> list[str]:
        return [column.name for column in self.summary.columns]

    @cached_property
    def is_quick(self) -> bool:
        """Whether a few rows take well under a millisecond."""
        has_text = any(source.kind == "text" for source in self.plan.sources)
        searches = self.assigner.kind not in ("nearest_centre", "split_tree", "mixture")
        work = self.assigner.k * len(self.plan.shares) ** (
            2 if self.assigner.kind == "mixture" else 1
        )
        return not (has_text or searches or self.plan.dense_region or self.scope) and work < 20_000

    def renamed(self, names: Mapping[int, str]) -> "Model":
        clusters = [
            cluster.model_copy(update={"name": names.get(cluster.id, cluster.name)})
            for cluster in self.summary.clusters
        ]
        return self.changed(summary=self.summary.changed(clusters=clusters))

    def expecting(self, options: ReadOptions, kept: Sequence[str] = ()) -> Expecting:
        """`options`, for a file that should be like the fitted one."""
        read = self.summary.read
        habits = {
            "names": self.plan.names,
            "had_header": read.get("header") is not False,
            "usual_sheet": read.get("sheet"),
            "usual_encoding": read.get("encoding"),
            "verbatim": [*kept, *filter(None, [self.id_column])],
        }
        return Expecting.model_validate(options.model_dump() | habits)

    def predict(self, table: Table, findings: Findings) -> Assignment:
        assignment = self.assign(self.encode(table, findings), findings, table.number)
        header = self.id_column and self.header_of(self.id_column, table)
        return assignment._replace(ids=cells.read_ids(table, header)) if header else assignment

    def encode(self, table: Table, findings: Findings) -> Encoded:
        if not table.n_rows:
            raise InvalidError(
                "too_few_rows", "The table has no rows of data. Send at least 1 row."
            )
        table = self.with_own_markers(table)
        encoded = self.plan.apply(table, self.plan.match(table, self.column_names), findings)
        if self.scope is None:
            return encoded
        inside = self.scope.holds(table, replace(findings, notices=[]))
        outlying = None if encoded.outlying is None else encoded.outlying & inside
        return encoded._replace(kept=encoded.kept & inside, outlying=outlying)

    def with_own_markers(self, table: Table) -> Table:
        """The table, in which what the fit was told is a missing cell is one too."""
        if not self.missing:
            return table
        missing = [*self.missing, *table.options.missing]
        return replace(table, options=table.options.model_copy(update={"missing": missing}))

    def assign(
        self, encoded: Encoded, findings: Findings, number: Callable[[int], int] = (1).__add__
    ) -> Assignment:
        """`number` tells how messages count a row."""
        placed = placed_by(self.assigner, encoded.points, encoded.sparse)
        if not placed.lengths.max() < np.inf:
            overflowed = np.flatnonzero(~np.isfinite(placed.lengths))
            findings.refuse(overflowed, "value_too_large", lambda row: _too_far(number(row)))
            encoded.kept[overflowed] = False
        return self.labeller.label(placed, encoded)

    def header_of(self, name: str, table: Table) -> str | None:
        return (
            table.find(name) if table.named else self.plan.match(table, self.column_names).get(name)
        )


def _too_far(number: int) -> str:
    return (
        f"Row {number} is so far from the fitted rows that its distance overflows. Check its units."
    )
