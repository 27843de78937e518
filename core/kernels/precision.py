"""Working in float32, which is twice as fast, where it loses nothing that matters."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Points
from core.kernels.encoding import narrow
from core.kernels.pool import run_blocks


class Centred(NamedTuple):
    points: Points
    origin: Floats
    reach: float
    """The mean squared distance from the origin."""

    def resolves(self, spread: float) -> bool:
        """Whether rounding is negligible beside a mean squared distance of `spread`."""
        return self.points.dtype == np.float64 or self.reach < 1e6 * spread


def centred(points: Floats, spherical: bool = False, precise: bool = False) -> Centred:
    """Rows about their middle, in float32 unless `precise` or too large or small for it."""
    some = points[:: max(1, len(points) // 64)]
    origin = np.zeros(points.shape[1]) if spherical else np.sort(some, axis=0)[len(some) // 2]
    out = np.empty(points.shape, np.float64 if precise else np.float32)
    squares = sum(
        run_blocks(lambda a, b: narrow(points[a:b], origin, out[a:b]), len(out), 16 * len(origin))
    )
    if precise or 1e-16 * len(points) < squares < 1e28:
        return Centred(out, origin, squares / len(points))
    return centred(points, spherical, True)
