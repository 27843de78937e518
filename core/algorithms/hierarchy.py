"""Linkage matrices in SciPy's layout: two nodes, a height and a size for each merge."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Labels, gapless
from core.kernels.components import condense, genie_order, join_edges, name_merges


class Condensed(NamedTuple):
    """A tree of the clusters that reach some size. Parents come before their children."""

    homes: Labels
    """The last cluster that holds each row, as the height falls."""
    exits: Floats
    """The height at which each row leaves it."""
    parents: Labels
    births: Floats
    sizes: Floats


def condensed(linkage: Floats, least: int) -> Condensed:
    n = len(linkage) + 1
    homes, exits, clusters = np.empty(2 * n - 1, np.int32), np.empty(2 * n - 1), np.empty((n, 3))
    parents, births, sizes = clusters[: condense(linkage, least, homes, exits, clusters)].T
    return Condensed(homes[:n], exits[:n], parents.astype(np.int32), births, sizes)


def linkage_of(ends: Array, other_ends: Array, heights: Floats) -> Floats:
    """From the edges of a tree over the rows, in any order."""
    order, linkage = np.argsort(heights, kind="stable"), np.empty((len(heights), 4))
    linkage[:, 2] = heights[order]
    name_merges(
        ends[order].astype(np.int32),
        other_ends[order].astype(np.int32),
        np.ones(len(order) + 1),
        linkage,
    )
    return linkage


def cut(linkage: Floats, k: int) -> tuple[Labels, Array]:
    """Each row's label with the last k - 1 merges undone, and each label's node."""
    n = len(linkage) + 1
    parents, done = np.arange(2 * n - k, dtype=np.int32), linkage[: n - k, :2].astype(np.int32)
    join_edges(parents, done.ravel(), np.repeat(parents[n:], 2), np.empty(done.size, np.bool_))
    labels = gapless(parents)
    nodes = np.zeros(k, np.intp)
    np.maximum.at(nodes, labels, np.arange(len(labels)))
    return labels[:n], nodes


def genie(ends: Array, other_ends: Array, lengths: Floats, threshold: float) -> Floats:
    """Single linkage that keeps the sizes even (Gagolewski, Bartoszuk and Cena 2016).

    Its merges are out of order of length, so each height is the longest edge so far.
    """
    by_length, order = np.argsort(lengths, kind="stable"), np.empty(len(lengths), np.intp)
    one, other = ends[by_length].astype(np.int32), other_ends[by_length].astype(np.int32)
    genie_order(one, other, lengths[by_length], threshold, order)
    return linkage_of(one[order], other[order], np.maximum.accumulate(lengths[by_length][order]))
