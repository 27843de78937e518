"""The last pass of a fit: placing every row, and putting exact figures in place of the sample's."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from core.arrays import NOISE, UNWEIGHTED, Floats, Labels
from core.assembly import lengths_are_to_means
from core.assigners import placed_by
from core.blocks.base import Blocks, Encoder, ones_unless
from core.blocks.census import Census
from core.blocks.views import FEW_MEMBERS, View, joined_assignments, joined_views
from core.distance import is_spherical, squared_for_inertia
from core.kernels.distances import add_offsets, to_own_centre
from core.kernels.encoding import to_unit_length
from core.lifecycle.memory import Members, Memory, Tally
from core.model import Assignment, Model
from core.preprocessing.plan import Encoded, Plan
from core.segments.fitted import FittedRows
from core.segments.typed import typed_columns
from core.summary import Cluster, Estimate
from core.tables.cells import read_ids
from core.tables.columns import Column
from core.tables.table import Table


@dataclass
class _Sums:
    census: Census
    tallies: dict[str, Tally]
    squares: Floats
    """(k, 2): the weighted sum of each cluster's squared lengths, and its weight."""
    cost: float
    offsets: Floats

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.census + other.census,
            {
                name: own.changed(sums=own.sums + other.tallies[name].sums)
                for name, own in self.tallies.items()
            },
            self.squares + other.squares,
            self.cost + other.cost,
            self.offsets + other.offsets,
        )


def place_all(model: Model, blocks: Blocks, sample: View) -> tuple[Model, Census, View]:
    """`model` has the final plan and assigner, and the sample's summary."""
    placer = _Placer.of(model, sample)
    results = blocks.label(placer.place_block)
    sums, notable = next(results)
    for more, others in results:
        sums, notable = sums + more, joined_views([notable, others]).notable(placer.rare)
    view = joined_views([sample, notable]).in_order()
    return _completed(model, sums, sample.table.n_rows), sums.census, view


class _Placer(NamedTuple):
    model: Model
    like: dict[str, Tally]
    """The tallies to keep, with the sample's order of levels."""
    means: Floats | None
    """The sample's, where the assigner's lengths do not give the inertia."""
    rare: Labels

    @classmethod
    def of(cls, model: Model, sample: View) -> "_Placer":
        rows, means = FittedRows(model, *sample), None
        groups = rows.groups
        if not lengths_are_to_means(model.assigner, model.summary.metrics):
            means = np.ascontiguousarray(rows.means(rows.points(), groups.places))
            if is_spherical(model.labeller.metric):
                to_unit_length(means)
        members = Members(_without_noise(groups.places, groups.k), UNWEIGHTED, groups.k)
        like = (
            dict(members.tallies(_tallied(model, list(rows.columns.values())))) if groups.k else {}
        )
        return cls(model, like, means, np.array(groups.ids[:-1])[groups.sizes[:-1] < FEW_MEMBERS])

    def place_block(self, block: Table) -> tuple[Assignment, tuple[_Sums, View]]:
        assigner = self.model.assigner
        # A block of sorted dates may not show their order, though the sample did.
        if orders := [s.order for s in self.model.plan.sources if s.kind == "date" and s.order]:
            block.options = block.options.model_copy(update={"date_order": orders[0]})
        encoder = Encoder(self.model.plan, self.model.summary.config["weight_column"])
        parts = encoder.encoded(block, assigner.k * (assigner.kind == "mixture"))
        assignments, sums = zip(*(self._place(*part) for part in parts), strict=True)
        assignment = joined_assignments(assignments)
        if self.model.id_column is not None:
            assignment = assignment._replace(ids=read_ids(block, self.model.id_column))
        return assignment, (reduce(add, sums), View(block, assignment).notable(self.rare))

    def _place(self, part: Table, encoded: Encoded, weights: Floats) -> tuple[Assignment, _Sums]:
        model, k = self.model, self.model.assigner.k
        placed = placed_by(model.assigner, encoded.points, encoded.sparse)
        assignment = model.labeller.label(placed, encoded)
        places = np.where(
            encoded.kept, np.append(model.labeller.places, k)[placed.labels], k
        ).astype(np.int32)
        members = Members(_without_noise(places, k), weights, k)
        columns = typed_columns(model.summary.columns, part)
        tallies = members.tallies(_tallied(model, columns), self.like) if k else ()
        lengths, offsets = placed.lengths, np.zeros((k, encoded.points.shape[1]))
        if self.means is not None and k:
            lengths, own = np.empty(len(places)), np.minimum(places, k - 1)
            to_own_centre(encoded.points, self.means, own, lengths)
            lengths = np.sqrt(lengths)
            add_offsets(
                encoded.points,
                ones_unless(weights, len(own)) * (places < k),
                own,
                self.means,
                offsets,
            )
        return assignment, _Sums(
            Census.of(columns, places, weights, k + 1),
            {name: _cut_to(tally, self.like[name]) for name, tally in tallies},
            members.totals(np.square(placed.lengths)),
            members.totals(squared_for_inertia(lengths, model.labeller.metric))[:, 0].sum(),
            offsets,
        )


def _without_noise(places: Labels, k: int) -> Labels:
    return np.where(places < k, places, np.int32(NOISE))


def _tallied(model: Model, columns: list[Column]) -> list[Column]:
    """The census has the numbers' sums."""
    return [c for c in columns if c.name in model.plan.names and c.type != "number"]


def _cut_to(tally: Tally, like: Tally) -> Tally:
    """A level that the sample lacks is too rare to be a mode."""
    kept = tally.sums[:, : like.sums.shape[1] - 1]
    return like.changed(sums=np.column_stack([kept, tally.sums[:, -1]]))


def _completed(model: Model, sums: _Sums, sampled: int) -> Model:
    census, summary, (costs, masses) = sums.census, model.summary, sums.squares.T
    rows, tallies = sum(census.sizes), dict(sums.tallies)
    for source in model.plan.sources:
        if source.kind == "number" and summary.k:
            own = census.columns[source.name]
            tallies[source.name] = Tally(sums=np.column_stack([own.weighted_total, own.mass])[:-1])
    inertia = sums.cost
    if not is_spherical(model.labeller.metric):  # From the sample's means to the true ones.
        inertia -= (np.square(sums.offsets).sum(axis=1) / np.maximum(masses, 1e-300)).sum()
    memory = model.memory and Memory(masses=masses, pulls=masses, cost=inertia, tallies=tallies)
    if memory and is_spherical(model.labeller.metric):
        memory = memory.changed(pulls=np.maximum(masses - costs / 2, 0), cost=float(costs.sum()))
    estimated = dict(summary.estimated)
    for name in summary.metrics.keys() & {"silhouette", "loss"} - estimated.keys():
        estimated[name] = Estimate(rows=sampled)
    summary = summary.changed(
        n_rows=rows,
        n_noise=census.sizes[-1],
        columns=census.summarised(summary.columns),
        clusters=_clusters(model, census, tallies),
        metrics=summary.metrics | {"inertia": float(inertia) if summary.k else None},
        estimated=estimated,
    )
    baseline = model.baseline.changed(mass=rows)
    return model.changed(
        summary=summary, memory=memory, baseline=baseline, plan=_with_blanks(model.plan, census)
    )


def _clusters(model: Model, census: Census, tallies: dict[str, Tally]) -> list[Cluster]:
    centres: dict[str, list[Any]] = {}
    for source in model.plan.sources:
        if tally := tallies.get(source.names[0]):
            centres |= tally.centres(source.names, source.kind)
    return [
        cluster.changed(
            size=size,
            share=size / sum(census.sizes),
            center=cluster.center | {name: values[place] for name, values in centres.items()},
        )
        for place, (cluster, size) in enumerate(
            zip(model.summary.clusters, census.sizes, strict=False)
        )
    ]


def _with_blanks(plan: Plan, census: Census) -> Plan:
    """Predict must pass over the words that the fit passed over, also outside the sample."""
    sources = [
        source.changed(blanks=census.columns[source.name].blanks)
        if source.kind == "number" or source.kind == "date"
        else source
        for source in plan.sources
    ]
    return plan.changed(sources=sources)
