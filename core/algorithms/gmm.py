"""Gaussian mixtures by EM (Dempster, Laird and Rubin 1977), started from k-means.

O(rows x k x columns²) time a step, or O(rows x k x columns) for diagonal covariances.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task, Terms
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.centres.lloyd import rank
from core.algorithms.pacing import Settling
from core.arrays import Floats, weights_of
from core.assigners.mixture import BLOCK_ROWS, Mixture
from core.distance import FLAT
from core.errors import InvalidError
from core.evaluation.internal import weighted_sum
from core.kernels.mixtures import gather_moments
from core.kernels.pool import run_blocks
from core.plain import Options, Whole
from core.progress import stage

_MOST_BLOCKS = 16
_MOST_NUMBERS = 200_000_000


class GmmParams(Options):
    covariance_type: Literal["full", "tied", "diag", "spherical"] = "full"
    reg_covar: float = Field(1e-6, ge=0, description="Added to each variance.")
    n_init: Whole = Field(1, ge=1, le=100)
    max_iter: Whole = Field(100, ge=1, le=100_000)
    tol: float = Field(1e-3, ge=0, description="Stop when the mean log likelihood gains less.")


class _Estimate(NamedTuple):
    mixture: Mixture
    shares: Floats
    log_likelihood: float = -np.inf
    """The mean over the rows."""
    n_iter: int = 0
    converged: bool = False


def _step(
    task: Task, params: GmmParams, means: Floats, mixture: Mixture | None
) -> tuple[_Estimate, float]:
    """The next mixture, and the likelihood of this one. With none, rows take the nearest mean."""
    (k, columns), n = means.shape, len(task.points)
    shape = (k, columns if params.covariance_type in ("full", "tied") else 1, columns)

    def one_block(start: int, stop: int) -> tuple[Floats, Floats, Floats, float]:
        masses, sums, products, log_likelihood = (
            np.zeros(k),
            np.zeros((k, columns)),
            np.zeros(shape),
            0.0,
        )
        for first in range(start, stop, BLOCK_ROWS):
            block = slice(first, min(stop, first + BLOCK_ROWS))
            points, weights = task.points[block], weights_of(task.weights, block)
            if mixture is None:
                shares = (rank(points, means)[0] == np.arange(k)[:, None]).astype(np.float64)
            else:
                _, shares, log_densities = mixture.expect(points)
                log_likelihood += weighted_sum(log_densities, weights)
            gather_moments(points, weights, shares, means, masses, sums, products)
        return masses, sums, products, log_likelihood

    blocks = run_blocks(
        one_block, n, 16 * k * shape[1] * columns, max(BLOCK_ROWS // 4, -(-n // _MOST_BLOCKS))
    )
    masses, sums, products, log_likelihood = (
        np.sum(part, axis=0) for part in zip(*blocks, strict=True)
    )
    return _maximise(
        params, means, masses + 1e-15 * masses.sum(), sums, products
    ), log_likelihood / masses.sum()


def _maximise(
    params: GmmParams, means: Floats, masses: Floats, sums: Floats, products: Floats
) -> _Estimate:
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
    variances = np.abs(np.diagonal(spreads, axis1=1, axis2=2) if full else spreads[:, 0])
    lift = np.maximum(params.reg_covar + 1e-12 * variances, 1e-100)[:, None]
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
    scales = np.diagonal(factors, axis1=1, axis2=2) if full else factors[:, 0]
    log_peaks = np.log(shares) + np.log(scales).sum(axis=1) - columns / 2 * np.log(2 * np.pi)
    return _Estimate(Mixture(means=means + moves, factors=factors, log_peaks=log_peaks), shares)


def _run(task: Task, params: GmmParams, start: Floats) -> _Estimate:
    estimate, _ = _step(task, params, start, None)
    previous, converged, pace = -np.inf, False, Settling(params.max_iter)
    for n_iter in range(params.max_iter + 1):
        following, log_likelihood = _step(task, params, estimate.mixture.means, estimate.mixture)
        if converged or n_iter == params.max_iter:
            break
        pace.step(abs(log_likelihood - previous), params.tol)
        estimate, previous, converged = (
            following,
            log_likelihood,
            abs(log_likelihood - previous) < params.tol,
        )
    return estimate._replace(log_likelihood=log_likelihood, n_iter=n_iter, converged=converged)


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

    def one_try(turn: int) -> _Estimate:
        search = Search(n_init=1 if turn else "auto")
        with stage("fitting the mixture", turn / tries, (turn + 1) / tries):
            return _run(task, params, fit_centres(task._replace(seed=task.seed + turn), search)[0])

    best = max(map(one_try, range(tries)), key=lambda one: one.log_likelihood)
    mixture, shares = best.mixture, best.shares
    placed = mixture.place(task.points)
    if not (used := np.bincount(placed.labels, minlength=task.k) > 0).all():
        mixture = Mixture(
            means=mixture.means[used],
            factors=mixture.factors[used],
            log_peaks=mixture.log_peaks[used],
        )
        placed, shares = mixture.place(task.points), shares[used] / shares[used].sum()
    triangle, mass = columns * (columns + 1) // 2, float(task.weights.sum()) or n
    spreads = {
        "full": task.k * triangle,
        "tied": triangle,
        "diag": task.k * columns,
        "spherical": task.k,
    }
    free, total = (
        spreads[params.covariance_type] + task.k * (columns + 1) - 1,
        best.log_likelihood * mass,
    )
    metrics = {
        "log_likelihood": best.log_likelihood,
        "bic": free * np.log(mass) - 2 * total,
        "aic": 2 * (free - total),
    }

    def details(terms: Terms) -> dict[str, Any]:
        return {"weights": shares[np.argsort(terms.ids)].tolist()}

    return Fit(mixture, best.n_iter, best.converged, placed, metrics=metrics, details=details)


GMM = Algorithm("gmm", GmmParams, FLAT, _fit)
