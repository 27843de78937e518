"""How far out a row must lie to be an outlier."""

import numpy as np

from core.arrays import Floats, Labels
from core.kernels.swaps import group_rows

_QUANTILE = 0.99
_ROWS = 10_000


def reach_of(labels: Labels, lengths: Floats, k: int) -> Floats:
    """For each cluster, the length within which nearly all its members lie."""
    order, bounds = group_rows(labels, k)
    sizes, reach = np.diff(bounds), np.zeros(k)
    for cluster in np.flatnonzero(sizes):
        rows = order[bounds[cluster] : bounds[cluster + 1] : -(-sizes[cluster] // _ROWS)]
        reach[cluster] = np.sort(lengths[rows])[int(np.ceil(_QUANTILE * (len(rows) - 1)))]
    # A cluster of identical rows has no reach, though its neighbourhood is as wide as the others'.
    return (
        np.maximum(reach, np.median(lengths[:: -(-len(order) // _ROWS)])) if len(order) else reach
    )
