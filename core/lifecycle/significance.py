"""Whether two samples differ in any of several shares, by enough to matter."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfc, rel_entr

from core.arrays import Floats
from core.lifecycle.baseline import Histogram, Shares


class Event(NamedTuple):
    """Something that a row may do, such as lie below 10."""

    text: str
    fitted: float
    observed: float
    fitted_rows: float
    observed_rows: float
    only_more: bool = False
    """`fitted` is an upper bound, so only a larger share is a change."""


class Verdict(NamedTuple):
    drifted: bool
    p_value: float
    effect: float
    event: Event


def judge(events: list[Event], alpha: float, min_effect: float) -> Verdict:
    """The p-values are corrected for the number of events, after Bonferroni."""
    fitted, observed, n, m, only_more = np.array([event[1:] for event in events], np.float64).T
    fitted, observed = np.minimum(fitted, 1), np.minimum(observed, 1)
    moot = (n < 1) | (m < 1) | ((only_more > 0) & (observed < fitted))
    # Cohen's h is alike for a change that is equally easy to see, in a rare share or a common one.
    effects = np.where(moot, 0, 2 * np.abs(np.arcsin(observed**0.5) - np.arcsin(fitted**0.5)))
    chances = _g_test(fitted, observed, np.maximum(n, 1), np.maximum(m, 1))
    chances = np.where(moot, 1, np.minimum(1, len(events) * chances))
    telling = (chances < alpha) & (effects >= min_effect)
    best = int(
        np.argmax(effects * telling) if telling.any() else np.lexsort((-effects, chances))[0]
    )
    return Verdict(bool(telling.any()), float(chances[best]), float(effects[best]), events[best])


def _g_test(one: Floats, other: Floats, n: Floats, m: Floats) -> Floats:
    """Two-sided, for two shares, with half a row taken off the difference for continuity."""
    pooled = np.clip((n * one + m * other) / (n + m), 1e-300, 1 - 1e-16)
    gap = np.sign(other - one) * np.maximum(np.abs(other - one) - 0.5 / n - 0.5 / m, 0)
    deviance = np.zeros(len(pooled))
    for rows, share in ((n, pooled - gap * m / (n + m)), (m, pooled + gap * n / (n + m))):
        share = np.clip(share, 0, 1)
        deviance += 2 * rows * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
    return np.asarray(erfc(np.sqrt(np.maximum(deviance, 0) / 2)))


def each_share(texts: list[str], fitted: Shares, observed: Shares) -> list[Event]:
    parts = zip(texts, fitted.shares, observed.shares, strict=True)
    return [Event(*part, fitted.rows, observed.rows) for part in parts]


def ranges(fitted: Histogram, observed: Histogram, marks: list[str]) -> list[Event]:
    """Above each edge, inside each bin, and between each pair of opposite edges.

    They show a shift, a heap or a hole, and a change of spread. `marks` spell the edges.
    """
    last = len(marks) - 1
    spans = [(low, low + 1) for low in range(last)]
    spans += [(low, last - low) for low in range(last // 2)]
    old, new = (np.cumsum(own.bins.shares).tolist() for own in (fitted, observed))
    rows = fitted.bins.rows, observed.bins.rows
    return [
        Event(f"above {mark}", max(0, 1 - old[at]), max(0, 1 - new[at]), *rows)
        for at, mark in enumerate(marks)
    ] + [
        Event(f"between {marks[a]} and {marks[b]}", old[b] - old[a], new[b] - new[a], *rows)
        for a, b in spans
    ]


def stability_index(fitted: Shares, observed: Shares) -> float | None:
    """The population stability index, with half a row added to each bin."""
    if not (fitted.rows and observed.rows):
        return None
    least = 0.5 / min(fitted.rows, observed.rows)
    old, new = np.array(fitted.shares) + least, np.array(observed.shares) + least
    return float(((new - old) * np.log(new / old)).sum())
