"""The options of a fit."""

from typing import Annotated, Any, Literal

from pydantic import Field

from core.distance import Metric
from core.plain import Name, OneOrMore, Options, Whole
from core.preprocessing.options import ColumnOptions

MAX_K = 10_000


class SpaceOptions(ColumnOptions):
    """The space in which rows are compared."""

    metric: Literal["auto"] | Metric = Field(
        "auto", description="`auto` is cosine for text, haversine for places, or else euclidean."
    )
    seed: Whole = Field(0, ge=0, lt=2**63)


class Within(Options):
    model_id: Name
    clusters: Annotated[list[Whole], OneOrMore, Field(min_length=1)]


class FitOptions(SpaceOptions):
    algorithm: str = "kmeans"
    k: Literal["auto"] | Annotated[Whole, Field(ge=1, le=MAX_K)] = "auto"
    params: dict[str, Any] = Field({}, description="The algorithm's own, by scikit-learn's names.")
    within: Within | None = Field(None, description="Subdivide only these clusters of a model.")
    previous: Name | None = Field(
        None, description="A model to start from, whose cluster ids and names carry over."
    )
    store_rows: bool = Field(True, description="`false` keeps the model and none of the rows.")
