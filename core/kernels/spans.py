"""The range of a column's values that best picks out one cluster, by its F1 score.

That is a maximum subarray, solved again as the score rises (Dinkelbach 1967).
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Labels
from core.kernels.compiler import inlined, kernel


class Span(NamedTuple):
    """Of the codes that occur, those from `start` up to `stop`."""

    score: float
    codes: Array
    start: int
    stop: int


def tally(codes: Labels, count: int, rows: Array, hits: Floats, misses: Floats) -> Floats:
    """(count, 2): the hits and misses of `rows`, by code. The code `count` is a missing cell's."""
    out = np.zeros((count + 1, 2))
    _add_by_code(codes, rows, hits, misses, out)
    return out[:count]


@kernel
def _add_by_code(codes: Labels, rows: Array, hits: Floats, misses: Floats, out: Floats) -> None:
    for at in range(len(rows)):
        code = np.uint32(codes[np.uintp(rows[at])])
        out[code, 0] += hits[at]
        out[code, 1] += misses[at]


def best_span(tallies: Floats, wanted: float, worth: float) -> Span:
    """`wanted` is the cluster's whole weight. A second end must add `worth` to the score."""
    codes, sums = np.empty(len(tallies), np.intp), np.zeros((len(tallies) + 1, 2))
    score, count, start, stop = _search(tallies, wanted, worth, codes, sums)
    return Span(score, codes[:count], start, stop)


@inlined
def _score(sums: Floats, start: int, stop: int, wanted: float) -> float:
    hits, misses = sums[stop, 0] - sums[start, 0], sums[stop, 1] - sums[start, 1]
    score: float = 2 * hits / (wanted + hits + misses)
    return score


@kernel
def _search(
    tallies: Floats, wanted: float, worth: float, codes: Array, sums: Floats
) -> tuple[float, int, int, int]:
    count = 0
    for code in range(len(tallies)):
        codes[count] = code
        sums[count + 1, 0] = sums[count, 0] + tallies[code, 0]
        sums[count + 1, 1] = sums[count, 1] + tallies[code, 1]
        count += tallies[code, 0] + tallies[code, 1] > 0
    best, start, stop = 0.0, 0, 0
    for end in range(count + 1):
        score = _score(sums, 0, end, wanted)
        if score > best:
            best, start, stop = score, 0, end
    for end in range(count + 1):
        score = _score(sums, end, count, wanted)
        if score > best:
            best, start, stop = score, end, count
    bar = best + worth
    while True:
        first, last = _most_gainful(sums, count, bar)
        score = _score(sums, first, last, wanted)
        if score <= bar:
            return best, count, start, stop
        best, bar, start, stop = score, score, first, last


@inlined
def _most_gainful(sums: Floats, count: int, bar: float) -> tuple[int, int]:
    """If any span scores over `bar`, this one does."""
    lowest, most, low, start, stop = 0.0, 0.0, 0, 0, 0
    for end in range(count + 1):
        gain = (2 - bar) * sums[end, 0] - bar * sums[end, 1]
        if gain < lowest:
            lowest, low = gain, end
        if gain - lowest > most:
            most, start, stop = gain - lowest, low, end
    return start, stop
