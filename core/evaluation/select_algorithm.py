"""`algorithm: "auto"`: centres, unless the rows show a shape that centres would cut through."""

from typing import Any, NamedTuple

import numpy as np

from core.algorithms.base import Task
from core.algorithms.gmm import GMM, GmmParams
from core.algorithms.hdbscan import HDBSCAN, HdbscanParams
from core.arrays import NOISE, Labels
from core.distance import FLAT, WITH_MEANS
from core.errors import Notice
from core.evaluation.choosing import Choice, choose_k, is_customer_like
from core.evaluation.graph import CLEAR_JUMP, Graph
from core.evaluation.scan import Scan
from core.evaluation.structure import valleys
from core.space import Space

_ROWS, _WIDE_ROWS, _WIDE = 10_000, 3000, 16
_VALLEY = 2.0
_PURE = 0.97
_MOST_NOISE, _MOST_IN_ONE = 0.3, 0.8
# Log likelihood for each row and dimension.
_BETTER_FIT = 0.02


class Candidate(NamedTuple):
    algorithm: str
    k: int | None
    params: dict[str, Any]
    reason: str


class Selected(NamedTuple):
    winner: Candidate
    runners_up: list[Candidate]
    notices: list[Notice]

    def explained(self) -> dict[str, Any]:
        return {
            "reason": self.winner.reason,
            "runners_up": [other._asdict() for other in self.runners_up],
        }


def search_sample(space: Space, seed: int) -> Task:
    _, points, weights = space.sample(_ROWS if space.points.shape[1] <= _WIDE else _WIDE_ROWS, seed)
    return Task(points, weights, 0, space.metric, seed)


def select_algorithm(space: Space, seed: int, k: int | None) -> Selected:
    choice = Choice(k, "weak", f"k is {k}.", [], [k], []) if k else choose_k(space, seed)
    name = "kmeans" if space.metric in WITH_MEANS else "kmedoids"
    if name == "kmedoids" or is_customer_like(space) or choice.k == 1:
        why = (
            "Flags, counts and long tails leave gaps that are no groups"
            if name == "kmeans"
            else "The metric has no means"
        )
        others = [
            Candidate(name, other, {}, "The next best silhouette.") for other in choice.alternatives
        ]
        return Selected(
            Candidate(
                name, choice.k, {}, f"{why}, so {name} gives segments to act on. {choice.reason}"
            ),
            others,
            choice.notices,
        )
    task = search_sample(space, seed)._replace(k=choice.k)
    solution = Scan(task.points, task.weights, task.metric, seed).solution(choice.k)
    apart = valleys(task.points, solution).min() >= _VALLEY
    centres = Candidate("kmeans", choice.k, {}, f"The groups are compact. {choice.reason}")
    ranked = [centres]
    if choice.structure != "none" and (mixture := _mixture(task)):
        ranked.insert(0, mixture)
    if not k and not apart and not len(task.weights) and (dense := _density(task)):
        ranked.insert(len(ranked) if choice.sharp else 0, dense)
    if shaped := _shapes(task, solution.labels, bool(k)):
        linkage, labels = shaped
        finer = not k and (apart or choice.sharp) and _purity(solution.labels, labels) >= _PURE
        ranked.insert(len(ranked) if finer else 0, linkage)
    winner = ranked[0]
    return Selected(
        winner, ranked[1:], choice.notices if winner.algorithm in ("kmeans", "gmm") else []
    )


def _purity(labels: Labels, coarser: Labels) -> float:
    """The share of rows that lie in their cluster's main one among `coarser`."""
    counts = np.zeros((labels.max() + 1, coarser.max() + 1))
    np.add.at(counts, (labels, coarser), 1)
    return float(counts.max(axis=1).sum() / len(labels))


def _shapes(task: Task, centre_labels: Labels, k_is_given: bool) -> tuple[Candidate, Labels] | None:
    graph = Graph(task.points)
    if k_is_given:
        k, (leak, threshold, labels) = task.k, graph.tightest(task.k)
        if CLEAR_JUMP * leak >= graph.leak(centre_labels):
            return None
        reason = "These clusters cut far fewer links between neighbours than centres do."
    elif found := graph.choose():
        k, threshold, labels, jump = found
        reason = (
            f"{k} connected shapes have few links between them, and one more would cut {jump:.0f} "
            "times as many."
        )
    else:
        return None
    return Candidate(
        "agglomerative", k, {"linkage": "genie", "gini_threshold": threshold}, reason
    ), labels


def _density(task: Task) -> Candidate | None:
    labels = HDBSCAN.fit(task, HdbscanParams()).assigner.place(task.points).labels
    shares = np.bincount(labels + 1, minlength=2) / len(labels)
    if labels.max() <= NOISE + 1 or shares[0] > _MOST_NOISE or shares[1:].max() > _MOST_IN_ONE:
        return None
    reason = f"{labels.max() + 1} dense groups stand out from {shares[0]:.0%} of noise."
    return Candidate("hdbscan", None, {}, reason)


def _mixture(task: Task) -> Candidate | None:
    rows, columns = task.points.shape
    if task.metric not in FLAT or rows < 5 * task.k * columns**2 or len(task.weights):
        return None
    round_, free = (
        GMM.fit(task, GmmParams(covariance_type=kind)).metrics for kind in ("spherical", "full")
    )
    if round_["bic"] - free["bic"] < 2 * _BETTER_FIT * rows * columns:
        return None
    return Candidate(
        "gmm",
        task.k,
        {},
        f"{task.k} groups that are stretched fit clearly better than round ones, by BIC.",
    )
