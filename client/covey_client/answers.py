"""The service's answers. A field that a newer service adds is kept, and reads as an attribute."""

import importlib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Id = int | str | None


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True, protected_namespaces=())


class Notice(Answer):
    code: str
    message: str


class Column(Answer):
    name: str
    type: str
    used: bool
    reason: str | None
    missing: int
    mean: float | None = None
    min: float | str | None = None
    max: float | str | None = None
    distinct: int | None = None
    steps: list[str] = []


class Cluster(Answer):
    id: int
    name: str
    size: int
    share: float
    center: dict[str, Any]


class Estimate(Answer):
    rows: int
    low: float | None = None
    high: float | None = None


class Migration(Answer):
    """How rows moved between two models' clusters."""

    n_rows: int
    same_id: float
    agreement: float
    ari: float | None
    matches: list[dict[str, Any]]
    new: list[int]
    retired: list[int]
    splits: list[dict[str, Any]]
    merges: list[dict[str, Any]]
    moves: list[dict[str, Any]]
    members: dict[str, Any] | None = None


class Comparison(Migration):
    model_ids: list[str]
    moved: list[dict[str, Any]]
    warnings: list[Notice]


class ModelItem(Answer):
    model_id: str
    created_at: str
    algorithm: str
    k: int
    n_rows: int


class Model(ModelItem):
    n_noise: int
    n_iter: int
    converged: bool
    aliases: list[str]
    config: dict[str, Any]
    read: dict[str, Any]
    columns: list[Column]
    clusters: list[Cluster]
    metrics: dict[str, float | None]
    estimated: dict[str, Estimate]
    details: dict[str, Any] = {}
    lineage: dict[str, Any] | None = None
    migration: Migration | None = None
    warnings: list[Notice]


class Dataset(Answer):
    dataset_id: str
    created_at: str
    n_rows: int
    n_columns: int


class DatasetDetails(Dataset):
    columns: list[Column]
    read: dict[str, Any]
    rfm: dict[str, Any] | None = None
    warnings: list[Notice]


class RowError(Answer):
    index: int
    row: int
    code: str
    detail: str


class Reason(Answer):
    text: str
    next: int | None
    columns: list[dict[str, Any]]


_HEADERS = {
    "ids": "id",
    "labels": "label",
    "names": "name",
    "distances": "distance",
    "confidence": "confidence",
    "outlier": "outlier",
    "roles": "role",
}


class Predictions(Answer):
    """Parallel lists, in the order of the rows."""

    model_id: str
    ids: list[Id] | None = None
    labels: list[int] = []
    names: list[str | None] = []
    distances: list[float | None] = []
    confidence: list[float | None] = []
    outlier: list[bool] = []
    probabilities: list[list[float | None]] | None = None
    clusters: list[int] | None = None
    """The ids that `probabilities` are for."""
    roles: list[str] | None = None
    reasons: list[Reason | None] | None = None
    columns: dict[str, list[Any]] | None = None
    errors: list[RowError] | None = None
    warnings: list[Notice]

    def to_columns(self) -> dict[str, list[Any]]:
        """The kept columns, and then the answer's own."""
        kept = self.columns or {}
        own = {
            header: values for name, header in _HEADERS.items() if (values := getattr(self, name))
        }
        for place, cluster in enumerate(self.clusters or ()):
            own[f"probability_{cluster}"] = [row[place] for row in self.probabilities or ()]
        if self.reasons:
            own["reason"] = [reason and reason.text for reason in self.reasons]
        if self.errors is not None and own:
            details = {error.index: error.detail for error in self.errors}
            own["error"] = [details.get(row) for row in range(len(next(iter(own.values()))))]
        return kept | {f"cluster_{n}" if n in kept else n: values for n, values in own.items()}

    def to_pandas(self) -> Any:
        return importlib.import_module("pandas").DataFrame(self.to_columns())

    def to_polars(self) -> Any:
        return importlib.import_module("polars").DataFrame(self.to_columns(), strict=False)


class Saved(Answer):
    """Rows that went to a file."""

    model_id: str
    warnings: list[str]
    """Their codes."""


class ClusterScore(Answer):
    id: int | str
    size: int
    silhouette: float | None = None
    stability: float | None = None


class Evaluation(Answer):
    n_rows: int
    n_noise: int
    metrics: dict[str, float | None]
    estimated: dict[str, Estimate]
    clusters: list[ClusterScore]
    contingency: dict[str, Any] | None = None
    stability: dict[str, Any] | None = None
    warnings: list[Notice]


class KAdvice(Answer):
    recommended_k: int
    structure: str
    reason: str
    alternatives: list[int]
    votes: dict[str, int | None]
    scores: list[dict[str, Any]]
    warnings: list[Notice]


class EpsAdvice(Answer):
    recommended_eps: float
    recommended_min_samples: int
    reason: str
    k_distances: list[float]
    scores: list[dict[str, Any]]
    warnings: list[Notice]


class ClusterProfile(Answer):
    id: int
    name: str
    size: int
    share: float
    summary: str
    highlights: list[str]
    columns: dict[str, dict[str, Any]]
    rule: dict[str, Any] | None
    typical: list[dict[str, Any]]
    extreme: list[dict[str, Any]]


class Profile(Answer):
    model_id: str
    n_rows: int
    plots: list[str]
    columns: list[dict[str, Any]]
    clusters: list[ClusterProfile]
    noise: ClusterProfile | None
    warnings: list[Notice]


class Projection(Answer):
    model_id: str
    method: str
    sampled: bool
    index: list[int]
    ids: list[Id] | None
    labels: list[int]
    coordinates: list[list[float]]
    axes: list[dict[str, Any]]
    clusters: list[dict[str, Any]]


class Outliers(Answer):
    """Parallel lists, the most unusual row first."""

    model_id: str
    index: list[int]
    ids: list[Id] | None = None
    labels: list[int]
    names: list[str | None]
    scores: list[float | None]
    outlier: list[bool]
    reasons: list[Reason | None]
    columns: dict[str, list[Any]] | None = None
    warnings: list[Notice]


class Check(Answer):
    drifted: bool
    p_value: float | None
    effect: float | None
    evidence: str | None


class ColumnCheck(Check):
    name: str


class Drift(Answer):
    model_id: str
    n_rows: int
    drifted: bool
    reasons: list[str]
    drifted_columns: list[str]
    shares: Check
    distances: Check
    outliers: Check
    columns: list[ColumnCheck]
    warnings: list[Notice]


class Alias(Answer):
    name: str
    model_id: str
    updated_at: str


class AliasVersion(Answer):
    version: int
    model_id: str | None
    action: str
    at: str


class Problem(Answer):
    status: int
    code: str
    detail: str


class Job(Answer):
    job_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    operation: str | None = None
    progress: float = 0.0
    stage: str | None = None
    result: Any = None
    error: Problem | None = None


class Status(Answer):
    status: str
    version: str
