"""From an algorithm's result to a model: numbering, describing and scoring its clusters."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple

import numpy as np

from core.algorithms.base import Fit
from core.arrays import NOISE, Array, Floats, Labels, gapless, unless_all, weights_of
from core.assigners import AnyAssigner, placed_by
from core.assigners.centres import NearestCentre, SplitTree
from core.assigners.placed import Placed
from core.distance import squared_for_inertia
from core.errors import Notice
from core.evaluation.internal import inertia, weighted_sum
from core.evaluation.outliers import reach_of
from core.evaluation.partition import Partition, among
from core.evaluation.silhouette import quick_silhouette
from core.lifecycle.memory import Members
from core.lifecycle.placement import placement_of
from core.lifecycle.recording import UPDATABLE, baseline_of, memory_of
from core.model import Assignment, Labeller, Model
from core.segments.cautions import cautions, order_lines
from core.segments.centres import describe
from core.segments.names import name_clusters
from core.space import Space
from core.summary import Cluster, Estimate, Lineage, Summary, summarise_columns
from core.tables.cells import read_ids
from core.tables.table import Table

_SILHOUETTE_BUDGET = 6e8


class Fitted(NamedTuple):
    model: Model
    assignment: Assignment


Numbering = Callable[[Labels, Labels], Labels]
"""From the rows' labels and the clusters' ranks by size, both the assigner's, to public ids."""


def assemble(
    table: Table,
    space: Space,
    found: Fit,
    config: dict[str, Any],
    notices: list[Notice],
    numbering: Numbering | None = None,
) -> Fitted:
    selection, (plan, encoded, steps, _) = space.selection, space.prepared
    whole = found.placed is not None and len(space.points) == table.n_rows
    placed = (
        found.placed
        if found.placed and whole
        else placed_by(found.assigner, encoded.points, encoded.sparse)
    )
    if found.placed is not None and not whole:
        placed.labels[space.counted] = found.placed.labels
    is_member = encoded.kept & (placed.labels > NOISE)
    members = unless_all(is_member)
    labeller, sizes = _labeller(space, found, placed.labels[members], placed.lengths[members])
    if numbering:
        ids = numbering(np.where(is_member, placed.labels, NOISE), labeller.ids)
        labeller = labeller.changed(ids=ids)
    ids, own_sizes, sizes = np.sort(labeller.ids), sizes, sizes[np.argsort(labeller.ids)]
    assignment = labeller.label(placed, encoded)
    # Clusters are described by their places in order of id, which have no gaps.
    places = assignment.labels
    if numbering and len(ids):
        places = np.where(is_member, labeller.places.take(placed.labels, mode="clip"), NOISE)
    rows = found.n_rows or table.n_rows
    if selection.id_column is not None:
        assignment = assignment._replace(ids=read_ids(table, selection.id_column))
    metrics, estimated = _scores(space, found, placed, places[members], members)
    summary = Summary(
        algorithm=config["algorithm"],
        k=len(sizes),
        n_rows=rows,
        n_noise=rows - int(sizes.sum()),
        n_iter=found.n_iter,
        converged=found.converged,
        config=config,
        read=table.detected,
        columns=summarise_columns(selection, steps),
        clusters=_clusters(space, places, ids, sizes, rows),
        metrics=metrics | dict(found.metrics),
        estimated=estimated,
        details=found.details(_Terms(table, space, labeller.ids)) if found.details else {},
        lineage=Lineage(next_id=ids.max(initial=NOISE) + 1),
        warnings=[
            *order_lines(table, selection.columns.values()),
            *notices,
            *found.notices,
            *_shortfalls(found, config, metrics, sizes, len(space.points)),
            *cautions(selection.used, places, sizes, ids),
        ],
    )
    placement = placement_of(
        plan, found.assigner, labeller, placed, is_member, assignment.outlier, own_sizes
    )
    parts: dict[str, Any] = {
        "summary": summary,
        "id_column": selection.id_column,
        "baseline": baseline_of(space, placement, table.n_rows),
        "plan": plan,
        "assigner": found.assigner,
        "labeller": labeller,
        "missing": table.options.missing,
    }
    if summary.algorithm in UPDATABLE:
        grouped = Members(places, selection.weights, len(sizes))
        parts["memory"] = memory_of(
            space, grouped, sizes, placed.lengths, metrics["inertia"] or 0.0
        )
    return Fitted(Model(**parts), assignment)


def _labeller(space: Space, found: Fit, labels: Labels, lengths: Floats) -> tuple[Labeller, Array]:
    """Number the clusters from the largest, ties by first row. Also returns their sizes."""
    k = found.assigner.k
    sizes = np.bincount(labels, minlength=k) if found.sizes is None else found.sizes
    firsts = np.zeros(k, np.intp)
    if len(np.unique(sizes)) < k:
        firsts[labels[::-1]] = np.arange(len(labels))[::-1]
    ranking = np.lexsort((firsts, -sizes))
    reach = reach_of(labels, lengths, k) if found.reach is None else found.reach
    return Labeller(metric=space.metric, ids=np.argsort(ranking), reach=reach), sizes


def _scores(
    space: Space, found: Fit, placed: Placed, labels: Labels, members: Array | slice
) -> tuple[dict[str, float | None], dict[str, Estimate]]:
    metrics: dict[str, float | None] = {"inertia": None, "silhouette": None}
    if not len(labels):
        return metrics, {}
    if found.sizes is not None:  # A sample can lack a small cluster.
        labels = gapless(labels)
    points = among(space.prepared.encoded.points, members, space.metric)
    weights = weights_of(space.selection.weights, members)
    if lengths_are_to_means(found.assigner, found.metrics):
        metrics["inertia"] = weighted_sum(
            squared_for_inertia(placed.lengths[members], space.metric), weights
        )
    elif space.metric != "precomputed":
        metrics["inertia"] = inertia(Partition(points, labels, space.metric), weights)
    if not 1 < labels.max() + 1 < len(labels):
        return metrics, {}
    score = quick_silhouette(points, labels, space.metric, _SILHOUETTE_BUDGET)
    estimated = {"silhouette": Estimate(rows=score.rows)} if score.rows else {}
    return metrics | {"silhouette": score.mean}, estimated


def lengths_are_to_means(assigner: AnyAssigner, metrics: Container[str]) -> bool:
    is_centre = (
        isinstance(assigner, NearestCentre) and not assigner.manhattan and assigner.emphasis is None
    )
    return (is_centre or isinstance(assigner, SplitTree)) and "loss" not in metrics


def _shortfalls(
    found: Fit,
    config: dict[str, Any],
    metrics: dict[str, float | None],
    sizes: Array,
    clustered: int,
) -> list[Notice]:
    filled = int(np.count_nonzero(sizes))
    has_eps = config["algorithm"] != "hdbscan"
    wider = "raise `params.eps`" if has_eps else "`params.min_cluster_size`"
    by_density = config["k"] == "auto"
    segments = 'To put every row in a segment, use `algorithm: "kmeans"`.'
    cases = [
        (
            not filled,
            "all_noise",
            f"Every row is noise. Lower `params.min_samples`, or {wider}.",
        ),
        (
            by_density and filled == 1,
            "one_cluster",
            f"The rows form one dense group. {segments}",
        ),
        (
            by_density and filled and 2 * sizes.sum() < clustered,
            "mostly_noise",
            f"Most rows are noise: the clusters are only the densest spots. {segments}",
        ),
        (
            filled and metrics["silhouette"] is None,
            "undefined_metric",
            (
                "The silhouette is undefined: it needs at least 2 clusters, and more rows than "
                "clusters."
            ),
        ),
        (
            config["k"] != "auto" and filled < config["k"],
            "fewer_clusters",
            f"Only {filled} of the {config['k']} clusters got rows. Lower `k`.",
        ),
        (
            not found.converged,
            "not_converged",
            "The fit stopped at `params.max_iter` before it settled. Raise that.",
        ),
    ]
    return [Notice(code=code, message=message) for applies, code, message in cases if applies]


def _clusters(space: Space, places: Labels, ids: Labels, sizes: Array, rows: int) -> list[Cluster]:
    used = [] if space.metric == "precomputed" or not len(sizes) else space.selection.used
    described = describe(used, places, space.selection.weights, len(sizes))
    return [
        Cluster(
            id=ids[cluster],
            name=name,
            size=sizes[cluster],
            share=sizes[cluster] / rows,
            center={column.name: column.centres[cluster] for column in described},
        )
        for cluster, name in enumerate(name_clusters(described, (sizes / rows).tolist()))
    ]


class _Terms(NamedTuple):
    table: Table
    space: Space
    ids: Labels

    def records(self, rows: Array) -> list[dict[str, Any]]:
        selection = self.space.selection
        indices = np.arange(self.table.n_rows)[self.space.counted][rows]
        used = [] if self.space.metric == "precomputed" else selection.used
        ids = None if selection.id_column is None else read_ids(self.table, selection.id_column)
        return [
            {
                "index": self.table.number(at) - 1,
                "id": None if ids is None else ids[at],
                "values": {c.name: c.value_at(at) for c in used},
            }
            for at in indices.tolist()
        ]

    def by_column(self, values: Floats) -> dict[str, float]:
        return self.space.prepared.plan.by_column(values)
