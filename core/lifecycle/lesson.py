"""What one batch of rows teaches a model: its assigner, and the sums that it keeps."""

from typing import Any

import numpy as np

from core.algorithms.base import Task
from core.algorithms.registry import resolve
from core.arrays import NOISE, UNWEIGHTED, Array, Floats, Labels, Mask, unless_all, weights_of
from core.distance import is_spherical
from core.errors import InvalidError
from core.evaluation.outliers import reach_of
from core.evaluation.partition import Partition
from core.kernels.pool import run_each
from core.lifecycle import learning
from core.lifecycle.baseline import Baseline, ColumnBaseline, Shares
from core.lifecycle.batches import Batch, known_levels
from core.lifecycle.inheritance import inherited_ids
from core.lifecycle.memory import Members, Memory, Tally
from core.lifecycle.placement import placement_of
from core.model import Labeller, Model
from core.options import FitOptions
from core.preprocessing.weights import read_weights

# What is forgotten keeps a trace of weight, so that a cluster with no new rows stays where it is.
_TRACE = 1e-9


class Lesson:
    """Its arrays by cluster are in order of id, unless they are the assigner's own."""

    def __init__(self, model: Model, batch: Batch, decay: float) -> None:
        assert model.memory is not None
        self.old, self._old_memory, self.batch = model, model.memory, batch
        self.decay = max(decay, _TRACE)
        self.k, self.metric = model.assigner.k, model.labeller.metric
        self.before = model.assign(batch.encoded, batch.findings)
        self.weights = self._weights()
        counted = batch.encoded.kept & (self.weights > 0 if len(self.weights) else True)
        if not counted.any():
            detail = "The model sets every one of these rows apart, so there is nothing to learn."
            raise InvalidError("too_few_rows", f"{detail} /predict says why.")
        rows = unless_all(counted)
        points, weights = batch.encoded.points[rows], weights_of(self.weights, rows)
        self.task = Task(points, weights, self.k, self.metric, model.summary.config["seed"])
        self.learnt = self._learn(self.before.outlier[rows])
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
        old_pulls = self._old_memory.pulls
        pulls = np.maximum(self.decay * old_pulls, _TRACE * old_pulls.max())[places]
        assert isinstance(assigner, learning.Learner)
        _, params = resolve(FitOptions.model_validate(self.old.summary.config))
        cost = self.decay * self._old_memory.cost
        return learning.learn(assigner, pulls, cost, self.task, params, strange)

    def _ids(self) -> Labels:
        """Each cluster takes the id of the heaviest old one in it."""
        old, heirs = self.old.labeller, self.learnt.heirs
        lightest_first = np.argsort(self._old_memory.masses[old.places], kind="stable")
        matches = {int(heirs[at]): int(old.ids[at]) for at in lightest_first}
        ranks = np.argsort(np.argsort(-np.bincount(self.placed.labels, minlength=self.k)))
        return inherited_ids(matches, ranks.astype(np.int32), self.old.summary.lineage)

    def inherited(self, old: Array | list[Any]) -> Floats:
        """Sums by old cluster, as sums by new cluster."""
        return learning.merged(np.asarray(old), self.heirs)

    def memory(self) -> Memory:
        assert isinstance(self.old.assigner, learning.Learner)
        old, new = (
            learning.centres_of(assigner)[np.argsort(labeller.ids)]
            for assigner, labeller in (
                (self.old.assigner, self.old.labeller),
                (self.learnt.assigner, self.labeller),
            )
        )
        own = np.maximum(self.members.labels, 0)
        gaps = Partition(self.batch.encoded.points, own, self.metric).gaps_to(new)
        costs, masses = self.members.totals(gaps).T
        moved = self.decay * self._old_memory.pulls * np.square(old - new[self.heirs]).sum(axis=1)
        lost = (costs + self.inherited(moved)) / 2 if is_spherical(self.metric) else 0
        cost = self.decay * self._old_memory.cost + moved.sum() + costs.sum()
        if not np.isfinite(cost):
            detail = "The rows are so far from the centres that the inertia overflows."
            raise InvalidError("value_too_large", f"{detail} Check their units.")
        before = self._old_tallies()
        tallies = dict(self.members.tallies(self.batch.columns, before))
        return Memory(
            masses=masses + self.decay * self.inherited(self._old_memory.masses),
            pulls=np.maximum(
                masses + self.decay * self.inherited(self._old_memory.pulls) - lost, 0
            ),
            cost=cost,
            tallies={name: self._added(before[name], tally) for name, tally in tallies.items()},
        )

    def _old_tallies(self) -> dict[str, Tally]:
        def implied(name: str) -> Tally:
            means = [cluster.center[name] or 0.0 for cluster in self.old.summary.clusters]
            return Tally(
                sums=np.column_stack([means * self._old_memory.masses, self._old_memory.masses])
            )

        numbers = {column.name for column in self.batch.columns if column.type == "number"}
        stored = self._old_memory.tallies
        return {name: implied(name) for name in numbers - stored.keys()} | stored

    def _added(self, old: Tally, new: Tally) -> Tally:
        """`new` may have more levels, which follow the old ones."""
        sums, kept = new.sums.copy(), self.decay * self.inherited(old.sums)
        sums[:, : kept.shape[1] - 1] += kept[:, :-1]
        sums[:, -1] += kept[:, -1]
        return new.changed(sums=sums)

    def reach(self) -> Floats:
        """The old reach and the new rows' own, by their weights."""
        kept, masses = self.batch.encoded.kept, self.decay * self._old_memory.masses
        old = self.old.labeller.reach[np.argsort(self.old.labeller.ids)]
        new = reach_of(self.members.labels[kept], self.placed.lengths[kept], self.k)
        added = self.members.totals(self.placed.lengths)[:, 1]
        total = np.maximum(self.inherited(masses) + added, 1e-300)
        blended: Floats = (self.inherited(old * masses) + new * added) / total
        return blended[self.labeller.places]

    def baseline(self, labeller: Labeller, outlier: Array, sizes: Array, added: Array) -> Baseline:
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
        shares = np.minimum(self.inherited(old.placement.clusters.shares), 1).tolist()
        moved = old.placement.changed(clusters=old.placement.clusters.changed(shares=shares))
        known, columns = known_levels(self.old), {c.name: c for c in self.batch.columns}

        def blended(own: ColumnBaseline) -> ColumnBaseline:
            like = own.like(columns[own.name], rows, known.get(own.name, []), sampled=True)
            return own.blended(like, rows / mass)

        return Baseline(
            placement=moved.blended(new.changed(clusters=Shares.of(added)), rows / mass),
            columns=run_each(blended, old.columns, 64 * rows * len(old.columns)),
            mass=mass,
        )
