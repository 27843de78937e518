"""The scores of each k, what each method makes of them, and one recommendation."""

from collections import Counter
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from core.algorithms.base import AnyAlgorithm, Fit, Task
from core.algorithms.peaks import surveyed_rows
from core.algorithms.registry import resolve
from core.arrays import NOISE, Labels, weights_of
from core.distance import WITH_MEANS
from core.errors import InvalidError, Notice
from core.evaluation import criteria
from core.evaluation.choosing import SAMPLE_ROWS, WIDEST_K, Choice, Structure, choose_k, is_customer_like
from core.evaluation.criteria import Method
from core.evaluation.partition import Partition, among
from core.evaluation.scan import Scan
from core.evaluation.scores import Scores
from core.evaluation.shapes import Shapes
from core.evaluation.silhouette import shared_silhouettes
from core.evaluation.stability import stability
from core.kernels.pool import run_each
from core.options import FitOptions
from core.plain import OneOrMore, Options, Plain, Whole
from core.space import Space, space_of
from core.tables.table import Table

SCORED_ROWS = 20_000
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
    choice = choose_k(space, seed, k_min, k_max)
    if (
        getattr(params, "linkage", None) not in ("single", "genie", "peaks")
        or space.metric == "precomputed"
        or is_customer_like(space)
    ):
        return choice
    found = Shapes(space.points[surveyed_rows(space.points, seed)]).best(k_min, k_max or WIDEST_K)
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


def select_k(table: Table, options: SelectKOptions) -> KAdvice:
    algorithm, params = resolve(options)
    _check(options, algorithm)
    space = space_of(table, options, metrics=algorithm.metrics)
    space.require_rows_for(options.k_min, "k_min")
    choice = recommend_k(space, params, options.seed, options.k_min, options.k_max)
    methods = options.methods or _QUICK_METHODS
    _, points, weights = space.sample(SCORED_ROWS, options.seed)
    tasks = [
        Task(points, weights, k, space.metric, options.seed, None, False)
        for k in sorted({options.k_min, *choice.tried})
    ]
    scores = _scores(space, tasks, algorithm, params, methods)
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
        scored_rows=len(points),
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


def _scores(
    space: Space, tasks: list[Task], algorithm: AnyAlgorithm, params: Options, methods: list[Method]
) -> list[dict[str, Any]]:
    points, _, _, metric, seed, *_ = tasks[0]

    def one_k(task: Task) -> tuple[Labels, dict[str, Any]]:
        found = algorithm.fit(task, params)
        labels = (found.placed or found.assigner.place(points)).labels
        row = _centre_scores(task, found, labels, methods)
        row["inertia"] = row["inertia"] and row["inertia"] * len(space.points) / len(points)
        if "stability" in methods:
            row["stability"] = (
                stability(task, algorithm, params, labels, "bootstrap", 10).ari
                if task.k > 1
                else None
            )
        return labels, row

    labellings, scores = zip(*run_each(one_k, tasks, 1000 * points.size), strict=True)
    for row, silhouette in zip(scores, shared_silhouettes(points, labellings, metric), strict=True):
        row["silhouette"] = silhouette
    if "gap" in methods:
        _, few, weights = space.sample(SAMPLE_ROWS, seed)
        scan = Scan(few, weights, metric if metric in WITH_MEANS else "euclidean", seed)
        for row, gap in zip(scores, criteria.gaps(scan, [task.k for task in tasks]), strict=True):
            row |= gap
    return list(scores)


def _centre_scores(task: Task, found: Fit, labels: Labels, methods: list[Method]) -> dict[str, Any]:
    members = np.flatnonzero(labels > NOISE)
    own = np.unique(labels[members], return_inverse=True)[1].astype(np.int32)
    partition = Partition(among(task.points, members, task.metric), own, task.metric)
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
