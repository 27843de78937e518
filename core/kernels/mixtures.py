"""The two steps of EM for Gaussian mixtures.

`factors` whiten a component: (k, columns, columns) for full covariances, or (k, 1, columns) for
diagonal ones. Offsets are taken from each component's own mean, so nothing cancels far from 0.
"""

import numpy as np

from core.arrays import Floats
from core.kernels.compiler import inlined, kernel, summing_kernel
from core.kernels.distances import weight_at

# BLAS always gets this many rows, so a row gets the same bits alone or in a batch.
RUN = 128
_NEGLIGIBLE = -40.0


@inlined
def _scratch(columns: int) -> tuple[Floats, Floats, Floats]:
    return np.empty((columns, RUN)), np.empty((columns, RUN)), np.empty((columns, RUN))


@kernel
def _transposed(points: Floats, start: int, out: Floats) -> None:
    for place in range(RUN):
        row = np.uintp(min(start + place, len(points) - 1))
        for column in range(points.shape[1]):
            out[column, place] = points[row, column]


@kernel
def _offsets(run: Floats, mean: Floats, out: Floats) -> None:
    for column in range(len(mean)):
        for place in range(RUN):
            out[column, place] = run[column, place] - mean[column]


@kernel
def expect(
    points: Floats,
    means: Floats,
    factors: Floats,
    log_peaks: Floats,
    squares: Floats,
    shares: Floats,
    log_densities: Floats,
) -> None:
    """Fill in squared Mahalanobis distances and posteriors (k, rows), and log densities."""
    k, columns = means.shape
    run, offsets, white = _scratch(columns)
    lengths = np.empty((k, RUN))
    for start in range(0, len(points), RUN):
        _transposed(points, start, run)
        for component in range(k):
            _offsets(run, means[component], offsets)
            full = factors.shape[1] > 1
            if full:
                np.dot(factors[component], offsets, white)
            source, total = white if full else offsets, lengths[component]
            for place in range(RUN):
                total[place] = 0.0
            for column in range(columns):
                scale = 1.0 if full else factors[component, 0, column]
                for place in range(RUN):
                    total[place] += (source[column, place] * scale) ** 2
        for place in range(min(RUN, len(points) - start)):
            row, top, mass = np.uintp(start + place), -np.inf, 0.0
            for component in range(k):
                squares[component, row] = lengths[component, place]
                top = max(top, log_peaks[component] - lengths[component, place] / 2)
            for component in range(k):
                below = log_peaks[component] - lengths[component, place] / 2 - top
                shares[component, row] = np.exp(below) if below > _NEGLIGIBLE else 0.0
                mass += shares[component, row]
            for component in range(k):
                shares[component, row] /= mass
            log_densities[row] = top + np.log(mass)


@summing_kernel
def gather_moments(
    points: Floats,
    weights: Floats,
    shares: Floats,
    means: Floats,
    masses: Floats,
    sums: Floats,
    products: Floats,
) -> None:
    """Add up each component's weight, offsets and their products, shaped as `factors` is."""
    k, columns = means.shape
    run, offsets, weighted = _scratch(columns)
    pull, product, full = np.empty(RUN), np.empty((columns, columns)), products.shape[1] > 1
    for start in range(0, len(points), RUN):
        _transposed(points, start, run)
        for component in range(k):
            for place in range(RUN):
                row = np.uintp(min(start + place, len(points) - 1))
                pull[place] = (
                    shares[component, row] * weight_at(weights, row) * (start + place < len(points))
                )
            masses[component] += pull.sum()
            _offsets(run, means[component], offsets)
            for column in range(columns):
                total = square = 0.0
                for place in range(RUN):
                    weighted[column, place] = value = pull[place] * offsets[column, place]
                    total, square = total + value, square + value * offsets[column, place]
                sums[component, column] += total
                products[component, 0, column] += 0.0 if full else square
            if full:
                np.dot(weighted, offsets.T, product)
                for one in range(columns):
                    for other in range(columns):
                        products[component, one, other] += product[one, other]
