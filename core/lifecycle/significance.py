"""Whether two samples differ in any of several shares, by enough to matter."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.special import erfc, rel_entr

from core.arrays import Floats
from core.lifecycle.baseline import Histogram, Shares


class Events(NamedTuple):
    """Things that a row may do, such as lie below 10, and the share of the rows that do each."""

    words: Callable[[int], str]
    """For one of them, by its place. Few are ever told of."""
    fitted: list[float]
    observed: list[float]
    fitted_rows: float
    observed_rows: float
    only_more: bool = False
    """`fitted` are upper bounds, so only a larger share is a change."""


class Verdict(NamedTuple):
    """With the event that decided it."""

    drifted: bool
    p_value: float
    effect: float
    events: Events
    place: int


def judge(checks: list[list[Events]], alpha: float, min_effect: float) -> list[Verdict | None]:
    """A check's p-values are corrected for the number of its events, after Bonferroni."""
    kinds = [events for check in checks for events in check]
    counts = [len(events.fitted) for events in kinds]
    fitted = np.minimum([share for events in kinds for share in events.fitted], 1)
    observed = np.minimum([share for events in kinds for share in events.observed], 1)
    about = [(events.fitted_rows, events.observed_rows, events.only_more) for events in kinds]
    n, m, only_more = np.repeat(about, counts, axis=0).T
    sizes = [sum(len(events.fitted) for events in check) for check in checks]
    moot = (n < 1) | (m < 1) | ((only_more > 0) & (observed < fitted))
    # Cohen's h is alike for a change that is equally easy to see, in a rare share or a common one.
    effects = np.where(moot, 0, 2 * np.abs(np.arcsin(observed**0.5) - np.arcsin(fitted**0.5)))
    chances = _g_test(fitted, observed, np.maximum(n, 1), np.maximum(m, 1))
    chances = np.where(moot, 1, np.minimum(1, np.repeat(sizes, sizes) * chances))
    telling = (chances < alpha) & (effects >= min_effect)
    # In each check: the largest of the changes that count, or else the least likely by chance.
    owners = np.repeat(np.arange(len(checks)), sizes)
    order = np.lexsort((-effects, np.where(telling, -1, chances), owners))
    ends = np.cumsum(counts)

    def verdict(best: int) -> Verdict:
        kind = ends.searchsorted(best, "right")
        found = bool(telling[best]), float(chances[best]), float(effects[best])
        return Verdict(*found, kinds[kind], int(best - ends[kind] + counts[kind]))

    spans = zip(accumulate(sizes), sizes, strict=True)
    return [verdict(order[end - size]) if size else None for end, size in spans]


def _g_test(one: Floats, other: Floats, n: Floats, m: Floats) -> Floats:
    """Two-sided, for two shares, with half a row taken off the difference for continuity."""
    pooled = np.clip((n * one + m * other) / (n + m), 1e-300, 1 - 1e-16)
    gap = np.sign(other - one) * np.maximum(np.abs(other - one) - 0.5 / n - 0.5 / m, 0)
    deviance = np.zeros(len(pooled))
    for rows, share in ((n, pooled - gap * m / (n + m)), (m, pooled + gap * n / (n + m))):
        share = np.clip(share, 0, 1)
        deviance += 2 * rows * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
    return np.asarray(erfc(np.sqrt(np.maximum(deviance, 0) / 2)))


def each_share(texts: list[str], fitted: Shares, observed: Shares, first: int = 0) -> Events:
    """The shares from `first` on, one for each text."""
    old, new = (own.shares[first : first + len(texts)] for own in (fitted, observed))
    return Events(texts.__getitem__, old, new, fitted.rows, observed.rows)


def above(fitted: Histogram, observed: Histogram, mark: Callable[[float], str]) -> Events:
    """Above each edge, which `mark` spells. They show a shift."""
    edges, bins = fitted.edges, (fitted.bins, observed.bins)
    old, new = ([max(0.0, 1 - below) for below in accumulate(own.shares[:-1])] for own in bins)
    return Events(lambda at: f"above {mark(edges[at])}", old, new, bins[0].rows, bins[1].rows)


def between(fitted: Histogram, observed: Histogram, mark: Callable[[float], str]) -> Events:
    """In each bin, which shows a heap or a hole, and between opposite edges, for the spread."""
    edges, last = fitted.edges, len(fitted.edges) - 1
    spans = [(low, low + 1) for low in range(last)]
    spans += [(low, last - low) for low in range(last // 2)]
    sums = (list(accumulate(own.bins.shares)) for own in (fitted, observed))
    old, new = ([below[high] - below[low] for low, high in spans] for below in sums)

    def words(at: int) -> str:
        return f"between {mark(edges[spans[at][0]])} and {mark(edges[spans[at][1]])}"

    return Events(words, old, new, fitted.bins.rows, observed.bins.rows)


def stability_index(fitted: Shares, observed: Shares) -> float | None:
    """The population stability index, with half a row added to each bin."""
    if not (fitted.rows and observed.rows):
        return None
    least = 0.5 / min(fitted.rows, observed.rows)
    old, new = np.array(fitted.shares) + least, np.array(observed.shares) + least
    return float(((new - old) * np.log(new / old)).sum())
