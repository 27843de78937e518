"""DBSCAN finds the dense groups, and k-means subdivides them. Noise stays noise.

Each group gets one centre, and each further centre goes to the group that gains most from it.
"""

from functools import cache
from typing import Any

import numpy as np

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Search, fit_centres, representative
from core.algorithms.dbscan import DbscanParams, dense_groups
from core.algorithms.pacing import paced_each
from core.assigners.centres import NearestCentre
from core.assigners.references import Subdivided
from core.distance import WITH_MEANS
from core.errors import InvalidError, counted
from core.progress import stage

_TRIAL_ROWS = 4096


def _allot(parts: list[Task], k: int) -> list[int]:
    @cache
    def trial(group: int) -> Task:
        return representative(parts[group], max(_TRIAL_ROWS, 20 * k))[0]

    @cache
    def inertia(group: int, count: int) -> float:
        task = trial(group)._replace(k=min(count, len(trial(group).points)))
        found = fit_centres(task, Search(), quick=True)[1]
        return found.inertia * (float(task.weights.mean()) if len(task.weights) else 1.0)

    counts = [1] * len(parts)
    while sum(counts) < k:
        if len(parts) == 1 and inertia(0, k - 1):
            return [k]
        open_groups = [group for group, count in enumerate(counts) if inertia(group, count)]
        if not open_groups:
            detail = (
                f"`k` is {k}, and the dense groups hold {counted(sum(counts), 'distinct row')}."
            )
            raise InvalidError("k_too_large", f"{detail} Lower it, or raise `params.eps`.")
        counts[
            max(open_groups, key=lambda g: inertia(g, counts[g]) - inertia(g, counts[g] + 1))
        ] += 1
    return counts


def _fit(task: Task, params: DbscanParams) -> Fit:
    with stage("finding dense groups", 0, 0.6):
        groups, resolved = dense_groups(task, params)
    k = task.k if task.k_is_given else max(task.k, groups.k)
    if not 1 <= groups.k <= k:
        detail = (
            f"DBSCAN finds {counted(groups.k, 'dense group')} at eps {resolved.eps:.4g}, and `k` "
            f"is {k}."
        )
        raise InvalidError(
            "invalid_option", f"{detail} Each needs a cluster: raise `params.eps`, or `k`."
        )
    placed = groups.place_fitted(task.points)
    members = [np.flatnonzero(placed.labels == group) for group in range(groups.k)]
    parts = [task.only(rows) for rows in members]
    counts = _allot(parts, k)
    allotted = [part._replace(k=count) for part, count in zip(parts, counts, strict=True)]
    with stage("subdividing them", 0.7, 1):
        centres = paced_each(lambda part: fit_centres(part, Search())[0], allotted, 0)
    assigner = Subdivided(groups=groups, parts=[NearestCentre(centres=own) for own in centres])

    def details(terms: Terms) -> dict[str, Any]:
        return {
            "dense_groups": sorted(
                sorted(ids.tolist()) for ids in np.split(terms.ids, np.cumsum(counts)[:-1])
            )
        }

    return Fit(
        assigner,
        placed=assigner.subdivide(task.points, placed),
        resolved=resolved.model_dump(),
        details=details,
    )


DBSCAN_KMEANS = Algorithm("dbscan_kmeans", DbscanParams, WITH_MEANS, _fit)
