"""What a model says of its columns and clusters."""

from math import isfinite
from typing import Any

from pydantic import Field

from core.errors import Notice
from core.plain import Plain
from core.preprocessing.selection import Selection
from core.tables.columns import Column
from core.tables.dates import as_iso
from core.tables.kinds import ColumnType


class ColumnSummary(Plain):
    name: str
    type: ColumnType
    used: bool
    reason: str | None = Field(description="Why it is left out.")
    missing: int
    mean: float | None = None
    min: float | str | None = None
    max: float | str | None = None
    distinct: int | None = Field(None, description="The number of a category's levels.")
    steps: list[str] = Field([], description="What preprocessing does to it, in order.")


class Cluster(Plain):
    id: int
    name: str
    size: int
    share: float
    center: dict[str, Any] = Field(description="The members' weighted mean, in the table's units.")


class Estimate(Plain):
    rows: int = Field(description="The size of the sample.")
    low: float | None = Field(None, description="With `high`, a 95% interval.")
    high: float | None = None


class Summary(Plain):
    algorithm: str
    k: int
    n_rows: int
    n_noise: int = Field(description="Rows with the label -1.")
    n_iter: int
    converged: bool
    config: dict[str, Any] = Field(description="Send it with the same table to get the same model.")
    read: dict[str, Any] = Field(description="How the table was read.")
    columns: list[ColumnSummary]
    clusters: list[Cluster]
    metrics: dict[str, float | None]
    estimated: dict[str, Estimate] = Field(description="The metrics that come from a sample.")
    details: dict[str, Any] = Field({}, description="What is particular to the algorithm.")
    warnings: list[Notice]


def summarise_columns(selection: Selection, steps: dict[str, list[str]]) -> list[ColumnSummary]:
    return [
        ColumnSummary(
            name=name,
            type=column.type,
            used=name not in selection.reasons,
            reason=selection.reasons.get(name),
            missing=column.absent,
            distinct=len(column.levels.keys) if column.levels else None,
            steps=steps.get(name, []),
            **_range(column),
        )
        for name, column in selection.columns.items()
    ]


def _range(column: Column) -> dict[str, Any]:
    if (
        column.type in ("id", "vector")
        or not len(column.values)
        or not isfinite(column.extent.mean)
    ):
        return {}
    _, least, most, mean, _ = column.extent
    if column.type != "date":
        return {"mean": mean, "min": least, "max": most}
    in_doubt = column.reading.doubt and not column.reading.convention
    return {} if in_doubt else {"min": as_iso(least), "max": as_iso(most)}
