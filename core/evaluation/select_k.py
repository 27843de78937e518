"""The scores of each k, what each method makes of them, and one recommendation."""

from collections import Counter
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from core.algorithms.base import AnyAlgorithm, Fit, Task
from core.algorithms.pacing import paced_each, quiet
from core.algorithms.peaks import surveyed_rows
from core.algorithms.registry import resolve
from core.arrays import NOISE, Labels, weights_of
from core.errors import InvalidError, Notice
from core.evaluation import criteria
from core.evaluation.choosing import Choice, Structure, choose_k
from core.evaluation.criteria import Method
from core.evaluation.k_range import WIDEST_K, is_customer_like
from core.evaluation.partition import Partition
from core.evaluation.scan import scan_of
from core.evaluation.scores import Scores
from core.evaluation.shapes import Shapes
from core.evaluation.silhouette import shared_silhouettes
from core.evaluation.stability import is_tied_to_size, stability
from core.options import FitOptions
from core.plain import OneOrMore, Options, Plain, Whole
from core.progress import stage
from core.space import Space, distinct_rows, space_of
from core.tables.table import Table

_SCORED_ROWS = 20_000
# The time of these grows with the square of the rows.
_PAIRWISE, _PAIRWISE_ROWS = ("agglomerative", "kmedoids"), 4000
_MOST_K, _MOST_KS = 1000, 200
_QUICK_METHODS: list[Method] = ["elbow", "silhouette", "calinski_harabasz", "davies_bouldin", "bic"]


class SelectKOptions(FitOptions):
    k_min: Whole = Field(2, ge=1, le=_MOST_K)
    k_max: Whole | None = Field(
        None, ge=1, le=_MOST_K, description="By default the search widens, up to 120."
    )
    methods: Annotated[list[Method], OneOrMore, Field(min_length=1)] | None = Field(
        None, description="If given, their votes decide. By default, Covey's own rule does."
    )


class KAdvice(Plain):
    recommended_k: int
    structure: Structure
    reason: str
    alternatives: list[int]
    votes: dict[str, int | None]
    scores: list[dict[str, Any]]
    scored_rows: int = Field(description="The rows behind `scores`. Inertia is scaled to all rows.")
    warnings: list[Notice]


def recommend_k(
    space: Space, params: Options, seed: int, k_min: int = 2, k_max: int | None = None
) -> Choice:
    """By centres, unless the linkage follows connected shapes and the rows form some."""
    choice = _within_size_limits(space, params, seed, k_min, k_max)
    if (
        getattr(params, "linkage", None) not in ("single", "genie", "peaks")
        or space.metric == "precomputed"
        or is_customer_like(space)
    ):
        return choice
    with quiet():
        found = Shapes(space.points[surveyed_rows(space.points, seed)]).best(
            k_min, k_max or WIDEST_K
        )
    if found is None or (choice.sharp and choice.k > found.k):
        return choice
    notices = [notice for notice in choice.notices if notice.code == "k_max_cut"]
    return Choice(
        found.k,
        "strong",
        found.reason,
        [choice.k] * (choice.k != found.k),
        sorted({*choice.tried, found.k}),
        notices,
    )


def _within_size_limits(
    space: Space, params: Options, seed: int, k_min: int, k_max: int | None
) -> Choice:
    rows = len(space.points)
    least, most = getattr(params, "size_min", None), getattr(params, "size_max", None)
    low = max(k_min, -(-rows // most)) if most else k_min
    high = min(k_max or max(WIDEST_K, low), rows // least) if least else k_max
    if high is not None and high < low:
        if high < 1 or (most and most * high < rows) or k_min > 2:
            detail = f"No k in the range lets clusters of those sizes hold {rows:,} rows."
            raise InvalidError("invalid_option", f"{detail} Widen `size_min` or `size_max`.")
        return Choice(1, "none", "The size limits allow one cluster.", [], [1], [])
    if k_max is None and (choice := choose_k(space, seed, low)).k <= (high or choice.k):
        fits = range(low, (high or _MOST_K) + 1)
        return choice._replace(
            alternatives=[k for k in choice.alternatives if k in fits],
            tried=[k for k in choice.tried if k in fits],
        )
    return choose_k(space, seed, low, high)


def select_k(table: Table, options: SelectKOptions) -> KAdvice:
    algorithm, params = resolve(options)
    _check(options, algorithm)
    space = space_of(table, options, metrics=algorithm.metrics)
    space.require_rows_for(options.k_min, "k_min")
    with stage("choosing k", 0, 0.2):
        choice = recommend_k(space, params, options.seed, options.k_min, options.k_max)
    methods = options.methods or _QUICK_METHODS
    size = _PAIRWISE_ROWS if algorithm.name in _PAIRWISE else _SCORED_ROWS
    ks = sorted({*choice.tried, *[1] * (options.k_min == 1 and not is_tied_to_size(params))})
    trial = _Trial(space, algorithm, params, options.seed, max(size, 4 * ks[-1]))
    with stage("scoring each k", 0.2, 1):
        scores = trial.scores(ks, methods)
    if choice.k < (fewest := scores[0]["k"]):
        reason = f"The rows form {fewest} dense groups, and each needs a cluster."
        choice = choice._replace(k=fewest, reason=reason)
    choice = choice._replace(
        alternatives=[k for k in choice.alternatives if k >= fewest and k != choice.k]
    )
    votes = {method: criteria.vote(method, scores) for method in methods}
    k, reason, alternatives = choice.k, choice.reason, choice.alternatives
    if options.methods and (tally := Counter(vote for vote in votes.values() if vote)):
        k, *others = sorted(tally, key=lambda vote: (-tally[vote], vote != choice.k))
        reason = f"{k} is the choice of {' and '.join(m for m in votes if votes[m] == k)}."
        alternatives = [
            other for other in dict.fromkeys([*others, choice.k, *alternatives]) if other != k
        ][:3]
    return KAdvice(
        recommended_k=k,
        structure=choice.structure,
        reason=reason,
        alternatives=alternatives,
        votes=votes,
        scores=scores,
        scored_rows=len(trial.points),
        warnings=space.notices + choice.notices,
    )


def _check(options: SelectKOptions, algorithm: AnyAlgorithm) -> None:
    if not algorithm.takes_k:
        detail = f"'{algorithm.name}' finds the number of clusters itself. Use /fit or /select-eps."
        raise InvalidError("conflicting_options", detail)
    if isinstance(options.params.get("init"), list):
        raise InvalidError("conflicting_options", "Centres in `params.init` fix k. Leave them out.")
    if options.k_max is not None and not 0 <= options.k_max - options.k_min < _MOST_KS:
        detail = f"`k_min` is {options.k_min} and `k_max` is {options.k_max}."
        raise InvalidError(
            "invalid_option", f"{detail} Give a rising range of at most {_MOST_KS} values."
        )


class _Trial:
    """Real fits for each k, scored on one sample."""

    def __init__(
        self, space: Space, algorithm: AnyAlgorithm, params: Options, seed: int, size: int
    ) -> None:
        self.space, self.algorithm, self.params, self.seed = space, algorithm, params, seed
        rows, self.points, self.weights = space.sample(size, seed)
        counted = space.counted
        self._places = rows if isinstance(counted, slice) else np.cumsum(counted)[rows] - 1

    def scores(self, ks: list[int], methods: list[Method]) -> list[dict[str, Any]]:
        end = 0.7 if "gap" in methods else 1.0
        with stage("fitting each k", 0, 0.6 * end):
            found = paced_each(lambda k: self._one_k(k, methods), ks, 1000 * self.points.size)
        # Dense groups can raise several values of k to the same one.
        by_k = {row["k"]: (labels, row) for labels, row in found}
        labellings, scores = zip(*by_k.values(), strict=True)
        with stage("scoring silhouettes", 0.6 * end, end):
            silhouettes = shared_silhouettes(self.points, labellings, self.space.metric)
        for row, silhouette in zip(scores, silhouettes, strict=True):
            row["silhouette"] = silhouette
        if "gap" in methods:
            scan = scan_of(self.space, self.seed, scores[-1]["k"])[1]
            with stage("comparing with flat clouds", end, 1):
                gaps = criteria.gaps(scan, [row["k"] for row in scores])
            for row, gap in zip(scores, gaps, strict=True):
                row |= gap
        return list(scores)

    def _one_k(self, k: int, methods: list[Method]) -> tuple[Labels, dict[str, Any]]:
        space = self.space
        task = sample = Task(self.points, self.weights, k, space.metric, self.seed, None, False)
        if is_tied_to_size(self.params) or distinct_rows(self.points, k) < k:
            task = task._replace(points=space.points, weights=space.weights)
        found = self.algorithm.fit(task, self.params)
        labels = own = (found.placed or found.assigner.place(task.points)).labels
        if len(task.points) > len(self.points):
            labels = own[self._places]
        row = _centre_scores(sample._replace(k=max(k, found.assigner.k)), found, labels, methods)
        row["inertia"] = row["inertia"] and row["inertia"] * len(space.points) / len(self.points)
        if "stability" in methods and k > 1:
            row["stability"] = stability(
                task, self.algorithm, self.params, own, "bootstrap", 10
            ).ari
        elif "stability" in methods:
            row["stability"] = None
        return labels, row


def _centre_scores(task: Task, found: Fit, labels: Labels, methods: list[Method]) -> dict[str, Any]:
    partition, members = Partition.of_members(task.points, labels, task.metric), labels > NOISE
    names = [
        "inertia",
        *(name for name in methods if name in ("calinski_harabasz", "davies_bouldin")),
    ]
    row: dict[str, Any] = {
        "k": task.k,
        **Scores(partition, weights_of(task.weights, members)).add(names).values,
    }
    if "bic" in methods:
        spread = float(partition.gaps.sum()) if row["inertia"] else 0.0
        row["bic"] = found.metrics.get("bic") or criteria.round_clusters_bic(
            partition.sizes, spread, task.points.shape[1]
        )
    return row
