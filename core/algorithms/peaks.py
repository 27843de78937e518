"""A linkage of density peaks, by their prominence (after Chazal, Guibas, Oudot and Skraba 2013).

Each row climbs to a peak, and peaks merge in order of how little they rise above the pass between
them. O(rows x neighbours) memory, and O(rows log rows) time in a few dimensions.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from core.algorithms.hierarchy import linkage_of
from core.arrays import UNWEIGHTED, Array, Floats
from core.neighbours.lists import TREE_COLUMNS, NearestRows
from core.neighbours.tree import TreeIndex

_ROWS, _WIDE_ROWS = 10_000, 3000
_STEPS = 8
_FEWEST_MEMBERS, _LEAST_SHARE = 10, 0.004


class Peaks(NamedTuple):
    linkage: Floats
    """Its heights are prominences, in deviations of the density's noise."""
    dimension: float
    """Of the shapes at this scale: 1 for thin lines."""


def surveyed_rows(points: Floats, seed: int, at_least: int = 0) -> Array:
    """The rows on which density is measured: all, or a uniform sample."""
    size = max(at_least, _ROWS if points.shape[1] <= TREE_COLUMNS else _WIDE_ROWS)
    if len(points) <= size:
        return np.arange(len(points))
    return np.sort(np.random.default_rng(seed).choice(len(points), size, replace=False))


class Landscape:
    """A place's depth is the log of its mean distance to its nearest rows, so peaks lie lowest."""

    def __init__(self, points: Floats, most_neighbours: int) -> None:
        _, self._firsts, self._places, self._copies = np.unique(points, True, True, True, axis=0)
        self._points, self._all = points[self._firsts], NearestRows(points)
        self._lengths, rows = self._all.of(self._points, most_neighbours + 1)
        if len(self._points) == len(points) and most_neighbours >= _STEPS:
            self._steps = self._places[rows[:, : _STEPS + 1]]
        else:
            self._steps = NearestRows(self._points).of(self._points, _STEPS + 1)[1]
        *self._tree, lengths = TreeIndex(self._points, "euclidean").spanning_tree(UNWEIGHTED)
        # Repeated rows would be infinitely dense.
        self._finest = max(float(lengths.min()) / 2, 1e-150) if len(lengths) else 1.0

    def peaks(self, neighbours: int) -> Peaks:
        depths = self._depths(self._lengths[:, : neighbours + 1])
        # Halving the neighbours changes a depth by as much as chance does, so noise is measured.
        change = depths - self._depths(self._lengths[:, : neighbours // 2 + 1])
        uphill = self._uphill(depths, neighbours)
        climbing = np.flatnonzero(uphill != np.arange(len(uphill)))
        ends, other_ends, rises = self._passes(depths, uphill, neighbours)
        linkage = self._linkage(
            np.r_[climbing, ends],
            np.r_[uphill[climbing], other_ends],
            np.r_[np.zeros(len(climbing)), rises / max(float(change.std()), 1e-3)],
        )
        return Peaks(linkage, float(np.log(2) / max(float(np.median(change)), 1e-3)))

    def reach(self, neighbours: int) -> float:
        """The usual length to that many neighbours."""
        return float(np.median(np.repeat(self._lengths[:, neighbours], self._copies)))

    def _depths(self, lengths: Floats) -> Floats:
        return np.asarray(np.log(np.square(lengths).mean(axis=1) + self._finest**2) / 2)

    def _uphill(self, depths: Floats, neighbours: int) -> Array:
        """Each place's nearest that is denser, or itself at a peak."""
        steps, own = self._steps[:, : neighbours + 1], np.arange(len(depths))
        ranks = np.argsort(np.argsort(depths, kind="stable"))
        denser = ranks[steps] < ranks[:, None]
        return np.where(denser.any(axis=1), steps[own, denser.argmax(axis=1)], own)

    def _passes(self, depths: Floats, tops: Array, neighbours: int) -> tuple[Array, Array, Floats]:
        """The links that join the peaks into a tree, and how far the lesser rises over each."""
        while (tops[tops] != tops).any():
            tops = tops[tops]
        ends, other_ends, levels = self._crossings(depths, tops, neighbours)
        sizes = np.bincount(tops, self._copies)
        fair = max(min(_FEWEST_MEMBERS, sizes.sum() / 8), _LEAST_SHARE * sizes.sum())
        massifs = {top: (depths[top], sizes[top]) for top in np.unique(tops).tolist()}
        joined, taken, rises = DisjointSet(massifs), [], []
        for link in np.argsort(levels, kind="stable"):
            one, other = joined[tops[ends[link]]], joined[tops[other_ends[link]]]
            if joined.merge(one, other):
                (best, size), (lesser, other_size) = sorted([massifs[one], massifs[other]])
                massifs[joined[one]] = best, size + other_size
                taken.append(link)
                rises.append((levels[link] - lesser) * (min(size, other_size) >= fair))
        return ends[taken], other_ends[taken], np.array(rises)

    def _crossings(
        self, depths: Floats, tops: Array, neighbours: int
    ) -> tuple[Array, Array, Floats]:
        """The best link between each two neighbouring peaks, and the greatest depth along it."""
        steps, n = self._steps[:, : neighbours + 1], len(tops)
        links = np.c_[[np.repeat(range(n), steps.shape[1]), steps.ravel()], self._tree]
        links = links[:, tops[links[0]] != tops[links[1]]]
        links = links[:, np.argsort(depths[links].max(axis=0), kind="stable")]
        pairs = tops[links].min(axis=0) * n + tops[links].max(axis=0)
        ends, other_ends = links = links[:, np.unique(pairs, return_index=True)[1]]
        middles, _ = self._all.of(self._points[links].mean(axis=0), neighbours + 1)
        return ends, other_ends, np.maximum(depths[links].max(axis=0), self._depths(middles))

    def _linkage(self, ends: Array, other_ends: Array, heights: Floats) -> Floats:
        """Over all the rows. Among equal heights, repeats merge first and long links last."""
        order = np.argsort(np.square(self._points[ends] - self._points[other_ends]).sum(axis=1))
        originals = self._firsts[self._places]
        repeats = np.flatnonzero(originals != np.arange(len(originals)))
        return linkage_of(
            np.r_[repeats, self._firsts[ends[order]]],
            np.r_[originals[repeats], self._firsts[other_ends[order]]],
            np.r_[np.zeros(len(repeats)), heights[order]],
        )
