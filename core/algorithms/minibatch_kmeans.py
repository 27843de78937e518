"""Mini-batch k-means (Sculley 2010).

O(batch_size x k x columns) time a step. It reads one block of rows at a time and copies no others.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task
from core.algorithms.centres.fitting import Restarts, Search, fit_centres
from core.algorithms.centres.lloyd import Rows, rank
from core.algorithms.centres.sampling import uniform_sample
from core.algorithms.pacing import Settling
from core.arrays import Floats, or_none
from core.assigners.centres import NearestCentre
from core.distance import WITH_MEANS, is_spherical
from core.kernels.distances import add_offsets
from core.kernels.encoding import to_unit_length
from core.plain import Options, Whole

_START_ROWS, _START_ROWS_PER_CENTRE = 3072, 48


class MiniBatchParams(Options):
    init: Literal["k-means++", "random"] | list[Any] = "k-means++"
    n_init: Restarts = "auto"
    batch_size: Whole = Field(1024, ge=1, le=1_000_000)
    learning_rate: Literal["per_centre"] | Annotated[float, Field(ge=1e-6, le=1)] = Field(
        "per_centre", description="One over the rows that a centre has seen, or a fixed share."
    )
    max_iter: Whole = Field(100, ge=1, le=100_000, description="Passes over the rows.")
    max_no_improvement: Whole = Field(10, ge=1, description="Batches in a row that gain nothing.")
    tol: float = Field(
        1e-5, ge=0, description="A batch that gains less than this share gains nothing."
    )


def _start(task: Task, rows: Rows, params: MiniBatchParams, random: np.random.Generator) -> Floats:
    if task.start is not None:
        return task.start.copy()
    few = uniform_sample(rows, max(_START_ROWS, _START_ROWS_PER_CENTRE * task.k), random)
    settings = Search(init=params.init, n_init=params.n_init, max_iter=20)
    return fit_centres(task._replace(points=few.points, weights=few.weights), settings, quick=True)[
        0
    ]


def _fit(task: Task, params: MiniBatchParams) -> Fit:
    rows = Rows(task.points, task.weights, is_spherical(task.metric))
    random = np.random.default_rng(task.seed)
    centres, seen = _start(task, rows, params, random), np.zeros(task.k)
    per_pass = -(-len(task.points) // params.batch_size)
    idle, steps, least_gain, pace = 0, 0, np.inf, Settling(params.max_iter * per_pass)
    while idle < params.max_no_improvement and steps < params.max_iter * per_pass:
        points, weights, _ = uniform_sample(rows, params.batch_size, random)
        labels, gaps, _ = rank(points, centres)
        pull, masses = np.zeros_like(centres), np.bincount(labels, or_none(weights), task.k)
        add_offsets(points, weights, labels, centres, pull)
        seen += masses
        rate = params.learning_rate
        step = pull / np.maximum(seen if rate == "per_centre" else masses / rate, 1e-300)[:, None]
        centres += step
        if rows.spherical:
            to_unit_length(centres)
        cost = (gaps * weights).sum() if len(weights) else gaps.sum()
        gain = (masses * np.square(step).sum(axis=1)).sum() / max(cost, 1e-300)
        # At a fixed rate the steps stop shrinking, and only noise is left.
        settled = gain <= params.tol / 10 or (rate != "per_centre" and gain >= least_gain)
        idle, steps, least_gain = idle + 1 if settled else 0, steps + 1, min(gain, least_gain)
        pace.step(gain, params.tol / 10)
    assigner = NearestCentre(centres=centres)
    placed = assigner.place(task.points)
    if not np.bincount(placed.labels, minlength=task.k).all():
        refilled, _ = fit_centres(task._replace(start=centres), Search(max_iter=2))
        return Fit(NearestCentre(centres=refilled), -(-steps // per_pass))
    return Fit(assigner, -(-steps // per_pass), idle >= params.max_no_improvement, placed)


MINIBATCH_KMEANS = Algorithm("minibatch_kmeans", MiniBatchParams, WITH_MEANS, _fit)
