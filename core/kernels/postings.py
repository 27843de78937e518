"""Cosine distances between sparse unit rows, from the list of rows that hold each column.

Columns run from the rarest, and every product is subtracted in that order, so a pair gets the same
bits from either side. The few common columns hold most of the work and little of the length, so
they are left for the pairs that they could still bring near (Bayardo, Ma and Srikant 2007).
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Labels
from core.kernels.compiler import inlined, kernel

# Fetching one row's common columns costs as much as this many steps along a list.
_FETCH = 32
_ROUNDING = 1e-9


class Lists(NamedTuple):
    starts: Labels
    places: Labels
    values: Floats


@kernel
def subtract_products(queries: Lists, postings: Lists, out: Floats) -> None:
    for query in range(len(out)):
        _subtract(queries, query, postings, out[query])


@inlined
def _subtract(queries: Lists, query: int, postings: Lists, gaps: Floats) -> None:
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        column, value = queries.places[entry], queries.values[entry]
        for at in range(np.uintp(postings.starts[column]), np.uintp(postings.starts[column + 1])):
            gaps[np.uint32(postings.places[at])] -= value * postings.values[at]


@kernel
def complete(
    queries: Lists, postings: Lists, rows: Lists, lengths: Floats, limits: Floats, out: Floats
) -> None:
    """Subtract the common columns' products, wherever the result could be within a query's limit.

    `lengths` are those of `rows`. All three lists hold the common columns alone.
    """
    spread, near = np.zeros(len(postings.starts) - 1), np.empty(len(lengths), np.uint32)
    for query in range(len(out)):
        gaps, entries = out[query], range(queries.starts[query], queries.starts[query + 1])
        squares, steps, limit, count = 0.0, 0, limits[query] + _ROUNDING, 0
        for entry in entries:
            column, value = queries.places[entry], queries.values[entry]
            squares += value * value
            steps += postings.starts[column + 1] - postings.starts[column]
            limit = np.inf if value < 0 else limit  # Then a gap may also grow.
        length = np.sqrt(squares)
        for row in range(len(lengths)):
            if gaps[row] - length * lengths[row] <= limit:
                near[count], count = row, count + 1
        if count * (_FETCH + len(rows.values) // len(lengths)) >= steps:
            _subtract(queries, query, postings, gaps)
            continue
        for entry in entries:
            spread[queries.places[entry]] = queries.values[entry]
        for row in near[:count]:
            gap = gaps[row]
            for at in range(np.uintp(rows.starts[row]), np.uintp(rows.starts[row + 1])):
                gap -= spread[np.uint32(rows.places[at])] * rows.values[at]
            gaps[row] = gap
        for entry in entries:
            spread[queries.places[entry]] = 0.0
