"""A fitted model: plain, immutable data that places new rows."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import model_validator

from core.arrays import NOISE, Floats, Labels, Mask
from core.assigners import Assigner, Placed
from core.distance import Metric, in_own_units
from core.errors import InvalidError
from core.plain import Plain, StoredFloats, StoredInts, require
from core.preprocessing.plan import Encoded, Plan
from core.preprocessing.sources import Findings
from core.summary import Summary
from core.tables import cells
from core.tables.table import Table


class Assignment(NamedTuple):
    """Parallel to the rows. One that is set apart has the label -1, and NaN for the numbers."""

    labels: Labels
    distances: Floats
    confidence: Floats
    outlier: Mask
    ids: list[Any] | pl.Series | None = None


class Labeller(Plain):
    """From the assigner's answer to the caller's: public ids, own units and outlier flags."""

    metric: Metric
    ids: StoredInts
    """The public id of each of the assigner's clusters."""
    reach: StoredFloats
    """For each of them, the length past which a row is an outlier."""

    def label(self, placed: Placed, encoded: Encoded) -> Assignment:
        labels, distances = self.ids.take(placed.labels), in_own_units(placed.lengths, self.metric)
        confidence, outlier = placed.confidence, placed.lengths > self.reach.take(placed.labels)
        if not encoded.kept.all():
            apart = ~encoded.kept
            labels[apart], outlier[apart] = NOISE, False
            distances, confidence = (np.where(apart, np.nan, v) for v in (distances, confidence))
        if encoded.outlying is not None:
            outlier |= encoded.outlying
        return Assignment(labels, distances, confidence, outlier)


class Model(Plain):
    summary: Summary
    plan: Plan
    assigner: Assigner
    labeller: Labeller
    id_column: str | None

    @model_validator(mode="after")
    def _check(self) -> "Model":
        shape = (self.assigner.k,)
        require(self.plan.width == self.assigner.width, "the plan and the assigner differ in width")
        require(self.labeller.ids.shape == self.labeller.reach.shape == shape, "clusters differ")
        require(self.names.keys() >= set(self.labeller.ids.tolist()), "a cluster has no name")
        return self

    @cached_property
    def names(self) -> dict[int, str | None]:
        return {NOISE: None} | {cluster.id: cluster.name for cluster in self.summary.clusters}

    @cached_property
    def column_names(self) -> list[str]:
        return [column.name for column in self.summary.columns]

    @cached_property
    def is_quick(self) -> bool:
        """Whether a few rows take well under a millisecond."""
        has_text = any(source.kind == "text" for source in self.plan.sources)
        return (
            not (has_text or self.plan.dense_region)
            and self.assigner.k * len(self.plan.shares) < 100_000
        )

    def predict(self, table: Table, findings: Findings) -> Assignment:
        assignment = self.assign(self.encode(table, findings), findings)
        header = self.id_column and self.header_of(self.id_column, table)
        return assignment._replace(ids=cells.read_ids(table, header)) if header else assignment

    def encode(self, table: Table, findings: Findings) -> Encoded:
        if not table.n_rows:
            raise InvalidError(
                "too_few_rows", "The table has no rows of data. Send at least 1 row."
            )
        return self.plan.apply(table, self.plan.match(table, self.column_names), findings)

    def assign(self, encoded: Encoded, findings: Findings) -> Assignment:
        placed = self.assigner.place(encoded.points)
        if not placed.lengths.max() < np.inf:
            overflowed = np.flatnonzero(~np.isfinite(placed.lengths))
            findings.refuse(overflowed, "value_too_large", _too_far)
            encoded.kept[overflowed] = False
        return self.labeller.label(placed, encoded)

    def header_of(self, name: str, table: Table) -> str | None:
        return (
            table.find(name) if table.named else self.plan.match(table, self.column_names).get(name)
        )


def _too_far(row: int) -> str:
    return (
        f"Row {row + 1} is so far from the fitted rows that its distance overflows. Check its "
        "units."
    )
