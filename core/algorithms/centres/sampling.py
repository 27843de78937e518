"""Samples to search on."""

import numpy as np

from core.algorithms.centres.lloyd import Rows, Solution
from core.arrays import Array, Floats, weights_of
from core.kernels.pool import run_blocks
from core.kernels.seeding import draw_coreset


def uniform_sample(rows: Rows, size: int, random: np.random.Generator) -> Rows:
    if size >= len(rows.points):
        return rows
    picked = random.integers(len(rows.points), size=size)
    return Rows(rows.points.take(picked, axis=0), weights_of(rows.weights, picked), rows.spherical)


def coreset(rows: Rows, rough: Solution, size: int, random: np.random.Generator) -> Rows:
    """About `size` weighted rows that cost what all the rows do (Bachem, Lucic and Krause 2018).

    A row's chance grows with its cost under `rough` and with the smallness of its cluster there,
    so a few far-off rows are certain to be taken. All rows, if they are not many more than `size`.
    """
    if len(rows.points) <= 2 * size or rough.inertia == 0:
        return rows
    taken, weights = draw_rows(rows, rough, size, random)
    return Rows(rows.points.take(taken, axis=0), weights, rows.spherical)


def draw_rows(
    rows: Rows, rough: Solution, size: int, random: np.random.Generator
) -> tuple[Array, Floats]:
    """The numbers and weights of a coreset's rows."""
    masses = np.maximum(rough.masses, 1e-300)
    base_rates = size * (0.5 / masses.sum() + 0.1 / (len(masses) * masses))
    gap_rate = size * 0.4 / (rough.inertia or 1.0)
    salt = int(random.integers(2**48))

    def draw(start: int, stop: int) -> tuple[Array, Floats]:
        block = slice(start, stop)
        gaps, weights = rough.gaps[block], weights_of(rows.weights, block)
        taken, made_up = draw_coreset(
            gaps, weights, rough.labels[block], base_rates, gap_rate, salt + start
        )
        return taken + start, made_up.copy()

    taken, weights = zip(*run_blocks(draw, len(rows.points), 64, 32_768), strict=True)
    return np.concatenate(taken), np.concatenate(weights)
