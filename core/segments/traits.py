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
    """Of the sampled rows, about their middle and scaled to length 1. A missing value's is 0."""
    above_mean: Mask
    """Whether each cluster's mean is above the table's."""

    def correlation(self, other: "Standing") -> float:
        """Spearman's."""
        return float(self.row_ranks.dot(other.row_ranks))

    @property
    def is_time(self) -> bool:
        _, least, most, *_ = self.column.extent
        is_year = 1800 <= least <= most <= 2200 and not _YEARS.isdisjoint(words(self.column.name))
        return self.column.type == "date" or is_year


def number_traits(
    column: Column, means: Floats, sample: Sample, sizes: list[float]
) -> tuple[list[Trait], Standing]:
    """`sizes` has each cluster's weight in the sample."""
    values, k = column.values[sample.rows], len(sizes)
    row_ranks, sums = np.zeros(len(values)), np.zeros((k + 1, 4))
    distinct = add_ranks(values, values.argsort(), sample.weights, sample.places, row_ranks, sums)
    total, _, all_offsets, _ = sums.sum(axis=0).tolist()
    spread = max(all_offsets / max(total, 1e-300), 1e-9)
    _, least, _, origin, deviation = column.extent
    ranks = sums[:k, 1] / np.maximum(sums[:k, 0], 1e-300) + 0.5
    standing = Standing(column, ranks, row_ranks, means > origin)
    can_lack = least == 0 and role_of(column.name) != "recency"
    up, down = ("late {}", "early {}") if standing.is_time else ("high {}", "low {}")
    deviation = max(deviation, 1e-300)

    def trait(size: float, mean: float, own: list[float]) -> Trait:
        known, ranks, offsets, zeros = own
        if known <= size / 2:
            return Trait((known < 0.1 * size) / 2, "missing", "missing {}")
        rank, rest = ranks / known, max(1 - known / total, 1e-9)
        delta, snug = 2 * rank / rest, 1 - offsets / known / spread
        gap = (mean - origin) / deviation / rest
        if snug > 0.4 and abs(rank) < _MIDDLE and abs(gap) < 0.6:
            return Trait(0.85 * snug * (distinct > 4), "mid", "mid {}")
        # A few wild values inflate the deviation, so clear ranks need only the mean on their side.
        if not (delta * gap > 0 and (abs(delta) >= _CLEAR_DELTA or abs(gap) > _LEAST_GAP)):
            return _NO_TRAIT
        lacks = can_lack and zeros / known >= _NEARLY_ALL
        pattern = up if delta > 0 else "no {}" if lacks else down
        return Trait(abs(delta) + 0.06 * min(abs(gap), 3), delta > 0, pattern)

    return list(map(trait, sizes, means.tolist(), sums.tolist())), standing


def level_trait(level: object, share: float, share_elsewhere: float) -> Trait:
    strength = (share - share_elsewhere) * (share >= _MOST) * (0.5 + share / 2)
    return Trait(strength, level, "{}: " + literal(str(level)))


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
