"""New rows, read by the types and conventions of a model's own columns."""

from typing import NamedTuple

import numpy as np

from core.model import Model
from core.preprocessing.plan import Encoded
from core.preprocessing.sources import AnySource, DateSource, Findings, NumberSource, PlaceSource
from core.tables.cells import Reading
from core.tables.columns import Column, as_type
from core.tables.kinds import ColumnType
from core.tables.levels import BLANK
from core.tables.table import Table
from core.tables.vectors import read_vectors


class Batch(NamedTuple):
    table: Table
    """The rows inside the model's scope."""
    encoded: Encoded
    columns: list[Column]
    findings: Findings

    @classmethod
    def of(cls, model: Model, table: Table) -> "Batch":
        findings = Findings(notices=list(table.notices))
        if model.scope is not None and table.n_rows:
            table, _ = model.scope.rows_of(table)
        table.compact()
        table = table.remembering()
        encoded = model.changed(scope=None).encode(table, findings)
        table = model.with_own_markers(table)
        headers = model.plan.match(table, model.column_names)
        sources = model.plan.sources if model.labeller.metric != "precomputed" else []
        columns = [column for source in sources for column in _columns(source, table, headers)]
        return cls(table, encoded, columns, findings)


def _columns(source: AnySource, table: Table, headers: dict[str, str]) -> list[Column]:
    def numbers(part: NumberSource | DateSource, kind: ColumnType) -> Column:
        values = np.asarray(part.read(table, headers, Findings(lenient=True))[0], np.float64)
        values = part.as_of - values if isinstance(part, DateSource) else values
        return Column(part.name, kind, Reading(values))

    if isinstance(source, PlaceSource):
        return [numbers(source.latitude, "latitude"), numbers(source.longitude, "longitude")]
    if isinstance(source, NumberSource | DateSource):
        return [numbers(source, source.kind)]
    if source.kind == "vector":
        vectors = read_vectors(table, headers[source.name], source.width)
        return [Column(source.name, "vector", Reading(vectors))]
    column = as_type(table, headers[source.name], source.kind)
    column.name = source.name
    if column.levels and source.kind == "category" and BLANK in source.keys:
        column.levels = column.levels.as_ticks(source.keys[0])
    return [column]


def known_levels(model: Model) -> dict[str, list[str]]:
    return {s.name: s.keys for s in model.plan.sources if s.kind == "category"}
