"""Assigners that hold a few centres."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import model_validator
from scipy.spatial.distance import cdist

from core.algorithms.centres.lloyd import rank
from core.arrays import Array, Floats, Labels
from core.assigners.placed import Placed, margins, two_lowest
from core.kernels.distances import as_margins, walk_splits
from core.kernels.pool import run_blocks
from core.plain import Plain, StoredFloats, StoredInts, require


class _Centres(Plain):
    holds_rows: ClassVar[bool] = False
    centres: StoredFloats

    @model_validator(mode="after")
    def _check_centres(self) -> "_Centres":
        require(self.centres.ndim == 2 and self.centres.size, "there are no centres")
        return self

    @property
    def width(self) -> int:
        return int(self.centres.shape[1])


class NearestCentre(_Centres):
    kind: Literal["nearest_centre"] = "nearest_centre"
    manhattan: bool = False
    emphasis: StoredFloats | None = None
    """Each cluster's own weights on the squared differences."""
    offsets: StoredFloats | None = None
    """Added to each cluster's squared distance when they are compared. None is negative."""

    @model_validator(mode="after")
    def _check(self) -> "NearestCentre":
        require(
            self.emphasis is None or self.emphasis.shape == self.centres.shape, "weights differ"
        )
        require(self.offsets is None or self.offsets.shape == (self.k,), "offsets differ")
        plain = self.offsets is None
        require(self.emphasis is None if plain else not self.manhattan, "the distance is unknown")
        parts = (part for part in (self.offsets, self.emphasis) if part is not None)
        require(all(part.min() >= 0 for part in parts), "an offset or weight is negative")
        return self

    @property
    def k(self) -> int:
        return len(self.centres)

    def place(self, points: Floats) -> Placed:
        if not self.manhattan and self.offsets is None:
            labels, best, second = rank(points, self.centres)
            as_margins(best, second)
            return Placed(labels, best, second)
        labels, best, second = two_lowest(
            lambda b: self.scores(points[b]), len(points), self.k, self.centres.size
        )
        if self.offsets is None:
            return Placed(labels, best, margins(best, second))
        lengths = np.sqrt(np.maximum(best - self.offsets[labels], 0))
        return Placed(labels, lengths, margins(np.sqrt(best), np.sqrt(second)))

    def scores(self, points: Floats) -> Floats:
        """(rows, k): a row joins the cluster with the lowest."""
        if self.offsets is None:
            metric = "cityblock" if self.manhattan else "sqeuclidean"
            return np.asarray(cdist(points, self.centres, metric))
        if self.emphasis is None:
            return np.asarray(cdist(points, self.centres, "sqeuclidean") + self.offsets)
        pairs = zip(self.centres, self.emphasis, strict=True)
        return np.asarray(
            np.hstack([cdist(points, [c], "sqeuclidean", w=w) for c, w in pairs]) + self.offsets
        )


class GivenMedoids(Plain):
    """For the caller's own distances, where a row holds its distance to each fitted row."""

    holds_rows: ClassVar[bool] = False
    kind: Literal["given_medoids"] = "given_medoids"
    medoids: StoredInts
    width: int

    @model_validator(mode="after")
    def _check(self) -> "GivenMedoids":
        inside = (self.medoids >= 0) & (self.medoids < self.width)
        require(inside.ndim == 1 and inside.size and inside.all(), "a medoid is out of range")
        return self

    @property
    def k(self) -> int:
        return len(self.medoids)

    def place(self, points: Floats) -> Placed:
        labels, best, second = two_lowest(
            lambda b: points[b, self.medoids], len(points), self.k, self.k
        )
        return Placed(labels, best, margins(best, second))


class SplitTree(_Centres):
    """A centre for each node. The confidence is the narrowest margin on the way to the leaf."""

    kind: Literal["split_tree"] = "split_tree"
    children: StoredInts
    """Each node's first child, which its second follows, or -1 for a leaf."""

    @model_validator(mode="after")
    def _check(self) -> "SplitTree":
        nodes = len(self.centres)
        require(self.children.shape == (nodes,), "nodes differ")
        onward = (self.children > np.arange(nodes)) & (self.children < nodes - 1)
        require((onward | (self.children == -1)).all(), "a child is out of range")
        firsts = np.sort(self.children[onward])
        require(nodes % 2 and np.array_equal(firsts, np.arange(1, nodes, 2)), "it is no tree")
        return self

    @property
    def k(self) -> int:
        return int(np.count_nonzero(self.children < 0))

    @cached_property
    def leaf_labels(self) -> Labels:
        return np.cumsum(self.children < 0, dtype=np.int32) - np.int32(1)

    def totals(self, by_leaf: Array) -> Array:
        """For each node, the sum over the leaves below it."""
        sums: Array = by_leaf[self.leaf_labels]
        for node in reversed(np.flatnonzero(self.children > 0)):
            sums[node] = sums[self.children[node]] + sums[self.children[node] + 1]
        return sums

    def place(self, points: Floats) -> Placed:
        nodes, (lengths, confidence) = np.empty(len(points), np.int32), np.empty((2, len(points)))
        run_blocks(
            lambda a, b: walk_splits(
                points[a:b], self.centres, self.children, nodes[a:b], lengths[a:b], confidence[a:b]
            ),
            len(points),
            64 * self.width,
        )
        return Placed(self.leaf_labels.take(nodes), lengths, confidence)
