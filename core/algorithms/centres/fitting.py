"""k-means as the other algorithms call it: on float64 rows, in whichever precision suffices."""

from contextlib import nullcontext
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from core.algorithms.base import Task
from core.algorithms.centres.lloyd import Rows, Solution, lloyd, measure
from core.algorithms.centres.sampling import draw_rows, uniform_sample
from core.algorithms.centres.search import find_basin, fresh_descent
from core.algorithms.centres.starts import at_random, plus_plus
from core.algorithms.pacing import quiet
from core.arrays import Array, Floats, Points
from core.distance import is_spherical
from core.kernels.pool import thread_count
from core.kernels.precision import centred
from core.plain import Options, Whole
from core.progress import advance, stage

Restarts = Literal["auto"] | Annotated[Whole, Field(ge=1, le=1000)]

# The search ends beside the optimum, where one more step is worth little.
_SEARCH_GAIN_PER_TOL = 0.02
_ROUGH_ROWS, _ROUGH_CENTRES = 1024, 8


class Search(Options):
    init: Literal["k-means++", "random"] | list[Any] = Field(
        "k-means++", description="Or the initial centres, as rows or records in the table's units."
    )
    n_init: Restarts = Field(
        "auto", description="`auto` is the default search. A number is that many plain restarts."
    )
    max_iter: Whole = Field(300, ge=1, le=100_000)
    tol: float = Field(
        1e-4, ge=0, description="Stop when the centres move less than this, relative to the spread."
    )


def kmeans(
    rows: Rows, k: int, params: Search, seed: int, start: Points | None = None, quick: bool = False
) -> Solution:
    """With `quick`, the default search is the better of two descents."""
    random = np.random.default_rng(seed)
    # As in scikit-learn, but against the variance within clusters, which far rows do not inflate.
    least_gain = params.tol / (k * rows.points.shape[1])
    if start is not None:
        return lloyd(rows, start, params.max_iter, least_gain, paced=True)
    if params.n_init == "auto" and params.init == "k-means++" and quick:
        optima = rows.run_searches(k, partial(fresh_descent, rows, k), random.spawn(2))
        return min((optimum.solution for optimum in optima), key=attrgetter("inertia"))
    if params.n_init == "auto" and params.init == "k-means++":
        least_gain = params.tol * _SEARCH_GAIN_PER_TOL
        with stage("searching for centres", 0, 0.6):
            basin = find_basin(rows, k, random)
        with stage("settling the centres", 0.6, 1):
            return lloyd(rows, basin, params.max_iter, least_gain, hasty=params.tol > 0, paced=True)
    draw = at_random if params.init == "random" else plus_plus
    randoms = random.spawn(10 if params.n_init == "auto" else params.n_init)

    def restart(own: np.random.Generator) -> Solution:
        return lloyd(rows, draw(rows, k, own), params.max_iter, least_gain)

    best: list[Solution] = []
    for first in range(0, len(randoms), at_once := 2 * thread_count()):
        tried = rows.run_searches(k, restart, randoms[first : first + at_once])
        best = [min(best + tried, key=attrgetter("inertia"))]
        advance((first + len(tried)) / len(randoms))
    return best[0]


def fit_centres(
    task: Task, params: Search, quick: bool = False, paced: bool = False
) -> tuple[Floats, Solution]:
    """The centres, and the solution, whose own are shifted and whose weights have a mean of 1."""
    spherical, weights = is_spherical(task.metric), task.unit_weights
    for precise in (False, True):
        space = centred(task.points, spherical, precise)
        start = None if task.start is None else np.clip(task.start - space.origin, -1e17, 1e17)
        with nullcontext() if paced and not precise else quiet():
            rows = Rows(space.points, weights, spherical)
            found = kmeans(rows, task.k, params, task.seed, start, quick)
        if space.resolves(found.inertia / len(task.points)) or _is_exact(task.points, found):
            break
    return found.centres + space.origin, found


def _is_exact(points: Floats, found: Solution) -> bool:
    """Whether each cluster is one row, repeated."""
    if found.inertia:
        return False
    members = np.zeros(len(found.centres), np.intp)
    members[found.labels] = np.arange(len(points))
    return bool((points == points[members[found.labels]]).all())


def representative(task: Task, size: int) -> tuple[Task, Array]:
    """A coreset of about `size` of the task's rows, or all if they are few, and their numbers."""
    if len(task.points) <= 2 * size:
        return task, np.arange(len(task.points))
    rows, random = Rows(task.points, task.weights), np.random.default_rng(task.seed)
    few = uniform_sample(rows, _ROUGH_ROWS, random)
    rough = Task(few.points, few.weights, _ROUGH_CENTRES, task.metric, task.seed)
    picked, weights = draw_rows(
        rows, measure(rows, fit_centres(rough, Search(n_init=1, max_iter=3))[0]), size, random
    )
    return task._replace(points=task.points.take(picked, axis=0), weights=weights), picked
