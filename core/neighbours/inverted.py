"""Neighbours by cosine among sparse unit rows, through an inverted index."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, hstack

from core.arrays import Floats
from core.kernels.postings import Lists, complete, subtract_products
from core.neighbours.scan import Limit, ScanIndex
from core.sparse import Rows, SparseRows

_WIDE, _MOST_FILLED = 256, 0.1
_RARE_WORK = 0.1
# Rounding leaves a row this far from itself.
_SAME = 1e-12


def is_sparse(points: Floats) -> bool:
    wide = points.shape[1] >= _WIDE
    return wide and bool(
        np.count_nonzero(points) <= _MOST_FILLED * points.size and points.min() >= 0
    )


class InvertedIndex(ScanIndex):
    """The rows hold no negative values. A gap is 1 - cos."""

    def __init__(self, rows: Rows) -> None:
        matrix = _compressed(rows)
        # The content decides a tie, so that the order of the rows does not.
        super().__init__(SparseRows.of(matrix), matrix @ np.sin(1.0 + np.arange(matrix.shape[1])))
        holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
        order = np.argsort(holders, kind="stable")
        self._ranks = np.argsort(order).astype(np.int32)
        work = np.cumsum(np.square(holders[order], dtype=np.float64))
        self._rare_columns = int(work.searchsorted(_RARE_WORK * work[-1]))
        rare, common = self._split(matrix)
        self._rare, self._common = _lists(rare.T.tocsr()), _lists(common.T.tocsr())
        self._tails = _lists(common), np.sqrt((common * common).sum(axis=1))

    def _split(self, matrix: csr_array) -> tuple[csr_array, csr_array]:
        parts = (matrix.data, self._ranks[matrix.indices], matrix.indptr)
        ranked = csr_array(parts, matrix.shape).tocsc()  # Two transposes sort it in linear time.
        return ranked[:, : self._rare_columns].tocsr(), ranked[:, self._rare_columns :].tocsr()

    def _measure(self, queries: Rows) -> Callable[[slice, Limit], Floats]:
        rare, common = map(_lists, self._split(_compressed(queries)))

        def gaps_of(block: slice, limit: Limit) -> Floats:
            gaps, start = np.ones((block.stop - block.start, len(self._rows))), block.start
            subtract_products(rare._replace(starts=rare.starts[start:]), self._rare, gaps)
            some = common._replace(starts=common.starts[start:])
            complete(some, self._common, *self._tails, limit(gaps), gaps)
            return gaps

        return gaps_of

    def _radius(self, length: float) -> float:
        return max(length * length / 2, _SAME)

    def _lengths(self, gaps: Floats) -> Floats:
        return np.asarray(np.sqrt(2 * np.where(gaps > _SAME, gaps, 0)))


def _compressed(rows: Rows) -> csr_array:
    """Points get the axis of `with_zero_axis`, without a dense copy."""
    if isinstance(rows, SparseRows):
        return rows.matrix
    return csr_array(
        hstack([csr_array(rows), csr_array(~rows.any(axis=1, keepdims=True))], dtype=float)
    )


def _lists(matrix: csr_array) -> Lists:
    rows = SparseRows.of(matrix)
    return Lists(rows.starts, rows.columns, rows.values)
