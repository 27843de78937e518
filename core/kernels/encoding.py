"""Applying a preprocessing plan. A row gets the same bits alone or among millions."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Labels, Mask
from core.kernels.compiler import inlined, kernel, summing_kernel

LARGEST = 1e150
UNSEEN = -1.0
_STRETCH = 128


class Step(NamedTuple):
    """What is done to one input: a row of `steps`."""

    fill: float
    log_unit: float = 0.0
    low: float = -np.inf
    high: float = np.inf
    shift: float = 0.0
    scale: float = 1.0
    keep_above: float = -np.inf
    keep_below: float = np.inf


@inlined
def _logged(value: float, unit: float) -> float:
    return float(np.copysign(np.log1p(abs(value) / unit), value))


@kernel
def signed_log(values: Floats, unit: float) -> Floats:
    logged = np.empty(len(values))
    for row in range(len(values)):
        logged[row] = _logged(values[row], unit)
    return logged


@inlined
def _scaled(value: float, low: float, high: float, shift: float, scale: float) -> float:
    return (min(max(value, low), high) - shift) * scale


@kernel
def encode(
    inputs: Floats,
    steps: Floats,
    levels: Labels,
    shares: Floats,
    out: Floats,
    kept: Mask,
    outlying: Mask,
) -> bool:
    """From `inputs` (inputs, rows) to `out` (rows, columns). `kept` is false outside the fences.

    An input with `levels` is a level number, spread over that many columns. An unseen level gets
    each column's usual share. Any other input is filled, logged, clipped, shifted and scaled.
    A row is `outlying` if it is fenced out, or if clipping hides how wild one of its values is.
    Returns whether any row is, or any value was missing, too large, or negative under a log.
    """
    unusual = False
    for row in range(len(out)):
        kept[row], outlying[row] = True, False
    for start in range(0, len(out), _STRETCH):
        rows, column = range(np.uintp(start), np.uintp(min(len(out), start + _STRETCH))), 0
        for lane in range(len(inputs)):
            fill, unit, low, high, shift, scale, above, below = steps[lane]
            wild_below, wild_above = low - (high - low) / 2, high + (high - low) / 2
            at, slots = np.uintp(column), np.uintp(levels[lane])
            column += max(1, levels[lane])
            # One look at the whole stretch spares most values a test of their own.
            least, most = max(above, wild_below, -LARGEST), min(below, wild_above, LARGEST)
            ordinary = 0
            if not (unit or slots):
                for row in rows:
                    ordinary += (inputs[lane, row] >= least) & (inputs[lane, row] <= most)
            if ordinary == len(rows):
                for row in rows:
                    out[row, at] = _scaled(inputs[lane, row], low, high, shift, scale)
                continue
            for row in rows:
                value = inputs[lane, row]
                if not abs(value) <= LARGEST:
                    value, unusual = fill, True
                if slots:
                    for slot in range(slots):
                        share = shares[at + slot] if value == UNSEEN else value == slot
                        out[row, at + slot] = share * scale
                    continue
                if unit:
                    value, unusual = _logged(value, unit), unusual or value < 0
                if value < above or value > below:
                    kept[row], outlying[row], unusual = False, True, True
                if value < wild_below or value > wild_above:
                    outlying[row], unusual = True, True
                out[row, at] = _scaled(value, low, high, shift, scale)
    return unusual


@kernel
def project(points: Floats, origin: Floats, axes: Floats, out: Floats) -> None:
    """`(points - origin) @ axes`, summed in one order. BLAS picks its order by the batch size."""
    for row in range(len(points)):
        for axis in range(axes.shape[1]):
            out[row, axis] = 0.0
        for column in range(len(origin)):
            value = points[row, column] - origin[column]
            for axis in range(axes.shape[1]):
                out[row, axis] += value * axes[column, axis]


@summing_kernel
def to_unit_length(points: Floats) -> None:
    """In place. A row of zeros stays as it is."""
    for row in range(len(points)):
        squares = 0.0
        for column in range(points.shape[1]):
            squares += points[row, column] ** 2
        if squares > 0:
            length = np.sqrt(squares)
            for column in range(points.shape[1]):
                points[row, column] /= length


@summing_kernel
def narrow(points: Floats, origin: Floats, out: Array) -> float:
    """Write `points - origin` to `out`, and return the sum of its squares."""
    squares = 0.0
    for row in range(len(points)):
        for column in range(len(origin)):
            value = points[row, column] - origin[column]
            out[row, column] = value
            squares += value * value
    return squares
