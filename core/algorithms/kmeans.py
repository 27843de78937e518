"""k-means (Lloyd 1982), and spherical k-means for cosine and haversine (Dhillon and Modha 2001).

O(rows x k x columns) time a step, of which bounds skip most, and O(rows x columns) memory.
"""

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task
from core.algorithms.centres.bounded import bounded_kmeans, clear_offsets
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.centres.lloyd import Rows
from core.arrays import Floats
from core.assigners.centres import NearestCentre
from core.distance import WITH_MEANS, is_spherical
from core.errors import InvalidError, Notice, counted
from core.plain import Whole

_MOST_BOUNDED_PAIRS, _MOST_BOUNDED_K = 20_000_000, 200
_BOUNDED_RESTARTS = 12


class KMeansParams(Search):
    size_min: Whole | None = Field(None, ge=0, description="The fewest rows in a cluster.")
    size_max: Whole | None = Field(None, ge=1, description="The most rows in a cluster.")


def _fit(task: Task, params: KMeansParams) -> Fit:
    least, most = params.size_min or 1, min(params.size_max or len(task.points), len(task.points))
    bounded = least > 1 or params.size_max is not None
    if bounded:
        _check_bounds(task, least, most)
    centres, found = fit_centres(task, params, paced=not bounded)
    sizes = np.bincount(found.labels) if bounded else None
    if sizes is not None and (sizes.min() < least or sizes.max() > most):
        return _fit_bounded(
            task._replace(points=np.asarray(task.points)), params, centres, least, most
        )
    return Fit(NearestCentre(centres=centres), found.n_iter, found.converged)


def _check_bounds(task: Task, least: int, most: int) -> None:
    n, k = len(task.points), task.k
    if len(task.weights):
        raise InvalidError(
            "conflicting_options", "Size limits count rows, so they take no `weight_column`."
        )
    if not k * least <= n <= k * most:
        detail = f"{k} clusters of {least:,} to {most:,} rows cannot hold {n:,} rows."
        raise InvalidError(
            "invalid_option", f"{detail} Change `k`, `params.size_min` or `params.size_max`."
        )
    if n * k > _MOST_BOUNDED_PAIRS or k > _MOST_BOUNDED_K:
        detail = (
            f"Size limits allow `k` up to {_MOST_BOUNDED_K}, and rows times `k` up to "
            f"{_MOST_BOUNDED_PAIRS:,}."
        )
        raise InvalidError("too_large", f"{detail} Fit on a sample, or lower `k`.")


def _fit_bounded(task: Task, params: KMeansParams, start: Floats, least: int, most: int) -> Fit:
    rows = Rows(task.points, spherical=is_spherical(task.metric))
    restarts = _BOUNDED_RESTARTS if params.n_init == "auto" else params.n_init - 1
    found = bounded_kmeans(
        rows, start, least, most, restarts * (task.start is None), params.max_iter, task.seed
    )
    assigner = NearestCentre(centres=found.centres, offsets=clear_offsets(found))
    placed, notices = assigner.place(task.points), []
    if split := int(np.count_nonzero(moved := placed.labels != found.labels)):
        placed.labels[moved] = found.labels[moved]
        placed.lengths[moved] = np.linalg.norm(
            task.points[moved] - found.centres[found.labels[moved]], axis=1
        )
        message = (
            "The size limits split rows that are identical or tie, so predict places "
            f"{counted(split, 'fitted row')} elsewhere."
        )
        notices.append(Notice(code="split_rows", message=message))
    return Fit(assigner, found.n_iter, found.n_iter < params.max_iter, placed, notices=notices)


KMEANS = Algorithm("kmeans", KMeansParams, WITH_MEANS, _fit, form="deferred")
