"""`algorithm: "auto"`: centres, unless the rows show a shape that centres would cut through."""

from typing import Any, NamedTuple

import numpy as np

from core.algorithms.base import Task
from core.algorithms.centres.lloyd import Solution
from core.algorithms.hdbscan import HDBSCAN, HdbscanParams
from core.algorithms.pacing import quiet
from core.algorithms.peaks import surveyed_rows
from core.arrays import NOISE, Floats, Labels, weights_of
from core.distance import WITH_MEANS
from core.errors import Notice
from core.evaluation import mixtures
from core.evaluation.choosing import VALLEY, Choice, choose_k
from core.evaluation.k_range import is_customer_like
from core.evaluation.mixtures import Mixtures
from core.evaluation.scan import Scan, adjusted_rand
from core.evaluation.shapes import Shaped, Shapes
from core.evaluation.structure import valleys
from core.progress import stage
from core.space import Space, distinct_rows

_MOST_IN_ONE = 0.9
_PURE, _SAME, _ALIKE, _UNLIKE = 0.9, 0.98, 0.7, 0.3
_DIP, _CLEAN = 1.5, 0.01
_LEAK_SLACK, _FAR_FEWER = 1.5, 3.0
_NOISE_SHARES, _NOISE_SPACING = (0.05, 0.4), 3.0
_FEWEST_ROWS = 40
_ROWS_PER_CLUSTER = 4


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


def select_algorithm(space: Space, seed: int, k: int | None) -> Selected:
    with stage("choosing k", 0, 0.3):
        choice = Choice(k, "weak", f"k is {k}.", [], [k], []) if k else choose_k(space, seed)
    name = "kmeans" if space.metric in WITH_MEANS else "kmedoids"
    others = [
        Candidate(name, other, {}, "The next best silhouette.") for other in choice.alternatives
    ]
    rows = surveyed_rows(space.points, seed)
    if why := _why_centres(space, choice, rows):
        winner = Candidate(name, choice.k, {}, f"{why}. {choice.reason}")
        return Selected(winner, others, choice.notices)
    task = Task(space.points[rows], weights_of(space.weights, rows), 0, space.metric, seed)
    contest = _Contest(task, choice, len(rows) == len(space.points))
    with stage("looking for shapes", 0.3, 0.6), quiet():
        shaped = contest.shapes.best(k, k) if k else contest.shapes.best()
    with stage("comparing algorithms", 0.6, 1), quiet():
        winner, *runners_up = contest.at_given_k(shaped) if k else contest.open(shaped)
    by_the_rule = winner.k == choice.k and winner.algorithm in ("kmeans", "gmm")
    return Selected(winner, (runners_up + others)[:4], choice.notices if by_the_rule else [])


def _why_centres(space: Space, choice: Choice, rows: Labels) -> str | None:
    if space.metric not in WITH_MEANS:
        return "The metric has no means, so real rows serve as centres"
    if is_customer_like(space):
        return "Flags, counts and long tails leave gaps that are no groups, so centres suit best"
    if any(column.type == "text" for column in space.selection.used):
        return "Texts are too scattered for density to tell much, so centres suit best"
    enough = max(_FEWEST_ROWS, _ROWS_PER_CLUSTER * choice.k)
    if choice.k == 1 or distinct_rows(space.points[rows], enough) < enough:
        return "There are too few rows or clusters to compare shapes"
    half = len(rows) // 2
    if choice.structure == "none" and distinct_rows(space.points[rows], half) < half:
        return "Rows that mostly repeat leave gaps that are no shapes, so centres suit best"
    return None


class _Contest:
    """Each method lists the candidates, best first."""

    def __init__(self, task: Task, choice: Choice, whole: bool) -> None:
        self.task, self.choice, self.whole = task, choice, whole
        self.scan = Scan(task.points, task.weights, task.metric, task.seed)
        self.shapes, self.mixtures = Shapes(task.points), Mixtures(task)

    def open(self, shaped: Shaped | None) -> list[Candidate]:
        if self.choice.structure == "none":  # Cuts of one cloud are best kept plain.
            ruled = [Candidate("kmeans", self.choice.k, {}, self.choice.reason)]
        else:
            ruled = self._compact(self.choice.k, self.choice.reason)[0]
        aside = [_linkage(shaped)] if shaped else []
        if shaped and not self._deserves_trust(shaped):
            shaped = None
        if self._are_plain_groups(shaped):
            return ruled + aside
        if not shaped and (lines := self.shapes.along_lines()):
            return [_linkage(lines), *ruled]
        if k := self._gaussians(shaped):
            reason = f"{k} Gaussian groups fit clearly better than fewer, and as well as more."
            return _distinct(self._compact(k, reason)[0] + aside + ruled)
        if shaped:
            return _distinct(self._with_shapes(shaped) + ruled)
        are_tiles = np.median(self._dips(self.scan.solution(self.choice.k), None)) < VALLEY
        if are_tiles and self.choice.structure != "none" and not self.shapes.is_roomy:
            pair = self._by_leak(2)[0]
            if pair.algorithm == "agglomerative":
                return [pair, *ruled]
        return ruled + aside

    def at_given_k(self, shaped: Shaped | None) -> list[Candidate]:
        if shaped and self._deserves_trust(shaped):
            return self._with_shapes(shaped, may_add_noise=False)
        return self._by_leak(self.choice.k)

    def _by_leak(self, k: int) -> list[Candidate]:
        """With no sure shapes, a linkage still wins if it cuts far fewer links than centres do."""
        compact, labels = self._compact(k, self.choice.reason)
        found = [
            one
            for one in (self.shapes.peaks_at(k), self.shapes.genie_at(k))
            if one and np.bincount(one.labels).max() <= _MOST_IN_ONE * len(one.labels)
        ]
        found.sort(key=lambda one: self.shapes.leak(one.labels))
        linkages = [_linkage(one) for one in found]
        if found and _FAR_FEWER * self.shapes.leak(found[0].labels) < self.shapes.leak(labels):
            return linkages + compact
        return compact + linkages

    def _compact(self, k: int, reason: str) -> tuple[list[Candidate], Labels]:
        """k-means and a mixture, and the labels of the better."""
        labels = self.scan.solution(k).labels
        centres = Candidate("kmeans", k, {}, f"The groups are compact. {reason}")
        if not self.mixtures.beat(labels):
            return [centres], labels
        reason = f"The groups differ in shape or spread, which a mixture fits better. {reason}"
        return [Candidate("gmm", k, mixtures.PARAMS, reason), centres], self.mixtures.labels(k)

    def _deserves_trust(self, shaped: Shaped) -> bool:
        """One blob and some specks are no segments.

        In many dimensions centres count groups better than density does, so there the shapes
        must be more and cleanly apart, or else such that centres miss them altogether.
        """
        if np.bincount(shaped.labels).max() > _MOST_IN_ONE * len(shaped.labels):
            return False
        if not self.shapes.is_roomy:
            return True
        labels, leak = self.scan.solution(shaped.k).labels, self.shapes.leak(shaped.labels)
        if shaped.k >= self.choice.k and leak < _CLEAN * shaped.k:
            return True
        missed = adjusted_rand(labels, shaped.labels) < _UNLIKE
        return missed and _FAR_FEWER * leak < self.shapes.leak(labels)

    def _are_plain_groups(self, shaped: Shaped | None) -> bool:
        """Whether centres find clear groups, and more of them than there are shapes."""
        k, solution = self.choice.k, self.scan.solution(self.choice.k)
        if not (self.choice.sharp or shaped) or self.choice.structure == "none":
            return False
        if shaped and shaped.k >= k:
            return False
        gaps = self._dips(solution, shaped)
        if np.quantile(gaps, 0.3) < _DIP:
            return False
        # Pieces of one shape can show any one of these signs by chance.
        apart, sharp = bool(np.quantile(gaps, 0.1) >= VALLEY), self.choice.sharp
        return (apart and sharp) or ((apart or sharp) and self.mixtures.suffice(k))

    def _gaussians(self, shaped: Shaped | None) -> int | None:
        """Gaussians can tile any shape, so they must also have dips between them, or be a pair."""
        k = self.mixtures.clear_k(shaped.k if shaped else 1)
        if k is None or (k < self.choice.k and not shaped and self.shapes.is_roomy):
            return None
        solution = self.scan.solution(k)._replace(labels=self.mixtures.labels(k))
        return k if k == 2 or self._dips(solution, shaped).min() >= _DIP else None

    def _dips(self, solution: Solution, shaped: Shaped | None) -> Floats:
        """The valleys between clusters of one shape. None count if the clusters cross shapes."""
        if shaped is None:
            return valleys(self.task.points, solution)
        counts = np.zeros((len(solution.centres), shaped.k))
        np.add.at(counts, (solution.labels, shaped.labels), 1)
        if counts.max(axis=1).sum() < _PURE * counts.sum():
            return np.zeros(1)
        return valleys(self.task.points, solution, counts.argmax(axis=1))

    def _with_shapes(self, shaped: Shaped, may_add_noise: bool = True) -> list[Candidate]:
        """Centres make the simpler model, so they win where their borders are as good."""
        compact, labels = self._compact(shaped.k, shaped.reason)
        agreement = adjusted_rand(labels, shaped.labels)
        as_tight = self.shapes.leak(labels) <= _LEAK_SLACK * self.shapes.leak(shaped.labels)
        simple = agreement >= _ALIKE and (as_tight or self.mixtures.suffice(shaped.k))
        ranked = [*compact, _linkage(shaped)] if simple else [_linkage(shaped), *compact]
        dense = self._in_noise(shaped) if may_add_noise else None
        return [dense, *ranked] if dense else ranked

    def _in_noise(self, shaped: Shaped) -> Candidate | None:
        """HDBSCAN, if it finds the same shapes, and what it leaves out is far sparser."""
        if len(self.task.weights) or not self.whole:
            return None
        labels = HDBSCAN.fit(self.task, HdbscanParams()).assigner.place(self.task.points).labels
        inside, spacing = labels > NOISE, self.shapes.spacing
        share = 1 - float(inside.mean())
        if (
            labels.max() + 1 != shaped.k
            or not _NOISE_SHARES[0] <= share <= _NOISE_SHARES[1]
            or adjusted_rand(labels[inside], shaped.labels[inside]) < _SAME
            or np.median(spacing[~inside]) < _NOISE_SPACING * np.median(spacing[inside])
            or self.mixtures.suffice(shaped.k)
        ):
            return None
        reason = f"{shaped.k} dense groups stand out from {share:.0%} of scattered rows."
        return Candidate("hdbscan", None, {}, reason)


def _linkage(shaped: Shaped) -> Candidate:
    return Candidate("agglomerative", shaped.k, shaped.params, shaped.reason)


def _distinct(ranked: list[Candidate]) -> list[Candidate]:
    firsts: dict[tuple[str, int | None], Candidate] = {}
    for candidate in ranked:
        firsts.setdefault((candidate.algorithm, candidate.k), candidate)
    return list(firsts.values())
