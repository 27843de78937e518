"""The keyword arguments of the calls. The service checks them, and explains a wrong one."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from covey_client.answers import ModelItem


class TableOptions(TypedDict, total=False):
    dataset_id: str
    columns: Sequence[str]
    read: Mapping[str, Any]
    idempotency_key: str


class SpaceOptions(TableOptions, total=False):
    features: Sequence[str]
    ignore: Sequence[str]
    column_types: Mapping[str, str]
    id_column: str
    weight_column: str
    feature_weights: Mapping[str, float]
    preprocessing: Literal["auto", "none"] | Mapping[str, Any]
    as_of: str
    metric: str
    seed: int


class _ModelOptions(SpaceOptions, total=False):
    algorithm: str
    params: Mapping[str, Any]
    within: Mapping[str, Any]


class FitOptions(_ModelOptions, total=False):
    k: int | Literal["auto"]
    previous: str | ModelItem
    alias: str
    store_rows: bool


class SelectKOptions(_ModelOptions, total=False):
    k_min: int
    k_max: int
    methods: Sequence[str]


class SelectEpsOptions(SpaceOptions, total=False):
    min_samples: int | Sequence[int]


class RowOptions(TypedDict, total=False):
    keep_columns: Sequence[str]
    fields: Sequence[str]


class PredictOptions(TableOptions, RowOptions, total=False):
    explain: bool
    on_error: Literal["fail", "skip"]


class EvaluateOptions(SpaceOptions, total=False):
    labels: Any
    label_column: str
    true_labels: Any
    true_label_column: str
    metrics: Sequence[str]
    stability: Literal["bootstrap", "seeds"]
    exact: bool


class UpdateOptions(TableOptions, total=False):
    decay: float
    alias: str


class DriftOptions(TableOptions, total=False):
    alpha: float
    min_effect: float


class CompareOptions(TableOptions, total=False):
    limit: int


class RfmOptions(TypedDict, total=False):
    order: str
    amount: str
    quantity: str
    price: str
    as_of: str
    read: Mapping[str, Any]
    idempotency_key: str


class PlotOptions(TypedDict, total=False):
    columns: Sequence[str]
    method: Literal["pca", "umap"]
    width: int


class ExportOptions(TypedDict, total=False):
    include_rows: bool
    table: str
    column: str
