"""k-medoids by FasterPAM (Schubert and Rousseeuw 2021).

O(rows² x columns) time a pass and O(rows x k) memory: distances are computed as they are needed.
A large table's medoids are chosen among a coreset.
"""

from typing import Any

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Search, fit_centres, representative
from core.algorithms.centres.lloyd import rank
from core.arrays import Array, Floats
from core.assigners.centres import GivenMedoids, NearestCentre
from core.assigners.placed import two_lowest
from core.distance import ANY_METRIC, FORMS, in_own_units
from core.errors import Notice
from core.evaluation.internal import weighted_sum
from core.kernels import forms
from core.kernels.lanes import WIDTH
from core.kernels.medoids import distances_from, swap_losses
from core.kernels.pool import run_each
from core.plain import Options, Whole
from core.progress import advance, stage
from core.space import distinct_rows

_CANDIDATES_AT_ONCE = 8 * WIDTH
# Pairs of rows times (columns + 8), for one pass: about a second.
_PASS_BUDGET = 4e9
_RESTART_BUDGET = 4e8


class KMedoidsParams(Options):
    n_init: Whole | None = Field(None, ge=1, le=100, description="By default, more for fewer rows.")
    max_iter: Whole = Field(100, ge=1, le=100_000, description="Passes over the candidates.")


class _Search:
    def __init__(self, rows: Task, form: int, medoids: Array) -> None:
        self.points, self.weights, self.form = rows.points, rows.weights, form
        self.medoids, self.passes, self.converged = medoids, 0, False
        self.apart = np.hstack(
            [self._from(medoids[at : at + WIDTH]) for at in range(0, len(medoids), WIDTH)]
        )
        self._rank()

    def _from(self, rows: Array) -> Floats:
        out = np.empty((len(self.points), WIDTH))
        distances_from(self.points, np.resize(rows, WIDTH), self.form, out)
        return out[:, : len(rows)]

    def _rank(self) -> None:
        k = len(self.medoids)
        self.nearest = two_lowest(lambda block: self.apart[block], len(self.apart), k, k)
        self.loss = weighted_sum(self.nearest[1], self.weights)

    def _losses(self, first: int) -> Floats:
        out = np.zeros((len(self.medoids), WIDTH))
        swap_losses(self.points, self.weights, *self.nearest, first, self.form, out)
        return out

    def run(self, max_iter: int) -> "_Search":
        """Take the best swap in each block of candidates, until a whole round finds none."""
        n, idle = len(self.points), 0
        starts = range(0, n, _CANDIDATES_AT_ONCE)
        work = (
            4
            * _CANDIDATES_AT_ONCE
            * n
            * (8 if self.form == forms.GIVEN else self.points.shape[1] + 8)
        )
        while not self.converged and self.passes < max_iter:
            self.passes += 1
            for start in starts:
                while self._swap(
                    start, range(start, min(n, start + _CANDIDATES_AT_ONCE), WIDTH), work
                ):
                    idle = 0
                idle += 1
                # Each pass is taken for half of what is left.
                advance(1 - 0.5 ** (self.passes - 1 + start / n))
                if idle >= len(starts):
                    self.converged = True
                    break
        return self

    def _swap(self, start: int, firsts: range, work: float) -> bool:
        losses = np.hstack(run_each(self._losses, firsts, work))
        medoid, offset = np.unravel_index(losses.argmin(), losses.shape)
        if losses[medoid, offset] >= self.loss * (1 - 1e-10):
            return False
        self.medoids[medoid] = min(start + offset, len(self.points) - 1)
        self.apart[:, medoid] = self._from(self.medoids[medoid : medoid + 1])[:, 0]
        self._rank()
        return True


def _with_directions(rows: Task, picked: Array) -> tuple[Task, Array]:
    """A row of zeros has no direction. As a medoid, it would lie near every row."""
    aimed = np.flatnonzero(rows.points.any(axis=1))
    enough = len(aimed) and distinct_rows(rows.points[aimed], rows.k) >= rows.k
    return (rows.only(aimed), picked[aimed]) if enough else (rows, picked)


def _fit(task: Task, params: KMedoidsParams) -> Fit:
    form, given = FORMS[task.metric], task.metric == "precomputed"
    pair_work = 8 if given else task.points.shape[1] + 8
    size = (
        len(task.points) if given else max(20 * task.k, int((_PASS_BUDGET / pair_work) ** 0.5 / 2))
    )
    rows, picked = representative(task, size)
    is_sample = len(picked) < len(task.points)
    rows, picked = _with_directions(rows, picked) if task.metric == "cosine" else (rows, picked)
    n, random = len(picked), np.random.default_rng(task.seed)
    starts = [
        random.choice(n, task.k, replace=False)
        for _ in range(params.n_init or int(np.clip(_RESTART_BUDGET / (n * n * pair_work), 1, 8)))
    ]
    if task.start is not None and not given:
        starts = [rank(task.start, rows.points)[0].astype(np.intp)]
    elif not given:
        centres, _ = fit_centres(rows, Search(), quick=True)
        starts[0] = rank(centres, rows.points)[0].astype(np.intp)

    def one_try(turn: int) -> _Search:
        with stage("swapping medoids", turn / len(starts), (turn + 1) / len(starts)):
            return _Search(rows, form, starts[turn]).run(params.max_iter)

    best = min(map(one_try, range(len(starts))), key=lambda one: one.loss)
    medoids = picked[best.medoids]
    assigner = (
        GivenMedoids(medoids=medoids, width=n)
        if given
        else NearestCentre(centres=task.points[medoids], manhattan=form == forms.CITY)
    )
    placed = assigner.place(task.points)
    message = f"The medoids were chosen among a weighted sample of {n:,} rows."

    def details(terms: Terms) -> dict[str, Any]:
        records = terms.records(medoids)
        return {
            "medoids": [
                {"cluster": int(terms.ids[at]), **records[at]} for at in np.argsort(terms.ids)
            ]
        }

    return Fit(
        assigner,
        best.passes,
        best.converged,
        placed,
        metrics={"loss": weighted_sum(in_own_units(placed.lengths, task.metric), task.weights)},
        details=details,
        notices=[Notice(code="sampled", message=message)] * is_sample,
    )


KMEDOIDS = Algorithm("kmedoids", KMedoidsParams, ANY_METRIC, _fit)
