"""Names for the kinds of array that pass between layers."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]
Points = NDArray[Any]
"""(rows, columns), C order, float32 or float64."""

Form = Literal["points", "sparse", "deferred"]
"""What an algorithm can take: only an array, texts as sparse rows too, or points on demand."""

Index = Any
"""In a kernel, a whole number of any width. Unsigned ones spare numba a check for negatives."""

NOISE = -1
UNWEIGHTED: Floats = np.empty(0)
"""Stands for a weight of 1 on every row, so that one compiled kernel serves both cases."""


def weights_of(weights: Floats, rows: Array | slice) -> Floats:
    return weights[rows] if len(weights) else weights


def unless_all(rows: Mask) -> Mask | slice:
    """An index that copies nothing where it takes every row."""
    return slice(None) if rows.all() else rows


def gapless(labels: Labels) -> Labels:
    """The labels that occur, counted from 0 in their order. Noise stays. It may be no copy."""
    present = np.zeros(labels.max(initial=0) + 2, np.bool_)
    present[labels] = True
    if present[:-1].all():
        return labels.astype(np.int32, copy=False)
    places = np.cumsum(present, dtype=np.int32) - np.int32(1)
    places[NOISE] = NOISE
    return places.take(labels)


def are_whole(values: Floats) -> bool:
    """The first tells for most measurements."""
    return all(map(float.is_integer, values.flat[:1].tolist())) and bool(
        (values == np.rint(values)).all()
    )


def or_none(weights: Floats) -> Floats | None:
    """Weights as numpy takes them."""
    return weights if len(weights) else None
