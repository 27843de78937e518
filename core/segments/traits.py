"""What can truly be said of each cluster, one column at a time.

Strength is Cliff's delta between a cluster and the other rows: it rests on ranks, so a word such
as "high" holds for most members, and not just for a mean that a few of them have pulled up.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Mask
from core.kernels.columns import add_ranks
from core.segments.groups import Sample
from core.segments.roles import role_of
from core.tables.columns import Column
from core.tables.names import words

_NEARLY_ALL, _MOST = 0.95, 0.6
_LEAST_GAP, _MIDDLE, _CLEAR_DELTA = 0.3, 0.15, 0.5
_YEARS = frozenset("year yr ano anno annee jahr".split())


class Trait(NamedTuple):
    strength: float
    """From 0 to about 1."""
    side: object = None
    """Clusters with the same side of a column are alike in it."""
    pattern: str = ""
    """Its words, with `{}` for the column's name."""


_NO_TRAIT = Trait(0.0)


class Standing(NamedTuple):
    """Of one column of numbers or dates."""

    column: Column
    ranks: Floats
    """Each cluster's mean rank, from 0 to 1."""
    row_ranks: Floats
    """Of the sampled rows, about their middle. A missing value's is 0."""
    above_mean: Mask
    """Whether each cluster's mean is above the table's."""

    def correlation(self, other: "Standing") -> float:
        """Spearman's."""
        one, two = self.row_ranks, other.row_ranks
        return float(one @ two) / max(float((one @ one) * (two @ two)) ** 0.5, 1e-300)

    @property
    def is_time(self) -> bool:
        _, least, most, *_ = self.column.extent
        is_year = 1800 <= least <= most <= 2200 and not _YEARS.isdisjoint(words(self.column.name))
        return self.column.type == "date" or is_year


def number_traits(
    column: Column, means: Floats, sample: Sample, k: int
) -> tuple[list[Trait], Standing]:
    values = column.values[sample.rows]
    order = values.argsort()[: np.count_nonzero(values == values)]
    row_ranks, sums = np.zeros(len(values)), np.zeros((k + 1, 4))
    distinct = add_ranks(values, order, sample.weights, sample.places, row_ranks, sums)
    total, _, all_offsets, _ = np.maximum(sums.sum(axis=0), 1e-300).tolist()
    spread, sizes = max(all_offsets / total, 1e-9), np.bincount(sample.places, sample.weights, k)
    averages = sums[:k, 1:] / np.maximum(sums[:k, :1], 1e-300)
    _, least, _, origin, deviation = column.extent
    standing = Standing(column, averages[:, 0] + 0.5, row_ranks, means > origin)
    can_lack = least == 0 and role_of(column.name) != "recency"
    up, down = ("late", "early") if standing.is_time else ("high", "low")

    def trait(size: float, known: float, mean: float, average: list[float]) -> Trait:
        if known <= size / 2:
            return Trait((known < 0.1 * size) / 2, "missing", "missing {}")
        (rank, offset, zeros), rest = average, max(1 - known / total, 1e-9)
        delta, snug = 2 * rank / rest, 1 - offset / spread
        gap = (mean - origin) / max(deviation, 1e-300) / rest
        if snug > 0.4 and abs(rank) < _MIDDLE and abs(gap) < 0.6:
            return Trait(0.85 * snug * (distinct > 4), "mid", "mid {}")
        # A few wild values inflate the deviation, so clear ranks need only the mean on their side.
        least_gap = 0 if abs(delta) >= _CLEAR_DELTA else _LEAST_GAP
        if not np.sign(delta) * gap > least_gap:
            return _NO_TRAIT
        word = up if delta > 0 else "no" if can_lack and zeros >= _NEARLY_ALL else down
        return Trait(abs(delta) + 0.06 * min(abs(gap), 3), delta > 0, f"{word} {{}}")

    lists = (part.tolist() for part in (sizes, sums[:k, 0], means, averages))
    return list(map(trait, *lists)), standing


def level_trait(level: object, share: float, share_elsewhere: float) -> Trait:
    strength = (share - share_elsewhere) * (share >= _MOST) * (0.5 + share / 2)
    return Trait(strength, level, "{}: " + literal(str(level)))


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
