"""What a model says of its columns and clusters."""

from math import isfinite
from typing import Any, Literal

from pydantic import Field

from core.errors import Notice
from core.plain import Plain
from core.preprocessing.selection import Selection
from core.tables.columns import Column
from core.tables.dates import as_iso
from core.tables.kinds import ColumnType

MOST_IDS = 1_000_000


class ColumnSummary(Plain):
    name: str
    type: ColumnType
    used: bool
    reason: str | None = Field(description="Why it is left out.")
    missing: int
    missing_code: float | None = Field(None, description="A number that counts as missing.")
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


class Lineage(Plain):
    parent: str | None = Field(None, description="The model that this one follows.")
    relation: Literal["previous", "update"] | None = None
    next_id: int = Field(ge=0, le=MOST_IDS, description="The id that the next new cluster gets.")
    retired: list[int] = Field([], description="Ids that ancestors had, and no heir will have.")


class Match(Plain):
    before: int
    after: int


class Move(Match):
    rows: int
    share: float = Field(description="Of the rows that were in `before`.")


class Split(Plain):
    before: int
    after: list[int]


class Merge(Plain):
    before: list[int]
    after: int


class MemberMoves(Plain):
    """Each model's own fitted rows, joined on their ids."""

    n_rows: int = Field(description="The ids that both fits had.")
    same_id: float
    joined: int = Field(description="Rows that only the later fit had.")
    left: int
    moves: list[Move]


class Migration(Plain):
    """The same rows, as two models place them."""

    n_rows: int
    same_id: float = Field(description="The share of rows to which both give the same id.")
    agreement: float = Field(description="The share in matched clusters, whatever their ids.")
    ari: float
    matches: list[Match]
    new: list[int]
    retired: list[int]
    splits: list[Split]
    merges: list[Merge]
    moves: list[Move] = Field(description="The rows of each pair of labels; at most 10,000 pairs.")
    members: MemberMoves | None = None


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
    clusters: list[Cluster] = Field(description="In order of id. Inherited ids can have gaps.")
    metrics: dict[str, float | None]
    estimated: dict[str, Estimate] = Field(description="The metrics that come from a sample.")
    details: dict[str, Any] = Field({}, description="What is particular to the algorithm.")
    lineage: Lineage
    migration: Migration | None = Field(None, description="From the parent's clusters to these.")
    warnings: list[Notice]


def summarise_columns(selection: Selection, steps: dict[str, list[str]]) -> list[ColumnSummary]:
    return [
        ColumnSummary(
            name=name,
            type=column.type,
            used=name not in selection.reasons,
            reason=selection.reasons.get(name),
            missing=column.absent,
            missing_code=column.missing_code,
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
