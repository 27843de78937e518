"""Linkage matrices in SciPy's layout: two nodes, a height and a size for each merge."""

import numpy as np

from core.arrays import Array, Floats, Labels
from core.kernels.components import genie_order, join_edges, name_merges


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
    labels = np.unique(parents, return_inverse=True)[1]
    nodes = np.zeros(k, np.intp)
    np.maximum.at(nodes, labels, np.arange(len(labels)))
    return labels[:n].astype(np.int32), nodes


def genie(ends: Array, other_ends: Array, lengths: Floats, threshold: float) -> Floats:
    """Single linkage that keeps the sizes even (Gagolewski, Bartoszuk and Cena 2016).

    Its merges are out of order of length, so each height is the longest edge so far.
    """
    by_length, order = np.argsort(lengths, kind="stable"), np.empty(len(lengths), np.intp)
    one, other = ends[by_length].astype(np.int32), other_ends[by_length].astype(np.int32)
    genie_order(one, other, lengths[by_length], threshold, order)
    return linkage_of(one[order], other[order], np.maximum.accumulate(lengths[by_length][order]))
