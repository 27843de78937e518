"""Splitting and merging clusters: the moves that take k-means out of a local optimum."""

import numpy as np

from core.arrays import Array, Floats, Labels, Points
from core.kernels.compiler import kernel, summing_kernel
from core.kernels.distances import weight_at

_TINY = 1e-300


@kernel
def group_rows(labels: Labels, k: int) -> tuple[Array, Array]:
    """Row numbers in order of label, and the k + 1 places where the labels begin."""
    bounds, order = np.empty(k + 2, np.intp), np.empty(len(labels), np.intp)
    for cluster in range(k + 2):
        bounds[cluster] = 0
    for label in labels:
        bounds[label + 2] += 1
    for cluster in range(2, k + 2):
        bounds[cluster] += bounds[cluster - 1]
    for row, label in enumerate(labels):
        order[bounds[label + 1]] = row
        bounds[label + 1] += 1
    return order, bounds[: k + 1]


@summing_kernel
def _pull(
    points: Points, weights: Floats, members: Array, centre: Array, axis: Array, cut: float
) -> float:
    """Replace `axis` by the mean offset of the members past `cut` on it. Returns their weight."""
    columns, zero, mass = len(centre), points.dtype.type(0), 0.0
    pulled = np.empty(columns, points.dtype)
    for column in range(columns):
        pulled[column] = zero
    for member in members:
        row, along = np.uintp(member), zero
        for column in range(columns):
            along += (points[row, column] - centre[column]) * axis[column]
        weight = weight_at(weights, row) * (along > cut)
        mass += weight
        for column in range(columns):
            pulled[column] += points.dtype.type(weight) * (points[row, column] - centre[column])
    for column in range(columns):
        axis[column] = pulled[column] / max(mass, _TINY)
    return mass


@kernel
def bisect_all(
    points: Points,
    weights: Floats,
    labels: Labels,
    gaps: Array,
    centres: Points,
    masses: Floats,
    targets: Floats,
    steps: int,
) -> tuple[Points, Floats, Floats]:
    """Cut each cluster in two, by `steps` of 2-means. Returns 2k centres and masses, k savings.

    The first cut goes through the centre, facing the member at which the cluster's running cost
    passes its target. Cluster j's halves are j and k + j.
    """
    k, columns = centres.shape
    order, bounds = group_rows(labels, k)
    halves, half_masses = np.empty((2 * k, columns), points.dtype), np.empty(2 * k)
    savings, axis = np.empty(k), np.empty(columns, points.dtype)
    for cluster in range(k):
        members, centre = order[bounds[cluster] : bounds[cluster + 1]], centres[cluster]
        facing, left = 0, targets[cluster]
        for member in members:
            facing, left = member, left - weight_at(weights, member) * gaps[member]
            if left < 0:
                break
        for column in range(columns):
            axis[column] = points[facing, column] - centre[column]
        near = far = lever = length = 0.0
        for _ in range(steps):
            near = _pull(points, weights, members, centre, axis, length * (1 - lever) / 2)
            far = max(masses[cluster] - near, 0.0)
            lever, length = near / far if far > 1e-9 * near else 0.0, 0.0
            for offset in axis:
                length += np.float64(offset) ** 2
        for column in range(columns):
            halves[cluster, column] = centre[column] - lever * axis[column]
            halves[k + cluster, column] = centre[column] + axis[column]
        half_masses[cluster], half_masses[k + cluster] = far, near
        savings[cluster] = length * lever * masses[cluster]
    return halves, half_masses, savings


@summing_kernel
def _cheapest_partner(centres: Points, masses: Floats, one: int, count: int) -> tuple[int, float]:
    partner, least = one, np.inf
    for other in range(count):
        gap = centres.dtype.type(0)
        for column in range(centres.shape[1]):
            step = centres[np.uintp(one), column] - centres[other, column]
            gap += step * step
        cost = gap * masses[one] * masses[other] / max(masses[one] + masses[other], _TINY)
        if other != one and cost < least:
            partner, least = other, cost
    return partner, least


@kernel
def merge_centres(centres: Points, masses: Floats, handicaps: Floats, keep: int) -> float:
    """Merge the cheapest pairs by Ward's rule, in place, until the first `keep` centres remain.

    The handicaps scale each centre's cost when pairs are compared. Returns the true cost in all.
    """
    count, total = len(centres), 0.0
    partners, costs = np.empty(count, np.intp), np.empty(count)
    for centre in range(count):
        partners[centre] = -1
    while count > keep:
        one = 0
        for centre in range(count):
            if partners[centre] < 0:
                partners[centre], costs[centre] = _cheapest_partner(centres, masses, centre, count)
            if costs[centre] * handicaps[centre] < costs[one] * handicaps[one]:
                one = centre
        total, count = total + costs[one], count - 1
        kept, gone = min(one, partners[one]), max(one, partners[one])
        share = masses[gone] / max(masses[kept] + masses[gone], _TINY)
        for column in range(centres.shape[1]):
            centres[kept, column] += share * (centres[gone, column] - centres[kept, column])
            centres[gone, column] = centres[count, column]
        masses[kept] += masses[gone]
        masses[gone], costs[gone], partners[gone] = masses[count], costs[count], partners[count]
        partners[kept] = -1
        for centre in range(count):
            if partners[centre] == kept or partners[centre] == gone:
                partners[centre] = -1
            elif partners[centre] == count:
                partners[centre] = gone
    return total


@summing_kernel
def _squared_gap(points: Points, row: int, means: Floats, cluster: int) -> float:
    gap = 0.0
    for column in range(points.shape[1]):
        gap += (points[np.uintp(row), column] - means[np.uintp(cluster), column]) ** 2
    return gap


@kernel
def move_rows(
    points: Points, weights: Floats, rows: Array, labels: Labels, means: Floats, masses: Floats
) -> int:
    """Move each of `rows` to the cluster where it costs least once both means have followed it.

    This is Hartigan's step (1975). Labels, means and masses change in place. Returns the moves.
    """
    moves = 0
    for row in rows:
        weight, own = weight_at(weights, row), int(labels[row])
        left = masses[own] - weight
        if left <= 1e-6 * weight:
            continue
        best, least = own, _squared_gap(points, row, means, own) * masses[own] / left * (1 - 1e-6)
        for other in range(len(means)):
            cost = (
                _squared_gap(points, row, means, other) * masses[other] / (masses[other] + weight)
            )
            if other != own and cost < least:
                best, least = other, cost
        if best != own:
            labels[row], masses[own], masses[best] = best, left, masses[best] + weight
            for column in range(points.shape[1]):
                value = points[row, column]
                means[own, column] -= weight * (value - means[own, column]) / left
                means[best, column] += weight * (value - means[best, column]) / masses[best]
            moves += 1
    return moves
