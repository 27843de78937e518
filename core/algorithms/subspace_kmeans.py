"""Entropy-weighted k-means (Jing, Ng and Huang 2007): each cluster weighs the columns its own way.

O(rows x k x columns) time a step. Dispersions are per row, and relative to the mean variance, so
that one `gamma` suits any size and unit.
"""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import softmax, xlogy

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.centres.lloyd import Rows
from core.algorithms.centres.sampling import uniform_sample
from core.algorithms.pacing import Settling, quiet
from core.arrays import Array, Floats
from core.assigners.centres import NearestCentre
from core.kernels.pool import run_blocks
from core.plain import Options, Whole

_START_ROWS, _START_ROWS_PER_CENTRE = 3000, 50
_PROBES, _PROBE_STEPS = 200, 6


class SubspaceParams(Options):
    gamma: float = Field(
        0.2, ge=1e-3, le=1e6, description="Lower puts the weight on fewer columns."
    )
    max_iter: Whole = Field(100, ge=1, le=100_000)


class _Shapes(NamedTuple):
    centres: Floats
    emphasis: Floats
    offsets: Floats
    """The entropy term, without which a cluster would gain by weighing a single column."""

    def costs(self, points: Floats) -> Floats:
        """(clusters, rows)"""
        pull = self.emphasis * self.centres
        fixed = (pull * self.centres).sum(axis=1) + self.offsets
        return np.asarray(
            self.emphasis @ np.square(points).T - 2 * pull @ points.T + fixed[:, None]
        )


def _moments(members: Floats, points: Floats) -> Floats:
    """`members` (clusters, rows) weighs the rows. Each cluster's mass, sums and sums of squares."""
    return np.column_stack([members.sum(axis=1), members @ points, members @ np.square(points)])


def _shapes(moments: Floats, gamma: float) -> _Shapes:
    centres, squares = np.hsplit(moments[:, 1:] / np.maximum(moments[:, :1], 1e-300), 2)
    emphasis = softmax(-(squares - centres**2) / gamma, axis=1)
    return _Shapes(
        centres,
        emphasis,
        gamma * (xlogy(emphasis, emphasis).sum(axis=1) + np.log(centres.shape[1])),
    )


def _iterate(
    points: Floats, weights: Floats, shapes: _Shapes, gamma: float, steps: int
) -> tuple[_Shapes, float, int]:
    def one_block(start: int, stop: int) -> tuple[Floats, float]:
        costs = shapes.costs(points[start:stop])
        members = (costs.argmin(axis=0) == np.arange(len(costs))[:, None]) * weights[start:stop]
        return _moments(members, points[start:stop]), float((costs * members).sum())

    before, pace = np.inf, Settling(steps)
    for step in range(1, steps + 1):  # noqa: B007
        blocks = run_blocks(one_block, len(points), 8 * shapes.centres.size, 2048)
        moments, cost = (np.sum(part, axis=0) for part in zip(*blocks, strict=True))
        if before - cost <= 1e-6 * abs(cost):
            break
        pace.step(before - cost, 1e-6 * cost)
        shapes, before = _shapes(moments[moments[:, 0] > 0], gamma), cost
    return shapes, cost, step


def _from_dense_stretches(
    points: Floats, weights: Floats, k: int, gamma: float, random: np.random.Generator
) -> _Shapes:
    """Grow a cluster from each dense stretch of each column, and keep the k that explain most."""
    (n, columns), size = points.shape, max(2, len(points) // (2 * k))
    probed = np.resize(random.permutation(columns), max(_PROBES, 4 * k))
    ordered = np.sort(points[:, probed], axis=0)
    widths = (ordered[size - 1 :] - ordered[: n - size + 1]) * random.lognormal(
        0, 0.5, (8, len(probed))
    )[np.arange(n - size + 1) * 8 // n]
    costs: Array = np.abs(
        points[:, probed] - ordered[widths.argmin(axis=0) + size // 2, np.arange(len(probed))]
    ).T
    for _ in range(_PROBE_STEPS):
        members = costs <= np.partition(costs, size - 1, axis=1)[:, size - 1 : size]
        probes = _shapes(_moments(members * weights, points), gamma)
        costs = probes.costs(points)
    lowest, chosen = _shapes(_moments(weights[None], points), gamma).costs(points)[0], []
    for _ in range(k):
        chosen.append(int((np.minimum(costs, lowest) @ weights).argmin()))
        lowest = np.minimum(lowest, costs[chosen[-1]])
    return _Shapes._make(part[chosen] for part in probes)


def _fit(task: Task, params: SubspaceParams) -> Fit:
    origin, random = task.points.mean(axis=0), np.random.default_rng(task.seed)
    points = task.points - origin
    weights = task.weights if len(task.weights) else np.ones(len(task.points))
    gamma = params.gamma * max(float(points.var(axis=0).mean()), 1e-300)
    few = uniform_sample(
        Rows(points, weights), max(_START_ROWS, _START_ROWS_PER_CENTRE * task.k), random
    )
    start = None if task.start is None else task.start - origin
    plain, _ = fit_centres(task._replace(points=points, start=start), Search(), quick=True)
    even = _Shapes(plain, np.full(plain.shape, 1 / plain.shape[1]), np.full(task.k, 0.0))
    starts = [even]
    if start is None:
        starts.append(_from_dense_stretches(few.points, few.weights, task.k, gamma, random))
    with quiet():
        tried = [_iterate(few.points, few.weights, one, gamma, params.max_iter) for one in starts]
    best = min(tried, key=lambda one: (len(one[0].centres) < task.k, one[1]))[0]
    shapes, _, n_iter = _iterate(points, weights, best, gamma, params.max_iter)
    assigner = NearestCentre(
        centres=shapes.centres + origin,
        emphasis=shapes.emphasis,
        offsets=np.maximum(shapes.offsets, 0),
    )

    def details(terms: Terms) -> dict[str, Any]:
        return {
            "feature_weights": [
                terms.by_column(row) for row in shapes.emphasis[np.argsort(terms.ids)]
            ]
        }

    return Fit(assigner, n_iter, n_iter < params.max_iter, details=details)


SUBSPACE_KMEANS = Algorithm("subspace_kmeans", SubspaceParams, ("euclidean",), _fit)
