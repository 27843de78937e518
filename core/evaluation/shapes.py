"""Clusters of any shape: those that a drop in density parts, or a gap that no link crosses."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from core.algorithms.hierarchy import cut, genie
from core.algorithms.peaks import Landscape, Peaks
from core.arrays import UNWEIGHTED, Floats, Labels
from core.evaluation.k_range import WIDEST_K
from core.neighbours.lists import NearestRows
from core.neighbours.tree import TreeIndex

_SCALES = (4, 8, 16, 32, 64, 128)
_ROWS_PER_NEIGHBOUR = 5
_GINI_THRESHOLDS = (0.3, 0.1, 0.5, 0.7)
_FEWEST_MEMBERS, _LEAST_SHARE = 10, 0.01
_AMPLE = 7.0
_POWER_STEPS = 8
_THIN, _ROOMY = 1.35, 3.5
# The constants of the evidence were set on generated families, and on shapes with no groups.
_CHANCE, _LEAD_WORTH, _MOST_LEAD = 3.0, 1.5, 5.0
_NECK, _RIVAL_SCALES = 0.5, 3


class Shaped(NamedTuple):
    k: int
    params: dict[str, Any]
    """Of `agglomerative`."""
    labels: Labels
    reason: str


class Shapes:
    def __init__(self, points: Floats) -> None:
        self.points, n = points, len(points)
        # With fewer links than this, chance alone breaks a thin line.
        self._lengths, self._links = NearestRows(points).of(points, round(6 + np.log(n)))
        self._fair = max(_FEWEST_MEMBERS, _LEAST_SHARE * n)

    @property
    def spacing(self) -> Floats:
        """How far each row's links reach."""
        return self._lengths[:, -1]

    def leak(self, labels: Labels) -> float:
        """The normalised cut: the sum over the clusters of the share of their links that leave."""
        leaving = (labels[self._links] != labels[:, None]).mean(axis=1)
        return float((np.bincount(labels, leaving) / np.maximum(np.bincount(labels), 1)).sum())

    def best(self, k_min: int = 2, k_max: int = WIDEST_K) -> Shaped | None:
        """The most shapes for which there is evidence."""
        found = [self.by_peaks(k_min, k_max), self.by_gaps(k_min, k_max)]
        return max(
            filter(None, found), key=lambda one: (one.k, -self.leak(one.labels)), default=None
        )

    def by_peaks(self, k_min: int = 2, k_max: int = WIDEST_K) -> Shaped | None:
        """Evidence must hold at two scales. A part that gaps set off is cut only at a neck."""
        if len(self._peaks) < 2:
            return None
        evidence = self._at_two_scales()[: k_max + 1]
        for k in reversed(np.flatnonzero(evidence > 0).tolist()):
            found = self.peaks_at(k) if k >= k_min else None
            if found is None or not 1 < self._parts < k or self._cuts_necks(found.labels):
                return found
        return None

    def are_sure(self) -> bool:
        """Whether there are shapes, on far more evidence than one cloud gives now and then."""
        return bool(
            self.by_gaps() or (len(self._peaks) > 1 and self._at_two_scales().max() > _AMPLE)
        )

    def _at_two_scales(self) -> Floats:
        return np.asarray(np.sort(self._evidence, axis=0)[-2:].sum(axis=0))

    def peaks_at(self, k: int) -> Shaped | None:
        """The least leak among the scales that speak most for k."""
        if not self._peaks or k >= self._evidence.shape[1]:
            return None
        scales = np.array(list(self._peaks))[np.argsort(-self._evidence[:, k])[:_RIVAL_SCALES]]
        reason = f"{k} dense shapes are parted by places where the rows thin out."
        found = [
            Shaped(k, {"linkage": "peaks", "n_neighbors": scale}, labels, reason)
            for scale in scales.tolist()
            for labels, _ in [cut(self._peaks[scale].linkage, k)]
        ]
        return min(found, key=lambda one: self.leak(one.labels))

    def _cuts_necks(self, labels: Labels) -> bool:
        """Whether each border cuts far fewer links than halving the clusters beside it would."""
        k, halves = labels.max() + 1, 2 * labels
        for cluster in range(k):
            rows = np.flatnonzero(labels == cluster)
            offsets = self.points[rows] - self.points[rows].mean(axis=0)
            halves[rows] += _along_the_length(offsets) > 0
        pairs = halves[:, None] * 2 * k + halves[self._links]
        links = np.bincount(pairs.ravel(), minlength=4 * k * k).reshape(k, 2, k, 2)
        links = links + links.transpose(2, 3, 0, 1)
        waists, borders = np.diagonal(links[:, 0, :, 1]), np.triu(links.sum(axis=(1, 3)), 1)
        return bool((borders <= _NECK * np.maximum.outer(waists, waists)).all())

    def by_gaps(self, k_min: int = 2, k_max: int = WIDEST_K) -> Shaped | None:
        """The parts that no link joins, if Genie finds the same."""
        k = self._parts
        if not max(2, k_min) <= k <= k_max or not self._peaks or self._rounding > self._reach:
            return None
        found = self.genie_at(k)
        return found if found and not self.leak(found.labels) else None

    def genie_at(self, k: int) -> Shaped | None:
        """Genie's least leak at k. A speck is no cluster."""
        reason = f"{k} connected shapes have few links between them."
        found = [
            Shaped(k, {"linkage": "genie", "gini_threshold": threshold}, labels, reason)
            for threshold, linkage in self._genies.items()
            if np.bincount(labels := cut(linkage, k)[0]).min() >= self._fair
        ]
        return min(found, key=lambda one: self.leak(one.labels), default=None)

    def along_lines(self) -> Shaped | None:
        """Rows on winding lines, which centres would chop anywhere, are cut at their widest gap."""
        if 8 not in self._peaks or self._peaks[8].dimension > _THIN or self.points.shape[1] < 2:
            return None
        strengths = np.linalg.svd(self.points - self.points.mean(axis=0), compute_uv=False)
        found = self.genie_at(2) if strengths[1] > strengths[0] / 4 else None
        reason = "The rows lie along thin lines, so they are cut where those are farthest apart."
        return found and found._replace(reason=reason)

    @property
    def is_roomy(self) -> bool:
        """Whether the rows fill so many dimensions that density is hard to measure."""
        return all(peaks.dimension > _ROOMY for scale, peaks in self._peaks.items() if scale <= 16)

    @cached_property
    def _parts(self) -> int:
        n, count = self._links.shape
        graph = sparse.csr_array(
            (np.ones(n * count), self._links.ravel(), count * np.arange(n + 1)), shape=(n, n)
        )
        parts = sparse.csgraph.connected_components(graph, directed=False)[1]
        return int(np.count_nonzero(np.bincount(parts) >= self._fair))

    @cached_property
    def _genies(self) -> dict[float, Floats]:
        edges = TreeIndex(self.points, "euclidean").spanning_tree(UNWEIGHTED)
        return {threshold: genie(*edges, threshold) for threshold in _GINI_THRESHOLDS}

    @cached_property
    def _reach(self) -> float:
        return float(np.median(self.spacing))

    @cached_property
    def _rounding(self) -> float:
        """The coarsest column's step. Whole numbers line up in stripes that are no groups."""
        steps = (np.diff(np.unique(column)) for column in self.points.T)
        return max((float(np.median(step)) for step in steps if len(step)), default=0.0)

    @cached_property
    def _peaks(self) -> dict[int, Peaks]:
        scales = [scale for scale in _SCALES if scale * _ROWS_PER_NEIGHBOUR <= len(self.points)]
        if not scales:
            return {}
        landscape = Landscape(self.points, scales[-1])
        wide = [scale for scale in scales if landscape.reach(scale) > 0.9 * self._rounding]
        return {scale: landscape.peaks(scale) for scale in wide}

    @cached_property
    def _evidence(self) -> Floats:
        """(scales, k): how far the k-th peak's prominence, and its lead over the next, beat chance.

        Chance reaches further among more neighbourhoods, and in thinner shapes.
        """
        found = []
        for neighbours, (linkage, dimension) in self._peaks.items():
            rises = linkage[::-1, 2]
            tries = np.log(len(self.points) / neighbours)
            chance = _CHANCE * (1 + 1 / max(dimension, 1)) * np.sqrt(tries)
            evidence = rises[:-1] + _LEAD_WORTH * np.minimum(-np.diff(rises), _MOST_LEAD) - chance
            found.append(np.r_[-np.inf, -np.inf, evidence])
        return np.array(found)


def _along_the_length(offsets: Floats) -> Floats:
    """Each row's place on about the main axis, by power iteration from the farthest row."""
    along = offsets @ offsets[np.square(offsets).sum(axis=1).argmax()]
    for _ in range(_POWER_STEPS):
        along = offsets @ (along / max(float(np.abs(along).max()), 1e-300) @ offsets)
    return np.asarray(along)
