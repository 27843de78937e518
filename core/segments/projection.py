"""The fitted rows in two or three dimensions."""

import threading
import warnings
from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from core.arrays import NOISE, Floats
from core.distance import FORMS
from core.errors import InvalidError
from core.kernels.forms import CITY
from core.preprocessing.plan import Plan
from core.preprocessing.projection import principal_axes
from core.preprocessing.sources import NumberSource
from core.segments.colours import colour_of
from core.segments.fitted import FittedRows, input_names
from core.segments.groups import SKETCH_ROWS, Groups, Sample
from core.segments.profile import groups_of
from core.segments.shapes import Axis, ProjectedCluster
from core.segments.wording import percent, short_names

Method = Literal["pca", "umap"]

USUAL_ROWS, MOST_ROWS, MOST_UMAP_ROWS = 5000, 1_000_000, 20_000
_FEWEST_UMAP_ROWS = 10
# These few epochs keep neighbours about as well as the usual 500.
_UMAP_STEPS = {"n_epochs": 80, "negative_sample_rate": 8, "learning_rate": 0.5}
# UMAP's parallel kernels abort the process when two threads enter them.
_umap_lock = threading.Lock()


class Layout(NamedTuple):
    sample: Sample
    coordinates: Floats
    axes: list[Axis]
    clusters: list[ProjectedCluster]


def project(rows: FittedRows, method: Method, dims: int, limit: int) -> Layout:
    sample = drawn(rows, min(limit, MOST_UMAP_ROWS) if method == "umap" else limit)
    coordinates, axes = (_umap if method == "umap" else _pca)(rows, sample, dims)
    counts = np.bincount(sample.places, minlength=rows.groups.k + 1)
    sums = np.array([np.bincount(sample.places, axis, len(counts)) for axis in coordinates.T]).T
    clusters = [
        ProjectedCluster(
            **group.model_dump(include={"id", "name", "size"}),
            color=colour_of(group.id),
            center=(total / count).tolist() if count and group.id != NOISE else None,
        )
        for group, total, count in zip(groups_of(rows.model), sums, counts, strict=False)
    ]
    return Layout(sample, coordinates, axes, clusters)


def drawn(rows: FittedRows, size: int) -> Sample:
    """A sample to draw. Of a model fitted `within` another, only the rows that it divided."""
    if rows.model.scope is None:
        return rows.groups.sample(size)
    sample = Groups(rows.assignment.labels[rows.judged], rows.groups.ids[:-1]).sample(size)
    return sample._replace(rows=rows.judged[sample.rows])


def _pca(rows: FittedRows, sample: Sample, dims: int) -> tuple[Floats, list[Axis]]:
    """The axes come from a sample of their own, so they do not depend on how many are drawn."""
    basis, given = drawn(rows, SKETCH_ROWS), rows.model.labeller.metric == "precomputed"
    is_basis = np.array_equal(sample.rows, basis.rows)
    points = rows.points(basis.rows if is_basis else np.concatenate([basis.rows, sample.rows]))
    count = min(dims, len(basis.rows), points.shape[1])
    projection, kept = principal_axes(points[: len(basis.rows)], basis.weights, count)
    flat, shares = np.zeros((len(sample.rows), dims)), np.zeros(dims)
    flat[:, :count], shares[:count] = projection.apply(points[len(points) - len(flat) :]), kept
    axes = []
    for at, share in enumerate(shares.tolist()):
        leaning = "" if given or at >= count else _leaning(rows.model.plan, projection.axes[:, at])
        title = f"PC{at + 1} ({percent(share)}){leaning}"
        axes.append(Axis(title=title, variance_share=share))
    return flat, axes


def _leaning(plan: Plan, axis: Floats) -> str:
    """The columns that weigh most on an axis. Numbers get the sign of their direction."""
    axis = plan.projection.axes @ axis if plan.projection else axis
    squares: dict[str, float] = defaultdict(float)
    signs = {}
    for name, loading in zip(input_names(plan), axis.tolist(), strict=True):
        squares[name] += loading**2
        signs[name] = loading > 0
    top = sorted(squares, key=lambda name: -squares[name])[:2]
    numbers = {source.name for source in plan.sources if isinstance(source, NumberSource)}
    parts = [
        ("+" if signs[name] else "−") * (name in numbers) + short
        for name, short in short_names(top, 22).items()
        if squares[name] > 0.3 * squares[top[0]]
    ]
    return f": {', '.join(parts)}" if len(squares) > 1 else ""


def _umap(rows: FittedRows, sample: Sample, dims: int) -> tuple[Floats, list[Axis]]:
    if len(sample.rows) < _FEWEST_UMAP_ROWS:
        detail = (
            f"UMAP needs at least {_FEWEST_UMAP_ROWS} rows. Raise `limit`, or use `method=pca`."
        )
        raise InvalidError("too_few_rows", detail)
    metric, points = rows.model.labeller.metric, rows.among(sample.rows).points
    name = "precomputed"
    if metric != "precomputed":
        points, name = points - points[0], "manhattan" if FORMS[metric] == CITY else "euclidean"
    with _umap_lock, warnings.catch_warnings(action="ignore"):
        try:
            from umap import UMAP
        except ImportError:
            detail = "UMAP is not installed. Install Covey's `umap` extra, or use `method=pca`."
            raise InvalidError("missing_extra", detail) from None
        from sklearn.neighbors import NearestNeighbors

        points = points / max(np.abs(points).max(), 1e-300)
        search = NearestNeighbors(n_neighbors=min(15, len(points) - 1), metric=name).fit(points)
        lengths, nearest = search.kneighbors(points)
        layout = UMAP(
            n_components=dims,
            n_neighbors=search.n_neighbors,
            metric=name,
            # UMAP's own search is approximate, and compiles for a minute.
            precomputed_knn=(nearest.astype(np.int32), lengths.astype(np.float32)),
            force_approximation_algorithm=True,
            **_UMAP_STEPS,
            random_state=0,
            n_jobs=1,
        )
        flat = layout.fit_transform(points)
    axes = [Axis(title=f"UMAP {at + 1}", variance_share=None) for at in range(dims)]
    return np.nan_to_num(np.asarray(flat, np.float64)), axes
