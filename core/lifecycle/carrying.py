"""Where an earlier model places the rows of a new fit, even when the columns have changed."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from core.arrays import NOISE, Floats, Labels
from core.assigners import AnyAssigner
from core.assigners.centres import GivenMedoids, NearestCentre, SplitTree
from core.assigners.mixture import Mixture
from core.assigners.references import NearestMember, Subdivided
from core.errors import CoveyError, Notice, listed
from core.model import Model
from core.preprocessing.plan import Plan
from core.preprocessing.sources import DateSource, Findings, Inputs, NumberSource
from core.tables.table import Table

# An outlier still speaks for a cluster, though faintly, if it is twice as near that as any other.
_CLEAR_MARGIN, FAINT = 0.5, 0.1
_MANY_OUTLIERS = 0.2


class Carried(NamedTuple):
    labels: Labels
    """The earlier model's id for each row."""
    claims: Labels
    """The cluster that each row is evidence of, or -1 for one that is unlike them all."""
    strengths: Floats
    notices: list[Notice] = []
    predicted: Labels | None = None
    """What the earlier model answers as it stands, where `labels` follow it to another scale."""


def carry(model: Model, table: Table, plan: Plan) -> Carried | None:
    """`plan` is the new fit's. None if the table has nothing that the model could go by."""
    model = model.changed(plan=_redated(model.plan, plan))
    inputs, absent = _inputs(model, table)
    if len(absent) == len(model.plan.names) or not model.assigner.k:
        return None
    if absent:
        return _by_shared_columns(model, inputs, absent, table.n_rows)
    found = _by_the_model(model, inputs, table)
    if (strangers := np.mean(found.strengths < 1)) > _MANY_OUTLIERS:
        # Prices rise, units change and totals grow, and a segment keeps its place among the rest.
        other = _by_the_model(model.changed(plan=_rescaled(model.plan, plan)), inputs, table)
        if np.mean(other.strengths < 1) < strangers / 2:
            message = (
                "Many rows lie outside the previous clusters, as when totals grow or units change, "
                "so clusters were matched by where they lie relative to the rest."
            )
            return other._replace(
                notices=[Notice(code="rescaled", message=message)], predicted=found.labels
            )
    return found


def _redated(old: Plan, new: Plan) -> Plan:
    """Recency counts back from the new fit's day."""
    days = [source.as_of for source in new.sources if isinstance(source, DateSource)]
    sources = [
        source.model_copy(update={"as_of": days[0]}) if days and source.kind == "date" else source
        for source in old.sources
    ]
    return old.changed(sources=sources)


def _rescaled(old: Plan, new: Plan) -> Plan:
    def lanes(plan: Plan) -> dict[str, int]:
        numbers = NumberSource | DateSource
        return {s.name: lane for lane, s in enumerate(plan.owners) if isinstance(s, numbers)}

    steps, fresh = old.steps.copy(), lanes(new)
    for name, lane in lanes(old).items():
        if name in fresh:
            steps[lane] = new.steps[fresh[name]]
    return old.changed(steps=steps)


def _inputs(model: Model, table: Table) -> tuple[Inputs, list[str]]:
    """The plan's inputs, and the columns that the table lacks or holds something else in."""
    table, inputs, absent = model.with_own_markers(table), [], []
    for source in model.plan.sources:
        lanes = [np.broadcast_to(np.nan, table.n_rows)] * source.width
        with suppress(CoveyError):
            headers = {name: model.header_of(name, table) or "" for name in source.names}
            if all(headers.values()):
                findings = Findings(skip_errors=True, lenient=True)
                lanes = [np.asarray(own, float) for own in source.read(table, headers, findings)]
        known = (own >= 0 if source.kind == "category" else np.isfinite(own) for own in lanes)
        absent += [] if any(own.any() for own in known) else source.names
        inputs += lanes
    return inputs, absent


def _by_the_model(model: Model, inputs: Inputs, table: Table) -> Carried:
    encoded, _ = model.plan.encode(inputs, table.n_rows)
    findings = Findings(skip_errors=True)
    encoded = model.plan.finish(model.plan.without_gaps(table, encoded, inputs, findings))
    headers = {name: model.header_of(name, table) or "" for name in model.plan.vocabularies}
    encoded = encoded._replace(
        sparse=model.plan.sparse_rows(model.with_own_markers(table), headers)
    )
    assignment = model.assign(encoded, findings)
    claims, strengths = assignment.labels.copy(), np.where(assignment.outlier, FAINT, 1.0)
    doubtful = np.flatnonzero(assignment.outlier & encoded.kept)
    if len(doubtful) and model.labeller.metric != "precomputed":
        nearest = _landmarks(model.assigner).place(encoded.points[doubtful])
        clear = nearest.confidence > _CLEAR_MARGIN
        claims[doubtful] = np.where(clear, model.labeller.ids[nearest.labels], NOISE)
    return Carried(assignment.labels, claims, strengths)


def _by_shared_columns(
    model: Model, inputs: Inputs, absent: list[str], rows: int
) -> Carried | None:
    """Filling the lost columns in would starve the clusters that lie far out along them."""
    if model.labeller.metric == "precomputed":
        return None
    plan, marks = model.plan, _landmarks(model.assigner)
    points, spots = plan.encode(inputs, rows)[0].points, marks.points
    if plan.projection:
        spots = plan.projection.origin + spots @ np.linalg.pinv(plan.projection.axes)
    shared = np.repeat([s.names[0] not in absent for s in plan.owners], np.maximum(plan.levels, 1))
    points, spots = (np.ascontiguousarray(part[:, shared]) for part in (points, spots))
    if plan.unit_length:
        for part in (points, spots):
            part /= np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-300)
    placed = marks.changed(points=spots).place(points)
    labels = model.labeller.ids[placed.labels]
    message = (
        f"The table lacks {listed(absent)} as the previous model knew them, so its clusters were "
        "traced by its other columns."
    )
    notices = [Notice(code="columns_changed", message=message)]
    return Carried(labels, labels, FAINT + placed.confidence, notices)


def _landmarks(assigner: AnyAssigner) -> NearestMember:
    """Points that stand for the clusters of any assigner."""
    assert not isinstance(assigner, GivenMedoids)
    labels: Labels = np.arange(assigner.k, dtype=np.int32)
    if isinstance(assigner, NearestCentre):
        points = assigner.centres
    elif isinstance(assigner, SplitTree):
        points = assigner.centres[assigner.children < 0]
    elif isinstance(assigner, Mixture):
        points = assigner.means
    elif isinstance(assigner, Subdivided):
        points = np.vstack([part.centres for part in assigner.parts])
    else:
        inside = assigner.labels > NOISE
        points, labels = assigner.points[inside], assigner.labels[inside]
    return NearestMember(metric="euclidean", points=points, labels=labels)
