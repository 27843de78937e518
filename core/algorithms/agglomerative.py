"""Agglomerative clustering (Müllner 2011).

O(rows² x columns) time. Ward and single linkage take O(rows) memory. Average and complete linkage
merge mutual nearest neighbours straight from the rows until a small matrix holds what is left.
"""

from typing import Any, Literal

import numpy as np
from pydantic import Field
from scipy.cluster.hierarchy import ward

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Search, fit_centres, representative
from core.algorithms.hierarchy import cut, genie, linkage_of
from core.algorithms.pairwise import merges_by_matrix, merges_by_rounds
from core.algorithms.peaks import Landscape, surveyed_rows
from core.arrays import UNWEIGHTED, Floats, Labels, or_none
from core.assigners.placed import Placed
from core.assigners.references import NearestMember, references
from core.distance import (
    ANY_METRIC,
    WITH_MEANS,
    Metric,
    in_own_units,
    with_zeros_apart,
)
from core.errors import InvalidError, Notice, quoted
from core.evaluation.outliers import reach_of
from core.kernels import linkage as chains
from core.neighbours import Neighbours, index_of
from core.plain import Options, Whole
from core.progress import stage

Linkage = Literal["ward", "average", "complete", "single", "genie", "peaks"]

EXACT_ROWS: dict[Linkage, int] = {
    "ward": 50_000,
    "average": 20_000,
    "complete": 20_000,
    "single": 200_000,
    "genie": 200_000,
}
MICRO_CLUSTERS = 2000
_FEW_ROWS = 1000
_DENDROGRAM_LEAVES = 500


class AgglomerativeParams(Options):
    linkage: Linkage | None = Field(
        None, description="`ward`, or `average` where the metric has no means."
    )
    gini_threshold: float = Field(
        0.3, ge=0, le=1, description="For `genie`: lower keeps the sizes more even."
    )
    n_neighbors: Whole = Field(
        16, ge=2, le=500, description="For `peaks`: the rows over which density is measured."
    )


def link(
    points: Floats,
    weights: Floats,
    metric: Metric,
    method: Linkage,
    index: Neighbours,
    params: AgglomerativeParams,
) -> Floats:
    """The linkage matrix. Ward's heights are straight lines, and the others' are in the metric."""
    points = with_zeros_apart(points, metric)
    if method == "peaks":
        return Landscape(points, params.n_neighbors).peaks(params.n_neighbors).linkage
    masses = weights.copy() if len(weights) else np.ones(len(points))
    if method in ("single", "genie"):
        ends, other_ends, lengths = index.spanning_tree(UNWEIGHTED)
        edges = ends, other_ends, in_own_units(lengths, metric)
        return genie(*edges, params.gini_threshold) if method == "genie" else linkage_of(*edges)
    if method == "ward" and len(points) <= _FEW_ROWS and not len(weights):
        # Small tables often lie on a grid, and SciPy's way through the ties is the expected one.
        return np.asarray(ward(points))
    if method == "ward":
        merges = np.empty((len(points) - 1, 3))
        chains.ward_chain(points - points[0], masses, merges)
    elif metric == "precomputed":
        merges = merges_by_matrix(np.minimum(points, points.T), masses, method == "complete")
    else:
        merges = merges_by_rounds(points, masses, metric, method == "complete")
    return linkage_of(*merges.T)


def _micro_clusters(task: Task) -> tuple[Floats, Floats]:
    count = max(MICRO_CLUSTERS, 2 * task.k)
    sample, _ = representative(task, 20 * count)
    settings = Search(init="random", n_init=1, max_iter=5)
    centres, found = fit_centres(sample._replace(k=min(count, len(sample.points))), settings)
    masses = found.masses * (sample.weights.mean() if len(sample.weights) else 1.0)
    return centres[masses > 0], masses[masses > 0]


def _linked_rows(task: Task, method: Linkage) -> tuple[Floats, Floats, list[Notice]]:
    """The rows and their weights or, with a notice, what stands in for too many."""
    n = len(task.points)
    if method == "peaks":
        rows = surveyed_rows(task.points, task.seed, 2 * task.k)
        if len(rows) < n:
            message = f"The peaks were found among a sample of {len(rows):,} rows."
            weights = np.full(len(rows), n / len(rows))
            return task.points[rows], weights, [Notice(code="sampled", message=message)]
    elif n > max(EXACT_ROWS[method], 2 * task.k):
        points, weights = _micro_clusters(task)
        message = (
            f"Past {EXACT_ROWS[method]:,} rows, {method} linkage runs on micro-clusters: here "
            f"{len(points):,}."
        )
        return points, weights, [Notice(code="micro_clusters", message=message)]
    return task.points, task.weights, []


def _fit(task: Task, params: AgglomerativeParams) -> Fit:
    method = params.linkage or ("ward" if task.metric in WITH_MEANS else "average")
    if method in ("ward", "peaks") and task.metric not in WITH_MEANS:
        detail = (
            f"The linkage '{method}' needs means, which the metric {quoted(task.metric)} lacks."
        )
        raise InvalidError("invalid_metric", f"{detail} Use `average` linkage, or `euclidean`.")
    points, weights, notices = _linked_rows(task, method)
    index, exact = index_of(points, task.metric), not notices
    with stage("linking", 0.1, 0.9):
        linkage = link(points, weights, task.metric, method, index, params)
    labels, _ = cut(linkage, min(task.k, len(points)))
    assigner = NearestMember(
        metric=task.metric, points=references(points, task.metric), labels=labels
    )
    assigner.reuse(index)

    def details(terms: Terms) -> dict[str, Any]:
        return {
            "dendrogram": _dendrogram(
                linkage, terms.ids[labels], UNWEIGHTED if exact else weights, task.k
            )
        }

    found = Fit(
        assigner, len(linkage), resolved={"linkage": method}, details=details, notices=notices
    )
    if exact:
        found.placed = Placed(labels.copy(), np.zeros(len(labels)), np.ones(len(labels)))
        found.reach = reach_of(labels, index.kth_nearest(2), assigner.k)
    return found


def _dendrogram(linkage: Floats, ids: Labels, weights: Floats, k: int) -> dict[str, Any]:
    """The top of the tree, as a linkage over its leaves. In a small table, those are the rows."""
    n = len(ids)
    count = min(n, max(k, _DENDROGRAM_LEAVES))
    leaves, nodes = cut(linkage, count)
    numbers, clusters = np.zeros(2 * n - 1, np.intp), np.zeros(count, np.intp)
    numbers[nodes] = np.arange(count)
    numbers[2 * n - count :] = np.arange(count, 2 * count - 1)
    clusters[leaves] = ids
    sizes, merges = np.bincount(leaves, or_none(weights)).round().astype(int).tolist(), []
    for one, other, height, _ in linkage[n - count :].tolist():
        pair = sorted([int(numbers[int(one)]), int(numbers[int(other)])])
        sizes.append(sizes[pair[0]] + sizes[pair[1]])
        merges.append([*pair, height, sizes[-1]])
    return {"leaf_sizes": sizes[:count], "leaf_clusters": clusters.tolist(), "linkage": merges}


AGGLOMERATIVE = Algorithm("agglomerative", AgglomerativeParams, ANY_METRIC, _fit)
