"""DBSCAN (Ester, Kriegel, Sander and Xu 1996), exact, with no lists of neighbours.

O(rows) memory at any eps. O(rows log rows) time in a few dimensions, and up to O(rows²) in many.
A border row joins its nearest core row, so the order of the rows does not matter.
"""

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task
from core.arrays import NOISE, Floats, Labels
from core.assigners.references import DenseGroups, references
from core.distance import ANY_METRIC, Metric, as_length, in_own_units
from core.neighbours import Neighbours, index_of
from core.plain import Options, Whole
from core.progress import advance, stage

_EPS_ROWS = 20_000
_EPS_GROWTH, _EPS_TRIES = 1.5, 5


class DbscanParams(Options):
    eps: float | None = Field(
        None, gt=0, lt=1e150, description="In the metric's units. By default, from the data."
    )
    min_samples: Whole | None = Field(
        None, ge=1, le=10**9, description="5, or with no `eps`, twice the dimensions, up to 20."
    )


def usual_min_samples(points: Floats, metric: Metric) -> int:
    """Twice the dimensions (Sander, Ester, Kriegel and Xu 1998), from 5 to 20."""
    by_width = 5 if metric == "precomputed" else int(np.clip(2 * points.shape[1], 5, 20))
    return within_few_rows(by_width, len(points))


def within_few_rows(count: int, rows: int) -> int:
    """A default size that still lets a quarter of a tiny table be a cluster."""
    return min(count, max(3, rows // 4))


def dense_groups(
    points: Floats,
    weights: Floats,
    metric: Metric,
    params: DbscanParams,
    index: Neighbours | None = None,
) -> tuple[DenseGroups, DbscanParams]:
    """The groups, and the parameters as they were resolved."""
    index = index or index_of(points, metric)
    by_width = 5 if params.eps else usual_min_samples(points, metric)
    min_samples = params.min_samples or min(
        by_width, len(points) if params.eps is None else by_width
    )
    if params.eps:
        eps, length = params.eps, as_length(params.eps, metric)
        labels = _core_labels(index, weights, length, min_samples)
    else:
        eps, labels = _natural_eps(index, len(points), weights, min_samples, metric)
        length = as_length(eps, metric)
    groups = DenseGroups(
        metric=metric,
        points=references(points, metric),
        labels=labels,
        weights=weights,
        eps=length,
        min_samples=min_samples,
    )
    groups.reuse(index)
    return groups, DbscanParams(eps=eps, min_samples=min_samples)


def _core_labels(index: Neighbours, weights: Floats, length: float, min_samples: int) -> Labels:
    core = index.dense(length, weights, min_samples)
    roots = index.components(core, length)
    used = np.zeros(len(roots), np.bool_)
    used[roots[core]] = True
    return np.where(core, np.cumsum(used, dtype=np.int32)[roots] - 1, NOISE)


def _natural_eps(
    index: Neighbours, rows: int, weights: Floats, min_samples: int, metric: Metric
) -> tuple[float, Labels]:
    """Start where the distance to the `min_samples`-th neighbour stops being usual.

    Chance gaps still split clusters there, so grow it to the first size whose clusters last.
    """
    reach = index.kth_nearest(
        int(np.clip(min_samples, 2, min(rows, 1000))), max(1, rows // _EPS_ROWS)
    )
    low, high, most = np.quantile(reach, [0.25, 0.75, 0.9])
    length = max(high + 3 * (high - low), most) or reach[reach > 0].min(initial=2e-6) / 2
    tried: list[tuple[float, Labels]] = []
    for eps in in_own_units(
        1.000001 * length * _EPS_GROWTH ** np.arange(_EPS_TRIES), metric
    ).tolist():
        labels = _core_labels(index, weights, as_length(eps, metric), min_samples)
        if tried and labels.max() == tried[-1][1].max() > 0:
            return tried[-1]
        if tried and labels.max() == 0:
            break
        tried.append((eps, labels))
        advance(len(tried) / _EPS_TRIES)
    return tried[0]


def _fit(task: Task, params: DbscanParams) -> Fit:
    with stage("finding dense groups", 0, 0.8):
        groups, resolved = dense_groups(task.points, task.weights, task.metric, params)
    return Fit(
        groups,
        placed=groups.place_fitted(task.points),
        reach=np.full(groups.k, np.inf),
        resolved=resolved.model_dump(),
    )


DBSCAN = Algorithm("dbscan", DbscanParams, ANY_METRIC, _fit, takes_k=False)
