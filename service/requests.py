"""The options of each call that takes a table."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from core.evaluation.report import EvaluateOptions
from core.evaluation.select_eps import SelectEpsOptions
from core.evaluation.select_k import SelectKOptions
from core.options import FitOptions
from core.plain import Name, Names, OneOrMore, Options, require
from core.tables.table import READ_FIELD, ReadOptions
from service.storage.catalog import ID_PATTERN

RowField = Literal[
    "ids",
    "labels",
    "names",
    "distances",
    "confidence",
    "outlier",
    "probabilities",
    "roles",
    "reasons",
]


def _check_alias(alias: str) -> str:
    rule = "An alias is up to 64 letters, digits, dots, dashes or underscores"
    require(
        re.fullmatch(r"[^\W_][\w.-]{0,63}", alias), f"{rule}, and starts with a letter or digit"
    )
    require(not re.fullmatch(ID_PATTERN, alias), "An alias must not look like an id")
    return alias


Alias = Annotated[Name, AfterValidator(_check_alias)]


class TableRequest(Options):
    data: Any = Field(
        None, description="A list of records, a list of rows, or an object of columns."
    )
    columns: Any = Field(None, description="Names for the values in a list of rows.")
    dataset_id: str | None = Field(None, description="A stored table, in place of `data`.")
    read: ReadOptions = READ_FIELD


class DatasetRequest(TableRequest):
    parts: Annotated[list[str], OneOrMore, Field(min_length=1, max_length=10_000)] | None = Field(
        None, description="Datasets whose rows are joined, in this order, in place of a table."
    )


class FitRequest(FitOptions, TableRequest):
    alias: Alias | None = Field(None, description="A name to point at the new model.")


class PredictRequest(TableRequest):
    model_id: Name = Field(description="A model's id, or an alias.")
    explain: bool = Field(False, description="Add `reasons`: why this cluster and not the next.")
    keep_columns: Names | None = Field(
        None, description="Passed through, under `columns`; `*` is all."
    )
    fields: Annotated[list[RowField], OneOrMore, Field(min_length=1)] | None = Field(
        None, description="Answer with just these lists."
    )
    on_error: Literal["fail", "skip"] = Field(
        "fail", description="`skip` labels bad rows -1 and lists them."
    )


class EvaluateRequest(EvaluateOptions, TableRequest):
    model_id: Name | None = Field(None, description="Alone, it is scored on its fitted rows.")


class SelectKRequest(SelectKOptions, TableRequest):
    alias: Alias | None = Field(None, description="Ignored, so that a fit's options can be sent.")


class SelectEpsRequest(SelectEpsOptions, TableRequest):
    pass
