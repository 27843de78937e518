"""What can truly be said of each cluster, one column at a time.

Strength is Cliff's delta between a cluster and the other rows: it rests on ranks, so a word such
as "high" holds for most members, and not just for a mean that a few of them have pulled up.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.segments.groups import Sample
from core.segments.roles import role_of
from core.tables.columns import Column
from core.tables.names import words

_NEARLY_ALL, _MOST = 0.95, 0.6
_LEAST_GAP, _MIDDLE = 0.3, 0.15
_YEARS = frozenset("year yr ano anno annee jahr".split())


class Trait(NamedTuple):
    strength: float
    """From 0 to about 1."""
    side: object = None
    """Clusters with the same side of a column are alike in it."""
    pattern: str = ""
    """Its words, with `{}` for the column's name."""


class Standing(NamedTuple):
    """Of one column of numbers or dates."""

    column: Column
    ranks: Floats
    """Each cluster's mean rank, from 0 to 1."""
    values: Floats
    """The sampled rows' ranks, or NaN."""

    def correlation(self, other: "Standing") -> float:
        """Spearman's."""
        one, two = np.nan_to_num(self.values - 0.5), np.nan_to_num(other.values - 0.5)
        return float(one @ two) / max(float((one @ one) * (two @ two)) ** 0.5, 1e-300)

    @property
    def is_time(self) -> bool:
        _, least, most, *_ = self.column.extent
        named = bool(_YEARS.intersection(words(self.column.name)))
        return self.column.type == "date" or (named and 1800 <= least <= most <= 2200)


def number_traits(
    column: Column, means: Floats, sample: Sample, k: int
) -> tuple[list[Trait], Standing]:
    values = column.values[sample.rows]
    weights = sample.weights * ~np.isnan(values)
    codes = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(codes, weights) / max(weights.sum(), 1e-300)
    ranks = (masses.cumsum() - masses / 2)[codes]
    sizes, known = (np.bincount(sample.places, w, k + 1)[:k] for w in (sample.weights, weights))

    def mean_of(these: Floats) -> Floats:
        return np.bincount(sample.places, weights * these, k + 1)[:k] / np.maximum(known, 1e-300)

    standing = Standing(
        column, np.where(known > 0, mean_of(ranks), 0.5), np.where(weights > 0, ranks, np.nan)
    )
    rest = np.maximum(1 - known / max(weights.sum(), 1e-300), 1e-9)
    deltas = 2 * (standing.ranks - 0.5) / rest
    origin = column.extent.mean
    gaps = np.nan_to_num((means - origin) / max(column.extent.deviation, 1e-300)) / rest
    spread = max(weights @ np.abs(ranks - 0.5) / max(weights.sum(), 1e-300), 1e-9)
    snug = 1 - mean_of(np.abs(ranks - 0.5)) / spread
    can_lack = column.extent.least == 0 and role_of(column.name) != "recency"
    lacking = mean_of(1.0 * (values == 0)) * can_lack
    up, down = ("late", "early") if standing.is_time else ("high", "low")
    traits = []
    for at, (delta, gap) in enumerate(zip(deltas.tolist(), gaps.tolist(), strict=True)):
        if known[at] <= sizes[at] / 2:
            trait = Trait(float(known[at] < 0.1 * sizes[at]) / 2, "missing", "missing {}")
        elif snug[at] > 0.4 and abs(standing.ranks[at] - 0.5) < _MIDDLE and abs(gap) < 0.6:
            trait = Trait(0.85 * snug[at] * (len(masses) > 4), "mid", "mid {}")
        elif gap * np.sign(delta) > _LEAST_GAP:
            word = up if delta > 0 else "no" if lacking[at] >= _NEARLY_ALL else down
            trait = Trait(abs(delta) + 0.06 * min(abs(gap), 3), delta > 0, f"{word} {{}}")
        else:
            trait = Trait(0.0)
        traits.append(trait)
    return traits, standing


def level_trait(level: object, share: float, share_elsewhere: float) -> Trait:
    strength = (share - share_elsewhere) * (share >= _MOST) * (0.5 + share / 2)
    return Trait(strength, level, "{}: " + literal(str(level)))


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
