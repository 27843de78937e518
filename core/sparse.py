"""Rows that are mostly zeros, such as the n-grams of texts."""

from functools import cached_property

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_array

from core.arrays import Array, Floats
from core.plain import Plain, StoredFloats, StoredInts, require

MOST_COLUMNS = 1 << 25


class SparseRows(Plain):
    """Compressed rows of at most unit length. One is shorter by what it holds beyond `width`."""

    starts: StoredInts
    columns: StoredInts
    values: StoredFloats
    width: int = Field(ge=1, le=MOST_COLUMNS)

    @model_validator(mode="after")
    def _check(self) -> "SparseRows":
        require(len(self.starts) and self.starts[-1] == len(self.values), "sparse rows differ")
        self.matrix.check_format()
        require((np.abs(self.values) < 1.001).all(), "a row is longer than 1")
        return self

    @classmethod
    def of(cls, matrix: csr_array) -> "SparseRows":
        return cls.model_construct(
            starts=matrix.indptr.astype(np.int32, copy=False),
            columns=matrix.indices.astype(np.int32, copy=False),
            values=matrix.data.astype(np.float64, copy=False),
            width=matrix.shape[1],
        )

    @cached_property
    def matrix(self) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Array | slice) -> "SparseRows":
        whole = isinstance(rows, slice) and rows == slice(None)
        return self if whole else SparseRows.of(self.matrix[rows])


Rows = Floats | SparseRows


def compared(points: Floats, sparse: SparseRows | None) -> Rows:
    """Where rows are held both ways, the points only approximate the sparse rows."""
    return points if sparse is None else sparse


def some_of(sparse: SparseRows | None, rows: Array | slice) -> SparseRows | None:
    return None if sparse is None else sparse[rows]
