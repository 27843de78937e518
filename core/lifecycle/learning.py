"""Moving an assigner toward new rows. Each old cluster takes part as one heavy point.

That is exact as long as an old cluster's rows stay together, and costs as a fit of the new rows.
Arrays are in the assigner's own order.
"""

from typing import NamedTuple

import numpy as np

from core.algorithms.base import Task
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.gmm import GmmParams, _maximise
from core.arrays import Floats, Labels, or_none
from core.assigners.centres import NearestCentre, SplitTree
from core.assigners.mixture import BLOCK_ROWS, Mixture
from core.distance import is_spherical
from core.evaluation.internal import weighted_sum
from core.kernels.distances import add_offsets
from core.kernels.encoding import to_unit_length
from core.kernels.mixtures import gather_moments
from core.kernels.pool import run_blocks

Learner = NearestCentre | SplitTree | Mixture

_MOST_STEPS = 100
# Clusters are merged, to free a centre for a new group, when that saves this share of the cost.
_WORTH_REGROUPING = 0.02


class Learnt(NamedTuple):
    assigner: Learner
    heirs: Labels
    """The cluster that holds the rows of each old one."""
    n_iter: int
    converged: bool


def centres_of(assigner: Learner) -> Floats:
    if isinstance(assigner, SplitTree):
        return np.asarray(assigner.centres[assigner.children < 0])
    return assigner.means if isinstance(assigner, Mixture) else assigner.centres


def learn_centres(assigner: NearestCentre, pulls: Floats, cost: float, task: Task) -> Learnt:
    """`cost` is that of the old rows, around their centres."""
    weights = np.concatenate(
        [pulls, task.weights if len(task.weights) else np.ones(len(task.points))]
    )
    both = task._replace(points=np.vstack([assigner.centres, task.points]), weights=weights)
    centres, found = fit_centres(both._replace(start=assigner.centres), Search())
    # `fit_centres` scales the weights to a mean of 1.
    enough = _WORTH_REGROUPING * (cost / weights.mean() + found.inertia)
    if found.inertia > enough:
        fresh, other = fit_centres(both, Search())
        if found.inertia - other.inertia > enough:
            centres, found = fresh, other
    heirs = found.labels[: assigner.k].astype(np.int32)
    return Learnt(NearestCentre(centres=centres), heirs, found.n_iter, found.converged)


def learn_in_place(assigner: NearestCentre | SplitTree, pulls: Floats, task: Task) -> Learnt:
    """For a tree, or centres with their own weights on columns, whose arrangement stays."""
    old, labels = centres_of(assigner), np.empty(0, np.int32)
    for step in range(_MOST_STEPS):
        before, labels = labels, assigner.place(task.points).labels
        if np.array_equal(before, labels):
            return Learnt(assigner, np.arange(assigner.k, dtype=np.int32), step, True)
        offsets = np.zeros_like(old)
        add_offsets(task.points, task.weights, labels, old, offsets)
        masses = pulls + np.bincount(labels, or_none(task.weights), assigner.k)
        centres = old + offsets / masses[:, None]
        if isinstance(assigner, SplitTree):
            centres = _with_branches(assigner, centres, masses, is_spherical(task.metric))
        assigner = assigner.changed(centres=centres)
    return Learnt(assigner, np.arange(assigner.k, dtype=np.int32), _MOST_STEPS, False)


def _with_branches(tree: SplitTree, leaves: Floats, masses: Floats, spherical: bool) -> Floats:
    centres = tree.totals(leaves * masses[:, None]) / tree.totals(masses)[:, None]
    if spherical:
        to_unit_length(centres)
    return centres


def learn_mixture(mixture: Mixture, mass: float, params: GmmParams, task: Task) -> Learnt:
    """Incremental EM (Neal and Hinton 1998): the old rows, of `mass`, keep their posteriors."""
    origins, full = mixture.means, mixture.factors.shape[1] > 1
    masses = mass * mixture.shares
    if full:
        roots = np.linalg.pinv(mixture.factors, rcond=0)
        spreads = roots @ roots.transpose(0, 2, 1) - params.reg_covar * np.eye(mixture.width)
    else:
        spreads = mixture.factors**-2.0 - params.reg_covar
    step, gain, likelihood = 0, np.inf, -np.inf
    while step < params.max_iter and abs(gain) >= params.tol:
        more, sums, products, total = _moments(mixture, origins, task)
        products += masses[:, None, None] * spreads
        mixture = _maximise(params, origins, masses + more + 1e-300, sums, products).mixture
        step, gain, likelihood = step + 1, total / more.sum() - likelihood, total / more.sum()
    return Learnt(mixture, np.arange(mixture.k, dtype=np.int32), step, abs(gain) < params.tol)


def _moments(mixture: Mixture, origins: Floats, task: Task) -> list[Floats]:
    """Each component's weight, offsets and their products, and last the log likelihood."""

    def one_block(start: int, stop: int) -> list[Floats]:
        sums = [np.zeros(shape) for shape in (mixture.k, origins.shape, mixture.factors.shape)]
        points, weights = task.points[start:stop], task.weights[start:stop]
        _, shares, densities = mixture.expect(points)
        gather_moments(points, weights, shares, origins, *sums)
        return [*sums, np.array(weighted_sum(densities, weights))]

    size = max(BLOCK_ROWS, len(task.points) // 16)
    blocks = run_blocks(one_block, len(task.points), 16 * mixture.factors.size, size)
    return [np.sum(part, axis=0) for part in zip(*blocks, strict=True)]
