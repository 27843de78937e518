"""A new model that has learnt more rows, without the old ones. The preprocessing stays as it is."""

from typing import Any

import numpy as np
from pydantic import Field

from core.arrays import Array, gapless, unless_all
from core.assigners.centres import SplitTree
from core.assigners.mixture import Mixture
from core.distance import squared_for_inertia
from core.errors import InvalidError, Notice, listed, quoted
from core.evaluation.silhouette import quick_silhouette
from core.lifecycle.batches import Batch
from core.lifecycle.inheritance import succession
from core.lifecycle.lesson import Lesson
from core.lifecycle.memory import Memory
from core.lifecycle.migration import Flows
from core.lifecycle.recording import UPDATABLE
from core.model import Model
from core.plain import Options
from core.progress import stage
from core.segments.centres import describe
from core.segments.names import name_clusters
from core.summary import Cluster, ColumnSummary, Estimate
from core.tables.columns import Column
from core.tables.dates import as_iso
from core.tables.table import Table

_SILHOUETTE_BUDGET = 1e8


class UpdateOptions(Options):
    decay: float = Field(
        1.0, ge=0, le=1, description="The share of their weight that the old rows keep."
    )


def update(parent: str, model: Model, table: Table, options: UpdateOptions) -> Model:
    _require_updatable(model)
    with stage("reading", 0, 0.3):
        batch = Batch.of(model, table)
    with stage("learning", 0.3, 0.8):
        lesson = Lesson(model, batch, options.decay)
    with stage("describing", 0.8, 1):
        return _updated(lesson, parent, table.n_rows, options.decay)


def _require_updatable(model: Model) -> None:
    remedy = "Send all the rows to /fit with `previous`, which keeps the ids and names too."
    params = model.summary.config["params"]
    if model.memory is None:
        detail = f"{quoted(model.summary.algorithm)} cannot learn without the old rows; "
        raise InvalidError("not_updatable", f"{detail}{listed(UPDATABLE)} can. {remedy}")
    if params.get("size_min") or params.get("size_max"):
        detail = "Size limits cannot be kept without the old rows."
        raise InvalidError("not_updatable", f"{detail} {remedy}")


def _updated(lesson: Lesson, parent: str, rows: int, decay: float) -> Model:
    old, labels = lesson.old.summary, lesson.members.labels
    added = np.bincount(labels + 1, minlength=lesson.k + 1)[1:]
    sizes = added + lesson.inherited([cluster.size for cluster in old.clusters]).astype(int)
    memory, labeller = lesson.memory(), lesson.labeller.changed(reach=lesson.reach())
    after = labeller.label(lesson.placed, lesson.batch.encoded)
    clusters = _clusters(lesson, memory, sizes, old.n_rows + rows)
    flows = Flows.between(lesson.before.labels, after.labels)
    facts = succession(parent, "update", lesson.old, clusters, flows)
    facts["warnings"] += lesson.batch.findings.notices + _unsettled(lesson)
    new = {column.name: column for column in lesson.batch.columns}
    summary = old.changed(
        n_rows=old.n_rows + rows,
        n_noise=old.n_rows + rows - int(sizes.sum()),
        n_iter=lesson.learnt.n_iter,
        converged=lesson.learnt.converged,
        columns=[_extended(column, new.get(column.name), lesson.old) for column in old.columns],
        details=_details(lesson, sizes) | {"update": {"rows": rows, "decay": decay}},
        **_scores(lesson, memory),
        **facts,
    )
    return lesson.old.changed(
        summary=summary,
        assigner=lesson.learnt.assigner,
        labeller=labeller,
        memory=memory,
        baseline=lesson.baseline(labeller, after.outlier, sizes, added),
    )


def _clusters(lesson: Lesson, memory: Memory, sizes: Array, rows: int) -> list[Cluster]:
    centres: dict[str, list[Any]] = {}
    for source in lesson.old.plan.sources:
        if tally := memory.tallies.get(source.names[0]):
            centres |= tally.centres(source.names, source.kind)
    ids, old = np.sort(lesson.labeller.ids).tolist(), {c.id: c for c in lesson.old.summary.clusters}
    # A new cluster has only new rows, so they can name it, and give the words of its texts.
    described = describe(lesson.batch.columns, *lesson.members) if set(ids) - old.keys() else []
    names = name_clusters(described, (sizes / rows).tolist())
    return [
        Cluster(
            id=id_,
            name=names[at],
            size=sizes[at],
            share=sizes[at] / rows,
            center=(old[id_].center if id_ in old else {c.name: c.centres[at] for c in described})
            | {name: values[at] for name, values in centres.items()},
        )
        for at, id_ in enumerate(ids)
    ]


def _scores(lesson: Lesson, memory: Memory) -> dict[str, Any]:
    mass, kept = memory.masses.sum(), unless_all(lesson.batch.encoded.kept)
    inertia = mass * squared_for_inertia(np.sqrt([memory.cost / mass]), lesson.metric)[0]
    metrics: dict[str, float | None] = {"inertia": float(inertia), "silhouette": None}
    labels = gapless(lesson.members.labels[kept])
    if not 1 < labels.max() + 1 < len(labels):
        return {"metrics": metrics, "estimated": {}}
    points = lesson.batch.encoded.points[kept]
    score = quick_silhouette(points, labels, lesson.metric, _SILHOUETTE_BUDGET)
    return {
        "metrics": metrics | {"silhouette": score.mean},
        "estimated": {"silhouette": Estimate(rows=score.rows or len(labels))},
    }


def _details(lesson: Lesson, sizes: Array) -> dict[str, Any]:
    assigner = lesson.learnt.assigner
    if isinstance(assigner, Mixture):
        return {"weights": assigner.shares[np.argsort(lesson.labeller.ids)].tolist()}
    if isinstance(assigner, SplitTree):
        ids = lesson.labeller.ids[assigner.leaf_labels].tolist()
        totals = assigner.totals(sizes[lesson.labeller.places]).tolist()
        nodes = [
            {"node": at, "size": totals[at]}
            | ({"children": [child, child + 1]} if child > 0 else {"cluster": ids[at]})
            for at, child in enumerate(assigner.children.tolist())
        ]
        return {"tree": nodes}
    if assigner.emphasis is None:
        return {}
    rows = assigner.emphasis[np.argsort(lesson.labeller.ids)]
    return {"feature_weights": list(map(lesson.old.plan.by_column, rows))}


def _unsettled(lesson: Lesson) -> list[Notice]:
    message = "The update stopped before it settled. Fit again with `previous` when you can."
    return [] if lesson.learnt.converged else [Notice(code="not_converged", message=message)]


def _extended(old: ColumnSummary, new: Column | None, model: Model) -> ColumnSummary:
    """The summary of a used column, over the old rows and the new."""
    if new is None:
        return old
    facts: dict[str, Any] = {"missing": old.missing + new.absent}
    if old.min is not None and old.max is not None and len(new.values) and new.extent.count:
        count, least, most, mean, _ = new.extent
        ends: list[Any] = [as_iso(least), as_iso(most)] if old.type == "date" else [least, most]
        facts |= {"min": min(old.min, ends[0]), "max": max(old.max, ends[1])}
        if old.mean is not None:
            rows = model.summary.n_rows - (model.summary.n_noise if model.scope else 0)
            facts["mean"] = old.mean + (mean - old.mean) * count / (count + rows - old.missing)
    return old.changed(**facts)
