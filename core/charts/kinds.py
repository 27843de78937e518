"""The kinds of chart, and what each needs of a model."""

from collections.abc import Callable
from typing import Literal

from core.charts import clusters, curves, points
from core.charts.dendrogram import dendrogram, has_means
from core.charts.distributions import distribution
from core.charts.heat_map import heat_map
from core.charts.style import Spec, Subject, fitted_to
from core.model import Model
from core.segments.fitted import described_columns

Kind = Literal[
    "scatter",
    "profile",
    "sizes",
    "separation",
    "distribution",
    "silhouette",
    "elbow",
    "k-curves",
    "k-distance",
    "dendrogram",
    "map",
]

_DRAW: dict[Kind, Callable[[Subject], Spec]] = {
    "scatter": points.scatter,
    "profile": heat_map,
    "sizes": clusters.sizes,
    "separation": clusters.separation,
    "distribution": distribution,
    "silhouette": clusters.silhouette,
    "elbow": curves.elbow,
    "k-curves": curves.k_curves,
    "k-distance": curves.k_distance,
    "dendrogram": dendrogram,
    "map": points.map_of,
}


def draw(subject: Subject, kind: Kind) -> Spec:
    return fitted_to(subject.width, _DRAW[kind](subject))


def needs_rows(model: Model, kind: Kind) -> bool:
    if kind == "dendrogram":
        return not ("dendrogram" in model.summary.details or has_means(model))
    return kind not in ("sizes", "profile")


def is_sketched(model: Model, kind: Kind) -> bool:
    """Whether a sample of the rows is enough. Means count every row, and words do not."""
    if kind == "profile":
        return all(column.type in ("text", "vector") for column in described_columns(model))
    return kind in ("scatter", "separation", "silhouette", "dendrogram", "map")


def gains_by_rows(model: Model, kind: Kind) -> bool:
    """Of a chart that needs none. A model's own tree names its rows."""
    return kind == "profile" or (kind == "dendrogram" and "dendrogram" in model.summary.details)


def obstacle(model: Model, kind: Kind, has_rows: bool = True) -> str | None:
    """Why the model has no such chart, if it has none."""
    summary = model.summary
    filled = sum(cluster.size > 0 for cluster in summary.clusters)
    types = {
        column.type
        for column in described_columns(model)
        if column.missing < summary.n_rows and (has_rows or (column.used and filled))
    }
    is_own_tree = kind == "dendrogram" and "dendrogram" in summary.details
    if kind in ("separation", "silhouette", "dendrogram") and filled < 2 and not is_own_tree:
        return "This chart needs at least 2 clusters."
    if kind in ("separation", "silhouette") and filled == summary.n_rows - summary.n_noise:
        return "This chart needs more rows than clusters."
    useless = {"profile": {"vector"}, "distribution": {"vector", "text"}, "separation": set()}
    if kind in useless and not types - useless[kind]:
        return "This chart needs a column of numbers, dates or categories."
    if kind in ("elbow", "k-curves") and summary.k > curves.MOST_K:
        return f"This chart is for up to {curves.MOST_K} clusters. Use /select-k."
    if kind == "map" and not points.place_columns(model):
        return "A map needs a latitude and a longitude. Mark them in `column_types` at fit."
    return None


def available(model: Model, has_rows: bool) -> list[Kind]:
    drawable = [kind for kind in _DRAW if has_rows or not needs_rows(model, kind)]
    return [kind for kind in drawable if not obstacle(model, kind, has_rows)]
