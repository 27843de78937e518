"""Lloyd's algorithm over blocks, many steps to a pass.

A pass keeps the rows that lie nearest a border, and sums the others by cluster. Each sum then
takes part as one heavy point. That is exact until the centres have moved as far as the narrowest
margin that was summed (Hamerly 2010), so clusters that stand apart need a single pass.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from core.algorithms.base import Fit, Task
from core.algorithms.centres.fitting import Search, fit_centres
from core.algorithms.centres.lloyd import rank
from core.arrays import Array, Floats, Mask
from core.assigners.centres import NearestCentre
from core.blocks.base import Blocks, Encoder, ones_unless
from core.kernels.distances import add_offsets
from core.progress import stage
from core.tables.table import Table

_BORDER_CELLS, _FAR_ROWS = 1 << 22, 64
# Rows beyond the sample's reach get a new search if they hold this share of the cost.
_FAR_COST = 0.005
_GAIN_PER_TOL = 0.02


class _Digest(NamedTuple):
    """Some rows, as they lie among the centres."""

    offsets: Floats
    """(k, dimensions): from each centre, summed over its settled rows."""
    masses: Floats
    counts: Array
    cost: float
    margin: float
    """No settled row is nearer than this to changing its cluster."""
    loose: Floats
    """The points that are not settled: those near a border, and those far out."""
    weights: Floats
    is_far: Mask


def settle_centres(
    task: Task, drawn: Mask, centres: Floats, params: Search, blocks: Blocks, encoder: Encoder
) -> Fit:
    """From the `centres` of the weighted sample in `task` to those of all the rows."""
    share = _BORDER_CELLS / (sum(blocks.sizes) * centres.shape[1])
    reach = float(rank(task.points[drawn], centres)[1].max(initial=0))
    may_search, n_iter, passes = task.start is None, 0, 0
    while True:
        with stage("settling the centres", 1 - 0.5**passes, 1 - 0.5 ** (passes + 1)):
            digest = _merged(
                [
                    d
                    for ds in blocks.map(partial(_digests, encoder, centres, share, reach))
                    for d in ds
                ]
            )
        passes += 1
        if (
            may_search
            and (better := _with_far_rows(task, drawn, centres, digest, params)) is not None
        ):
            centres, may_search = better, False
            continue
        filled = digest.masses > 0
        means = centres[filled] + digest.offsets[filled] / digest.masses[filled, None]
        points = np.vstack([means, digest.loose])
        weights = np.concatenate([digest.masses[filled], digest.weights])
        before = weights @ rank(points, centres)[1]
        steps = Search(tol=0, max_iter=max(1, params.max_iter - n_iter))
        moved, found = fit_centres(
            task._replace(points=points, weights=weights, start=centres), steps
        )
        labels, gaps, _ = rank(points, moved)
        rows = np.concatenate([digest.counts[filled], np.ones(len(digest.loose))])
        is_exact = 2 * np.linalg.norm(moved - centres, axis=1).max() < digest.margin
        is_settled = before - weights @ gaps <= _GAIN_PER_TOL * params.tol * digest.cost
        centres, n_iter, may_search = moved, n_iter + max(1, found.n_iter), False
        if is_exact or is_settled or n_iter >= params.max_iter:
            sizes = np.bincount(labels, rows, task.k).astype(np.int64)
            converged = bool(found.converged and (is_exact or is_settled))
            return Fit(NearestCentre(centres=centres), n_iter, converged, sizes=sizes)


def _with_far_rows(
    task: Task, drawn: Mask, centres: Floats, digest: _Digest, params: Search
) -> Floats | None:
    """Better centres, if a group that is too small to be sampled deserves one of its own."""
    far, weights = digest.loose[digest.is_far], digest.weights[digest.is_far]
    if not len(far) or weights @ rank(far, centres)[1] < _FAR_COST * digest.cost:
        return None
    points = np.vstack([task.points[drawn], far])
    weights = np.concatenate([task.weights[drawn], weights])
    other, _ = fit_centres(task._replace(points=points, weights=weights), params)
    old, new = (weights @ rank(points, tried)[1] for tried in (centres, other))
    return other if new < (1 - _FAR_COST / 2) * old else None


def _digests(
    encoder: Encoder, centres: Floats, share: float, reach: float, block: Table
) -> list[_Digest]:
    return [
        _digest(points, weights, centres, share, reach)
        for points, weights in encoder.counted(block)
    ]


def _digest(
    points: Floats, weights: Floats, centres: Floats, share: float, reach: float
) -> _Digest:
    labels, best, second = rank(points, centres)
    weights, k = ones_unless(weights, len(points)), len(centres)
    margins, wanted = np.sqrt(second) - np.sqrt(best), int(share * len(points))
    margin = float(np.partition(margins, wanted)[wanted]) if wanted < len(points) else np.inf
    beyond = np.flatnonzero(best > reach)
    is_far = np.zeros(len(points), np.bool_)
    is_far[beyond[np.argsort(-best[beyond], kind="stable")[:_FAR_ROWS]]] = True
    is_loose = is_far | (margins < margin)
    settled, offsets = np.where(is_loose, 0.0, weights), np.zeros_like(centres)
    add_offsets(points, settled, labels, centres, offsets)
    return _Digest(
        offsets,
        np.asarray(np.bincount(labels, settled, k), np.float64),
        np.bincount(labels[~is_loose], minlength=k),
        float(np.einsum("i,i", weights, best)),
        margin,
        points[is_loose],
        weights[is_loose],
        is_far[is_loose],
    )


def _merged(digests: list[_Digest]) -> _Digest:
    offsets, masses, counts, costs, margins, *rows = zip(*digests, strict=True)
    sums = (np.sum(part, axis=0) for part in (offsets, masses, counts, costs))
    return _Digest._make([*sums, min(margins), *map(np.concatenate, rows)])
