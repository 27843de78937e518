"""A short rule for each cluster: the conditions on a few columns that best pick out its rows.

Columns are added while they raise the F1 score on a sample, and each condition is then fitted
again given the others. The best range of a column is a maximum subarray (Dinkelbach 1967).
"""

from collections.abc import Iterator
from math import floor, log10
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Mask
from core.segments.groups import Groups, Sample
from core.segments.shapes import Condition, Rule
from core.segments.terms import Terms, containing
from core.segments.wording import cut, exact, joined
from core.tables.columns import Column
from core.tables.dates import as_iso

MOST_COLUMNS = 24
_MOST_PARTS, _MOST_LEVELS, _MOST_WORDS = 4, 5, 4
_BINS = 48
# What a further column, and a range's second end, must add to the score to earn their words.
_WORTH_A_COLUMN, _WORTH_AN_END = 0.015, 0.004
_CHECKED_CELLS, _TEXT_COST = 1e8, 40


class _Goal(NamedTuple):
    """The weights of the sampled rows that the other conditions let through."""

    hits: Floats
    misses: Floats
    wanted: float

    def score(self, met: Mask) -> float:
        return float(_f1(self.hits @ met, self.misses @ met, self.wanted))

    def among(self, met: Mask) -> "_Goal":
        return _Goal(self.hits * met, self.misses * met, self.wanted)

    def by_code(self, codes: Array, count: int) -> tuple[Array, Array]:
        """The code `count` is a missing cell's."""
        hits, misses = (np.bincount(codes, w, count + 1)[:count] for w in (self.hits, self.misses))
        return hits, misses


def _f1(hits: Array, misses: Array, wanted: float) -> Array:
    return np.asarray(2 * hits / (wanted + hits + misses))


class _Range(NamedTuple):
    column: Column
    low: float
    high: float

    def holds(self, rows: Array | slice) -> Mask:
        values = self.column.values[rows]
        return (values >= self.low) & (values <= self.high)

    def conditions(self) -> Iterator[Condition]:
        for op, end in ((">=", self.low), ("<=", self.high)):
            if np.isfinite(end):
                value = as_iso(end) if self.column.type == "date" else end
                yield Condition.model_validate(
                    {"column": self.column.name, "op": op, "value": value}
                )

    def text(self) -> str:
        name, spell = cut(self.column.name, 60), as_iso if self.column.type == "date" else exact
        if self.low == -np.inf:
            return f"{name} ≤ {spell(self.high)}"
        if self.high == np.inf:
            return f"{name} ≥ {spell(self.low)}"
        if self.low == self.high:
            return f"{name} = {spell(self.low)}"
        return f"{name} from {spell(self.low)} to {spell(self.high)}"


class _Among(NamedTuple):
    column: Column
    codes: list[int]
    negated: bool

    def holds(self, rows: Array | slice) -> Mask:
        assert self.column.levels is not None
        allowed = np.full(len(self.column.levels.keys) + 1, self.negated)
        allowed[self.codes], allowed[-1] = not self.negated, False
        return np.asarray(allowed[self.column.levels.codes[rows]])

    def conditions(self) -> Iterator[Condition]:
        assert self.column.levels is not None
        levels = [self.column.levels.labels[code] for code in self.codes]
        yield Condition(
            column=self.column.name, op="not in" if self.negated else "in", value=levels
        )

    def text(self) -> str:
        levels = joined([cut(level) for level in next(self.conditions()).value], "or")
        return f"{cut(self.column.name, 60)} is {'not ' * self.negated}{levels}"


class _Containing(NamedTuple):
    column: Column
    words: list[str]

    def holds(self, rows: Array | slice) -> Mask:
        assert self.column.texts is not None
        return containing(self.column.texts[rows], self.words)

    def conditions(self) -> Iterator[Condition]:
        yield Condition(column=self.column.name, op="contains", value=self.words)

    def text(self) -> str:
        words = joined([f"“{word}”" for word in self.words], "or")
        return f"{cut(self.column.name, 60)} contains {words}"


class _Found(NamedTuple):
    part: _Range | _Among | _Containing
    met: Mask


class _Ranges:
    def __init__(self, column: Column, sample: Sample) -> None:
        self.column, self.values = column, column.values[sample.rows]
        distinct, self.ranks = np.unique(self.values, return_inverse=True)
        self.distinct = distinct[~np.isnan(distinct)]
        self.step = max(1, len(self.distinct) // _BINS)
        self.count = -(-len(self.distinct) // self.step)
        self.bins = np.where(np.isnan(self.values), self.count, self.ranks // self.step)

    def best(self, goal: _Goal, place: int, finely: bool) -> _Found | None:
        step, codes, count = (
            (1, self.ranks, len(self.distinct)) if finely else (self.step, self.bins, self.count)
        )
        hits, misses = goal.by_code(codes, count)
        occupied = np.flatnonzero(hits + misses)
        if not hits.any():
            return None
        start, stop = _best_span(hits[occupied], misses[occupied], goal.wanted)
        low, high, firsts = -np.inf, np.inf, occupied * step
        lasts = np.minimum(firsts + step, len(self.distinct)) - 1
        if start:
            low = _roundest(self.distinct[firsts[start]], self.distinct[lasts[start - 1]], finely)
        if stop < len(occupied):
            high = _roundest(self.distinct[lasts[stop - 1]], self.distinct[firsts[stop]], finely)
        if low == -high == -np.inf:
            return None
        return _Found(_Range(self.column, low, high), (self.values >= low) & (self.values <= high))


def _best_span(hits: Array, misses: Array, wanted: float) -> tuple[int, int]:
    hits, misses = (np.concatenate([[0.0], weights.cumsum()]) for weights in (hits, misses))
    upto = _f1(hits, misses, wanted)
    onward = _f1(hits[-1] - hits, misses[-1] - misses, wanted)
    open_score = max(upto.max(), onward.max())
    is_upto = upto.max() >= onward.max()
    span = (0, int(upto.argmax())) if is_upto else (int(onward.argmax()), len(hits) - 1)
    score = open_score + _WORTH_AN_END
    while True:
        gains = (2 - score) * hits - score * misses
        stop = int((gains - np.minimum.accumulate(gains)).argmax())
        start = int(gains[: stop + 1].argmin())
        found = float(_f1(hits[stop] - hits[start], misses[stop] - misses[start], wanted))
        if found <= score:
            return span
        span, score = (start, stop), found


def _roundest(inside: float, outside: float, finely: bool) -> float:
    """The number of fewest digits from `inside` up to, and not at, `outside`."""
    inside, outside = float(inside), float(outside)
    if not finely or inside == 0:
        return inside
    coarsest = -floor(log10(max(abs(inside), abs(outside))))
    for digits in range(coarsest, coarsest + 15):
        for near in (round(inside / 2 + outside / 2, digits), round(inside, digits)):
            if min(inside, outside) <= near <= max(inside, outside) and near != outside:
                return near
    return inside


class _LevelSets:
    def __init__(self, column: Column, sample: Sample) -> None:
        assert column.levels is not None
        self.column, self.rows, self.count = column, sample.rows, len(column.levels.keys)
        self.codes = column.levels.codes[sample.rows] % (self.count + 1)

    def best(self, goal: _Goal, place: int, finely: bool) -> _Found | None:
        """The best set is a run of the levels in order of precision, named by its shorter side."""
        hits, misses = goal.by_code(self.codes, self.count)
        order = np.flatnonzero(hits + misses)
        if len(order) < 2:
            return None
        order = order[np.lexsort((-hits[order], -hits[order] / (hits + misses)[order]))]
        taken = np.arange(1, len(order))
        scores = _f1(hits[order].cumsum(), misses[order].cumsum(), goal.wanted)[:-1]
        named = np.minimum(taken, len(order) - taken)
        count = int(taken[np.argmax(scores - _WORTH_AN_END * named - (named > _MOST_LEVELS))])
        negated = count > _MOST_LEVELS or count > len(order) - count + 1
        codes = order[count:] if negated else order[:count]
        part = _Among(self.column, sorted(codes.tolist()), negated)
        return _Found(part, part.holds(self.rows))


class _WordSets(NamedTuple):
    column: Column
    terms: Terms

    def best(self, goal: _Goal, place: int, finely: bool) -> _Found | None:
        candidates = self.terms.marking(place, 20)
        held, met, words = self.terms.presence(candidates), np.zeros(len(goal.hits), np.bool_), []
        for _ in range(min(_MOST_WORDS, len(candidates))):
            scores = [goal.score(met | own) for own in held]
            if max(scores) < goal.score(met) + _WORTH_A_COLUMN:
                break
            at = int(np.argmax(scores))
            met = met | held[at]
            words.append(self.terms.words[candidates[at]])
        return _Found(_Containing(self.column, words), met) if words else None


class RuleFinder:
    def __init__(
        self, columns: list[Column], terms: dict[str, Terms], groups: Groups, sample: Sample
    ) -> None:
        self.groups, self.sample = groups, sample
        self.searches = [
            _WordSets(column, terms[column.name])
            if column.name in terms
            else (_LevelSets if column.levels else _Ranges)(column, sample)
            for column in columns[:MOST_COLUMNS]
        ]
        cost = _TEXT_COST if any(column.name in terms for column in columns) else 1
        affordable = max(len(sample.rows), int(_CHECKED_CELLS / cost / (groups.k + 1)))
        self.checked = None if len(groups.places) <= affordable else groups.sample(affordable)

    def rule(self, place: int) -> Rule | None:
        parts = [found.part for found in self._search(place)]
        if not parts:
            return None
        rows = self.checked.rows if self.checked else slice(None)
        met = np.logical_and.reduce([part.holds(rows) for part in parts])
        weights = self.checked.weights[met] if self.checked else None
        counts = np.bincount(self.groups.places[rows][met], weights, self.groups.k + 1)
        return Rule(
            text=" and ".join(part.text() for part in parts),
            conditions=[condition for part in parts for condition in part.conditions()],
            precision=counts[place] / max(counts.sum(), 1),
            coverage=min(1.0, counts[place] / self.groups.sizes[place]),
            estimated=self.checked is not None,
        )

    def _search(self, place: int) -> list[_Found]:
        hits = self.sample.weights * (self.sample.places == place)
        if not hits.any():
            return []
        goal = _Goal(hits, self.sample.weights - hits, float(hits.sum()))
        chosen: dict[int, _Found] = {}

        def met(without: int | None = None) -> Mask:
            masks = [found.met for at, found in chosen.items() if at != without]
            return np.asarray(np.logical_and.reduce([np.ones(len(hits), np.bool_), *masks]))

        for _ in range(_MOST_PARTS):
            left, best, bar = goal.among(met()), None, goal.score(met()) + _WORTH_A_COLUMN
            for at, search in enumerate(self.searches):
                found = None if at in chosen else search.best(left, place, False)
                if found and (score := left.score(found.met)) > (bar if chosen or best else 0):
                    best, bar = (at, found), score
            if best is None:
                break
            chosen[best[0]] = best[1]
            for at in reversed(list(chosen)):
                if finer := self.searches[at].best(goal.among(met(at)), place, True):
                    chosen[at] = finer
            if goal.score(met()) > 1 - _WORTH_A_COLUMN:
                break
        for at in list(chosen):
            if goal.score(met(at)) > goal.score(met()) - _WORTH_AN_END:
                del chosen[at]
        return list(chosen.values())
