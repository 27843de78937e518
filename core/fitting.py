"""From a table and options to a model."""

from typing import Any, NamedTuple

import numpy as np

from core.algorithms.base import Fit, Task
from core.algorithms.registry import resolve
from core.arrays import Array, Floats, weights_of
from core.assigners import Placed
from core.distance import squared_for_inertia
from core.errors import CoveyError, InvalidError, Notice
from core.evaluation.choosing import choose_k
from core.evaluation.internal import weighted_sum
from core.evaluation.silhouette import quick_silhouette
from core.kernels.swaps import group_rows
from core.model import Assignment, Labeller, Model
from core.options import FitOptions
from core.preprocessing.sources import DateSource, Findings
from core.segments.cautions import cautions
from core.segments.centres import describe
from core.segments.names import name_clusters
from core.space import Space, space_of
from core.summary import Cluster, Estimate, Summary, summarise_columns
from core.tables.cells import read_ids
from core.tables.dates import as_iso
from core.tables.records import table_from_json
from core.tables.table import Table

_OUTLIER_QUANTILE = 0.99
_REACH_ROWS = 10_000
_SILHOUETTE_BUDGET = 6e8


class Fitted(NamedTuple):
    model: Model
    assignment: Assignment


def fit(table: Table, options: FitOptions) -> Fitted:
    algorithm, params = resolve(options.algorithm, options.params)
    space = space_of(table, options)
    start = _initial_centres(space, getattr(params, "init", None), options.k)
    notices = space.notices
    if start is not None or options.k != "auto":
        k = len(start) if start is not None else int(options.k)
    else:
        choice = choose_k(space, options.seed)
        k, notices = choice.k, notices + choice.notices
    space.require_rows_for(k)
    found = algorithm.fit(
        Task(space.points, space.weights, k, space.metric, options.seed, start), params
    )
    resolved = {"k": k, "params": params.model_dump(mode="json")}
    return _assemble(table, space, found, _config(options, space) | resolved, notices)


def _initial_centres(space: Space, given: Any, k: int | str) -> Floats | None:
    if not isinstance(given, list):
        return None
    if not given or k not in ("auto", len(given)):
        detail = (
            f"`params.init` holds {len(given)} centres, and `k` is {k}. Give one for each cluster."
        )
        raise InvalidError("invalid_option", detail)
    plan = space.prepared.plan
    try:
        centres = table_from_json(given)
        return plan.apply(
            centres, plan.match(centres, list(space.selection.columns)), Findings()
        ).points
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


def _assemble(
    table: Table, space: Space, found: Fit, config: dict[str, Any], notices: list[Notice]
) -> Fitted:
    selection, (plan, encoded, steps, _) = space.selection, space.prepared
    placed = found.assigner.place(encoded.points)
    kept = slice(None) if encoded.kept.all() else encoded.kept
    members = Placed._make(values[kept] for values in placed)
    labeller, sizes = _labeller(space, members, found.assigner.k)
    assignment = labeller.label(placed, encoded)
    if selection.id_column is not None:
        assignment = assignment._replace(ids=read_ids(table, selection.id_column))
    inertia = weighted_sum(
        squared_for_inertia(members.lengths, space.metric), weights_of(selection.weights, kept)
    )
    metrics: dict[str, float | None] = {"inertia": inertia, "silhouette": None}
    estimated = {}
    if 1 < len(sizes) < len(members.labels):
        score = quick_silhouette(
            encoded.points[kept], assignment.labels[kept], space.metric, _SILHOUETTE_BUDGET
        )
        metrics["silhouette"] = score.mean
        estimated = {"silhouette": Estimate(rows=score.rows)} if score.rows else {}
    else:
        message = (
            "The silhouette is undefined: it needs at least 2 clusters, and more rows than "
            "clusters."
        )
        notices.append(Notice(code="undefined_metric", message=message))
    if not found.converged:
        message = (
            f"The fit stopped at `params.max_iter`, {found.n_iter} steps, before it settled. "
            "Raise that."
        )
        notices.append(Notice(code="not_converged", message=message))
    summary = Summary(
        algorithm=config["algorithm"],
        k=len(sizes),
        n_rows=table.n_rows,
        n_noise=table.n_rows - int(sizes.sum()),
        n_iter=found.n_iter,
        converged=found.converged,
        config=config,
        read=table.detected,
        columns=summarise_columns(selection, steps),
        clusters=_clusters(space, assignment, sizes),
        metrics=metrics,
        estimated=estimated,
        warnings=notices + cautions(selection.used, assignment.labels, sizes),
    )
    model = Model(
        summary=summary,
        plan=plan,
        assigner=found.assigner,
        labeller=labeller,
        id_column=selection.id_column,
    )
    return Fitted(model, assignment)


def _labeller(space: Space, members: Placed, k: int) -> tuple[Labeller, Array]:
    """Number the clusters from the largest, ties by first row. Also returns the sizes by id."""
    order, bounds = group_rows(members.labels, k)
    sizes = np.diff(bounds)
    ranking = np.lexsort((order[np.minimum(bounds[:-1], len(order) - 1)], -sizes))
    reach = np.zeros(k)
    for cluster in np.flatnonzero(sizes):
        rows = order[bounds[cluster] : bounds[cluster + 1] : -(-sizes[cluster] // _REACH_ROWS)]
        reach[cluster] = np.sort(members.lengths[rows])[
            int(np.ceil(_OUTLIER_QUANTILE * (len(rows) - 1)))
        ]
    # A cluster of identical rows has no reach, though its neighbourhood is as wide as the others'.
    reach = np.maximum(reach, np.median(members.lengths[:: -(-len(order) // _REACH_ROWS)]))
    return Labeller(metric=space.metric, ids=np.argsort(ranking), reach=reach), sizes[ranking]


def _clusters(space: Space, assignment: Assignment, sizes: Array) -> list[Cluster]:
    described = describe(
        space.selection.used, assignment.labels, space.selection.weights, len(sizes)
    )
    return [
        Cluster(
            id=cluster,
            name=name,
            size=sizes[cluster],
            share=sizes[cluster] / len(assignment.labels),
            center={column.name: column.centres[cluster] for column in described},
        )
        for cluster, name in enumerate(name_clusters(described, len(sizes)))
    ]
