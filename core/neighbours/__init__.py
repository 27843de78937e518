"""Questions about near rows, answered alike from points, sparse rows or given distances."""

from core.distance import Metric
from core.neighbours.inverted import InvertedIndex, is_sparse
from core.neighbours.scan import MatrixIndex, ScanIndex
from core.neighbours.tree import TreeIndex
from core.sparse import Rows, SparseRows

Neighbours = TreeIndex | ScanIndex


def index_of(rows: Rows, metric: Metric) -> Neighbours:
    if isinstance(rows, SparseRows) or (metric == "cosine" and is_sparse(rows)):
        return InvertedIndex(rows)
    return MatrixIndex(rows) if metric == "precomputed" else TreeIndex(rows, metric)
