"""Neighbours by measuring a block of queries against every row. The methods are `TreeIndex`'s.

O(rows²) time, and O(rows) memory. A gap ranks pairs as their length does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from core.arrays import Array, Floats, Labels, Mask
from core.kernels.components import join_edges
from core.kernels.pool import run_blocks
from core.sparse import Rows

Result = TypeVar("Result")
Limit = Callable[[Floats], Floats]
"""From a block's gaps, which may be too large, to how far each query's must be exact.

It may rule a row out, by making its gap infinite.
"""

_BLOCK_CELLS = 1 << 18


class ScanIndex(ABC):
    def __init__(self, rows: Rows, precedence: Array) -> None:
        """Of rows that are equally near, the least in `precedence` is the nearest."""
        self._rows, self._precedence = rows, precedence
        self._kth_gaps: dict[float, Floats] = {}
        """Once measured for all rows, they tell which are dense at any eps."""

    @abstractmethod
    def _measure(self, queries: Any) -> Callable[[slice, Limit], Floats]:
        """A function that gives a fresh block of gaps."""

    def _radius(self, length: float) -> float:
        return length

    def _lengths(self, gaps: Floats) -> Floats:
        return gaps

    def _blocks(self, task: Callable[[slice], Result], queries: int) -> list[Result]:
        rows = len(self._precedence)
        size = max(1, _BLOCK_CELLS // rows)
        return run_blocks(lambda start, stop: task(slice(start, stop)), queries, 8 * rows, size)

    def _within(self, eps: float, queries: Rows) -> Callable[[slice], Mask]:
        measure, radius = self._measure(queries), self._radius(eps)
        return lambda block: measure(block, lambda gaps: np.full(len(gaps), radius)) <= radius

    def dense(
        self, eps: float, weights: Floats, enough: float, queries: Rows | None = None
    ) -> Mask:
        if queries is None and not len(weights) and enough in self._kth_gaps:
            return self._kth_gaps[enough] <= self._radius(eps)
        queries = self._rows if queries is None else queries
        within = self._within(eps, queries)

        def masses(block: slice) -> list[Any]:
            return [
                weights[n].sum() if len(weights) else np.count_nonzero(n) for n in within(block)
            ]

        return np.asarray(np.concatenate(self._blocks(masses, len(queries))) >= enough)

    def kth_nearest(self, k: int, every: int = 1) -> Floats:
        if every == 1 and k in self._kth_gaps:
            return self._lengths(self._kth_gaps[k].copy())
        queries = self._rows[::every] if every > 1 else self._rows
        measure = self._measure(queries)

        def kth(gaps: Floats) -> Floats:
            return np.partition(gaps, k - 1, axis=1)[:, k - 1].copy()

        found = np.concatenate(self._blocks(lambda block: kth(measure(block, kth)), len(queries)))
        if every == 1:
            self._kth_gaps[k] = found.copy()
        return self._lengths(found)

    def grouped(self, groups: Labels) -> tuple[Labels, Labels]:
        return groups, groups

    def nearest(
        self, queries: Rows, grouped: tuple[Labels, Labels], avoid: Labels
    ) -> tuple[Array, Floats]:
        measure = self._measure(queries)
        rows, least = np.zeros(len(queries), np.intp), np.empty(len(queries))

        def search(block: slice) -> None:
            def least_allowed(gaps: Floats) -> Floats:
                np.putmask(gaps, grouped[0] == avoid[block, None], np.inf)
                return np.asarray(gaps.min(axis=1))

            for query, gaps in enumerate(measure(block, least_allowed), block.start):
                least[query] = gaps.min()
                tied = np.flatnonzero(gaps == least[query])
                rows[query] = tied[self._precedence[tied].argmin()]

        self._blocks(search, len(queries))
        return rows, self._lengths(least)

    def components(self, core: Mask, eps: float) -> Labels:
        cores, parents = np.flatnonzero(core).astype(np.int32), np.arange(len(core), dtype=np.int32)
        within, turn = self._within(eps, self._rows[cores]), Lock()

        def join(block: slice) -> None:
            if (parents[cores] == cores[:1]).all():
                return
            for row, near in zip(cores[block], within(block) & core, strict=True):
                with turn:
                    others = np.flatnonzero(near).astype(np.int32)
                    if len(others := others[parents[others] != parents[row]]):
                        ends, taken = np.full_like(others, row), np.empty(len(others), np.bool_)
                        join_edges(parents, ends, others, taken)

        self._blocks(join, len(cores))
        return parents

    def spanning_tree(self, floors: Floats) -> tuple[Array, Array, Floats]:
        """By Prim's algorithm."""
        n, measure, row = len(self._rows), self._measure(self._rows), 0
        floors = floors if len(floors) else np.zeros(n)
        lengths, partners, outside = np.full(n, np.inf), np.zeros(n, np.intp), np.ones(n, np.bool_)
        for _ in range(n - 1):
            outside[row] = False
            gaps = measure(slice(row, row + 1), lambda _: np.full(1, np.inf))[0]
            steps = np.maximum(np.maximum(self._lengths(gaps), floors), floors[row])
            closer = outside & (steps < lengths)
            lengths[closer], partners[closer] = steps[closer], row
            row = int(np.where(outside, lengths, np.inf).argmin())
        return np.arange(1, n), partners[1:], lengths[1:]


class MatrixIndex(ScanIndex):
    """The caller's own distances. A query is its distances to every row, so needs no matrix."""

    def __init__(self, apart: Floats) -> None:
        super().__init__(apart, np.arange(len(apart)))

    def _measure(self, queries: Floats) -> Callable[[slice, Limit], Floats]:
        def gaps_of(block: slice, limit: Limit) -> Floats:
            limit(gaps := queries[block].copy())
            return gaps

        return gaps_of
