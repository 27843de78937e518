"""The scores of each k, what each method makes of them, and one recommendation."""

from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from core.algorithms.base import AnyAlgorithm
from core.algorithms.pacing import quiet
from core.algorithms.peaks import surveyed_rows
from core.algorithms.registry import resolve
from core.errors import InvalidError, Notice
from core.evaluation import criteria
from core.evaluation.choosing import Choice, Structure, choose_k
from core.evaluation.criteria import Method
from core.evaluation.k_range import WIDEST_K, is_customer_like
from core.evaluation.shapes import Shapes
from core.evaluation.stability import is_tied_to_size
from core.evaluation.trials import QUICK_METHODS, Trial
from core.options import FitOptions
from core.plain import OneOrMore, Options, Plain, Whole
from core.progress import stage
from core.space import Space, space_of
from core.tables.table import Table

_MOST_K, _MOST_KS = 1000, 200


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
    methods = options.methods or QUICK_METHODS
    ks = sorted({*choice.tried, *[1] * (options.k_min == 1 and not is_tied_to_size(params))})
    trial = Trial(space, algorithm, params, options.seed, ks[-1])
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
