"""A fit that follows another: it starts from its clusters, and keeps their ids and names."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from core.algorithms.base import Task
from core.algorithms.centres.fitting import Search, fit_centres, representative
from core.algorithms.centres.lloyd import rank
from core.arrays import NOISE, Array, Floats, Labels, gapless
from core.distance import is_spherical
from core.errors import InvalidError, Notice, listed, quoted
from core.evaluation.partition import means_by
from core.kernels.encoding import to_unit_length
from core.lifecycle.carrying import FAINT, Carried, carry
from core.lifecycle.migration import Flows, member_moves, migration_of, shared_members
from core.model import Assignment, Model
from core.space import Space
from core.summary import MOST_IDS, Cluster, Lineage
from core.tables.cells import read_ids
from core.tables.table import Table

WARM_STARTED = ("kmeans", "minibatch_kmeans", "gmm", "kmedoids", "subspace_kmeans")
# The old arrangement is given up when its inertia is this many times that of a fresh search.
_TOLERATED = 1.1
# A group is new when this share of its rows are outliers to the old model.
_NEW_GROUP = 0.9
_TRIAL_ROWS, _TRIAL_ROWS_PER_CENTRE = 10_000, 100


class Previous(NamedTuple):
    model_id: str
    model: Model
    """With the names that its users gave."""
    assignment: Assignment | None = None
    """Its fitted rows, if they are stored."""


class Inheritance:
    def __init__(self, previous: Previous, table: Table, space: Space) -> None:
        self.previous, self.table, self.space = previous, table, space
        found = carry(previous.model, table, space.prepared.plan) or self._by_members()
        if found is None:
            detail = (
                "The table has none of the previous model's columns "
                f"({listed(previous.model.plan.names)}) and none of its stored ids, so no cluster "
                "can be traced. Send one of those columns, or leave out `previous`."
            )
            raise InvalidError("nothing_shared", detail)
        self.carried = found

    def _members(self) -> tuple[Array, Labels] | None:
        """The rows whose ids the earlier fit has stored, and their labels in it."""
        before, column = self.previous.assignment, self.space.selection.id_column
        if before is None or column is None:
            return None
        shared = shared_members(before, before._replace(ids=read_ids(self.table, column)))
        return None if shared is None else (shared[1], before.labels[shared[0]])

    def _by_members(self) -> Carried | None:
        labels = np.full(self.table.n_rows, NOISE, np.int32)
        if not self.previous.model.assigner.k:
            return Carried(labels, labels, np.ones(len(labels)))
        if (members := self._members()) is None:
            return None
        labels[members[0]] = members[1]
        message = "The table has none of the previous model's columns, so ids traced its clusters."
        strengths = (labels > NOISE).astype(np.float64)
        return Carried(labels, labels, strengths, [Notice(code="columns_changed", message=message)])

    def warmed(self, task: Task, with_shapes: bool) -> Task:
        """The task, started from the old clusters."""
        start = self._start(task)
        groups = self._groups(task, start) if with_shapes and start is not None else None
        return task._replace(start=start, groups=groups)

    def _groups(self, task: Task, start: Floats) -> Labels | None:
        """The rows' old clusters, unless k has shrunk or a new group needs a cluster."""
        nearest, counted = rank(task.points, start)[0], self.space.counted
        strangers = np.bincount(nearest, self.carried.strengths[counted] <= FAINT)
        if (strangers > _NEW_GROUP * np.bincount(nearest)).any():
            return None
        places = gapless(self.carried.labels[counted]).copy()
        for spare in range(places.max() + 1, task.k):
            _split_off(places, nearest, spare)
        return places if len(np.unique(places[places > NOISE])) == task.k else None

    def _start(self, task: Task) -> Floats | None:
        """The means, in the new space, of the rows that each old cluster claims."""
        from scipy.optimize import linear_sum_assignment

        claims = self.carried.claims[self.space.counted]
        if task.metric == "precomputed" or not (claimed := claims > NOISE).any():
            return None
        weights = self.carried.strengths[self.space.counted]
        weights = weights * task.weights if len(task.weights) else weights
        # The unclaimed rows get no weight, since leaving them out would copy all the others.
        places = np.maximum(gapless(claims), 0)
        means = means_by(task.points, places, places.max() + 1, weights * claimed)
        if is_spherical(task.metric):
            to_unit_length(means)
        trial, _ = representative(task, max(_TRIAL_ROWS, _TRIAL_ROWS_PER_CENTRE * task.k))
        fresh, cold = fit_centres(trial, Search())
        # Where k has changed, the fresh search says which centres to add or to drop.
        start, (kept, replaced) = fresh.copy(), linear_sum_assignment(cdist(means, fresh))
        start[replaced] = means[kept]
        settled, warm = fit_centres(trial._replace(start=start), Search())
        return settled if warm.inertia <= _TOLERATED * cold.inertia else fresh

    def ids(self, labels: Labels, ranks: Labels) -> Labels:
        """For the assigner's clusters, whose `ranks` by size order the new ids."""
        matches = Flows.between(self.carried.claims, labels, self.carried.strengths).matches()
        # Members only fill gaps: where two segments trade members, each name stays with its kind.
        if len(matches) < min(len(ranks), self.previous.model.summary.k):
            taken = set(matches.values())
            moved = {new: old for new, old in self._cohorts(labels).items() if old not in taken}
            matches = moved | matches
        return inherited_ids(matches, ranks, self.previous.model.summary.lineage)

    def _cohorts(self, labels: Labels) -> dict[int, int]:
        if (members := self._members()) is None:
            return {}
        return Flows.between(members[1], labels[members[0]]).majorities()

    def record(self, model: Model, assignment: Assignment) -> Model:
        name, earlier, members = self.previous
        flows = Flows.between(self.carried.labels, assignment.labels)
        facts = succession(name, "previous", earlier, model.summary.clusters, flows)
        if self.carried.predicted is not None:
            same = float(np.mean(self.carried.predicted == assignment.labels))
            facts["migration"] = facts["migration"].changed(same_id=same)
        renamed = zip(model.summary.clusters, facts["clusters"], strict=True)
        fresh = {str(own.id): own.name for own, kept in renamed if own.name != kept.name}
        facts["details"] = model.summary.details | {"fresh_names": fresh}
        if members is not None:
            moves = member_moves(members, assignment)
            facts["migration"] = facts["migration"].changed(members=moves)
        facts["warnings"] = [*model.summary.warnings, *self.carried.notices, *facts["warnings"]]
        weights = earlier.summary.config["weight_column"]
        if weights and not model.summary.config["weight_column"]:
            message = f"The previous model weighed rows by {quoted(weights)}. Here all count alike."
            facts["warnings"].append(Notice(code="weights_dropped", message=message))
        return model.changed(summary=model.summary.changed(**facts))


def _split_off(places: Labels, nearest: Labels, spare: int) -> None:
    """Gives `spare` the largest part of a cluster that lies at another centre than most of it."""
    flows = Flows.between(places, nearest)
    minor = flows.in_clusters & (flows.shares_of(flows.before) <= 0.5)
    if minor.any():
        at = np.argmax(flows.rows * minor)
        places[(places == flows.before[at]) & (nearest == flows.after[at])] = spare


def inherited_ids(matches: dict[int, int], ranks: Labels, lineage: Lineage) -> Labels:
    ids = np.array([matches.get(cluster, NOISE) for cluster in range(len(ranks))], np.int32)
    unmatched = [cluster for cluster in np.argsort(ranks) if ids[cluster] == NOISE]
    if lineage.next_id + len(unmatched) > MOST_IDS:
        detail = f"This line of models has used up its {MOST_IDS:,} cluster ids. Fit a new model."
        raise InvalidError("too_large", detail)
    ids[unmatched] = lineage.next_id + np.arange(len(unmatched))
    return ids


def succession(
    parent: str, relation: str, earlier: Model, clusters: list[Cluster], flows: Flows
) -> dict[str, Any]:
    """The parts of a summary that tie `clusters`, whose ids are inherited, to the earlier model."""
    old, ids = earlier.summary, [cluster.id for cluster in clusters]
    names = {cluster.id: cluster.name for cluster in old.clusters}
    kept = {id_: names[id_] for id_ in ids if id_ in names}
    migration = migration_of(flows, {id_: id_ for id_ in kept}, list(names), ids)
    taken = set(names.values())
    fresh = {c.id: f"{c.name} ({c.id})" if c.name in taken else c.name for c in clusters} | kept
    message = (
        f"No cluster continues {listed(f'{id_}: {names[id_]}' for id_ in migration.retired)}. "
        "Those ids are retired for good; `migration` shows where their rows went."
    )
    return {
        "clusters": [cluster.changed(name=fresh[cluster.id]) for cluster in clusters],
        "lineage": Lineage.model_validate(
            {
                "parent": parent,
                "relation": relation,
                "next_id": max(old.lineage.next_id, max(ids, default=NOISE) + 1),
                "retired": sorted([*old.lineage.retired, *migration.retired]),
            }
        ),
        "migration": migration,
        "warnings": [Notice(code="retired_clusters", message=message)] * bool(migration.retired),
    }
