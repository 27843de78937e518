"""The shapes of answers."""

from typing import Any, Generic, TypeVar

from pydantic import BaseModel, Field

from core.errors import Notice
from core.segments.shapes import Reason
from core.summary import ColumnSummary, Summary

Item = TypeVar("Item")


class _ModelId(BaseModel):
    model_id: str
    created_at: str


class ModelAnswer(Summary, _ModelId):
    aliases: list[str]


class ModelItem(_ModelId):
    algorithm: str
    k: int
    n_rows: int
    rows_stored: bool


class DatasetItem(BaseModel):
    dataset_id: str
    created_at: str
    n_rows: int
    n_columns: int


class DatasetAnswer(DatasetItem):
    columns: list[ColumnSummary]
    read: dict[str, Any] = Field(description="How the table was read.")
    rfm: dict[str, Any] | None = Field(None, description="For RFM: `as_of`, and what was counted.")
    warnings: list[Notice]


class AliasAnswer(BaseModel):
    name: str
    model_id: str
    updated_at: str


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Send it as `cursor` for the next page.")


class RowError(BaseModel):
    index: int = Field(description="The row's place in the lists, from 0.")
    row: int = Field(description="The same row counted from 1, as messages do.")
    code: str
    detail: str


class Predictions(BaseModel):
    """Parallel lists, in the order of the rows. `fields` can leave any of them out."""

    model_id: str
    ids: list[int | str | None] | None = Field(None, description="Null without an id column.")
    labels: list[int] = Field([], description="-1 for a row that is set apart.")
    names: list[str | None] = []
    distances: list[float | None] = []
    confidence: list[float | None] = Field([], description="1 at a centre, 0 on a border.")
    outlier: list[bool] = Field([], description="Further out than 99% of the fitted members.")
    probabilities: list[list[float | None]] | None = Field(
        None, description="For `gmm`: one for each of `clusters`."
    )
    clusters: list[int] | None = Field(None, description="The ids that `probabilities` are for.")
    roles: list[str] | None = Field(None, description="For DBSCAN: core, border or noise.")
    reasons: list[Reason | None] | None = Field(
        None, description="With `explain`. Null for a row that was not placed."
    )
    columns: dict[str, list[Any]] | None = Field(None, description="The `keep_columns`.")
    errors: list[RowError] | None = Field(None, description="With `on_error` set to `skip`.")
    warnings: list[Notice]


class Status(BaseModel):
    status: str
    version: str
