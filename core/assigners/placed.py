"""An assigner's answer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Labels
from core.kernels.distances import least_two
from core.kernels.pool import run_blocks

ROLES = ("noise", "border", "core")


class Placed(NamedTuple):
    labels: Labels
    """The assigner's own numbering, from 0 to k - 1, or -1 for noise."""
    lengths: Floats
    confidence: Floats
    probabilities: Floats | None = None
    roles: Array | None = None
    """Places in ROLES."""


def two_lowest(
    scores_of: Callable[[slice], Floats], rows: int, k: int, row_work: int
) -> tuple[Labels, Floats, Floats]:
    """Each row's label, lowest score and next lowest, with the scores held a block at a time."""
    labels, (best, second) = np.empty(rows, np.int32), np.empty((2, rows))

    def one_block(start: int, stop: int) -> None:
        block = slice(start, stop)
        least_two(np.ascontiguousarray(scores_of(block)), labels[block], best[block], second[block])

    run_blocks(one_block, rows, 16 * row_work, max(16, 262_144 // k))
    return labels, best, second


def margins(best: Floats, second: Floats) -> Floats:
    """1 at a centre, and 0 on a border."""
    return 1 - np.divide(
        best, second, out=np.ones_like(best), where=(second > best) & (best < np.inf)
    )
