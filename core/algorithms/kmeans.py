"""k-means (Lloyd 1982), and spherical k-means for cosine and haversine (Dhillon and Modha 2001).

O(rows x k x columns) time a step, of which bounds skip most, and O(rows x columns) memory.
"""

from operator import attrgetter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task
from core.algorithms.centres.lloyd import Rows, Solution, lloyd
from core.algorithms.centres.search import find_basin
from core.algorithms.centres.starts import at_random, plus_plus
from core.arrays import Points
from core.assigners import NearestCentre
from core.distance import is_spherical
from core.kernels.pool import run_each, thread_count
from core.kernels.precision import centred
from core.plain import Options, Whole

# The search ends beside the optimum, where one more step is worth little.
_SEARCH_GAIN_PER_TOL = 0.02


class KMeansParams(Options):
    init: Literal["k-means++", "random"] | list[Any] = Field(
        "k-means++", description="Or the initial centres, as rows or records in the table's units."
    )
    n_init: Literal["auto"] | Annotated[Whole, Field(ge=1, le=1000)] = Field(
        "auto", description="`auto` is the default search. A number is that many plain restarts."
    )
    max_iter: Whole = Field(300, ge=1, le=100_000)
    tol: float = Field(
        1e-4, ge=0, description="Stop when the centres move less than this, relative to the spread."
    )


def kmeans(
    rows: Rows, k: int, params: KMeansParams, seed: int, start: Points | None = None
) -> Solution:
    random = np.random.default_rng(seed)
    # As in scikit-learn, but against the variance within clusters, which far rows do not inflate.
    least_gain = params.tol / (k * rows.points.shape[1])
    if start is not None:
        return lloyd(rows, start, params.max_iter, least_gain)
    if params.n_init == "auto" and params.init == "k-means++":
        least_gain = params.tol * _SEARCH_GAIN_PER_TOL
        return lloyd(
            rows, find_basin(rows, k, random), params.max_iter, least_gain, hasty=params.tol > 0
        )
    draw = at_random if params.init == "random" else plus_plus
    randoms = random.spawn(10 if params.n_init == "auto" else params.n_init)

    def restart(own: np.random.Generator) -> Solution:
        return lloyd(rows, draw(rows, k, own), params.max_iter, least_gain)

    best: list[Solution] = []
    at_once, work = 2 * thread_count(), 20 * len(rows.points) * rows.work(k)
    for first in range(0, len(randoms), at_once):
        tried = run_each(restart, randoms[first : first + at_once], work)
        best = [min(best + tried, key=attrgetter("inertia"))]
    return best[0]


def _fit(task: Task, params: KMeansParams) -> Fit:
    spherical = is_spherical(task.metric)
    weights = task.weights / task.weights.mean() if len(task.weights) else task.weights
    for precise in (False, True):
        space = centred(task.points, spherical, precise)
        start = None if task.start is None else np.clip(task.start - space.origin, -1e17, 1e17)
        found = kmeans(Rows(space.points, weights, spherical), task.k, params, task.seed, start)
        if space.resolves(found.inertia / len(task.points)) and found.masses.all():
            break
    return Fit(NearestCentre(centres=found.centres + space.origin), found.n_iter, found.converged)


KMEANS = Algorithm("kmeans", KMeansParams, ("euclidean", "cosine", "haversine"), _fit)
