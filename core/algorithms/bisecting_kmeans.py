"""Bisecting k-means (Steinbach, Karypis and Kumar 2000).

O(rows x depth x columns) time. A large table's tree is grown on a coreset.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Restarts, Search, fit_centres, representative
from core.arrays import Array, Floats, or_none, weights_of
from core.assigners.centres import NearestCentre, SplitTree
from core.distance import WITH_MEANS
from core.plain import Options, Whole
from core.progress import advance

_ROWS, _ROWS_PER_CENTRE = 10_000, 500


class BisectingParams(Options):
    bisecting_strategy: Literal["biggest_inertia", "largest_cluster"] = "biggest_inertia"
    init: Literal["k-means++", "random"] = "k-means++"
    n_init: Restarts = "auto"
    max_iter: Whole = Field(300, ge=1, le=100_000)
    tol: float = Field(1e-4, ge=0)


class _Node(NamedTuple):
    rows: Array
    centre: Floats
    mass: float
    inertia: float


def _parts(task: Task, rows: Array, k: int, params: Search) -> list[_Node]:
    points, weights = task.points[rows], weights_of(task.weights, rows)
    centres, _ = fit_centres(task._replace(points=points, weights=weights, k=k), params, quick=True)
    labels, lengths, *_ = NearestCentre(centres=centres).place(points)
    masses = np.bincount(labels, or_none(weights), k)
    costs = np.bincount(labels, lengths**2 * (weights if len(weights) else 1.0), k)
    return [_Node(rows[labels == at], centres[at], masses[at], costs[at]) for at in range(k)]


def _fit(task: Task, params: BisectingParams) -> Fit:
    grown, _ = representative(task, max(_ROWS, _ROWS_PER_CENTRE * task.k))
    nodes = _parts(grown, np.arange(len(grown.points)), 1, Search())
    children, leaves = [-1], {0}
    settings = Search(**params.model_dump(exclude={"bisecting_strategy"}))
    by_mass = params.bisecting_strategy == "largest_cluster"
    while leaves and children.count(-1) < task.k:
        parent = max(leaves, key=lambda at: (nodes[at].mass if by_mass else nodes[at].inertia, -at))
        leaves.remove(parent)
        halves = (
            _parts(grown, nodes[parent].rows, 2, settings) if len(nodes[parent].rows) > 1 else []
        )
        if halves and all(len(half.rows) for half in halves):
            children[parent] = len(nodes)
            leaves |= {len(nodes), len(nodes) + 1}
            nodes, children = nodes + halves, [*children, -1, -1]
            advance(len(nodes) / (2 * task.k))
    tree = SplitTree(centres=np.array([node.centre for node in nodes]), children=np.array(children))
    placed = tree.place(task.points)

    def details(terms: Terms) -> dict[str, Any]:
        sizes = tree.totals(np.bincount(placed.labels, minlength=tree.k))
        return {
            "tree": [
                {"node": at, "size": int(sizes[at]), "inertia": float(node.inertia)}
                | (
                    {"children": [child, child + 1]}
                    if child > 0
                    else {"cluster": int(terms.ids[tree.leaf_labels[at]])}
                )
                for at, (node, child) in enumerate(zip(nodes, children, strict=True))
            ]
        }

    return Fit(tree, tree.k - 1, placed=placed, details=details)


BISECTING_KMEANS = Algorithm("bisecting_kmeans", BisectingParams, WITH_MEANS, _fit)
