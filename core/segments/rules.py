"""A short rule for each cluster: the conditions on a few columns that best pick out its rows.

Columns are added while they raise the F1 score on a sample, and each condition is then fitted
again given the others.
"""

from math import floor, log10
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Labels, Mask
from core.kernels.spans import Span, best_span, tally
from core.segments.conditions import Among, Containing, Range
from core.segments.groups import Groups, Sample
from core.segments.shapes import Rule
from core.segments.terms import Terms
from core.tables.columns import Column

MOST_COLUMNS = 24
_MOST_PARTS, _MOST_LEVELS, _MOST_WORDS = 4, 5, 4
_BINS = 48
# What a further column, and a range's second end, must add to the score to earn their words.
_WORTH_A_COLUMN, _WORTH_AN_END = 0.015, 0.004
_CHECKED_CELLS, _TEXT_COST = 1e8, 40


class _Goal(NamedTuple):
    """One cluster, among the sampled rows that the other conditions let through."""

    place: int
    wanted: float
    """The cluster's whole weight."""
    one_row: float
    """A little more than one sampled row can add to the score."""
    rows: Array
    hits: Floats
    misses: Floats

    def score(self, met: Mask) -> float:
        own = met.take(self.rows)
        return float(_f1(self.hits @ own, self.misses @ own, self.wanted))

    def among(self, met: Mask) -> "_Goal":
        own = np.flatnonzero(met.take(self.rows))
        return self._replace(rows=self.rows[own], hits=self.hits[own], misses=self.misses[own])

    def by_code(self, codes: Labels, count: int) -> Floats:
        return tally(codes, count, self.rows, self.hits, self.misses)

    def span(self, codes: Labels, count: int) -> Span:
        return best_span(self.by_code(codes, count), self.wanted, max(_WORTH_AN_END, self.one_row))


def _f1(hits: Array, misses: Array, wanted: float) -> Array:
    return np.asarray(2 * hits / (wanted + hits + misses))


class _Found(NamedTuple):
    part: Range | Among | Containing
    met: Mask


class _Ranges:
    def __init__(self, column: Column, sample: Sample) -> None:
        self.column, self.values = column, column.values[sample.rows]
        distinct, ranks = np.unique(self.values, return_inverse=True)
        self.distinct, self.ranks = distinct[~np.isnan(distinct)], ranks.astype(np.int32)
        step = max(1, len(self.distinct) // _BINS)
        self.count = -(-len(self.distinct) // step)
        self.bins = np.where(np.isnan(self.values), self.count, self.ranks // step)

    def promise(self, goal: _Goal) -> float:
        return goal.span(self.bins, self.count).score

    def best(self, goal: _Goal) -> _Found | None:
        _, ranks, start, stop = goal.span(self.ranks, len(self.distinct))
        if stop - start in (0, len(ranks)):
            return None

        def end(inside: int, outside: int) -> float:
            return _roundest(*self.distinct[ranks[[inside, outside]]].tolist())

        low = end(start, start - 1) if start else -np.inf
        high = end(stop - 1, stop) if stop < len(ranks) else np.inf
        return _Found(Range(self.column, low, high), (self.values >= low) & (self.values <= high))


def _roundest(inside: float, outside: float) -> float:
    """The number of fewest digits from `inside` up to, and not at, `outside`."""
    coarsest = -floor(log10(max(abs(inside), abs(outside)))) - 1
    for digits in range(coarsest, coarsest + 16):
        for near in (round(inside / 2 + outside / 2, digits), round(inside, digits)):
            if min(inside, outside) <= near <= max(inside, outside) and near != outside:
                return near
    return inside


class _LevelSets:
    def __init__(self, column: Column, sample: Sample) -> None:
        assert column.levels is not None
        self.column, self.rows, self.count = column, sample.rows, len(column.levels.keys)
        codes = column.levels.codes.take(sample.rows)
        self.codes = np.where(codes < 0, self.count, codes)

    def promise(self, goal: _Goal) -> float:
        return self._choose(goal)[0]

    def best(self, goal: _Goal) -> _Found | None:
        part = self._choose(goal)[1]
        return part and _Found(part, part.holds(self.rows))

    def _choose(self, goal: _Goal) -> tuple[float, Among | None]:
        """The best set is a run of the levels in order of precision, named by its shorter side."""
        hits, misses = goal.by_code(self.codes, self.count).T
        order = np.flatnonzero(hits + misses)
        if len(order) < 2:
            return 0.0, None
        order = order[np.lexsort((-hits[order], -hits[order] / (hits + misses)[order]))]
        taken = np.arange(1, len(order))
        scores = _f1(hits[order].cumsum(), misses[order].cumsum(), goal.wanted)[:-1]
        named = np.minimum(taken, len(order) - taken)
        count = int(taken[np.argmax(scores - _WORTH_AN_END * named - (named > _MOST_LEVELS))])
        negated = count > _MOST_LEVELS or count > len(order) - count + 1
        codes = order[count:] if negated else order[:count]
        return float(scores[count - 1]), Among(self.column, sorted(codes.tolist()), negated)


class _WordSets:
    def __init__(self, column: Column, terms: Terms) -> None:
        self.column, self.terms = column, terms

    def promise(self, goal: _Goal) -> float:
        return self._choose(goal)[0]

    def best(self, goal: _Goal) -> _Found | None:
        chosen = self._choose(goal)[1]
        words = [self.terms.words[term] for term in chosen]
        return _Found(Containing(self.column, words), self.terms.any_of(chosen)) if words else None

    def _choose(self, goal: _Goal) -> tuple[float, list[int]]:
        """Each word is the one that adds most, by the rows that no earlier word has reached."""
        candidates = self.terms.marking(goal.place)
        holders = self.terms.holders[candidates]
        left = np.zeros((holders.shape[1], 2))
        left[goal.rows, 0], left[goal.rows, 1] = goal.hits, goal.misses
        score, reached, chosen = 0.0, np.zeros(2), list[int]()
        for _ in range(min(_MOST_WORDS, len(candidates))):
            tallies = reached + holders @ left
            scores = _f1(tallies[:, 0], tallies[:, 1], goal.wanted)
            if scores[at := int(scores.argmax())] < score + _WORTH_A_COLUMN:
                break
            score, reached = float(scores[at]), tallies[at]
            chosen.append(candidates[at])
            left[self.terms.rows_with(candidates[at])] = 0
        return score, chosen


class RuleFinder:
    def __init__(
        self, columns: list[Column], terms: dict[str, Terms], groups: Groups, sample: Sample
    ) -> None:
        self.groups, self.sample = groups, sample
        self.searches: list[_Ranges | _LevelSets | _WordSets] = [
            _WordSets(column, terms[column.name])
            if column.name in terms
            else _LevelSets(column, sample)
            if column.levels
            else _Ranges(column, sample)
            for column in columns[:MOST_COLUMNS]
        ]
        cost = _TEXT_COST if any(column.name in terms for column in columns) else 1
        affordable = max(len(sample.rows), int(_CHECKED_CELLS / cost / (groups.k + 1)))
        self.checked = None if len(groups.places) <= affordable else groups.sample(affordable)
        self.check_work = 4 * cost * min(len(groups.places), affordable)

    def rule(self, place: int) -> Rule | None:
        parts = [found.part for found in self._search(place)]
        if not parts:
            return None
        rows = self.checked.rows if self.checked else slice(None)
        met = np.flatnonzero(parts[0].holds(rows))
        for part in parts[1:]:
            met = met.compress(part.holds(self.checked.rows[met] if self.checked else met))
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
        one_row, rows = min(0.05, 0.8 / np.count_nonzero(hits)), np.arange(len(hits))
        goal = _Goal(place, float(hits.sum()), one_row, rows, hits, self.sample.weights - hits)
        worth, chosen = max(_WORTH_A_COLUMN, one_row), dict[int, _Found]()

        def met(without: int | None = None) -> Mask:
            masks = [found.met for at, found in chosen.items() if at != without]
            return np.asarray(np.logical_and.reduce([rows >= 0, *masks]))

        while len(chosen) < min(_MOST_PARTS, len(self.searches)):
            bar = goal.score(passed := met()) + worth
            if bar > 1 and chosen:
                break
            left = goal.among(passed)
            promises = {
                at: s.promise(left) for at, s in enumerate(self.searches) if at not in chosen
            }
            best = max(promises, key=promises.__getitem__)
            found = self.searches[best].best(left)
            if found is None or (chosen and goal.score(passed & found.met) < bar):
                break
            earlier, chosen[best] = list(chosen), found
            for at in earlier:
                chosen[at] = self.searches[at].best(goal.among(met(at))) or chosen[at]
        for at in list(chosen):
            if goal.score(met(at)) > goal.score(met()) - _WORTH_AN_END:
                del chosen[at]
        return list(chosen.values())
