"""What a fit writes down for later: the baseline for drift, and the memory for updates."""

import numpy as np

from core.arrays import Array, Floats
from core.distance import is_spherical
from core.lifecycle.baseline import Baseline, ColumnBaseline, Placement
from core.lifecycle.memory import Members, Memory
from core.preprocessing.groups import MOST_SLOTS
from core.space import Space

UPDATABLE = ("kmeans", "minibatch_kmeans", "bisecting_kmeans", "subspace_kmeans", "gmm")


def baseline_of(space: Space, placement: Placement, rows: int) -> Baseline:
    used = [] if space.metric == "precomputed" else space.selection.used
    columns = [ColumnBaseline.of(column, rows, MOST_SLOTS - 1) for column in used]
    return Baseline(placement=placement, columns=columns, mass=rows)


def memory_of(
    space: Space, members: Members, sizes: Array, lengths: Floats, inertia: float
) -> Memory:
    """`lengths` are parallel to the members' labels."""
    masses = members.totals(lengths)[:, 1] if len(members.weights) else sizes
    pulls, cost = masses, inertia
    if is_spherical(space.metric):
        costs = members.totals(np.square(lengths))[:, 0]
        pulls, cost = np.maximum(masses - costs / 2, 0), costs.sum()
    tallied = [c for c in space.selection.used if c.type != "number" or c.absent]
    return Memory(masses=masses, pulls=pulls, cost=cost, tallies=dict(members.tallies(tallied)))
