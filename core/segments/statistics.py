"""One column's figures in each cluster, beside those of the whole table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Floats, are_whole, or_none, weights_of
from core.kernels.columns import moments
from core.preprocessing.statistics import quantiles
from core.segments.groups import Groups
from core.segments.shapes import Level, Stats
from core.segments.terms import Terms
from core.tables.columns import Column
from core.tables.dates import as_iso

MOST_LEVELS, MOST_TERMS = 20, 10
_QUARTILES = [0.25, 0.5, 0.75]
_SPREAD = ("mean", "min", "q1", "median", "q3", "max")
_WITHOUT_QUARTILES = ("mean", "min", "max")


class Figures(NamedTuple):
    overall: Stats
    by_place: dict[int, Stats]


def figures(
    column: Column,
    groups: Groups,
    places: Sequence[int],
    weights: Floats,
    terms: Terms | None,
    quartiles: bool,
) -> Figures:
    if column.type not in ("category", "text", "vector"):
        return _of_numbers(column, groups, places, weights, quartiles)
    describer = _Levels(column, weights) if column.levels else _Counts(column)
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
    def __init__(self, column: Column) -> None:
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
        codes, counts = self.levels.codes, self.levels.counts
        masses = self._tally(codes, weights) if len(weights) else np.array(counts)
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


def _of_numbers(
    column: Column, groups: Groups, places: Sequence[int], weights: Floats, quartiles: bool
) -> Figures:
    values, weights = column.values.take(groups.order), weights_of(weights, groups.order)
    found = {
        place: _measured(column, values[span], weights_of(weights, span), quartiles)
        for place, span in zip(places, map(groups.span, places), strict=True)
    }
    overall = _measured(column, values, weights, quartiles)
    if not overall["count"]:
        return Figures(Stats(**overall), {place: Stats(**own) for place, own in found.items()})
    least, total = overall["min"], overall["total"]
    _, mean, deviation = moments(values, weights, least, overall["max"])
    # Refunds leave a total its meaning. A column that is often negative has no shares.
    adds_up = quartiles and total > 0 and overall["q1"] >= 0 and column.type == "number"
    adds_up = adds_up and (least >= 0 or -values[values < 0].sum() < 0.25 * total)
    for own in [*found.values(), overall]:
        if own["count"] and deviation > 0 and own is not overall:
            own["difference"] = (own["mean"] - mean) / deviation
        if own["count"] and adds_up:
            own["share_of_total"] = own["total"] / total
    return Figures(_stats(column, overall), {at: _stats(column, own) for at, own in found.items()})


def _measured(column: Column, values: Floats, weights: Floats, quartiles: bool) -> dict[str, Any]:
    size, total = len(values), float(values.sum())
    if np.isnan(total):
        present = ~np.isnan(values)
        values, weights = values[present], weights_of(weights, present)
        total = float(values.sum())
    found: dict[str, Any] = {"count": len(values), "missing": size - len(values)}
    if not len(values):
        return found
    middle = quantiles(values, weights, _QUARTILES) if quartiles else []
    spread = [values.min(), *middle, values.max()]
    shares = weights if weights.any() else None
    mean = total / len(values) if shares is None else np.average(values, weights=shares)
    mean = min(max(mean, spread[0]), spread[-1])
    if column.type == "longitude" and spread[-1] - spread[0] > 180:
        mean = np.angle(np.average(np.exp(1j * np.radians(values)), weights=shares), deg=True)
    keys = _SPREAD if quartiles else _WITHOUT_QUARTILES
    return found | {"total": total} | dict(zip(keys, map(float, [mean, *spread]), strict=True))


def _stats(column: Column, found: dict[str, Any]) -> Stats:
    if column.type != "number":
        found.pop("total", None)
    if column.type == "date" and found["count"]:
        timed = not are_whole(column.sample)
        found |= {
            key: as_iso(found[key] if timed else round(found[key]))
            for key in found.keys() & _SPREAD
        }
    return Stats(**found)
