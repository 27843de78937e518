"""For each row, the cluster that came second, and the two points that it was measured against."""

from typing import NamedTuple

import numpy as np

from core.arrays import NOISE, Array, Floats, Labels
from core.assigners import AnyAssigner
from core.assigners.centres import GivenMedoids, NearestCentre, SplitTree
from core.assigners.mixture import Mixture
from core.assigners.references import DenseGroups, NearestMember, Subdivided
from core.neighbours import index_of

_ANY_GROUP = -9


class Rivals(NamedTuple):
    labels: Array
    """In the assigner's numbering. For a row of noise, the nearest cluster."""
    own: Array
    other: Array
    """Points; or with the caller's own distances, the numbers of fitted rows."""


def rivals_of(assigner: AnyAssigner, points: Floats, labels: Labels) -> Rivals:
    """There must be a cluster. Where there is just one, it is its own rival."""
    if isinstance(assigner, SplitTree):
        assigner = NearestCentre(centres=assigner.centres[assigner.children < 0])
    if isinstance(assigner, DenseGroups | NearestMember | Subdivided):
        return _members_of(assigner).rivals(points, labels)
    anchors: Array
    if isinstance(assigner, Mixture):
        anchors, scores = assigner.means, assigner.expect(points)[0].T / 2 - assigner.log_peaks
    elif isinstance(assigner, GivenMedoids):
        anchors, scores = assigner.medoids, points[:, assigner.medoids]
    else:
        anchors, scores = assigner.centres, assigner.scores(points)
    members = np.flatnonzero(labels > NOISE)
    scores[members, labels[members]] = np.inf
    others = scores.argmin(axis=1)
    return Rivals(others, anchors[labels], anchors[others])


class _Members:
    """The fitted rows that belong to a cluster."""

    def __init__(self, assigner: DenseGroups | NearestMember | Subdivided) -> None:
        held = assigner.groups if isinstance(assigner, Subdivided) else assigner
        self.rows, self.given = np.flatnonzero(held.labels > NOISE), held.metric == "precomputed"
        self.points = held.points[self.rows]
        self.labels = held.labels[self.rows]
        self.k = assigner.k
        if isinstance(assigner, Subdivided):
            self.labels = assigner.place(self.points).labels
        whole = len(self.rows) == len(held.labels) and held.rows is held.points
        self.index = held.index if whole else index_of(self.points, held.metric)
        self.grouped = self.index.grouped(self.labels)

    def rivals(self, points: Floats, labels: Labels) -> Rivals:
        queries, anywhere = points[:, self.rows] if self.given else points, labels * 0 + _ANY_GROUP
        own, other = (
            self.index.nearest(queries, self.grouped, avoid)[0]
            for avoid in (anywhere, labels if self.k > 1 else anywhere)
        )
        anchors = self.rows if self.given else self.points
        return Rivals(self.labels[other], anchors[own], anchors[other])


def _members_of(assigner: DenseGroups | NearestMember | Subdivided) -> _Members:
    """Kept with the assigner, like its own index, so it lasts just as long as the model."""
    if "_members" not in assigner.__dict__:
        assigner.__dict__["_members"] = _Members(assigner)
    members: _Members = assigner.__dict__["_members"]
    return members
