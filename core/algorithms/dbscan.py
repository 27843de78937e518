"""DBSCAN (Ester, Kriegel, Sander and Xu 1996), exact, with no lists of neighbours.

O(rows) memory at any eps. O(rows log rows) time in a few dimensions, and up to O(rows²) in many.
A border row joins its nearest core row, so the order of the rows does not matter.
"""

from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from core.algorithms.base import Algorithm, Fit, Task
from core.arrays import NOISE, Floats, Labels
from core.assigners.references import DenseGroups, references
from core.distance import ANY_METRIC, Metric, are_like_texts, as_length, in_own_units
from core.neighbours import Neighbours, index_of
from core.neighbours.inverted import InvertedIndex
from core.plain import Options, Whole
from core.progress import advance, stage
from core.sparse import Rows

_EPS_ROWS, _PROBE_ROWS = 20_000, 2000
_EPS_GROWTH, _EPS_TRIES = 1.5, 5
_CORE_SHARES = (0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.98)
_TOPIC_SHARES = (0.02, 0.05, 0.1, 0.17, 0.25, 0.35, 0.5, 0.7, 0.9)
_FAIR_SHARE, _FEWEST_CORES, _NEARLY_ALL = 0.05, 10, 0.9
_BARELY_ALIKE, _SAME = 0.999, 1e-150
# So that no row lies just on the edge.
_SLACK = 1.000001


class DbscanParams(Options):
    eps: float | None = Field(
        None, gt=0, lt=1e150, description="In the metric's units. By default, from the data."
    )
    min_samples: Whole | None = Field(
        None,
        ge=1,
        le=10**9,
        description="5, or with no `eps` and few dimensions, twice those, up to 20.",
    )


def usual_min_samples(rows: Rows, metric: Metric) -> int:
    """Twice the dimensions (Sander, Ester, Kriegel and Xu 1998), from 5 to 20."""
    if metric == "precomputed" or are_like_texts(rows, metric):
        return within_few_rows(5, len(rows))
    return within_few_rows(int(np.clip(2 * rows.shape[1], 5, 20)), len(rows))


def within_few_rows(count: int, rows: int) -> int:
    """A default size that still lets a quarter of a tiny table be a cluster."""
    return min(count, max(3, rows // 4))


def dense_groups(task: Task, params: DbscanParams) -> tuple[DenseGroups, DbscanParams]:
    """The groups, and the parameters as they were resolved."""
    points, weights, metric = task.points, task.weights, task.metric
    usual = 5 if params.eps else min(usual_min_samples(task.rows, metric), len(points))
    min_samples, index = params.min_samples or usual, index_of(task.rows, metric)
    cores = _Cores(task, index, min_samples)
    eps, labels = cores.at(params.eps) if params.eps else cores.at_natural_eps()
    groups = DenseGroups(
        metric=metric,
        points=references(points, metric),
        labels=labels,
        weights=weights,
        eps=as_length(eps, metric),
        min_samples=min_samples,
        sparse=task.sparse,
    )
    groups.reuse(index)
    return groups, DbscanParams(eps=eps, min_samples=min_samples)


def natural_eps(task: Task, index: Neighbours, min_samples: int) -> float:
    return _Cores(task, index, min_samples).at_natural_eps().eps


class _Trial(NamedTuple):
    eps: float
    labels: Labels
    """Only core rows have one."""

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


class _Cores(NamedTuple):
    task: Task
    neighbours: Neighbours
    min_samples: int

    def at(self, eps: float) -> _Trial:
        length = as_length(eps, self.task.metric)
        core = self.neighbours.dense(length, self.task.weights, self.min_samples)
        roots = self.neighbours.components(core, length)
        used = np.zeros(len(roots), np.bool_)
        used[roots[core]] = True
        return _Trial(eps, np.where(core, np.cumsum(used, dtype=np.int32)[roots] - 1, NOISE))

    def at_natural_eps(self) -> _Trial:
        reach = self._reach()
        wide = self._lasting(reach)
        # With a `k`, centres divide the group, and set no rows apart to do so.
        if self._fair_groups(wide) != 1 or self.task.k:
            return wide
        if self._may_part() and (parted := self._parted(reach)):
            return parted
        topics = self._topics(reach) if are_like_texts(self.task.rows, self.task.metric) else None
        return topics or wide

    def _reach(self) -> Floats:
        """Distances to the `min_samples`-th neighbour, or to as many light rows as weigh that."""
        rows, weights = len(self.task.points), self.task.weights
        weight = min(float(weights.mean()), 1.0) if len(weights) else 1.0
        count = int(np.clip(np.ceil(self.min_samples / weight), 2, min(rows, 1000)))
        reach = self.neighbours.kth_nearest(count, max(1, rows // _EPS_ROWS))
        # Rows that no eps makes dense, such as empty texts, tell nothing about it.
        return reach[within] if (within := reach < self._widest).any() else reach

    @property
    def _widest(self) -> float:
        """Among sparse rows, a wider length would join those that have nothing in common."""
        is_sparse = isinstance(self.neighbours, InvertedIndex)
        return as_length(_BARELY_ALIKE, "cosine") if is_sparse else np.inf

    def _may_part(self) -> bool:
        """A sample tells, so that one large cloud costs no further pass."""
        task = self.task
        if len(task.points) <= 2 * _PROBE_ROWS:
            return True
        rows = np.random.default_rng(task.seed).choice(len(task.points), _PROBE_ROWS, replace=False)
        few = task.only(rows)
        probe = _Cores(few, index_of(few.rows, few.metric), self.min_samples)
        return probe._parted(probe._reach()) is not None

    def _fair_groups(self, trial: _Trial) -> int:
        """How many groups are of a fair size, or 0 if specks hold many of the core rows."""
        sizes = np.bincount(trial.labels[trial.labels > NOISE])
        fair = sizes[sizes >= max(_FAIR_SHARE * len(trial.labels), _FEWEST_CORES)]
        return len(fair) if fair.sum() >= _NEARLY_ALL * sizes.sum() else 0

    def _each_eps(self, lengths: Floats) -> list[float]:
        return list(
            in_own_units(_SLACK * np.minimum(lengths, self._widest), self.task.metric).tolist()
        )

    def _lasting(self, reach: Floats) -> _Trial:
        """Start where the distance to the `min_samples`-th neighbour stops being usual.

        Chance gaps still split clusters there, so grow it to the first size whose clusters last.
        """
        low, high, most = np.quantile(reach, [0.25, 0.75, 0.9])
        length = max(high + 3 * (high - low), most) or self._closest_copies() / 2
        tried: list[_Trial] = []
        for trial in map(self.at, self._each_eps(length * _EPS_GROWTH ** np.arange(_EPS_TRIES))):
            if tried and trial.k == tried[-1].k > 1:
                return tried[-1]
            if tried and trial.k == 1:
                break
            tried.append(trial)
            advance(len(tried) / _EPS_TRIES)
        return tried[0]

    def _closest_copies(self) -> float:
        """Where nearly every row is repeated, the least length between two different rows."""
        everything, rows = np.ones(len(self.task.points), np.bool_), self.task.rows
        copies = self.neighbours.components(everything, _SAME)
        firsts = np.unique(copies, return_index=True)[1][:_PROBE_ROWS]
        queries: Any = rows[firsts]
        _, lengths = self.neighbours.nearest(
            queries, self.neighbours.grouped(copies), copies[firsts]
        )
        return float(lengths.min()) if len(firsts) > 1 else 1.0

    def _parted(self, reach: Floats) -> _Trial | None:
        """The widest eps that keeps apart the groups that only their sparse fringes join."""
        lengths = np.quantile(reach, _CORE_SHARES)
        trials = map(self.at, self._each_eps(lengths[lengths > 0]))
        counted = ((self._fair_groups(trial), trial) for trial in trials)
        apart = takewhile(lambda pair: pair[0] > 1, counted)
        for _, alike in groupby(apart, key=itemgetter(0)):
            if len(lasting := list(alike)) > 1:
                return lasting[-1][1]
        return None

    def _topics(self, reach: Floats) -> _Trial | None:
        """Texts form many small topics, which a wide eps chains into one. Stop before it does."""
        lengths, best, most = np.unique(np.quantile(reach, _TOPIC_SHARES)), None, 0.0
        for trial in map(self.at, self._each_eps(lengths[lengths > 0])):
            sizes = np.bincount(trial.labels[trial.labels > NOISE])
            information = float(sizes @ np.log(sizes.sum() / sizes))
            if information < most:
                break
            best, most = (trial, information) if information else (best, most)
        # Chance leaves a core row or two in each of its specks.
        fill_them = best and np.count_nonzero(best.labels > NOISE) >= self.min_samples * best.k
        return best if fill_them else None


def _fit(task: Task, params: DbscanParams) -> Fit:
    with stage("finding dense groups", 0, 0.8):
        groups, resolved = dense_groups(task, params)
    return Fit(
        groups,
        placed=groups.place_fitted(task.rows),
        reach=np.full(groups.k, np.inf),
        resolved=resolved.model_dump(),
    )


DBSCAN = Algorithm("dbscan", DbscanParams, ANY_METRIC, _fit, takes_k=False, form="sparse")
