"""What a caller can ask of preprocessing."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from core.plain import DigitsAsInt, Name, Names, Options, Whole, require
from core.tables.kinds import ColumnType
from core.tables.table import READ_FIELD, ReadOptions

EmbeddingModel = Literal["all-MiniLM-L6-v2"]
Gram = Annotated[Whole, Field(ge=1, le=8)]


def _shorthand(key: str) -> BeforeValidator:
    """Let a bare name stand for an object with just that key."""

    def expand(value: Any) -> Any:
        if value == "none" or value is None:
            return None
        return {key: value} if isinstance(value, str) else value

    return BeforeValidator(expand)


class Outliers(Options):
    method: Literal["zscore", "iqr", "dbscan"] = "zscore"
    threshold: float | None = Field(
        None,
        gt=0,
        description="Deviations (3), interquartile ranges (1.5), or DBSCAN's eps (from the data).",
    )
    min_samples: Whole | None = Field(None, ge=2, le=1000, description="For `dbscan`.")
    action: Literal["clip", "exclude"] = "clip"


class TextOptions(Options):
    model: EmbeddingModel | None = Field(None, description="Sentence embeddings, not TF-IDF.")
    analyzer: Literal["char", "word"] = "char"
    ngram_range: tuple[Gram, Gram] | None = Field(
        None, description="3 to 5 characters, or 1 to 2 words."
    )
    min_df: Whole | None = Field(
        None, ge=1, description="The fewest texts that an n-gram must occur in: 2, or 1 for DBSCAN."
    )
    max_features: Whole | None = Field(
        None, ge=2, le=200_000, description="30,000 n-grams, or all for DBSCAN."
    )
    dimensions: Whole | None = Field(
        None, ge=2, le=1000, description="Of the SVD: 192. Without it, DBSCAN compares the n-grams."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_publisher(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(model := given.get("model"), str):
            return given | {
                "model": model.removeprefix("Xenova/").removeprefix("sentence-transformers/")
            }
        return given

    @model_validator(mode="after")
    def _check_range(self) -> "TextOptions":
        shortest, longest = self.ngram_range or (1, 1)
        require(shortest <= longest, "`ngram_range` goes from the shortest to the longest")
        return self


class Steps(Options):
    """Applied exactly as given, in this order."""

    impute: Literal["median", "mean", "drop", "error"] = "median"
    log: Literal["none", "auto"] | Names = "none"
    outliers: Annotated[Outliers | None, _shorthand("method")] = None
    scale: Literal["standard", "minmax", "robust", "none"] = "standard"
    pca: Annotated[
        Annotated[StrictInt, Field(ge=1)] | Annotated[float, Field(gt=0, lt=1)] | None,
        DigitsAsInt,
        BeforeValidator(lambda value: None if value == "none" else value),
    ] = Field(None, description="A number of components, or a share of the variance.")
    text: Annotated[TextOptions | None, _shorthand("model")] = None


class ColumnOptions(Options):
    """How a table is read, and which of its columns count."""

    features: Names | None = Field(None, min_length=1, description="Use just these columns.")
    ignore: Names = Field([], description="Leave these columns out.")
    column_types: dict[str, ColumnType] = {}
    id_column: Name | None = Field(None, description="Its values come back as `ids`.")
    weight_column: Name | None = Field(None, description="A row of weight 3 counts as three rows.")
    feature_weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        {}, description="Multiplies a column after it is scaled."
    )
    preprocessing: Literal["auto", "none"] | Steps = "auto"
    as_of: str | None = Field(
        None, description="Dates become days before this one. By default, the table's latest."
    )
    read: ReadOptions = READ_FIELD

    @property
    def automatic(self) -> bool:
        return self.preprocessing == "auto"

    @property
    def steps(self) -> Steps:
        if isinstance(self.preprocessing, Steps):
            return self.preprocessing
        return Steps(log="auto") if self.automatic else Steps(scale="none")
