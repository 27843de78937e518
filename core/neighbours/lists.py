"""Lists of nearest rows by straight lines, for samples of some thousands of rows."""

import numpy as np
from scipy.spatial import KDTree

from core.arrays import Array, Floats
from core.kernels.pool import run_blocks

TREE_COLUMNS = 8
_BLOCK_ROWS, _LEAF_ROWS = 512, 64


class NearestRows:
    """By a k-d tree in few dimensions, and in many by products, which take O(rows²) time."""

    def __init__(self, points: Floats) -> None:
        self._origin = points.mean(axis=0)
        self._points = points - self._origin
        self._tree = KDTree(self._points, _LEAF_ROWS) if points.shape[1] <= TREE_COLUMNS else None

    def of(self, queries: Floats, count: int) -> tuple[Floats, Array]:
        """(queries, count): the lengths to each query's nearest rows, rising, and their numbers."""
        count, squares = min(count, len(self._points)), np.square(self._points).sum(axis=1)

        def one_block(start: int, stop: int) -> tuple[Floats, Array]:
            some = queries[start:stop] - self._origin
            if self._tree is not None:
                lengths, rows = self._tree.query(some, range(1, count + 1))
                return lengths, rows
            apart = np.square(some).sum(axis=1)[:, None] + squares - 2 * some @ self._points.T
            rows = np.argpartition(apart, count - 1, axis=1)[:, :count]
            near = np.maximum(np.take_along_axis(apart, rows, 1), 0)
            return np.sqrt(np.sort(near, axis=1)), np.take_along_axis(rows, near.argsort(axis=1), 1)

        lengths, rows = zip(*run_blocks(one_block, len(queries), 1e5, _BLOCK_ROWS), strict=True)
        return np.concatenate(lengths), np.concatenate(rows)
