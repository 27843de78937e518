"""HDBSCAN (Campello, Moulavi and Sander 2013), on a spanning tree from Borůvka's algorithm.

O(rows) memory. O(rows log rows) time in a few dimensions, and up to O(rows²) in many.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task
from core.algorithms.dbscan import within_few_rows
from core.algorithms.hierarchy import condensed, linkage_of
from core.arrays import NOISE, Array, Labels
from core.assigners.references import NearestMember, references
from core.distance import ANY_METRIC, in_own_units
from core.errors import InvalidError
from core.evaluation.outliers import reach_of
from core.neighbours import index_of
from core.plain import Options, Whole
from core.progress import stage

_DEFAULT_NEIGHBOURS = 15


class HdbscanParams(Options):
    min_cluster_size: Whole | None = Field(
        None, ge=2, le=10**9, description="By default the root of the rows, or 1% of them."
    )
    min_samples: Whole | None = Field(
        None,
        ge=1,
        le=1000,
        description="By default a given `min_cluster_size`, or else at most 15.",
    )
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    allow_single_cluster: bool = False


def _selected(parents: Labels, stabilities: Array, params: HdbscanParams) -> Labels:
    """For each cluster of the tree, the chosen one that holds it, or -1."""
    below, chosen = np.zeros(len(parents)), np.ones(len(parents), np.bool_)
    for cluster in range(len(parents) - 1, -1, -1):
        chosen[cluster] = stabilities[cluster] >= below[cluster]
        below[parents[cluster]] += max(stabilities[cluster], below[cluster])
    if params.cluster_selection_method == "leaf":
        chosen = ~np.isin(np.arange(len(parents)), parents)
    holders = np.full(len(parents), NOISE, np.int32)
    holders[0] = 0 if chosen[0] and params.allow_single_cluster else NOISE
    for cluster in range(1, len(parents)):
        inherited = holders[parents[cluster]]
        holders[cluster] = cluster if inherited == NOISE and chosen[cluster] else inherited
    return holders


def _fit(task: Task, params: HdbscanParams) -> Fit:
    n = len(task.points)
    least = params.min_cluster_size or within_few_rows(max(5, round(n**0.5), n // 100), n)
    neighbours = params.min_samples or min(
        n, least, 1000 if params.min_cluster_size else _DEFAULT_NEIGHBOURS
    )
    if neighbours > n:
        raise InvalidError(
            "invalid_option",
            f"`params.min_samples` is {neighbours}, and there are {n} rows. Lower it.",
        )
    index = index_of(task.points, task.metric)
    with stage("measuring density", 0.05, 0.35):
        core_lengths = index.kth_nearest(neighbours)
    with stage("linking", 0.35, 0.9):
        linkage = linkage_of(*index.spanning_tree(core_lengths))
    homes, exits, parents, births, sizes = condensed(linkage, least)
    count = len(parents)
    # Repeated rows are infinitely dense. They count as twice as dense as any others.
    finest = linkage[linkage[:, 2] > 0, 2].min(initial=1.0) / 2
    exits, births = np.maximum(exits, finest), np.maximum(births, finest)
    leaving, born = 1 / in_own_units(exits, task.metric), 1 / in_own_units(births, task.metric)
    stabilities = np.bincount(homes, leaving - born[homes], count)
    stabilities += np.bincount(parents[1:], sizes[1:] * (born[1:] - born[parents[1:]]), count)
    holders = _selected(parents, stabilities, params)
    densest = np.full(count, np.inf)
    np.minimum.at(densest, homes, exits)
    np.minimum.at(densest, parents[1:], births[1:])
    chosen, labels = np.unique(np.r_[NOISE, holders[homes]], return_inverse=True)
    births[0] = linkage[-1, 2]
    assigner = NearestMember(
        metric=task.metric,
        points=references(task.points, task.metric),
        labels=labels[1:] - 1,
        strengths=np.minimum(leaving * in_own_units(densest[holders[homes]], task.metric), 1.0),
        scales=np.c_[densest[chosen[1:]], births[chosen[1:]]],
    )
    assigner.reuse(index)
    inside = assigner.labels > NOISE
    reach = reach_of(assigner.labels[inside], core_lengths[inside], assigner.k)
    return Fit(
        assigner, reach=reach, resolved={"min_cluster_size": least, "min_samples": neighbours}
    )


HDBSCAN = Algorithm("hdbscan", HdbscanParams, ANY_METRIC, _fit, takes_k=False, takes_weights=False)
