"""A Gaussian mixture."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import model_validator

from core.arrays import Floats
from core.assigners.placed import Placed
from core.kernels.mixtures import expect
from core.kernels.pool import run_blocks
from core.plain import Plain, StoredFloats, require

BLOCK_ROWS = 4096


def diagonals(matrices: Floats) -> Floats:
    """Of each component's matrix, which is held whole, or as one row if it is diagonal."""
    return np.diagonal(matrices, axis1=1, axis2=2) if matrices.shape[1] > 1 else matrices[:, 0]


class Mixture(Plain):
    """Lengths are Mahalanobis distances, and the confidence is the posterior."""

    holds_rows: ClassVar[bool] = False
    kind: Literal["mixture"] = "mixture"
    means: StoredFloats
    factors: StoredFloats
    log_peaks: StoredFloats
    """The log of each component's weight times its density at its mean."""

    @model_validator(mode="after")
    def _check(self) -> "Mixture":
        require(self.means.ndim == 2 and self.log_peaks.shape == (self.k,), "components differ")
        shapes = [(self.k, rows, self.width) for rows in (1, self.width)]
        require(self.means.size and self.factors.shape in shapes, "covariances differ")
        require((diagonals(self.factors) > 0).all(), "a covariance is singular")
        return self

    @property
    def k(self) -> int:
        return len(self.means)

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    @property
    def shares(self) -> Floats:
        """Each component's weight."""
        logs = self.log_peaks - np.log(diagonals(self.factors)).sum(axis=1)
        weights: Floats = np.exp(logs - logs.max())
        return weights / float(weights.sum())

    def expect(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Squared distances and posteriors, both (k, rows), and each row's log density."""
        (squares, shares), log_densities = np.empty((2, self.k, len(points))), np.empty(len(points))
        expect(points, self.means, self.factors, self.log_peaks, squares, shares, log_densities)
        return squares, shares, log_densities

    def place(self, points: Floats) -> Placed:
        labels, (lengths, confidence) = np.empty(len(points), np.int32), np.empty((2, len(points)))
        probabilities = np.empty((len(points), self.k))

        def one_block(start: int, stop: int) -> None:
            block = slice(start, stop)
            squares, shares, _ = self.expect(points[block])
            probabilities[block] = shares.T
            labels[block] = probabilities[block].argmax(axis=1)
            own = labels[block], np.arange(stop - start)
            lengths[block], confidence[block] = np.sqrt(squares[own]), shares[own]

        run_blocks(one_block, len(points), 16 * self.factors.size, BLOCK_ROWS)
        return Placed(labels, lengths, confidence, probabilities)
