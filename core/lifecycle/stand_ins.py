"""Rows drawn from a mixture, which show how its lost rows would change sides as it moves.

If those kept their posteriors, overlapping components would hold on to the errors of a small first
fit. Only the change in the drawn rows' sums is used, so a mixture that stays put gains no noise.
"""

from typing import NamedTuple

import numpy as np

from core.algorithms.gmm import Moments, moments_about, moments_of
from core.arrays import Floats
from core.assigners.mixture import Mixture

_FEWEST_ROWS, _ROWS_PER_DIMENSION = 1024, 32
_MOST_WORK = 3e8
# A component's old rows keep at least this share of their weight, and of their spread.
_LEAST_KEPT = 0.25


class StandIns(NamedTuple):
    old: Mixture
    lift: float
    """What was added to its variances."""
    points: Floats
    weights: Floats
    at_rest: Moments

    @classmethod
    def of(cls, old: Mixture, mass: float, lift: float, seed: int) -> "StandIns | None":
        """None where there is no other side, or the mixture is too large for it to be quick."""
        each = max(_FEWEST_ROWS, _ROWS_PER_DIMENSION * old.width)
        if old.k == 1 or each * old.k * old.factors.size > _MOST_WORK:
            return None
        noise = np.random.default_rng(seed).standard_normal((old.k, old.width, each))
        if old.factors.shape[1] > 1:
            offsets = np.linalg.solve(old.factors, noise)
        else:
            offsets = noise / old.factors.transpose(0, 2, 1)
        points = np.ascontiguousarray(np.hstack(list(offsets + old.means[:, :, None])).T)
        # Weighed by the balance heuristic (Veach 1995), no row is heavy for a small component.
        posteriors = old.place(points).probabilities
        assert posteriors is not None
        weights = mass / each / (posteriors @ (1 / np.maximum(old.shares, 1e-300)))
        return cls(old, lift, points, weights, moments_of(points, weights, old))

    def moved(self, kept: list[Floats], mixture: Mixture) -> list[Floats]:
        """The old rows' sums about the old means, as `mixture` would share the rows out."""
        shape = self.old.factors.shape
        now = moments_about(self.points, self.weights, self.old.means, shape, mixture)
        sums = [own + (new - rest) for own, new, rest in zip(kept, now, self.at_rest, strict=False)]
        return sums if self._is_sound(kept[0], *sums) else kept

    def _is_sound(self, before: Floats, masses: Floats, sums: Floats, products: Floats) -> bool:
        """A difference of estimates can leave a component with no weight, or no spread."""
        if not (masses > _LEAST_KEPT * before).all():
            return False
        factors, moves = self.old.factors, sums / masses[:, None]
        spreads = products / masses[:, None, None]
        if factors.shape[1] > 1:
            spreads += self.lift * np.eye(self.old.width) - moves[:, :, None] * moves[:, None]
            shares = np.linalg.eigvalsh(factors @ spreads @ factors.transpose(0, 2, 1))
        else:
            shares = (spreads + self.lift - np.square(moves)[:, None]) * np.square(factors)
        return bool(shares.min() > _LEAST_KEPT)
