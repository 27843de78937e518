"""From a table and options to a model."""

from typing import Any

import numpy as np

from core.algorithms.base import Task
from core.algorithms.registry import resolve
from core.arrays import Floats
from core.assembly import Fitted, assemble
from core.errors import CoveyError, InvalidError, Notice
from core.evaluation.select_algorithm import select_algorithm
from core.evaluation.select_k import recommend_k
from core.model import Scope, spread_out
from core.options import FitOptions
from core.preprocessing.sources import DateSource, Findings
from core.space import Space, space_of
from core.tables.cells import read_ids
from core.tables.dates import as_iso
from core.tables.records import table_from_json
from core.tables.table import Table


def fit(table: Table, options: FitOptions, scope: Scope | None = None) -> Fitted:
    """With a `scope`, only the rows inside it are clustered, and the others get the label -1."""
    if scope is not None:
        return _fit_within(table, options, scope)
    if options.algorithm == "auto" and not options.params:
        return _fit_best(table, options)
    algorithm, _ = resolve(options)
    return _fit_in(space_of(table, options, metrics=algorithm.metrics), table, options, [])


def _fit_best(table: Table, options: FitOptions) -> Fitted:
    space, k = space_of(table, options), None if options.k == "auto" else options.k
    space.require_rows_for(k or 1)
    selected = select_algorithm(space, options.seed, k)
    name, k, params, _ = selected.winner
    chosen = options.model_copy(update={"algorithm": name, "k": k or "auto", "params": params})
    model, assignment = _fit_in(space, table, chosen, selected.notices)
    summary = model.summary.model_copy(
        update={"details": model.summary.details | {"choice": selected.explained()}}
    )
    return Fitted(model.model_copy(update={"summary": summary}), assignment)


def _fit_in(space: Space, table: Table, options: FitOptions, advice: list[Notice]) -> Fitted:
    algorithm, params = resolve(options)
    start = _initial_centres(space, getattr(params, "init", None), options.k)
    k, notices = 0, space.notices + advice
    if start is not None or options.k != "auto":
        k = len(start) if start is not None else int(options.k)
    elif algorithm.takes_k:
        choice = recommend_k(space, params, options.seed)
        k, notices = choice.k, notices + choice.notices
    space.require_rows_for(max(k, 1))
    task = Task(
        space.points, space.weights, k, space.metric, options.seed, start, options.k != "auto"
    )
    found = algorithm.fit(task, params)
    resolved = {
        "k": max(k, found.assigner.k) if algorithm.takes_k else "auto",
        "params": params.model_dump(mode="json") | dict(found.resolved),
    }
    return assemble(table, space, found, _config(options, space) | resolved, notices)


def _fit_within(table: Table, options: FitOptions, scope: Scope) -> Fitted:
    rows, inside = scope.rows_of(table)
    model, assignment = fit(rows, options)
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
