"""Clusters of any shape: those that cut few links between near neighbours."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from core.algorithms.hierarchy import cut, genie
from core.arrays import UNWEIGHTED, Floats, Labels
from core.kernels.pool import thread_count
from core.neighbours.tree import TreeIndex

GINI_THRESHOLDS = (0.3, 0.1, 0.5, 0.7)
CLEAR_JUMP = 3.0
_NEIGHBOURS = 8
_MOST_K = 16
_LEAST_SHARE = 0.02


class GraphChoice(NamedTuple):
    k: int
    gini_threshold: float
    labels: Labels
    jump: float
    """How many times more links one further cluster would cut."""


class Graph:
    def __init__(self, points: Floats) -> None:
        self.points = points
        ranks = list(range(2, min(_NEIGHBOURS + 1, len(points)) + 1))
        self._links = KDTree(points).query(points, ranks, workers=thread_count())[1]

    def leak(self, labels: Labels) -> float:
        """The normalised cut: the sum over the clusters of the share of their links that leave."""
        leaving = (labels[self._links] != labels[:, None]).mean(axis=1)
        return float((np.bincount(labels, leaving) / np.maximum(np.bincount(labels), 1)).sum())

    @cached_property
    def _linkages(self) -> dict[float, Floats]:
        edges = TreeIndex(self.points, "euclidean").spanning_tree(UNWEIGHTED)
        return {threshold: genie(*edges, threshold) for threshold in GINI_THRESHOLDS}

    def tightest(self, k: int) -> tuple[float, float, Labels]:
        """Genie's least leak at k, with its threshold and labels. A speck is no cluster."""
        found = []
        for threshold, linkage in self._linkages.items():
            labels, _ = cut(linkage, k)
            fair = np.bincount(labels).min() >= max(
                _NEIGHBOURS, _LEAST_SHARE * len(labels) * min(1, 8 / k)
            )
            found.append((self.leak(labels) if fair else np.inf, threshold, labels))
        return min(found, key=lambda one: one[0])

    def choose(self, k_min: int = 2, k_max: int = _MOST_K) -> GraphChoice | None:
        """The k after which the leak jumps most, if it jumps clearly."""
        ks = range(max(2, k_min), min(k_max, len(self.points) // (2 * _NEIGHBOURS)) + 2)
        found = [self.tightest(k) for k in ks]
        # A few stray links are chance, and a thin line costs that little to cut anywhere.
        chance = 2.0 / len(self.points)
        choices = [
            GraphChoice(k, threshold, labels, (beyond + chance * k) / (leak + chance * k))
            for k, (leak, threshold, labels), (beyond, _, _) in zip(
                ks, found, found[1:], strict=False
            )
            if beyond < np.inf
        ]
        best = max(choices, key=lambda choice: choice.jump, default=None)
        return best if best and best.jump >= CLEAR_JUMP else None
