"""Moving an assigner toward new rows. Each old cluster takes part as one heavy point.

That is exact as long as an old cluster's rows stay together, and costs as a fit of the new rows.
Arrays are in the assigner's own order.
"""

from typing import Any, NamedTuple

import numpy as np

from core.algorithms.base import Task
from core.algorithms.bisecting_kmeans import BISECTING_KMEANS
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.gmm import GmmParams, maximise, moments_about
from core.arrays import Floats, Labels, Mask, or_none
from core.assigners.centres import NearestCentre, SplitTree
from core.assigners.mixture import Mixture
from core.distance import is_spherical
from core.evaluation.internal import weighted_sum
from core.evaluation.partition import Partition
from core.kernels.distances import add_offsets
from core.kernels.encoding import to_unit_length
from core.lifecycle.stand_ins import StandIns

Learner = NearestCentre | SplitTree | Mixture

_MOST_STEPS = 100
# Clusters are merged, to free a centre for a new group, when that saves this share of the cost.
_WORTH_REGROUPING = 0.02
_NONE = 1e-300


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


def learn(
    assigner: Learner, pulls: Floats, cost: float, task: Task, params: Any, strange: Mask
) -> Learnt:
    """`cost` is that of the old rows. `strange` marks the new ones that were outliers."""
    old, stay = centres_of(assigner), np.arange(assigner.k, dtype=np.int32)
    new = task.weights if len(task.weights) else np.ones(len(task.points))
    both = task._replace(points=np.vstack([old, task.points]), weights=np.concatenate([pulls, new]))
    is_plain = isinstance(assigner, NearestCentre) and assigner.emphasis is None
    found = _by_kmeans(both, cost) if is_plain or strange.any() else None
    if found and is_plain:
        return found
    # The others have costs of their own, so they take k-means' word only for a group that is new.
    found = found if found and _has_new_groups(found, task, strange) else None
    if isinstance(assigner, Mixture):
        ways = [None, found] if found else [None]
        return max((_by_em(assigner, pulls.sum(), task, params, way) for way in ways), key=_fitness)
    tried = [_in_place(assigner, old, pulls, stay, task)]
    if found and isinstance(assigner, NearestCentre):
        tried += [_in_place(_with_emphasis(assigner, pulls, found), old, pulls, found.heirs, task)]
    elif found and (tree := BISECTING_KMEANS.fit(both, params).assigner).k == assigner.k:
        assert isinstance(tree, SplitTree)
        tried += [_in_place(tree, old, pulls, tree.place(old).labels, task)]
    return min(tried, key=lambda one: _cost(one, both))


def _has_new_groups(found: Learnt, task: Task, strange: Mask) -> bool:
    """Whether there are clusters with no old rows, and each is mostly of outliers."""
    labels, fresh = found.assigner.place(task.points).labels, np.ones(task.k, np.bool_)
    fresh[found.heirs] = False
    odd = 2 * np.bincount(labels, strange, task.k) > np.bincount(labels, minlength=task.k)
    return bool(fresh.any() and odd[fresh].all())


def _fitness(learnt: Learnt) -> float:
    """But for a constant, the mean log likelihood of all rows and their components."""
    assert isinstance(learnt.assigner, Mixture)
    return float(learnt.assigner.shares @ learnt.assigner.log_peaks)


def _by_kmeans(both: Task, cost: float) -> Learnt:
    """From the old centres, which are the first points, or afresh if that pays."""
    centres, found = fit_centres(both._replace(start=both.points[: both.k]), Search())
    scale = float(both.weights.mean())  # `fit_centres` scales the weights to a mean of 1.
    enough = _WORTH_REGROUPING * (cost / scale + found.inertia)
    if found.inertia > enough:
        fresh, other = fit_centres(both, Search())
        if found.inertia - other.inertia > enough:
            centres, found = fresh, other
    heirs = found.labels[: both.k].astype(np.int32)
    return Learnt(NearestCentre(centres=centres), heirs, found.n_iter, found.converged)


def _cost(learnt: Learnt, both: Task) -> float:
    labels = learnt.assigner.place(both.points).labels
    labels[: both.k] = learnt.heirs
    gaps = Partition(both.points, labels, both.metric).gaps_to(centres_of(learnt.assigner))
    return weighted_sum(gaps, both.weights)


def _with_emphasis(old: NearestCentre, pulls: Floats, found: Learnt) -> NearestCentre:
    """Each cluster weighs the columns as its heaviest old one did, and a new one evenly."""
    assert old.emphasis is not None
    assert old.offsets is not None
    emphasis, offsets = np.full(old.centres.shape, 1 / old.width), np.zeros(old.k)
    for at in np.argsort(pulls, kind="stable"):
        emphasis[found.heirs[at]], offsets[found.heirs[at]] = old.emphasis[at], old.offsets[at]
    return NearestCentre(centres=centres_of(found.assigner), emphasis=emphasis, offsets=offsets)


def _in_place(
    assigner: NearestCentre | SplitTree, old: Floats, pulls: Floats, heirs: Labels, task: Task
) -> Learnt:
    """Lloyd's steps for a tree, or for centres with weights on columns, whose arrangement stays."""
    origins, labels, k = centres_of(assigner), np.empty(0, np.int32), assigner.k
    for step in range(_MOST_STEPS):
        before, labels = labels, assigner.place(task.points).labels
        if np.array_equal(before, labels):
            return Learnt(assigner, heirs, step, True)
        offsets = np.zeros_like(origins)
        add_offsets(old, pulls, heirs, origins, offsets)
        add_offsets(task.points, task.weights, labels, origins, offsets)
        masses = (
            np.bincount(heirs, pulls, k) + np.bincount(labels, or_none(task.weights), k) + _NONE
        )
        centres = origins + offsets / masses[:, None]
        if isinstance(assigner, SplitTree):
            centres = _with_branches(assigner, centres, masses, is_spherical(task.metric))
        assigner = assigner.changed(centres=centres)
    return Learnt(assigner, heirs, _MOST_STEPS, False)


def _with_branches(tree: SplitTree, leaves: Floats, masses: Floats, spherical: bool) -> Floats:
    centres = tree.totals(leaves * masses[:, None]) / tree.totals(masses)[:, None]
    if spherical:
        to_unit_length(centres)
    return centres


def _by_em(
    old: Mixture, mass: float, task: Task, params: GmmParams, regrouped: Learnt | None
) -> Learnt:
    """Incremental EM (Neal and Hinton 1998): the old rows, of `mass`, count by their sums."""
    heirs = regrouped.heirs if regrouped else np.arange(old.k, dtype=np.int32)
    origins = centres_of(regrouped.assigner) if regrouped else old.means
    kept = _old_moments(old, mass, params.reg_covar, heirs, origins)
    stand_ins = None if regrouped else StandIns.of(old, mass, params.reg_covar, task.seed)
    mixture, step, gain, likelihood = None if regrouped else old, 0, np.inf, -np.inf
    while mixture is None or (step < params.max_iter and abs(gain) >= params.tol):
        *new, total = moments_about(task.points, task.weights, origins, old.factors.shape, mixture)
        before = stand_ins.moved(kept, mixture) if stand_ins and mixture else kept
        masses, sums, products = (one + other for one, other in zip(before, new, strict=True))
        if mixture is not None:
            step = step + 1
            gain = total / new[0].sum() - likelihood
            likelihood = total / new[0].sum()
        mixture = maximise(params, origins, masses + _NONE, sums, products)
    return Learnt(mixture, heirs, step, abs(gain) < params.tol)


def _old_moments(
    old: Mixture, mass: float, lift: float, heirs: Labels, origins: Floats
) -> list[Floats]:
    """What `moments_about` would find on the old rows, whose variances had `lift` added."""
    masses, offsets = mass * old.shares, old.means - origins[heirs]
    if old.factors.shape[1] > 1:
        roots = np.linalg.pinv(old.factors, rcond=0)
        spreads = roots @ roots.transpose(0, 2, 1) - lift * np.eye(old.width)
        spreads += offsets[:, :, None] * offsets[:, None]
    else:
        spreads = old.factors**-2.0 - lift + np.square(offsets)[:, None]
    parts = [masses, masses[:, None] * offsets, masses[:, None, None] * spreads]
    return [merged(part, heirs) for part in parts]


def merged(sums: Floats, heirs: Labels) -> Floats:
    """Sums by old cluster, as sums by new cluster."""
    totals = np.zeros(sums.shape)
    np.add.at(totals, heirs, sums)
    return totals
