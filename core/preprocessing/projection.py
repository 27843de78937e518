"""Principal components."""

import numpy as np

from core.arrays import Floats, weights_of
from core.errors import InvalidError
from core.kernels.pool import run_blocks
from core.preprocessing.plan import Projection


def principal_axes(points: Floats, weights: Floats, wanted: float) -> tuple[Projection, Floats]:
    """A number of components, or enough for a share of the variance. Also the share of each."""
    origin, variances, axes = _decompose(points, weights)
    shares = variances / max(variances.sum(), 1e-300)
    count = (
        int(wanted)
        if wanted >= 1
        else min(int(shares.cumsum().searchsorted(wanted, "right")) + 1, len(shares))
    )
    if count > len(shares):
        detail = (
            f"`preprocessing.pca` asks for {count} components, and the table gives {len(shares)}."
        )
        raise InvalidError("invalid_option", f"{detail} Ask for fewer.")
    return Projection(origin=origin, axes=axes[:, :count]), shares[:count]


def whitening(points: Floats, weights: Floats, most: int) -> Projection:
    """Axes along which straight lines are Mahalanobis distances. Flat directions are left out."""
    origin, variances, axes = _decompose(points, weights)
    count = min(most, max(1, int(np.count_nonzero(variances > 1e-14 * variances[0]))))
    mass = weights.sum() if len(weights) else len(points)
    unbiased = variances[:count] * (mass / (mass - 1) if mass > 1 else 1)
    return Projection(origin=origin, axes=axes[:, :count] / np.sqrt(np.maximum(unbiased, 1e-300)))


def _decompose(points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, the variances from largest to least, and their axes as columns."""
    origin = (weights / weights.sum()) @ points if len(weights) else points.mean(axis=0)

    def offsets(start: int, stop: int) -> Floats:
        some = weights_of(weights, slice(start, stop))
        block: Floats = points[start:stop] - origin
        return block * np.sqrt(some)[:, None] if len(some) else block

    def scatter(start: int, stop: int) -> Floats:
        block = offsets(start, stop)
        return block.T @ block

    rows, columns = points.shape
    if rows < columns:
        _, strengths, across = np.linalg.svd(offsets(0, rows), full_matrices=False)
        variances, axes = strengths**2, across.T
    else:
        variances, axes = np.linalg.eigh(np.sum(run_blocks(scatter, rows, columns**2), axis=0))
        variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return origin, variances / (weights.sum() if len(weights) else rows), axes * signs
