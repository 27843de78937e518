"""The default k-means search: find the best basin on a sample, then finish on all rows.

Effort follows doubt. Clusters that stand apart take one descent. Otherwise restarts and breaths
follow, and solutions that the sample cannot tell apart compete again on a larger one.
"""

from functools import partial
from operator import attrgetter

import numpy as np

from core.algorithms.centres.lloyd import Rows, Solution, lloyd, measure, rank
from core.algorithms.centres.moves import (
    INHALES,
    Optimum,
    Random,
    breathe,
    descend,
    loosen,
    stands_apart,
)
from core.algorithms.centres.sampling import coreset, uniform_sample
from core.algorithms.centres.starts import plus_plus
from core.arrays import Points
from core.progress import advance

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTRE = 4096, 128
_SEEDING_ROWS, _SEEDING_ROWS_PER_CENTRE = 1024, 32
_FEW_CLUSTERS = 8
_MOST_RESTART_WORK = 2e10
_MOST_RIVALS = 8
_RESTART_PAIRS = 3
_PLAYOFF_GAIN = 3e-6
_PROGRESS = 2e-4
# Restarts, and then fruitless breaths, may each cost this much work plus this many full passes.
_FREE_WORK, _FREE_PASSES = 1e9, 4
_PASSES_PER_DESCENT, _PASSES_PER_BREATH = 30, 15

_inertia = attrgetter("inertia")


def find_basin(rows: Rows, k: int, random: Random) -> Points:
    """Centres from which Lloyd's algorithm reaches a very good optimum in a few steps."""
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTRE * k)
    budget = _FREE_WORK + _FREE_PASSES * len(rows.points) * rows.work(k)
    start = seeds(rows, k, random)
    if k == 1:
        return start
    if len(rows.points) <= 2 * size:
        small = len(rows.points) <= _SEEDING_ROWS
        # On few rows, three times the breaths gain only about 0.03% of the inertia.
        patience, kept = (k, _MOST_RIVALS) if small else (3 * k, 1)
        best = _explore(rows, start, budget, patience, random)[:kept]
        return min((loosen(rows, one) for one in best), key=_inertia).centres
    rough = measure(rows, start)
    sample = coreset(rows, rough, size, random)
    advance(0.2)
    rivals = _rivals(sample, _explore(sample, start, budget, 2 + k // 8, random), _MOST_RIVALS)
    while len(rivals) > 1:
        advance(1 - 0.5 * len(rivals) / _MOST_RIVALS)
        size *= 8 if k <= _FEW_CLUSTERS else 16
        sample = coreset(rows, rough, size, random)
        rivals = _play_off(sample, rivals, sample is rows, random)
    return rivals[0].centres


def seeds(rows: Rows, k: int, random: Random) -> Points:
    """k-means++ and a few steps, on a small sample."""
    few = uniform_sample(rows, max(_SEEDING_ROWS, _SEEDING_ROWS_PER_CENTRE * k), random)
    return lloyd(few, plus_plus(few, k, random), 3, 0.0).centres


def fresh_descent(rows: Rows, k: int, random: Random) -> Optimum:
    return descend(rows, seeds(rows, k, random), random)


def _explore(
    rows: Rows, start: Points, budget: float, patience: int, random: Random
) -> list[Solution]:
    k = len(start)
    optima = [descend(rows, start, random)]
    if (
        len(rows.points) > _SEEDING_ROWS
        and optima[0].firm
        and stands_apart(rows, optima[0].solution)
    ):
        return [optima[0].solution]
    work = len(rows.points) * rows.work(k)
    for _ in range(int(min(_RESTART_PAIRS, budget / (work * _PASSES_PER_DESCENT)))):
        optima += rows.run_searches(k, partial(fresh_descent, rows, k), random.spawn(2))
        best, firm = min(optima, key=lambda optimum: optimum.solution.inertia)
        times_found = sum(_same(best, optimum.solution) for optimum in optima)
        if times_found >= (3 if firm else 5):
            return [best]
    patience = int(min(patience, max(1, budget / (work * _PASSES_PER_BREATH))))
    return _breathe_on(rows, [optimum.solution for optimum in optima], patience, random)


def _breathe_on(rows: Rows, seen: list[Solution], patience: int, random: Random) -> list[Solution]:
    """Breathe from the best solution until `patience` rounds in a row bring nothing."""
    best, failures = min(seen, key=_inertia), 0
    breathers = list(zip(INHALES, random.spawn(2), strict=True))

    def breath(origin: Solution, turn: int) -> Solution:
        return breathe(rows, origin, *breathers[turn])

    while failures < patience:
        breathed = rows.run_searches(len(best.centres), partial(breath, best), range(2))
        seen = sorted(seen + breathed, key=_inertia)
        failures = 0 if seen[0].inertia < best.inertia * (1 - _PROGRESS) else failures + 1
        # One of each inertia, so that returns to the best optimum do not crowd out the others.
        unit = _PROGRESS / 10 * seen[0].inertia or 1.0
        seen = list({round(one.inertia / unit): one for one in reversed(seen)}.values())[::-1]
        best, seen = seen[0], seen[: 4 * _MOST_RIVALS]
    return seen


def _play_off(rows: Rows, rivals: list[Solution], last: bool, random: Random) -> list[Solution]:
    k = len(rivals[0].centres)
    work = len(rows.points) * rows.work(k) * _PASSES_PER_DESCENT

    def polished(starts: list[Points]) -> list[Solution]:
        return rows.run_searches(
            k, lambda start: lloyd(rows, start, 300, _PLAYOFF_GAIN, hasty=True), starts
        )

    seen = polished([rival.centres for rival in rivals])
    if last:
        return [min(seen, key=_inertia)]
    # Where many optima tie, as in a cloud with no groups, the best shows only on a large sample.
    if (
        k > _FEW_CLUSTERS
        and work < _MOST_RESTART_WORK
        and len(_rivals(rows, seen, _MOST_RIVALS)) > _MOST_RIVALS // 2
    ):
        seen += polished([seeds(rows, k, random) for _ in range(2 * _MOST_RIVALS)])
    left = _rivals(rows, seen, len(rivals) // 2)
    return _rivals(rows, _breathe_on(rows, left, 3, random), len(left)) if len(left) > 2 else left


def _rivals(sample: Rows, solutions: list[Solution], most: int) -> list[Solution]:
    """The best solution, and the different ones that it beats by no more than sampling noise."""
    best, *others = sorted(solutions, key=_inertia)
    rivals = [best]
    for other in others:
        if len(rivals) == most or not len(sample.weights):
            break
        noise = np.sqrt(np.square(sample.weights * (other.gaps - best.gaps)).sum())
        if other.inertia - best.inertia < 3 * noise and not any(_same(other, r) for r in rivals):
            rivals.append(other)
    return rivals


def _same(one: Solution, other: Solution) -> bool:
    """Whether the centres lie within about a seventh of a cluster's spread of each other."""
    _, gaps, _ = rank(one.centres, other.centres)
    return bool((gaps * one.masses).sum() <= 0.02 * other.inertia / one.centres.shape[1])
