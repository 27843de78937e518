"""Rows by cluster, and samples that lose none of the clusters."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.arrays import NOISE, Array, Floats, Labels
from core.kernels.swaps import group_rows

_ENOUGH_EACH = 200
SKETCH_ROWS = 10_000
"""The sample that most charts are drawn from."""


class Sample(NamedTuple):
    rows: Array
    """Rising."""
    places: Labels
    weights: Floats
    """How many of the table's rows each one stands for."""


class Groups:
    """A group's place is its position among `ids`, which end with the noise."""

    def __init__(
        self, labels: Labels, cluster_ids: Sequence[int], stand_for: Sequence[int] | None = None
    ) -> None:
        """Where the labels are a sample's, `stand_for` has each group's size in the whole."""
        self._stand_for = stand_for
        self.ids, self.k = [*cluster_ids, NOISE], len(cluster_ids)
        place_of = np.full(max(self.ids) + 2, self.k, np.int32)
        place_of[self.ids] = np.arange(self.k + 1)
        self.places: Labels = place_of.take(labels)
        self.order, self.bounds = group_rows(self.places, self.k + 1)

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    def span(self, place: int) -> slice:
        return slice(self.bounds[place], self.bounds[place + 1])

    def members(self, place: int) -> Array:
        return self.order[self.span(place)]

    def sample(self, size: int) -> Sample:
        """At most `size` rows, or one of each group. Up to half are shared out evenly."""
        sizes, random = self.sizes, np.random.default_rng(0)
        whole = sizes if self._stand_for is None else np.array(self._stand_for)
        if len(self.places) <= size:
            weights = (whole / np.maximum(sizes, 1))[self.places]
            return Sample(np.arange(len(self.places)), self.places, weights)
        floor = np.clip(size // (2 * np.count_nonzero(sizes)), 1, _ENOUGH_EACH)
        taken = np.minimum(sizes, floor)
        taken += (sizes - taken) * max(0, size - taken.sum()) // max(1, (sizes - taken).sum())
        is_drawn = np.zeros(len(self.places), np.bool_)
        for place, (count, wanted) in enumerate(zip(sizes, taken, strict=True)):
            is_drawn[self.members(place)[random.choice(count, wanted, replace=False)]] = True
        rows = np.flatnonzero(is_drawn)
        return Sample(rows, self.places[rows], (whole / np.maximum(taken, 1))[self.places[rows]])
