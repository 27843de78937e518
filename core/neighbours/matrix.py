"""Neighbours from the caller's own distances. The methods are `TreeIndex`'s."""

import numpy as np

from core.arrays import Array, Floats, Labels, Mask


class MatrixIndex:
    """A query is its distances to every fitted row, so `nearest` needs no matrix."""

    def __init__(self, apart: Floats) -> None:
        self.apart = apart

    def dense(
        self, eps: float, weights: Floats, enough: float, queries: Floats | None = None
    ) -> Mask:
        near = (self.apart if queries is None else queries) <= eps
        return np.asarray((near * weights if len(weights) else near).sum(axis=1) >= enough)

    def kth_nearest(self, k: int, every: int = 1) -> Floats:
        return np.partition(self.apart[::every], k - 1, axis=1)[:, k - 1].copy()

    def grouped(self, groups: Labels) -> tuple[Labels, Labels]:
        return groups, groups

    def nearest(
        self, queries: Floats, grouped: tuple[Labels, Labels], avoid: Labels
    ) -> tuple[Array, Floats]:
        allowed = np.where(grouped[0] == avoid[:, None], np.inf, queries)
        return allowed.argmin(axis=1), allowed.min(axis=1)

    def components(self, core: Mask, eps: float) -> Labels:
        roots, unseen = np.arange(len(core), dtype=np.int32), core.copy()
        for first in np.flatnonzero(core):
            frontier = np.flatnonzero(unseen[first : first + 1]) + first
            while len(frontier):
                roots[frontier], unseen[frontier] = first, False
                frontier = np.flatnonzero(unseen & (self.apart[frontier] <= eps).any(axis=0))
        return roots

    def spanning_tree(self, floors: Floats) -> tuple[Array, Array, Floats]:
        """By Prim's algorithm."""
        n = len(self.apart)
        floors = floors if len(floors) else np.zeros(n)
        lengths, partners, outside = np.full(n, np.inf), np.zeros(n, np.intp), np.ones(n, np.bool_)
        row = 0
        for _ in range(n - 1):
            outside[row] = False
            steps = np.maximum(np.maximum(self.apart[row], floors), floors[row])
            closer = outside & (steps < lengths)
            lengths[closer], partners[closer] = steps[closer], row
            row = int(np.where(outside, lengths, np.inf).argmin())
        return np.arange(1, n), partners[1:], lengths[1:]
