"""One column's figures in each cluster, beside those of the whole table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Floats, or_none, weights_of
from core.kernels.columns import moments
from core.preprocessing.statistics import quantiles
from core.segments.groups import Groups
from core.segments.shapes import Level, Stats
from core.segments.terms import Terms
from core.tables.columns import Column
from core.tables.dates import as_iso

MOST_LEVELS, MOST_TERMS = 20, 10
_QUARTILES = [0.25, 0.5, 0.75]


class Figures(NamedTuple):
    overall: Stats
    by_place: dict[int, Stats]


def figures(
    column: Column, groups: Groups, places: Sequence[int], weights: Floats, terms: Terms | None
) -> Figures:
    kind = _Levels if column.levels else _Counts if column.type in ("text", "vector") else _Numbers
    describer = kind(column, weights)
    found = {place: describer.stats(groups.members(place)) for place in places}
    overall = describer.stats(slice(None))
    if terms is None:
        return Figures(overall, found)
    for place in places:
        words = _words(terms, terms.marking(place, MOST_TERMS), terms.counts_in(place), place)
        found[place] = found[place].model_copy(update={"terms": words})
    commonest = np.argsort(-terms.totals, kind="stable")[:MOST_TERMS].tolist()
    words = _words(terms, commonest, terms.totals, slice(None))
    return Figures(overall.model_copy(update={"terms": words}), found)


def _words(terms: Terms, chosen: list[int], counts: Floats, places: int | slice) -> list[Level]:
    size, whole = terms.sizes[places].sum(), terms.sizes.sum()
    return [
        Level(
            value=terms.words[term],
            count=round(counts[term]),
            share=min(1.0, counts[term] / size),
            lift=counts[term] / size / (terms.totals[term] / whole),
        )
        for term in chosen
    ]


class _Counts:
    def __init__(self, column: Column, weights: Floats) -> None:
        texts = column.texts
        self.absent: Array = (
            np.asarray(np.isnan(column.values).any(axis=1))
            if texts is None
            else texts.is_null().to_numpy()
        )

    def stats(self, rows: Array | slice) -> Stats:
        absent = self.absent[rows]
        return Stats(count=int((~absent).sum()), missing=int(absent.sum()))


class _Levels:
    def __init__(self, column: Column, weights: Floats) -> None:
        assert column.levels is not None
        self.levels, self.weights = column.levels, weights
        masses = self._tally(self.levels.codes, weights)
        self.usual = masses / max(masses.sum(), 1e-300)

    def _tally(self, codes: Array, weights: Floats) -> Array:
        return np.bincount(codes + 1, or_none(weights), len(self.levels.keys) + 1)[1:]

    def stats(self, rows: Array | slice) -> Stats:
        codes = self.levels.codes[rows]
        masses = counts = self._tally(codes, self.weights[:0])
        if len(self.weights):
            masses = self._tally(codes, self.weights[rows])
        shares, present = masses / max(masses.sum(), 1e-300), np.flatnonzero(masses)
        levels = [
            Level(
                value=self.levels.labels[code],
                count=counts[code],
                share=shares[code],
                lift=shares[code] / self.usual[code],
            )
            for code in present[np.argsort(-masses[present], kind="stable")[:MOST_LEVELS]]
        ]
        count = int(counts.sum())
        mode = levels[0].value if levels else None
        return Stats(count=count, missing=len(codes) - count, mode=mode, levels=levels)


class _Numbers:
    def __init__(self, column: Column, weights: Floats) -> None:
        self.column, self.weights = column, weights
        count, least, most, self.mean, self.deviation = column.extent
        if len(weights) and count:
            _, self.mean, self.deviation = moments(column.values, weights, least, most)
        self.total = float((np.nansum if column.absent else np.sum)(column.values))
        # Refunds leave a total its meaning. A column that is often negative has no shares.
        self.adds_up = self.total > 0 and (
            least >= 0 or -np.nansum(np.minimum(column.values, 0)) < 0.25 * self.total
        )

    def stats(self, rows: Array | slice) -> Stats:
        values, weights = self.column.values[rows], weights_of(self.weights, rows)
        size = len(values)
        if self.column.absent:
            present = ~np.isnan(values)
            values, weights = values[present], weights_of(weights, present)
        found: dict[str, Any] = {"count": len(values), "missing": size - len(values)}
        if not len(values):
            return Stats(**found)
        least, most, total = float(values.min()), float(values.max()), float(values.sum())
        mean = np.average(values, weights=weights) if weights.any() else total / len(values)
        q1, median, q3 = quantiles(values, weights, _QUARTILES)
        mean = float(np.clip(mean, least, most))
        spread = {"mean": mean, "min": least, "q1": q1, "median": median, "q3": q3, "max": most}
        if self.deviation > 0 and not isinstance(rows, slice):
            found["difference"] = (mean - self.mean) / self.deviation
        if self.column.type == "date":
            return Stats(**found | {key: self._date(day) for key, day in spread.items()})
        if self.column.type == "longitude" and most - least > 180:
            east = np.average(np.exp(1j * np.radians(values)), weights=_usable(weights))
            spread["mean"] = float(np.degrees(np.angle(east)))
        if self.column.type == "number":
            found |= {"total": total} | (
                {"share_of_total": total / self.total} if self.adds_up else {}
            )
        return Stats(**found | spread)

    def _date(self, day: float) -> str:
        return as_iso(day if (self.column.sample % 1).any() else round(day))


def _usable(weights: Floats) -> Floats | None:
    return weights if weights.any() else None
