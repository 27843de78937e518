"""Initial centres."""

import numpy as np

from core.algorithms.centres.lloyd import Rows
from core.arrays import Points
from core.kernels.seeding import add_centres


def trials_for(k: int) -> int:
    """Candidates for each k-means++ centre: 2 + ln k, as the kernel takes them, in fours."""
    return 4 if k <= 20 else 8


def plus_plus(rows: Rows, k: int, random: np.random.Generator) -> Points:
    gaps = np.ones(len(rows.points), rows.points.dtype)
    draws = random.random((k, trials_for(k)))
    return rows.points[add_centres(rows.points, rows.weights, gaps, draws, True)]


def at_random(rows: Rows, k: int, random: np.random.Generator) -> Points:
    chances = rows.weights / rows.weights.sum() if len(rows.weights) else None
    return rows.points[random.choice(len(rows.points), k, replace=False, p=chances)]
