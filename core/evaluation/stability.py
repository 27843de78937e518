"""Whether clusters come back when the rows are resampled, or the seed changes (Hennig 2007)."""

from typing import Literal, NamedTuple

import numpy as np

from core.algorithms.base import AnyAlgorithm, Task
from core.algorithms.pacing import paced_each
from core.arrays import Floats, Labels
from core.assigners import placed_by
from core.errors import InvalidError
from core.evaluation.scan import adjusted_rand
from core.plain import Options
from core.space import distinct_rows
from core.sparse import some_of

Way = Literal["bootstrap", "seeds"]

_ROWS = 5000
# These parameters mean something only beside the number of rows.
_TIED_TO_SIZE = ("eps", "min_cluster_size", "size_min", "size_max")


class Stability(NamedTuple):
    ari: float
    by_cluster: Floats
    """The mean Jaccard index of each cluster with its best match."""
    runs: int
    rows: int


def is_tied_to_size(params: Options) -> bool:
    return any(getattr(params, name, None) for name in _TIED_TO_SIZE)


def stability(
    task: Task, algorithm: AnyAlgorithm, params: Options, labels: Labels, way: Way, runs: int = 20
) -> Stability:
    """Refit `runs` times and compare with `labels`. A large table is judged on a sample."""
    n = len(labels)
    whole = n <= _ROWS or is_tied_to_size(params)
    judged = (
        np.arange(n) if whole else np.random.default_rng(task.seed).choice(n, _ROWS, replace=False)
    )
    own = labels[judged] + 1

    def one_run(turn: int) -> tuple[float, Floats]:
        random = np.random.default_rng([task.seed, turn])
        rows = judged if way == "seeds" else random.integers(n, size=len(judged))
        if not algorithm.takes_weights:  # To such an algorithm, repeats look like dense spots.
            rows = np.unique(rows)
        again = task.only(rows)
        k = min(task.k, distinct_rows(again.points, task.k)) if task.k else 0
        again = again._replace(k=k, seed=task.seed + 1 + turn, k_is_given=False)
        try:
            assigner = algorithm.fit(again, params).assigner
        except InvalidError:
            return 0.0, np.zeros(own.max())
        placed = (
            np.ascontiguousarray(task.points[judged][:, rows])
            if task.metric == "precomputed"
            else task.points[judged]
        )
        found = placed_by(assigner, placed, some_of(task.sparse, judged)).labels + 1
        return adjusted_rand(own, found), _best_jaccard(own, found)

    scores, jaccards = zip(*paced_each(one_run, range(runs), np.inf), strict=True)
    by_cluster = np.zeros(labels.max() + 1)
    by_cluster[: own.max()] = np.mean(jaccards, axis=0)
    return Stability(float(np.mean(scores)), by_cluster, runs, len(judged))


def _best_jaccard(own: Labels, found: Labels) -> Floats:
    """Labels count from 1 here, and 0 is noise."""
    shared = np.zeros((own.max() + 1, found.max() + 1))
    np.add.at(shared, (own, found), 1)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return np.asarray((shared / np.maximum(either, 1))[1:, 1:].max(axis=1, initial=0))


def verdict(found: Stability, ids: list[int]) -> tuple[str, str]:
    """By Hennig's bounds on the Jaccard index: 0.75 is a real cluster, and under 0.6 is none."""
    doubtful = [cluster for cluster in ids if found.by_cluster[cluster] < 0.75]
    if not doubtful:
        return "stable", f"Every cluster came back in {found.runs} refits."
    names = ", ".join(map(str, doubtful[:20]))
    if np.median(found.by_cluster[ids]) < 0.6:
        return (
            "unstable",
            f"Most clusters did not come back in {found.runs} refits. Try fewer, or other columns.",
        )
    return (
        "mixed",
        f"These clusters changed between refits, so do not rely on their borders: {names}.",
    )
