"""Assigners that hold the fitted rows, for clusters of any shape. Lengths are to the nearest."""

from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from core.arrays import NOISE, Array, Floats, Labels, Mask
from core.assigners.centres import NearestCentre
from core.assigners.placed import Placed, margins
from core.distance import Metric
from core.neighbours import Neighbours, index_of
from core.neighbours.tree import TreeIndex
from core.plain import Plain, StoredFloats, StoredInts, require
from core.sparse import Rows, SparseRows, compared

_NO_GROUP = -9


class _References(Plain):
    holds_rows: ClassVar[bool] = True
    metric: Metric
    points: StoredFloats
    """With the caller's own distances, it has no columns."""
    labels: StoredInts

    @model_validator(mode="after")
    def _check_references(self) -> "_References":
        require(self.points.ndim == 2 and self.labels.shape == self.points.shape[:1], "rows differ")
        require(len(self.labels) and self.labels.min() >= NOISE, "a label is out of range")
        return self

    @cached_property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def width(self) -> int:
        return int(self.points.shape[self.metric != "precomputed"])

    @property
    def rows(self) -> Rows:
        return self.points

    @cached_property
    def index(self) -> Neighbours:
        return index_of(self.rows, self.metric)

    @cached_property
    def _grouped(self) -> tuple[Labels, Labels]:
        return self.index.grouped(self.labels)

    def _nearest(self, points: Any, avoid: Labels | int) -> tuple[Labels, Floats]:
        return self.index.nearest(points, self._grouped, np.full(len(points), avoid, np.int32))

    def reuse(self, index: Neighbours) -> None:
        """Take the index that the fit built on the same rows."""
        self.__dict__["index"] = index


def references(points: Floats, metric: Metric) -> Floats:
    return np.empty((len(points), 0)) if metric == "precomputed" else points


class DenseGroups(_References):
    """DBSCAN's rule: a row joins the nearest core row within eps. Only core rows have labels."""

    kind: Literal["dense_groups"] = "dense_groups"
    weights: StoredFloats
    eps: float = Field(gt=0)
    min_samples: int = Field(ge=1)
    sparse: SparseRows | None = None

    @model_validator(mode="after")
    def _check(self) -> "DenseGroups":
        require(self.weights.shape in ((0,), self.labels.shape), "weights differ")
        require(len(self.rows) == len(self.labels), "sparse rows differ")
        return self

    @property
    def rows(self) -> Rows:
        return compared(self.points, self.sparse)

    def place(self, points: Any) -> Placed:
        return self._placed(
            *self.nearest_cores(points),
            self.index.dense(self.eps, self.weights, self.min_samples, points),
        )

    def place_fitted(self, points: Rows) -> Placed:
        """`place`, without searching for the core rows: each is its own nearest."""
        core = self.labels > NOISE
        rows, lengths, others = np.arange(len(core)), np.zeros(len(core)), np.flatnonzero(~core)
        rows[others], lengths[others] = self.nearest_cores(points[others])
        return self._placed(rows, lengths, core)

    def nearest_cores(self, points: Rows) -> tuple[Labels, Floats]:
        """With no core rows at all, the nearest row."""
        return self._nearest(points, NOISE if self.k else _NO_GROUP)

    def _placed(self, rows: Array, lengths: Floats, dense: Mask) -> Placed:
        labels = self.labels.take(rows)
        labels[lengths > self.eps] = NOISE
        inside = labels > NOISE
        confidence = np.maximum(1 - lengths / self.eps, 0) * inside
        return Placed(labels, lengths, confidence, roles=inside.view(np.int8) + (inside & dense))


class NearestMember(_References):
    """A row joins the nearest fitted row. The confidence is the margin to the next cluster's."""

    kind: Literal["nearest_member"] = "nearest_member"
    strengths: StoredFloats | None = None
    """HDBSCAN's membership strengths, which replace the margin."""
    scales: StoredFloats | None = None
    """With them, (k, 2): the lengths at which each cluster is densest, and at which it ends."""

    @model_validator(mode="after")
    def _check(self) -> "NearestMember":
        shapes = [None if part is None else part.shape for part in (self.strengths, self.scales)]
        require(shapes in ([None, None], [self.labels.shape, (self.k, 2)]), "strengths differ")
        return self

    def place(self, points: Floats) -> Placed:
        if self.strengths is not None or not isinstance(self.index, TreeIndex):
            return self._by_nearest_row(points)
        labels, lengths, others = self.index.nearest_groups(points, self._grouped)
        placed = Placed(labels, lengths, margins(lengths, others))
        if len(tied := np.flatnonzero(lengths >= others)):
            labels[tied], _, placed.confidence[tied], *_ = self._by_nearest_row(points[tied])
        return placed

    def _by_nearest_row(self, points: Floats) -> Placed:
        rows, lengths = self._nearest(points, _NO_GROUP)
        labels, confidence, off = self.labels.take(rows), np.ones(len(rows)), lengths > 0
        if self.strengths is None or self.scales is None:
            confidence[off] = margins(lengths[off], self._nearest(points[off], labels[off])[1])
            return Placed(labels, lengths, confidence)
        densest, ends = np.vstack([self.scales, [0.0, 0.0]])[labels].T
        labels[lengths > ends] = NOISE
        confidence[off] = densest[off] / lengths[off]
        return Placed(
            labels, lengths, np.minimum(confidence, self.strengths[rows]) * (labels > NOISE)
        )


class Subdivided(Plain):
    """Dense groups, each cut by centres of its own. Noise keeps its length to the nearest core."""

    holds_rows: ClassVar[bool] = True
    kind: Literal["subdivided"] = "subdivided"
    groups: DenseGroups
    parts: list[NearestCentre]

    @model_validator(mode="after")
    def _check(self) -> "Subdivided":
        require([part.width for part in self.parts] == [self.width] * self.groups.k, "parts differ")
        require(self.groups.sparse is None, "centres cannot divide sparse rows")
        return self

    @property
    def k(self) -> int:
        return sum(part.k for part in self.parts)

    @property
    def width(self) -> int:
        return self.groups.width

    def place(self, points: Floats) -> Placed:
        return self.subdivide(points, self.groups.place(points))

    def subdivide(self, points: Floats, placed: Placed) -> Placed:
        groups, first = placed.labels.copy(), 0
        for group, part in enumerate(self.parts):
            if len(rows := np.flatnonzero(groups == group)):
                labels, placed.lengths[rows], placed.confidence[rows], *_ = part.place(points[rows])
                placed.labels[rows] = labels + first
            first += part.k
        return placed
