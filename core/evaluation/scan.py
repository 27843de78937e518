"""Quick k-means solutions for many k on one sample, and what can be asked of each."""

from functools import cache
from operator import attrgetter

import numpy as np

from core.algorithms.centres.lloyd import Rows, Solution, lloyd, rank
from core.algorithms.centres.moves import bisect, loosen
from core.algorithms.centres.search import find_basin, fresh_descent
from core.algorithms.pacing import quiet
from core.arrays import Array, Floats, Labels, or_none
from core.distance import WITH_MEANS, Metric, is_spherical
from core.evaluation.blurring import blurred
from core.evaluation.partition import Partition
from core.evaluation.silhouette import quick_silhouette
from core.kernels.precision import centred
from core.space import Space, distinct_rows

_SAMPLE_ROWS = 5000
_GIVEN_ROWS, _GIVEN_COLUMNS = 1500, 30
_SILHOUETTE_BUDGET = 2.5e8
STABLE = 0.8
# Resamples come in rounds, until it is clear on which side of STABLE the mean lies.
_RESAMPLES, _MOST_RESAMPLES = 4, 48
_FAIR_TRIAL, _HOPELESS = 12, 0.5
_SMALL_K = 12
_FEW_RECORDS, _TELLS_APART = 20, 0.9
_CLUSTERS_PER_STEP = 10


class Scan:
    """Each answer is computed when first asked for, and depends only on the rows, k and seed.

    The clusters are those of `points`. How well they stand apart is measured in `judged`.
    """

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        metric: Metric,
        seed: int,
        judged: Floats | None = None,
    ) -> None:
        self.points, self.metric, self.seed = points, metric, seed
        self.judged = points if judged is None else judged
        self.is_blurred = self.judged is not points
        spherical = is_spherical(metric)
        self.rows = Rows(centred(points, spherical).points, weights, spherical)
        self.solution = cache(self._solution)
        self.silhouette = cache(self._silhouette)
        self.stability = cache(self._stability)
        self.scatter = cache(self._scatter)

    def most_clusters(self, wanted: int) -> int:
        """As many as have a silhouette: fewer than the rows, and no more than the distinct ones."""
        return min(
            wanted, len(self.points) - 1, distinct_rows(self.rows.points.astype(float), wanted)
        )

    def prepare(self, ks: list[int]) -> None:
        self.rows.run_searches(max(ks), self.silhouette, ks)

    def _solution(self, k: int) -> Solution:
        return _best_of(
            self.rows, k, 3 if k <= _SMALL_K else 1, np.random.default_rng([self.seed, k])
        )

    def _silhouette(self, k: int) -> float:
        solution = self.solution(k)
        if k == 1 or not solution.masses.all():
            return 0.0
        return quick_silhouette(self.judged, solution.labels, self.metric, _SILHOUETTE_BUDGET).mean

    def smallest_share(self, k: int) -> float:
        return float(np.bincount(self.solution(k).labels, minlength=k).min() / len(self.points))

    def bend(self, k: int) -> float:
        """How many times more the k-th cluster saves than the next one would.

        Among many clusters one step can do so by chance, so several to each side must too.
        """
        bends = []
        for span in {1, max(1, k // _CLUSTERS_PER_STEP)}:
            ks = (k - span, k, min(k + span, len(self.points)))
            before, at, after = (self.solution(n).inertia for n in ks)
            if k >= _SMALL_K:  # A single try at more clusters may do worse than halving a few.
                savings = bisect(self.rows, self.solution(k), np.random.default_rng(self.seed))[2]
                after = min(after, at - np.sort(savings)[-span:].sum())
            bends.append(_bend(before, at, after))
            if self.is_blurred:
                bends.append(_bend(*map(self.scatter, ks)))
        return min(bends)

    def _scatter(self, k: int) -> float:
        """The judged rows' squared distances to the means of their clusters."""
        solution = self.solution(k)
        if not self.is_blurred:
            return float(solution.gaps.sum())
        return float(Partition.of_members(self.judged, solution.labels, "euclidean").gaps.sum())

    def _stability(self, k: int) -> tuple[float, float]:
        """The mean adjusted Rand index against bootstrap refits, and its standard error."""
        points, weights, spherical = self.rows

        def refit(turn: int) -> Labels:
            random = np.random.default_rng([self.seed, k, turn])
            times = np.bincount(
                random.integers(len(points), size=len(points)), minlength=len(points)
            )
            drawn = np.flatnonzero(times)
            resample = Rows(
                points[drawn],
                times[drawn].astype(float) * (weights[drawn] if len(weights) else 1.0),
                spherical,
            )
            other = loosen(resample, _best_of(resample, k, 5, random))
            return rank(points, other.centres)[0]

        def refits(done: int) -> list[Labels]:
            turns = range(done + 1, done + _RESAMPLES + 1)
            return self.rows.run_searches(k, refit, turns)

        first = refits(0)
        scores = [adjusted_rand(self.solution(k).labels, other) for other in first]
        if max(scores) < _HOPELESS:
            return _mean_and_error(scores)
        with quiet():
            start = find_basin(self.rows, k, np.random.default_rng(self.seed))
        own = lloyd(self.rows, start, 300, 0.0).labels
        scores = [adjusted_rand(own, other) for other in first]
        while True:
            scores += [adjusted_rand(own, other) for other in refits(len(scores))]
            mean, error = _mean_and_error(scores)
            clear = abs(mean - STABLE) > 2 * error and len(scores) >= _FAIR_TRIAL
            if clear or len(scores) >= _MOST_RESAMPLES:
                return mean, error


def scan_of(space: Space, seed: int, k: int) -> tuple[Array, Scan]:
    """k-means solutions up to k, whatever the metric, and the table's rows that they are for."""
    given = space.metric == "precomputed"
    rows, points, weights = space.sample(max(_GIVEN_ROWS if given else _SAMPLE_ROWS, 4 * k), seed)
    metric = space.metric if space.metric in WITH_MEANS else "euclidean"
    points = _coordinates(points) if given else points
    if copies := _copied_records(space, rows, points, k):
        firsts, originals = copies
        rows, points = rows[firsts], points[firsts]
        weights = np.bincount(originals, or_none(weights)).astype(float)
    return rows, Scan(points, weights, metric, seed, blurred(space, rows, points, seed))


def _copied_records(
    space: Space, rows: Array, points: Floats, k: int
) -> tuple[Array, Array] | None:
    """Where most records come several times, as after a join: their first rows, and each row's.

    Copies would pass for perfect clusters. Rows that agree by chance, as ratings do, differ from
    copies in that no one column tells them all apart.
    """
    used = space.selection.used
    if len(used) == 1 or len(np.unique(points[:, 0])) > len(points) / 2:
        return None
    numbers = [column for column in used if column.type in ("number", "latitude")]
    finest = max((len(np.unique(column.values[rows])) for column in numbers), default=0)
    if not _FEW_RECORDS < finest <= len(points) / 2:
        return None
    _, firsts, originals, counts = np.unique(
        points, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    are_copies = np.median(counts) >= 2 and finest >= _TELLS_APART * len(firsts)
    return (firsts, originals) if are_copies and len(firsts) > k else None


def _coordinates(apart: Floats) -> Floats:
    """Places that lie about that far apart, by classical scaling."""
    products = -np.square(apart / (apart.max() or 1.0)) / 2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(products)
    count = int(np.clip(np.count_nonzero(spreads > spreads[-1] / 100), 1, _GIVEN_COLUMNS))
    places = axes[:, -count:] * np.sqrt(np.maximum(spreads[-count:], 0))
    return np.ascontiguousarray(places[apart.argmin(axis=1)])  # Repeated rows stay identical.


def _bend(before: float, at: float, after: float) -> float:
    return (before - at) / max(at - after, 1e-9 * before, 1e-300)


def _mean_and_error(scores: list[float]) -> tuple[float, float]:
    return float(np.mean(scores)), float(np.std(scores, ddof=1) / len(scores) ** 0.5)


def _best_of(rows: Rows, k: int, tries: int, random: np.random.Generator) -> Solution:
    found = (fresh_descent(rows, k, random).solution for _ in range(tries))
    return min(found, key=attrgetter("inertia"))


def adjusted_rand(one: Labels, other: Labels) -> float:
    def pairs(labels: Labels) -> float:
        sparse = labels.max() > 16 * len(labels)
        sizes = (np.unique(labels, return_counts=True)[1] if sparse else np.bincount(labels)) * 1.0
        return float((sizes * (sizes - 1)).sum() / 2)

    in_one, in_other, in_both = pairs(one), pairs(other), pairs(one * (other.max() + 1) + other)
    expected = in_one * in_other / max(len(one) * (len(one) - 1) / 2, 1)
    room = (in_one + in_other) / 2 - expected
    return (in_both - expected) / room if room else 1.0
