"""What a fit leaves behind to place rows. Every algorithm ends in one of these."""

from typing import Annotated

from pydantic import Field

from core.arrays import Floats
from core.assigners.centres import GivenMedoids, NearestCentre, SplitTree
from core.assigners.mixture import Mixture
from core.assigners.placed import Placed
from core.assigners.references import DenseGroups, NearestMember, Subdivided
from core.sparse import SparseRows, compared

AnyAssigner = (
    NearestCentre | GivenMedoids | SplitTree | Mixture | DenseGroups | NearestMember | Subdivided
)
Assigner = Annotated[AnyAssigner, Field(discriminator="kind")]


def placed_by(assigner: AnyAssigner, points: Floats, sparse: SparseRows | None) -> Placed:
    if isinstance(assigner, DenseGroups):
        return assigner.place(compared(points, sparse))
    return assigner.place(points)


def sparse_in(assigner: AnyAssigner) -> SparseRows | None:
    return assigner.sparse if isinstance(assigner, DenseGroups) else None
