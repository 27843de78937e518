"""From a table and options to a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.algorithms.base import AnyAlgorithm, Fit, Task
from core.algorithms.registry import ALGORITHMS, resolve
from core.arrays import UNWEIGHTED, Floats
from core.assembly import Fitted, assemble
from core.errors import CoveyError, InvalidError, Notice
from core.evaluation.select_algorithm import select_algorithm
from core.evaluation.select_k import recommend_k
from core.lifecycle.carried_options import chosen_in
from core.lifecycle.inheritance import WARM_STARTED, Inheritance, Previous
from core.model import Scope, spread_out
from core.options import FitOptions
from core.plain import Options
from core.preprocessing.sources import DateSource, Findings
from core.progress import stage
from core.space import Space, distinct_rows, space_of
from core.tables.cells import read_ids
from core.tables.dates import as_iso
from core.tables.records import table_from_json
from core.tables.table import Table


class InMemory:
    """The two steps of a fit that must see every row. A table in blocks has its own way."""

    def space(self, table: Table, options: FitOptions) -> Space:
        return space_to_fit(table, options)

    def fit(self, algorithm: AnyAlgorithm, task: Task, params: Options) -> Fit:
        return algorithm.fit(task, params)


_IN_MEMORY = InMemory()


def fit(
    table: Table,
    options: FitOptions,
    scope: Scope | None = None,
    previous: Previous | None = None,
    way: InMemory = _IN_MEMORY,
) -> Fitted:
    """With a `scope`, only the rows inside it are clustered, and the others get the label -1."""
    options = _with_kept_k(options, previous)
    fitted = (
        _fit_within(table, options, scope, previous)
        if scope
        else _fit_all(table, options, previous, way)
    )
    model, summary = fitted.model, fitted.model.summary
    if model.holds_rows and not options.store_rows:
        message = (
            "This model predicts from fitted rows, so it holds their used columns, though "
            "`store_rows` is off."
        )
        notice = Notice(code="rows_in_model", message=message)
        summary = summary.changed(warnings=[*summary.warnings, notice])
    return fitted._replace(model=model.changed(summary=summary, k_is_given=options.k != "auto"))


def _with_kept_k(options: FitOptions, previous: Previous | None) -> FitOptions:
    """A k that was chosen for the previous model holds until another, or `auto`, is sent."""
    if previous is None or not previous.model.k_is_given or "k" in options.model_fields_set:
        return options
    algorithm = ALGORITHMS.get(options.algorithm)
    if (algorithm and not algorithm.takes_k) or isinstance(options.params.get("init"), list):
        return options
    return options.model_copy(update={"k": previous.model.summary.k})


def space_to_fit(table: Table, options: FitOptions, stands_for: Floats = UNWEIGHTED) -> Space:
    if _chooses_algorithm(options):
        return space_of(table, options, stands_for=stands_for)
    algorithm = resolve(options)[0]
    return space_of(table, options, (), algorithm.metrics, stands_for, algorithm.form)


def _chooses_algorithm(options: FitOptions) -> bool:
    return options.algorithm == "auto" and not options.params


def _fit_all(table: Table, options: FitOptions, previous: Previous | None, way: InMemory) -> Fitted:
    with stage("preprocessing", 0, 0.25):
        space = way.space(table, options)
        heritage = Inheritance(previous, table, space) if previous else None
    with stage("clustering", 0.25, 1):
        return (_fit_best if _chooses_algorithm(options) else _fit_in)(
            space, table, options, heritage, way
        )


def _fit_best(
    space: Space, table: Table, options: FitOptions, heritage: Inheritance | None, way: InMemory
) -> Fitted:
    k = None if options.k == "auto" else options.k
    space.require_rows_for(k or 1)
    with stage("choosing the algorithm", 0, 0.6):
        selected = select_algorithm(space, options.seed, k)
    name, k, params, _ = selected.winner
    chosen = options.model_copy(update={"algorithm": name, "k": k or "auto", "params": params})
    with stage("clustering", 0.6, 1):
        model, assignment = _fit_in(space, table, chosen, heritage, way, selected.notices)
    details = model.summary.details | {"choice": selected.explained()}
    return Fitted(model.changed(summary=model.summary.changed(details=details)), assignment)


def _fit_in(
    space: Space,
    table: Table,
    options: FitOptions,
    heritage: Inheritance | None,
    way: InMemory,
    advice: Sequence[Notice] = (),
) -> Fitted:
    algorithm, params = resolve(options)
    start = _initial_centres(space, getattr(params, "init", None), options.k)
    k, notices, begun = 0, [*space.notices, *advice], 0.0
    if start is not None or options.k != "auto":
        k = len(start) if start is not None else int(options.k)
    elif algorithm.takes_k:
        with stage("choosing k", 0, begun := 0.5):
            k, more = _chosen_k(space, params, options.seed, heritage)
        notices += more
    space.require_rows_for(max(k, 1))
    task = Task(
        space.points,
        space.weights,
        k,
        space.metric,
        options.seed,
        start,
        options.k != "auto",
        sparse=space.sparse,
    )
    with stage("clustering", begun, 0.85):
        if heritage and start is None and algorithm.name in WARM_STARTED:
            task = heritage.warmed(task, with_shapes=algorithm.name == "gmm")
        found = way.fit(algorithm, task, params)
    config = _config(options, space) | {
        "k": max(k, found.assigner.k) if algorithm.takes_k else "auto",
        "params": params.model_dump(mode="json") | dict(found.resolved),
    }
    with stage("describing", 0.85, 1):
        if heritage is None:
            model, assignment = assemble(table, space, found, config, notices)
        else:
            model, assignment = assemble(table, space, found, config, notices, heritage.ids)
            model = heritage.record(model, assignment)
    return Fitted(model.changed(chosen=chosen_in(options)), assignment)


def _chosen_k(
    space: Space, params: Options, seed: int, heritage: Inheritance | None
) -> tuple[int, list[Notice]]:
    """Where the rows show no clear number of groups, the previous k is as good as any."""
    choice = recommend_k(space, params, seed)
    before = heritage and heritage.previous.model.summary.k
    if not before or before in (1, choice.k) or choice.structure == "strong":
        return choice.k, choice.notices
    if distinct_rows(space.points, before) < before:
        return choice.k, choice.notices
    message = (
        f"`k` stays at the previous model's {before}, as the rows show no clear number of groups. "
        f"Without `previous` it would be {choice.k}; set `k` to change it."
    )
    return before, [Notice(code="k_kept", message=message)]


def _fit_within(
    table: Table, options: FitOptions, scope: Scope, previous: Previous | None
) -> Fitted:
    rows, inside = scope.rows_of(table)
    model, assignment = _fit_all(rows, options, previous, _IN_MEMORY)
    summary, outside = model.summary, int(np.count_nonzero(~inside))
    counts = {"n_rows": table.n_rows, "n_noise": summary.n_noise + outside}
    clusters = [c.model_copy(update={"share": c.size / table.n_rows}) for c in summary.clusters]
    summary = summary.model_copy(update=counts | {"clusters": clusters})
    ids = None if model.id_column is None else read_ids(table, model.id_column)
    return Fitted(
        model.model_copy(update={"summary": summary, "scope": scope}),
        spread_out(assignment, inside)._replace(ids=ids),
    )


def _initial_centres(space: Space, given: Any, k: int | str) -> Floats | None:
    if not isinstance(given, list):
        return None
    if not given or k not in ("auto", len(given)):
        detail = f"`params.init` holds {len(given)} centres, and `k` is {k}."
        raise InvalidError("invalid_option", f"{detail} Give one for each cluster.")
    plan = space.prepared.plan
    try:
        centres = table_from_json(given)
        headers = plan.match(centres, list(space.selection.columns))
        return plan.apply(centres, headers, Findings()).points
    except CoveyError as error:
        raise InvalidError("invalid_option", f"In `params.init`: {error.detail}") from None


def _config(options: FitOptions, space: Space) -> dict[str, Any]:
    config = options.model_dump(mode="json", include=set(FitOptions.model_fields))
    dates = [source for source in space.prepared.plan.sources if isinstance(source, DateSource)]
    return config | {
        "metric": space.metric,
        "id_column": space.selection.id_column,
        "as_of": as_iso(dates[0].as_of) if dates else options.as_of,
    }
