"""Passes over one column of numbers, in which NaN is a missing value."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Labels
from core.kernels.compiler import kernel, summing_kernel
from core.kernels.distances import weight_at


class Extent(NamedTuple):
    count: int  # type: ignore[assignment]
    least: float
    most: float
    mean: float
    deviation: float


def extent_of(values: Array) -> Extent:
    flat = values.reshape(-1)
    least = float(np.fmin.reduce(flat, initial=np.inf))
    most = float(np.fmax.reduce(flat, initial=-np.inf))
    mass, mean, deviation = moments(flat, np.empty(0), least, most)
    return Extent(int(mass), least, most, mean, deviation)


def read_only(values: Array) -> Floats:
    """A view of one kind, since numba compiles anew for arrays that may be written."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view


def moments(
    values: Array, weights: Floats, least: float, most: float
) -> tuple[float, float, float]:
    """The weight of the values that are present, their mean and their standard deviation."""
    return _moments(read_only(values), weights, least, most - least if most > least else 1.0)


@summing_kernel
def _moments(
    values: Floats, weights: Floats, origin: float, unit: float
) -> tuple[float, float, float]:
    mass = total = squares = 0.0
    for row in range(len(values)):
        weight = weight_at(weights, row) if values[row] == values[row] else 0.0
        mass += weight
        total += weight * (values[row] - origin) if weight > 0 else 0.0
    mean, per_unit = origin + total / mass, 1 / max(unit, 1e-300)
    for row in range(len(values)):
        gap = (values[row] - mean) * per_unit if values[row] == values[row] else 0.0
        squares += weight_at(weights, row) * gap * gap
    return mass, mean, np.sqrt(squares / mass) / per_unit


@kernel
def add_by_label(
    values: Floats, weights: Floats, labels: Labels, origin: float, out: Floats
) -> None:
    """Add to `out` (k, 2) each label's weighted sum of `values - origin`, and its weight."""
    coming = labels[0]
    for row in range(len(values)):
        label, coming = coming, labels[np.uintp(min(row + 1, len(values) - 1))]
        if label >= 0 and values[row] == values[row]:
            weight = weight_at(weights, row)
            out[np.uint32(label), 0] += weight * (values[row] - origin)
            out[np.uint32(label), 1] += weight


def extremes_by_label(values: Array, labels: Labels, k: int) -> Floats:
    """(2, k): each label's least value and its most."""
    out = np.repeat([[np.inf], [-np.inf]], k, axis=1)
    _widen_by_label(read_only(values), labels, out)
    return out


@kernel
def _widen_by_label(values: Floats, labels: Labels, out: Floats) -> None:
    for row in range(len(values)):
        label = np.uint32(labels[row])
        if values[row] < out[0, label]:
            out[0, label] = values[row]
        if values[row] > out[1, label]:
            out[1, label] = values[row]


@kernel
def add_ranks(
    values: Floats, order: Array, weights: Floats, labels: Labels, ranks: Floats, out: Floats
) -> int:
    """Rank the rows that `order` sorts by value, by their weight and from -1/2 to 1/2.

    Adds to `out` (labels, 4) the weight, and the weighted ranks, their sizes and the zeros.
    `ranks` gets them scaled to length 1. Returns the number of distinct values.
    """
    total = below = squares = 0.0
    start = distinct = present = 0
    for row in order:
        if values[row] == values[row]:
            total, present = total + weights[row], present + 1
    while start < present:
        stop, tied = start, 0.0
        while stop < present and values[order[stop]] == values[order[start]]:
            stop, tied = stop + 1, tied + weights[order[stop]]
        rank = (below + tied / 2) / max(total, 1e-300) - 0.5
        for place in range(start, stop):
            row = order[place]
            label, weight = labels[row], weights[row]
            ranks[row] = rank if weight > 0 else 0.0
            squares += ranks[row] * ranks[row]
            out[label, 0] += weight
            out[label, 1] += weight * rank
            out[label, 2] += weight * abs(rank)
            out[label, 3] += weight * (values[row] == 0)
        start, below, distinct = stop, below + tied, distinct + 1
    for row in range(len(ranks)):
        ranks[row] /= max(np.sqrt(squares), 1e-300)
    return distinct


def first_seen(hashes: Array) -> tuple[Array, Labels]:
    """The row where each distinct hash first stands, and each row's place among those."""
    # Only the pages that are touched take memory, and they are few where the values are.
    slots = np.zeros(2 << len(hashes).bit_length(), np.int32)
    firsts, places = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int32)
    hashes = hashes.view()
    hashes.flags.writeable = False
    return firsts[: _number_hashes(hashes, slots, firsts, places)], places


@kernel
def _number_hashes(hashes: Array, slots: Labels, firsts: Array, places: Labels) -> int:
    count, mask = 0, len(slots) - 1
    for row in range(len(hashes)):
        slot = np.int64(hashes[row]) & mask
        while slots[slot] and hashes[firsts[slots[slot] - 1]] != hashes[row]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            firsts[count] = row
            count += 1
            slots[slot] = count
        places[row] = slots[slot] - 1
    return count
