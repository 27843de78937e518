"""A new model that has learnt more rows, without the old ones. The preprocessing stays as it is."""

from typing import Any

import numpy as np
from pydantic import Field

from core.algorithms.base import Task
from core.algorithms.registry import resolve
from core.arrays import NOISE, UNWEIGHTED, Array, Floats, Labels, Mask, weights_of
from core.assigners.centres import SplitTree
from core.assigners.mixture import Mixture
from core.distance import is_spherical, squared_for_inertia
from core.errors import InvalidError, Notice, listed, quoted
from core.evaluation.outliers import reach_of
from core.evaluation.silhouette import quick_silhouette
from core.lifecycle import learning
from core.lifecycle.baseline import Baseline, Shares
from core.lifecycle.batches import Batch, known_levels
from core.lifecycle.inheritance import inherited_ids, succession
from core.lifecycle.memory import Members, Memory, Tally
from core.lifecycle.migration import Flows
from core.lifecycle.placement import placement_of
from core.lifecycle.recording import UPDATABLE
from core.model import Labeller, Model
from core.options import FitOptions
from core.plain import Options
from core.preprocessing.weights import read_weights
from core.progress import stage
from core.segments.centres import describe
from core.segments.names import name_clusters
from core.summary import Cluster, ColumnSummary, Estimate
from core.tables.columns import Column
from core.tables.dates import as_iso
from core.tables.table import Table

# What is forgotten keeps a trace of weight, so that a cluster with no new rows stays where it is.
_TRACE = 1e-9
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
        step = _Update(model, batch, max(options.decay, _TRACE))
    with stage("describing", 0.8, 1):
        return step.result(parent, table.n_rows, options.decay)


def _require_updatable(model: Model) -> None:
    remedy = "Send all the rows to /fit with `previous`, which keeps the ids and names too."
    params = model.summary.config["params"]
    if model.memory is None:
        detail = f"{quoted(model.summary.algorithm)} cannot learn without the old rows; "
        raise InvalidError("not_updatable", f"{detail}{listed(UPDATABLE)} can. {remedy}")
    if params.get("size_min") or params.get("size_max"):
        detail = "Size limits cannot be kept without the old rows."
        raise InvalidError("not_updatable", f"{detail} {remedy}")


class _Update:
    """Its arrays by cluster are in order of id, unless they are the assigner's own."""

    def __init__(self, model: Model, batch: Batch, decay: float) -> None:
        assert model.memory is not None
        self.old, self.memory, self.batch, self.decay = model, model.memory, batch, decay
        self.k, self.metric = model.assigner.k, model.labeller.metric
        self.before = model.assign(batch.encoded, batch.findings)
        self.weights = self._weights()
        counted = batch.encoded.kept & (self.weights > 0 if len(self.weights) else True)
        if not counted.any():
            detail = "The model sets every one of these rows apart, so there is nothing to learn."
            raise InvalidError("too_few_rows", f"{detail} /predict says why.")
        points, weights = batch.encoded.points[counted], weights_of(self.weights, counted)
        self.task = Task(points, weights, self.k, self.metric, model.summary.config["seed"])
        self.learnt = self._learn(self.before.outlier[counted])
        self.placed = self.learnt.assigner.place(batch.encoded.points)
        self.labeller = Labeller(metric=self.metric, ids=self._ids(), reach=np.zeros(self.k))
        self.heirs = self.labeller.places[self.learnt.heirs][np.argsort(model.labeller.ids)]
        labels = np.where(batch.encoded.kept, self.labeller.places[self.placed.labels], NOISE)
        self.members = Members(labels.astype(np.int32), self.weights, self.k)

    def _weights(self) -> Floats:
        name, table = self.old.summary.config["weight_column"], self.batch.table
        if name is None:
            return UNWEIGHTED
        return read_weights(table, self.old.header_of(name, table) or name)

    def _learn(self, strange: Mask) -> learning.Learnt:
        assigner, places = self.old.assigner, self.old.labeller.places
        pulls = np.maximum(self.decay * self.memory.pulls, _TRACE * self.memory.pulls.max())[places]
        assert isinstance(assigner, learning.Learner)
        _, params = resolve(FitOptions.model_validate(self.old.summary.config))
        cost = self.decay * self.memory.cost
        return learning.learn(assigner, pulls, cost, self.task, params, strange)

    def _ids(self) -> Labels:
        """Each cluster takes the id of the heaviest old one in it."""
        old, heirs = self.old.labeller, self.learnt.heirs
        lightest_first = np.argsort(self.memory.masses[old.places], kind="stable")
        matches = {int(heirs[at]): int(old.ids[at]) for at in lightest_first}
        ranks = np.argsort(np.argsort(-np.bincount(self.placed.labels, minlength=self.k)))
        return inherited_ids(matches, ranks.astype(np.int32), self.old.summary.lineage)

    def _inherited(self, old: Array | list[Any]) -> Floats:
        return learning.merged(np.asarray(old), self.heirs)

    def result(self, parent: str, rows: int, decay: float) -> Model:
        old, labels = self.old.summary, self.members.labels
        added = np.bincount(labels + 1, minlength=self.k + 1)[1:]
        sizes = added + self._inherited([cluster.size for cluster in old.clusters]).astype(int)
        memory, labeller = self._memory(), self.labeller.changed(reach=self._reach())
        after = labeller.label(self.placed, self.batch.encoded)
        clusters = self._clusters(memory, sizes, old.n_rows + rows)
        flows = Flows.between(self.before.labels, after.labels)
        facts = succession(parent, "update", self.old, clusters, flows)
        facts["warnings"] += self.batch.findings.notices + self._unsettled()
        new = {column.name: column for column in self.batch.columns}
        summary = old.changed(
            n_rows=old.n_rows + rows,
            n_noise=old.n_rows + rows - int(sizes.sum()),
            n_iter=self.learnt.n_iter,
            converged=self.learnt.converged,
            columns=[_extended(column, new.get(column.name), self.old) for column in old.columns],
            details=self._details(sizes) | {"update": {"rows": rows, "decay": decay}},
            **self._scores(memory),
            **facts,
        )
        return self.old.changed(
            summary=summary,
            assigner=self.learnt.assigner,
            labeller=labeller,
            memory=memory,
            baseline=self._baseline(labeller, after.outlier, sizes, added),
        )

    def _memory(self) -> Memory:
        assert isinstance(self.old.assigner, learning.Learner)
        old, new = (
            learning.centres_of(assigner)[np.argsort(labeller.ids)]
            for assigner, labeller in (
                (self.old.assigner, self.old.labeller),
                (self.learnt.assigner, self.labeller),
            )
        )
        gaps = np.square(self.batch.encoded.points - new[self.members.labels]).sum(axis=1)
        costs, masses = self.members.totals(gaps).T
        moved = self.decay * self.memory.pulls * np.square(old - new[self.heirs]).sum(axis=1)
        lost = (costs + self._inherited(moved)) / 2 if is_spherical(self.metric) else 0
        if not (cost := self.decay * self.memory.cost + moved.sum() + costs.sum()) < np.inf:
            detail = "The rows are so far from the centres that the inertia overflows."
            raise InvalidError("value_too_large", f"{detail} Check their units.")
        before = self._old_tallies()
        tallies = dict(self.members.tallies(self.batch.columns, before))
        return Memory(
            masses=masses + self.decay * self._inherited(self.memory.masses),
            pulls=np.maximum(masses + self.decay * self._inherited(self.memory.pulls) - lost, 0),
            cost=cost,
            tallies={name: self._added(before[name], tally) for name, tally in tallies.items()},
        )

    def _old_tallies(self) -> dict[str, Tally]:
        def implied(name: str) -> Tally:
            means = [cluster.center[name] or 0.0 for cluster in self.old.summary.clusters]
            return Tally(sums=np.column_stack([means * self.memory.masses, self.memory.masses]))

        numbers = {column.name for column in self.batch.columns if column.type == "number"}
        return {name: implied(name) for name in numbers - self.memory.tallies.keys()} | dict(
            self.memory.tallies
        )

    def _added(self, old: Tally, new: Tally) -> Tally:
        """`new` may have more levels, which follow the old ones."""
        sums, kept = new.sums.copy(), self.decay * self._inherited(old.sums)
        sums[:, : kept.shape[1] - 1] += kept[:, :-1]
        sums[:, -1] += kept[:, -1]
        return new.changed(sums=sums)

    def _reach(self) -> Floats:
        """The old reach and the new rows' own, by their weights."""
        kept, masses = self.batch.encoded.kept, self.decay * self.memory.masses
        old = self.old.labeller.reach[np.argsort(self.old.labeller.ids)]
        new = reach_of(self.members.labels[kept], self.placed.lengths[kept], self.k)
        added = self.members.totals(self.placed.lengths)[:, 1]
        total = np.maximum(self._inherited(masses) + added, 1e-300)
        return np.asarray((self._inherited(old * masses) + new * added) / total)[
            self.labeller.places
        ]

    def _clusters(self, memory: Memory, sizes: Array, rows: int) -> list[Cluster]:
        centres: dict[str, list[Any]] = {}
        for source in self.old.plan.sources:
            if tally := memory.tallies.get(source.names[0]):
                centres |= tally.centres(source.names, source.kind)
        ids, old = np.sort(self.labeller.ids).tolist(), {c.id: c for c in self.old.summary.clusters}
        # A new cluster has only new rows, so they can name it, and give the words of its texts.
        described = describe(self.batch.columns, *self.members) if set(ids) - old.keys() else []
        names = name_clusters(described, (sizes / rows).tolist())
        return [
            Cluster(
                id=id_,
                name=names[at],
                size=sizes[at],
                share=sizes[at] / rows,
                center=(
                    old[id_].center if id_ in old else {c.name: c.centres[at] for c in described}
                )
                | {name: values[at] for name, values in centres.items()},
            )
            for at, id_ in enumerate(ids)
        ]

    def _scores(self, memory: Memory) -> dict[str, Any]:
        mass, kept = memory.masses.sum(), self.batch.encoded.kept
        inertia = mass * squared_for_inertia(np.sqrt([memory.cost / mass]), self.metric)[0]
        metrics: dict[str, float | None] = {"inertia": float(inertia), "silhouette": None}
        present, labels = np.unique(self.members.labels[kept], return_inverse=True)
        if not 1 < len(present) < len(labels):
            return {"metrics": metrics, "estimated": {}}
        points = self.batch.encoded.points[kept]
        score = quick_silhouette(points, labels.astype(np.int32), self.metric, _SILHOUETTE_BUDGET)
        return {
            "metrics": metrics | {"silhouette": score.mean},
            "estimated": {"silhouette": Estimate(rows=score.rows or len(labels))},
        }

    def _details(self, sizes: Array) -> dict[str, Any]:
        assigner = self.learnt.assigner
        if isinstance(assigner, Mixture):
            return {"weights": assigner.shares[np.argsort(self.labeller.ids)].tolist()}
        if isinstance(assigner, SplitTree):
            ids = self.labeller.ids[assigner.leaf_labels].tolist()
            totals = assigner.totals(sizes[self.labeller.places]).tolist()
            nodes = [
                {"node": at, "size": totals[at]}
                | ({"children": [child, child + 1]} if child > 0 else {"cluster": ids[at]})
                for at, child in enumerate(assigner.children.tolist())
            ]
            return {"tree": nodes}
        if assigner.emphasis is None:
            return {}
        rows = assigner.emphasis[np.argsort(self.labeller.ids)]
        return {"feature_weights": list(map(self.old.plan.by_column, rows))}

    def _unsettled(self) -> list[Notice]:
        message = "The update stopped before it settled. Fit again with `previous` when you can."
        return [] if self.learnt.converged else [Notice(code="not_converged", message=message)]

    def _baseline(self, labeller: Labeller, outlier: Array, sizes: Array, added: Array) -> Baseline:
        old, rows = self.old.baseline, self.batch.table.n_rows
        mass = self.decay * old.mass + rows
        new = placement_of(
            self.old.plan,
            self.learnt.assigner,
            labeller,
            self.placed,
            self.batch.encoded.kept,
            outlier,
            sizes[labeller.places],
            old.placement.distances,
        )
        shares = np.minimum(self._inherited(old.placement.clusters.shares), 1).tolist()
        moved = old.placement.changed(clusters=old.placement.clusters.changed(shares=shares))
        known, columns = known_levels(self.old), {c.name: c for c in self.batch.columns}
        return Baseline(
            placement=moved.blended(new.changed(clusters=Shares.of(added)), rows / mass),
            columns=[
                own.blended(own.like(columns[own.name], rows, known.get(own.name, [])), rows / mass)
                for own in old.columns
            ],
            mass=mass,
        )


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
