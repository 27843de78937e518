"""What a fit leaves behind to place rows. The fitted labels come from it too."""

from typing import Literal, NamedTuple

from pydantic import model_validator

from core.algorithms.centres.lloyd import rank
from core.arrays import Floats, Labels
from core.kernels.distances import as_margins
from core.plain import Plain, StoredFloats, require


class Placed(NamedTuple):
    labels: Labels
    """The assigner's own numbering, from 0 to k - 1."""
    lengths: Floats
    """Distances in the clustered space."""
    confidence: Floats


class NearestCentre(Plain):
    kind: Literal["nearest_centre"] = "nearest_centre"
    centres: StoredFloats

    @model_validator(mode="after")
    def _check(self) -> "NearestCentre":
        require(self.centres.ndim == 2 and self.centres.size, "there are no centres")
        return self

    @property
    def k(self) -> int:
        return len(self.centres)

    @property
    def width(self) -> int:
        return int(self.centres.shape[1])

    def place(self, points: Floats) -> Placed:
        """The confidence is 1 - nearest / second nearest: 1 at a centre, and 0 on a border."""
        labels, best, second = rank(points, self.centres)
        as_margins(best, second)
        return Placed(labels, best, second)


Assigner = NearestCentre
