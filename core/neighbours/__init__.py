"""Questions about near rows, answered alike from coordinates or from the caller's own distances."""

from core.arrays import Floats
from core.distance import Metric
from core.neighbours.matrix import MatrixIndex
from core.neighbours.tree import TreeIndex

Neighbours = TreeIndex | MatrixIndex


def index_of(points: Floats, metric: Metric) -> Neighbours:
    return MatrixIndex(points) if metric == "precomputed" else TreeIndex(points, metric)
