"""Gaussian mixtures by EM (Dempster, Laird and Rubin 1977), started from k-means.

O(rows x k x columns²) time a step, or O(rows x k x columns) for diagonal covariances.
On a large table, all but the last steps are taken on a sample.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.centres.lloyd import Rows, Solution, rank
from core.algorithms.centres.sampling import coreset
from core.algorithms.pacing import Settling
from core.arrays import Floats, Labels, weights_of
from core.assigners.mixture import BLOCK_ROWS, Mixture, diagonals
from core.distance import FLAT
from core.errors import InvalidError
from core.evaluation.internal import weighted_sum
from core.kernels.mixtures import gather_moments
from core.kernels.pool import run_blocks
from core.plain import Options, Whole
from core.progress import stage

_MOST_BLOCKS, _MANY_COLUMNS = 16, 32
_SAMPLE_ROWS, _ROWS_PER_NUMBER = 30_000, 300
_MOST_NUMBERS = 200_000_000
# The log likelihood a dimension that earlier clusters may cost: that of variances a tenth larger.
_TOLERATED = math.log(1.1) / 2
# As a share of the mean variance within a component.
_BLUR = 0.25


class GmmParams(Options):
    covariance_type: Literal["full", "tied", "diag", "spherical"] = "full"
    reg_covar: float = Field(1e-6, ge=0, description="Added to each variance.")
    n_init: Whole = Field(1, ge=1, le=100)
    max_iter: Whole = Field(100, ge=1, le=100_000)
    tol: float = Field(1e-3, ge=0, description="Stop when the mean log likelihood gains less.")


class Estimate(NamedTuple):
    mixture: Mixture
    log_likelihood: float
    """The mean over the rows."""
    mass: float
    n_iter: int
    converged: bool


class Moments(NamedTuple):
    """Each component's share of some rows: their weight, offsets, and products of offsets."""

    masses: Floats
    sums: Floats
    products: Floats
    log_likelihood: Floats


def merged(parts: Sequence[Moments]) -> Moments:
    return Moments._make(np.sum(part, axis=0) for part in zip(*parts, strict=True))


def moments_about(
    points: Floats,
    weights: Floats,
    origins: Floats,
    shape: tuple[int, ...],
    mixture: Mixture | None,
) -> Moments:
    """`shape` is that of the products. With no mixture, each row goes to its nearest origin."""

    def one_block(start: int, stop: int) -> Moments:
        found = Moments._make(map(np.zeros, (shape[0], origins.shape, shape, ())))
        for first in range(start, stop, BLOCK_ROWS):
            block = slice(first, min(stop, first + BLOCK_ROWS))
            rows, own = points[block], weights_of(weights, block)
            if mixture is None:
                shares = (rank(rows, origins)[0] == np.arange(shape[0])[:, None]).astype(np.float64)
            else:
                _, shares, log_densities = mixture.expect(rows)
                found.log_likelihood[...] += weighted_sum(log_densities, own)
            _gather(rows, own, shares, origins, found)
        return found

    size = max(BLOCK_ROWS // 4, -(-len(points) // _MOST_BLOCKS))
    return merged(run_blocks(one_block, len(points), 16 * math.prod(shape), size))


def _gather(rows: Floats, weights: Floats, shares: Floats, origins: Floats, into: Moments) -> None:
    """In many dimensions most shares are 0, and a component takes only the rows that it has."""
    if into.products.shape[1] < _MANY_COLUMNS or 2 * np.count_nonzero(shares) > shares.size:
        gather_moments(rows, weights, shares, origins, into.masses, into.sums, into.products)
        return
    for component, own in enumerate(map(np.flatnonzero, shares)):
        one = slice(component, component + 1)
        totals = into.masses[one], into.sums[one], into.products[one]
        held = shares[one].take(own, axis=1)
        gather_moments(rows[own], weights_of(weights, own), held, origins[one], *totals)


def moments_of(points: Floats, weights: Floats, mixture: Mixture) -> Moments:
    return moments_about(points, weights, mixture.means, mixture.factors.shape, mixture)


def maximise(
    params: GmmParams, means: Floats, masses: Floats, sums: Floats, products: Floats
) -> Mixture:
    moves, shares, columns = sums / masses[:, None], masses / masses.sum(), means.shape[1]
    full = products.shape[1] > 1
    spreads = (
        products / masses[:, None, None]
        - (moves[:, :, None] if full else moves[:, None]) * moves[:, None]
    )
    if params.covariance_type == "tied":
        spreads[:] = np.average(spreads, axis=0, weights=shares)
    if params.covariance_type == "spherical":
        spreads[:] = spreads.mean(axis=2, keepdims=True)
    # Rounding leaves a flat direction a variance just around 0, in proportion to the others.
    lift = np.maximum(params.reg_covar + 1e-12 * np.abs(diagonals(spreads)), 1e-100)[:, None]
    if full:
        try:
            factors = np.linalg.inv(np.linalg.cholesky(spreads + lift * np.eye(columns)))
        except np.linalg.LinAlgError:
            raise InvalidError(
                "singular_covariance",
                "A cluster has no spread in some direction. Raise `params.reg_covar`.",
            ) from None
    else:
        factors = (np.maximum(spreads, 0) + lift) ** -0.5
    scales = diagonals(factors)
    log_peaks = np.log(shares) + np.log(scales).sum(axis=1) - columns / 2 * np.log(2 * np.pi)
    return Mixture(means=means + moves, factors=factors, log_peaks=log_peaks)


def _next(params: GmmParams, origins: Floats, found: Moments) -> Mixture:
    masses = found.masses + 1e-15 * found.masses.sum()
    return maximise(params, origins, masses, found.sums, found.products)


def climb(gather: Callable[[Mixture], Moments], params: GmmParams, mixture: Mixture) -> Estimate:
    """EM. `gather` takes one pass over the rows, wherever they are."""
    previous, converged, pace = -np.inf, False, Settling(params.max_iter)
    for n_iter in range(params.max_iter + 1):
        found = gather(mixture)
        likelihood = float(found.log_likelihood / found.masses.sum())
        if converged or n_iter == params.max_iter:
            break
        pace.step(gain := abs(likelihood - previous), params.tol)
        mixture = _next(params, mixture.means, found)
        previous = likelihood
        converged = gain < params.tol
    return Estimate(mixture, likelihood, float(found.masses.sum()), n_iter, converged)


def _of_groups(task: Task, groups: Labels, params: GmmParams, height: int) -> Mixture:
    """A component with each group's own shape, which a start from its mean alone would lose."""
    origins, parts = [], []
    for group in range(task.k):
        own = groups == group
        rows, weights = task.points[own], weights_of(task.weights, own)
        origins.append(rows.mean(axis=0, keepdims=True))
        parts.append(moments_about(rows, weights, origins[-1], (1, height, rows.shape[1]), None))
    masses, sums, products, _ = zip(*parts, strict=True)
    return maximise(params, *map(np.concatenate, (origins, masses, sums, products)))


def _loss(
    gather: Callable[[Mixture], Moments], params: GmmParams, fresh: Mixture, other: Mixture
) -> float:
    """The log likelihood by which `other` falls short, once both are blurred.

    Unblurred, the one wins that has more flat directions, as categories and counts make them.
    """
    found = [gather(fresh), gather(other)]
    squares, mass = diagonals(found[0].products), found[0].masses.sum()
    lift = params.reg_covar + _BLUR * squares.sum(axis=0).mean() / mass
    blurred = params.model_copy(update={"reg_covar": lift})
    ahead, behind = (
        gather(_next(blurred, mixture.means, own)).log_likelihood
        for mixture, own in zip((fresh, other), found, strict=True)
    )
    return float((ahead - behind) / mass)


def _sampled(task: Task, centres: Floats, rough: Solution, shape: tuple[int, ...]) -> Task:
    """A large table's coreset, which has rows enough for the shape of each of k-means' clusters."""
    size = max(_SAMPLE_ROWS, _ROWS_PER_NUMBER * task.k * task.points.shape[1])
    rows = Rows(task.points, task.unit_weights)
    few = coreset(rows, rough, size, np.random.default_rng(task.seed))
    if len(few.points) == len(task.points):
        return task
    # A cluster that is flat in the sample would turn away the rare rows that the sample lacks.
    found = moments_about(few.points, few.weights, centres, shape, None)
    tightest = diagonals(_next(GmmParams(), centres, found).factors).max()
    is_flat = tightest**-2 < 2 * GmmParams().reg_covar
    return task if is_flat else task._replace(points=few.points, weights=few.weights)


def _fit(task: Task, params: GmmParams) -> Fit:
    n, columns = task.points.shape
    full = params.covariance_type in ("full", "tied")
    if task.k * max(n, _MOST_BLOCKS * columns**2 * full) > _MOST_NUMBERS:
        detail = (
            f"A mixture of {task.k} components on {n:,} rows of {columns} dimensions is too large."
        )
        raise InvalidError(
            "too_large", f"{detail} Lower `k`, use `pca`, or set `covariance_type` to `diag`."
        )
    tries = 1 if task.start is not None else params.n_init
    turns = tries + 1 + (task.groups is not None)
    shape = (task.k, columns if full else 1, columns)
    gather = partial(moments_of, task.points, task.weights)

    centres, rough = fit_centres(task, Search())
    trial = task if task.start is not None else _sampled(task, centres, rough, shape)

    def one_try(turn: int) -> Estimate:
        again, points, weights = trial._replace(seed=task.seed + turn), trial.points, trial.weights
        with stage("fitting the mixture", turn / turns, (turn + 1) / turns):
            start = fit_centres(again, Search(n_init=1))[0] if turn else centres
            first = _next(params, start, moments_about(points, weights, start, shape, None))
            return climb(partial(moments_of, points, weights), params, first)

    best = max(map(one_try, range(tries)), key=lambda one: one.log_likelihood)
    if trial is not task:
        with stage("settling the mixture", tries / turns, (tries + 1) / turns):
            best = climb(gather, params, best.mixture)
    if task.groups is not None:
        with stage("fitting the mixture", (tries + 1) / turns, 1):
            carried = climb(gather, params, _of_groups(task, task.groups, params, shape[1]))
        if _loss(gather, params, best.mixture, carried.mixture) <= _TOLERATED * columns:
            best = carried
    found, placed = result(best, params), best.mixture.place(task.points)
    if (used := np.bincount(placed.labels, minlength=task.k) > 0).all():
        return replace(found, placed=placed)
    mixture = Mixture(
        **{name: getattr(best.mixture, name)[used] for name in ("means", "factors", "log_peaks")}
    )
    kept = result(best._replace(mixture=mixture), params)
    return replace(kept, placed=mixture.place(task.points), metrics=found.metrics)


def result(best: Estimate, params: GmmParams) -> Fit:
    mixture, mass, (k, columns) = best.mixture, best.mass, best.mixture.means.shape
    triangle = columns * (columns + 1) // 2
    spreads = {
        "full": k * triangle,
        "tied": triangle,
        "diag": k * columns,
        "spherical": k,
    }
    free = spreads[params.covariance_type] + k * (columns + 1) - 1
    total = best.log_likelihood * mass
    metrics = {
        "log_likelihood": best.log_likelihood,
        "bic": free * np.log(mass) - 2 * total,
        "aic": 2 * (free - total),
    }

    def details(terms: Terms) -> dict[str, Any]:
        return {"weights": mixture.shares[np.argsort(terms.ids)].tolist()}

    return Fit(mixture, best.n_iter, best.converged, metrics=metrics, details=details)


GMM = Algorithm("gmm", GmmParams, FLAT, _fit)
