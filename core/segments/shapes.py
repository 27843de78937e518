"""What Covey says of segments."""

from typing import Any, Literal

from pydantic import Field

from core.errors import Notice
from core.plain import Plain
from core.tables.kinds import ColumnType

Id = int | str | None


def _optional(description: str | None = None) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Level(Plain):
    value: Any
    count: int
    share: float = Field(description="Of the rows that have a value.")
    lift: float = Field(description="The share, divided by its share of the whole table.")


class Stats(Plain):
    """One column in some rows, in its own units. What does not apply is left out."""

    count: int | None = _optional("The rows that have a value.")
    missing: int | None = _optional()
    mean: float | str | None = _optional()
    min: float | str | None = _optional()
    q1: float | str | None = _optional()
    median: float | str | None = _optional()
    q3: float | str | None = _optional()
    max: float | str | None = _optional()
    difference: float | None = _optional("From the table's mean, in its standard deviations.")
    total: float | None = _optional()
    share_of_total: float | None = _optional()
    mode: Any = _optional()
    levels: list[Level] | None = _optional("A category's commonest levels.")
    terms: list[Level] | None = _optional("The words that mark these rows' texts.")


class ColumnProfile(Plain):
    name: str
    type: ColumnType
    used: bool
    separation: float | None = Field(
        description="The share of the column's variation that lies between the clusters."
    )
    overall: Stats


class Condition(Plain):
    """A missing cell meets none."""

    column: str
    op: Literal[">=", "<=", "in", "not in", "contains"]
    value: Any = Field(description="A number or date; or a list of levels, or of words.")


class Rule(Plain):
    text: str
    conditions: list[Condition] = Field(description="All must hold.")
    precision: float = Field(description="Of the rows that meet it, the share in the cluster.")
    coverage: float = Field(description="Of the cluster's rows, the share that meet it.")
    estimated: bool = Field(description="Whether those two come from a sample.")


class Member(Plain):
    index: int = Field(description="The row's place in the table, from 0.")
    id: Id
    values: dict[str, Any]


class _Segment(Plain):
    id: int
    name: str
    color: str
    size: int


class ClusterProfile(_Segment):
    share: float
    summary: str
    highlights: list[str]
    columns: dict[str, Stats]
    rule: Rule | None
    typical: list[Member]
    extreme: list[Member]


class Profile(Plain):
    n_rows: int
    rows_stored: bool
    columns: list[ColumnProfile] = Field(description="Those that separate the clusters come first.")
    clusters: list[ClusterProfile]
    noise: ClusterProfile | None = Field(description="The rows with the label -1.")
    warnings: list[Notice]

    @property
    def groups(self) -> list[ClusterProfile]:
        return [*self.clusters, *filter(None, [self.noise])]


class Axis(Plain):
    title: str
    variance_share: float | None


class ProjectedCluster(_Segment):
    center: list[float] | None


class Coordinates(Plain):
    """Parallel lists, in the order of the rows."""

    method: Literal["pca", "umap"]
    dims: int
    n_rows: int
    sampled: bool = Field(description="If so, small clusters get more than their share.")
    index: list[int]
    ids: list[Id] | None
    labels: list[int]
    coordinates: list[list[float]]
    axes: list[Axis]
    clusters: list[ProjectedCluster]


class Cause(Plain):
    column: str
    value: Any
    center: Any = Field(description="The usual value in the row's cluster.")
    next_center: Any = Field(description="The usual value in the `next` cluster.")
    share: float = Field(description="Its part of all that speaks for the verdict.")


class Reason(Plain):
    text: str
    next: int | None = Field(description="The runner-up; for a row in no cluster, the nearest.")
    columns: list[Cause] = Field(description="The weightiest first.")
