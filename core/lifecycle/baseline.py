"""What the fitted rows were like, as shares in a few bins. It holds no row.

Numbers are binned on a sample of a few thousand, so a baseline costs the same for any table.
"""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from core.arrays import Array, Floats
from core.plain import Plain, require
from core.tables.cells import sample_rows
from core.tables.columns import Column

SAMPLE_ROWS = 4000
_MOST_BINS, _FEWEST_IN_A_BIN = 20, 10
_TAIL = 0.01
_DIRECTIONS = 6

Share = Annotated[float, Field(ge=0, le=1.000001)]


class Shares(Plain):
    shares: list[Share]
    rows: float = Field(ge=0, le=1e18)
    """How many rows they were measured on."""

    @classmethod
    def of(cls, counts: Array | list[float], rows: float | None = None) -> "Shares":
        total = float(np.sum(counts)) if rows is None else rows
        return cls(shares=np.divide(counts, max(total, 1e-300)).tolist(), rows=total)

    def blended(self, other: "Shares", weight: float) -> "Shares":
        """`other` gets this share of the weight."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        shares = (1 - weight) * np.array(self.shares) + weight * np.array(other.shares)
        rows = 1 / ((1 - weight) ** 2 / self.rows + weight**2 / other.rows)
        return Shares(shares=np.minimum(shares, 1).tolist(), rows=rows)


class Histogram(Plain):
    edges: list[float]
    bins: Shares

    @model_validator(mode="after")
    def _check(self) -> "Histogram":
        require(len(self.bins.shares) == len(self.edges) + 1 <= 2 * _MOST_BINS, "bins differ")
        require(self.edges == sorted(self.edges), "edges are out of order")
        return self

    @classmethod
    def of(cls, ordered: Floats, beyond: tuple[float, ...] = ()) -> "Histogram":
        """Each edge lies halfway between two values, so that rounding moves no row across it."""
        n = len(ordered)
        marks = ordered[_last_in_each_bin(n)] if n else ordered
        cuts = ordered.searchsorted(marks, "right")
        cuts = np.where(cuts < n, cuts, ordered.searchsorted(marks))
        cuts = cuts[cuts > 0]
        edges = sorted({*((ordered[cuts - 1] + ordered[cuts]) / 2).tolist(), *beyond})
        return cls(edges=edges, bins=_binned(ordered, edges))

    def like(self, ordered: Floats) -> "Histogram":
        return Histogram(edges=self.edges, bins=_binned(ordered, self.edges))

    def blended(self, other: "Histogram", weight: float) -> "Histogram":
        return Histogram(edges=self.edges, bins=self.bins.blended(other.bins, weight))


@lru_cache(16)
def _last_in_each_bin(n: int) -> Array:
    bins = max(2, min(_MOST_BINS, n // _FEWEST_IN_A_BIN))
    tails = [int(_TAIL * n), n - int(_TAIL * n)] if _TAIL * n >= _FEWEST_IN_A_BIN else []
    return np.array([place - 1 for place in (*(n * at // bins for at in range(1, bins)), *tails)])


def _binned(ordered: Floats, edges: list[float]) -> Shares:
    ends = ordered.searchsorted([-np.inf, *edges, np.inf])
    ends[-1] = len(ordered)
    return Shares.of(ends[1:] - ends[:-1], len(ordered))


class ColumnBaseline(Plain):
    name: str
    missing: Shares
    histograms: list[Histogram] = Field(default_factory=list)
    """Of a number's values, a text's length, or a vector's extent in a few directions."""
    keys: list[str] = Field(default_factory=list)
    labels: list[str] = Field(default_factory=list)
    levels: Shares | None = None
    """The share of each key, and last the share of levels that the fit did not see."""

    @model_validator(mode="after")
    def _check(self) -> "ColumnBaseline":
        size = len(self.levels.shares) if self.levels else 1
        require(len(self.keys) == len(self.labels) == size - 1, "levels differ")
        require(len(self.missing.shares) == 1, "missing shares differ")
        return self

    @classmethod
    def of(cls, column: Column, rows: int, most_levels: int) -> "ColumnBaseline":
        missing = Shares.of([column.absent], rows)
        if column.levels is None:
            beyond = () if column.type in ("text", "vector") else _just_beyond(column)
            histograms = [Histogram.of(values, beyond) for values in _measures(column, True)]
            return cls(name=column.name, missing=missing, histograms=histograms)
        _, keys, labels, counts = column.levels
        # New rows bring unseen levels as often as the fit saw a level just once (Good and Turing).
        levels = Shares.of([*counts[:most_levels], counts.count(1)], sum(counts))
        return cls(
            name=column.name,
            missing=missing,
            keys=keys[:most_levels],
            labels=list(map(str, labels[:most_levels])),
            levels=levels,
        )

    def like(
        self, column: Column, rows: int, known: list[str], sampled: bool = False
    ) -> "ColumnBaseline":
        """The same bins, filled from other rows. `known` is every level that the fit saw."""
        found: dict[str, object] = {"missing": Shares.of([column.absent], rows)}
        if column.levels is None:
            pairs = zip(self.histograms, _measures(column, sampled), strict=False)
            found["histograms"] = [histogram.like(values) for histogram, values in pairs]
        else:
            counts = dict(zip(column.levels.keys, column.levels.counts, strict=True))
            unseen = sum(counts[key] for key in counts.keys() - known)
            seen = [counts.get(key, 0) for key in self.keys]
            found["levels"] = Shares.of([*seen, unseen], sum(counts.values()))
        return self.model_copy(update=found)

    def blended(self, other: "ColumnBaseline", weight: float) -> "ColumnBaseline":
        pairs = zip(self.histograms, other.histograms, strict=False)
        parts = {
            "missing": self.missing.blended(other.missing, weight),
            "histograms": [own.blended(new, weight) for own, new in pairs],
            "levels": self.levels and other.levels and self.levels.blended(other.levels, weight),
        }
        return self.model_copy(update=parts)


def _just_beyond(column: Column) -> tuple[float, float]:
    _, least, most, *_ = column.extent
    room = 1e-3 * (most - least)
    return least - room, most + room


def _measures(column: Column, sampled: bool) -> list[Floats]:
    """Each in rising order."""
    if column.texts is not None:
        lengths = column.texts.str.len_chars().drop_nulls().to_numpy().astype(np.float64)
        return [np.sort(lengths[sample_rows(len(lengths), SAMPLE_ROWS)] if sampled else lengths)]
    values = column.values
    if column.type != "vector":
        return [column.sample if sampled else np.sort(values[~np.isnan(values)])]
    values = values[sample_rows(len(values), SAMPLE_ROWS)] if sampled else values
    width = values.shape[1]
    # Cosine waves are orthogonal, and unlike random directions they are the same in every release.
    waves = np.cos(np.outer(np.arange(width) + 0.5, np.arange(_DIRECTIONS)) * np.pi / width)
    return list(np.sort((values[~np.isnan(values).any(axis=1)] @ waves[:, :width]).T))


class Placement(Plain):
    """How the rows lay among the clusters."""

    clusters: Shares
    """Of the rows in any cluster, in order of id."""
    mean_distance: float | None
    outlier_rate: Share
    distances: Histogram | None
    """As far as new rows of the same kind may lie: a model fits its own rows best."""
    outliers: Shares
    """Likewise, the outlier rate that such rows may have."""

    @model_validator(mode="after")
    def _check(self) -> "Placement":
        require(len(self.outliers.shares) == 1, "outlier shares differ")
        return self

    def blended(self, other: "Placement", weight: float) -> "Placement":
        old, new = self.mean_distance, other.mean_distance
        both = (
            self.distances and other.distances and self.distances.blended(other.distances, weight)
        )
        return Placement(
            clusters=self.clusters.blended(other.clusters, weight),
            mean_distance=old if old is None or new is None else old + weight * (new - old),
            outlier_rate=(1 - weight) * self.outlier_rate + weight * other.outlier_rate,
            distances=both,
            outliers=self.outliers.blended(other.outliers, weight),
        )


class Baseline(Plain):
    placement: Placement
    columns: list[ColumnBaseline]
    mass: float = Field(gt=0, le=1e18)
    """The number of rows behind it, less what updates have let fade."""
