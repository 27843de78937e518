"""The scores of each k, what each method makes of them, and one recommendation."""

from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from core.algorithms.base import Task
from core.algorithms.registry import resolve
from core.arrays import NOISE, Floats, weights_of
from core.errors import InvalidError, Notice
from core.evaluation.choosing import Structure, choose_k
from core.evaluation.partition import Partition, among
from core.evaluation.scores import Scores
from core.kernels.pool import run_each
from core.options import FitOptions
from core.plain import OneOrMore, Plain, Whole
from core.space import space_of
from core.tables.table import Table

Method = Literal["elbow", "silhouette", "calinski_harabasz", "davies_bouldin"]

SCORED_ROWS = 20_000
_MOST_K, _MOST_KS = 1000, 200
_HIGHER_IS_BETTER = {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1}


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


def select_k(table: Table, options: SelectKOptions) -> KAdvice:
    algorithm, params = resolve(options)
    if not algorithm.takes_k:
        raise InvalidError(
            "conflicting_options",
            f"'{algorithm.name}' finds the number of clusters itself. Use /fit.",
        )
    _check_range(options)
    space = space_of(table, options, metrics=algorithm.metrics)
    space.require_rows_for(options.k_min, "k_min")
    choice = choose_k(space, options.seed, options.k_min, options.k_max)
    methods: list[Method] = options.methods or ["elbow", "silhouette"]
    _, points, weights = space.sample(SCORED_ROWS, options.seed)

    def score(k: int) -> dict[str, Any]:
        found = algorithm.fit(
            Task(points, weights, k, space.metric, options.seed, None, False), params
        )
        labels = (found.placed or found.assigner.place(points)).labels
        members = np.flatnonzero(labels > NOISE)
        labels = np.unique(labels[members], return_inverse=True)[1].astype(np.int32)
        scores = Scores(
            Partition(among(points, members, space.metric), labels, space.metric),
            weights_of(weights, members),
        )
        values = scores.add(
            list(dict.fromkeys(["inertia", "silhouette", *(m for m in methods if m != "elbow")]))
        ).values
        return {
            "k": k,
            **values,
            "inertia": values["inertia"] and values["inertia"] * len(space.points) / len(points),
        }

    scores = run_each(score, sorted({options.k_min, *choice.tried}), 1000 * points.size)
    votes = {method: _vote(method, scores) for method in methods}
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


def _check_range(options: SelectKOptions) -> None:
    if isinstance(options.params.get("init"), list):
        raise InvalidError("conflicting_options", "Centres in `params.init` fix k. Leave them out.")
    if options.k_max is not None and not 0 <= options.k_max - options.k_min < _MOST_KS:
        detail = f"`k_min` is {options.k_min} and `k_max` is {options.k_max}."
        raise InvalidError(
            "invalid_option", f"{detail} Give a rising range of at most {_MOST_KS} values."
        )


def _vote(method: Method, scores: list[dict[str, Any]]) -> int | None:
    if method == "elbow":
        return _elbow(
            np.array([row["k"] for row in scores]),
            np.array([row["inertia"] or 0 for row in scores]),
        )
    defined = [row for row in scores if row[method] is not None]
    return (
        max(defined, key=lambda row: _HIGHER_IS_BETTER[method] * row[method])["k"]
        if defined
        else None
    )


def _elbow(ks: Floats, inertias: Floats) -> int | None:
    """The k that lies farthest below the line from the first inertia to the last."""
    if len(ks) < 3 or not inertias.any():
        return None
    return int(ks[np.argmax(np.interp(ks, ks[[0, -1]], inertias[[0, -1]]) - inertias)])
