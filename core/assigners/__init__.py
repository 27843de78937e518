"""What a fit leaves behind to place rows. Every algorithm ends in one of these."""

from typing import Annotated

from pydantic import Field

from core.assigners.centres import GivenMedoids, NearestCentre, SplitTree
from core.assigners.mixture import Mixture
from core.assigners.references import DenseGroups, NearestMember, Subdivided

AnyAssigner = (
    NearestCentre | GivenMedoids | SplitTree | Mixture | DenseGroups | NearestMember | Subdivided
)
Assigner = Annotated[AnyAssigner, Field(discriminator="kind")]
