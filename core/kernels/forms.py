"""Every form of distance, from sixteen rows to one.

A reduced distance ranks rows as the real one does and is cheaper: the square of a straight line.
It is summed in column order without fused steps, so a pair at exactly eps falls on the same side
as it does in other libraries.
"""

from typing import Any

from core.arrays import Array, Index, Points
from core.kernels.compiler import inlined
from core.kernels.lanes import (
    WIDTH,
    absolute,
    add,
    broadcast,
    divide,
    filled,
    if_less,
    load,
    multiply,
    root,
    subtract,
)

STRAIGHT, SQUARED, ARC, CITY, GIVEN = range(5)
"""SQUARED and ARC are for unit vectors. Under GIVEN, a row holds its distance to every row."""


@inlined
def term(gap: Any, form: int) -> Any:
    return absolute(gap) if form == CITY else multiply(gap, gap)


@inlined
def reduced(tile: Array, points: Points, row: Index, form: Index) -> Any:
    if form == GIVEN:
        return load(tile, row * WIDTH)
    total, columns = filled(tile, 0.0), points.shape[1]
    if form == CITY:
        for column in range(columns):
            gap = subtract(load(tile, column * WIDTH), broadcast(points, row * columns + column))
            total = add(total, absolute(gap))
        return total
    for column in range(columns):
        gap = subtract(load(tile, column * WIDTH), broadcast(points, row * columns + column))
        total = add(total, multiply(gap, gap))
    return total


@inlined
def _arc(tile: Array, squared: Any) -> Any:
    """The angle under a chord of the unit sphere: halve it twice, then sum arcsine's series."""
    zero, two, four = filled(tile, 0.0), filled(tile, 2.0), filled(tile, 4.0)
    for _ in range(2):
        rest = add(four, multiply(squared, filled(tile, -1.0)))
        squared = divide(squared, add(two, root(if_less(rest, zero, zero, rest))))
    series = zero
    for term in (63 / 2816, 35 / 1152, 15 / 336, 3 / 40, 1 / 6, 1.0):
        series = add(multiply(series, divide(squared, four)), filled(tile, term))
    return multiply(multiply(root(squared), series), four)


@inlined
def finished(tile: Array, lanes: Any, form: int) -> Any:
    """From a reduced distance to one that is proportional to the metric's own."""
    if form == STRAIGHT:
        return root(lanes)
    return _arc(tile, lanes) if form == ARC else lanes
