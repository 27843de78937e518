"""Choosing k.

The most clusters that all stand apart, where some do. Otherwise the best-separated split into 3
to 8 segments that survives resampling, leaves none tiny, and is no copy of a column.
"""

from typing import Literal, NamedTuple

import numpy as np

from core.algorithms.pacing import quiet
from core.arrays import Array, Floats
from core.distance import WITH_MEANS
from core.errors import Notice
from core.evaluation.blurring import blurred
from core.evaluation.scan import STABLE, Scan
from core.evaluation.shapes import Shapes
from core.evaluation.structure import beats_a_flat_cloud, valleys
from core.progress import advance
from core.segments.cautions import copies
from core.space import Space

Structure = Literal["strong", "weak", "none"]

_SAMPLE_ROWS = 5000
_GIVEN_ROWS, _GIVEN_COLUMNS = 1500, 30
WIDEST_K = 120
_FIRST_K = 10
_ROWS_PER_CLUSTER, _ROWS_FOR_A_GAP, _ENOUGH_ROWS = 8, 20, 60
_STRONG, _CLEAR, _FAINT = 0.5, 0.3, 0.08
_SEGMENTS = range(3, 9)
_FAIR_SHARE, _LEAST_SHARE = 0.05, 0.035
VALLEY, _SURE_VALLEY = 2.0, 4.0
_BEND, _SHARP_BEND = 1.5, 3.0
_FEW_VALUES = 12
_CLEAR_LEAD = 0.05
_SHAPE_ROWS, _SHAPE_COLUMNS = 1200, 3


class Choice(NamedTuple):
    k: int
    structure: Structure
    reason: str
    alternatives: list[int]
    tried: list[int]
    notices: list[Notice]
    sharp: bool = False
    """The inertia bends sharply at k."""


def choose_k(space: Space, seed: int, k_min: int = 2, k_max: int | None = None) -> Choice:
    return _Chooser(space, seed, k_min, k_max).choose()


def scan_of(space: Space, seed: int, k: int) -> tuple[Array, Scan]:
    """k-means solutions up to k, whatever the metric, and the table's rows that they are for."""
    given = space.metric == "precomputed"
    rows, points, weights = space.sample(max(_GIVEN_ROWS if given else _SAMPLE_ROWS, 4 * k), seed)
    metric = space.metric if space.metric in WITH_MEANS else "euclidean"
    points = _coordinates(points) if given else points
    return rows, Scan(points, weights, metric, seed, blurred(space, rows, points, seed))


def _coordinates(apart: Floats) -> Floats:
    """Places that lie about that far apart, by classical scaling."""
    products = -np.square(apart / (apart.max() or 1.0)) / 2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(products)
    count = int(np.clip(np.count_nonzero(spreads > spreads[-1] / 100), 1, _GIVEN_COLUMNS))
    places = axes[:, -count:] * np.sqrt(np.maximum(spreads[-count:], 0))
    return np.ascontiguousarray(places[apart.argmin(axis=1)])  # Repeated rows stay identical.


def is_customer_like(space: Space) -> bool:
    """Flags, counts and long tails leave gaps between rows that are no groups to act on."""
    logged = any("log" in steps for steps in space.prepared.notes.values())
    coarse = any(
        column.levels
        or (len(column.sample) > 4 * _FEW_VALUES and len(np.unique(column.sample)) <= _FEW_VALUES)
        for column in space.selection.used
        if column.type in ("number", "category")
    )
    return logged or (coarse and not space.selection.one_scale)


class _Chooser:
    def __init__(self, space: Space, seed: int, k_min: int, k_max: int | None) -> None:
        self.space, self.k_min, self.k_max = space, k_min, k_max
        self.sampled, self.scan = scan_of(space, seed, k_max or k_min)
        self.notices: list[Notice] = []
        self._is_customer_like = is_customer_like(space)

    def choose(self) -> Choice:
        ks = self._ks()
        if not ks:
            k = max(self.k_min, min(2, len(np.unique(self.scan.points, axis=0))))
            return Choice(
                k, "none", "The rows are too few to compare values of k.", [], [k], self.notices
            )
        advance(0.5)
        usable = [k for k in ks if self._usable(k)] or ks
        ranked = sorted(usable, key=self.scan.silhouette, reverse=True)
        natural = self._natural(ranked)
        k = natural or self._actionable(ranked)
        advance(0.8)
        structure = self._structure(k, ks)
        if structure == "none" and len(self.scan.points) >= _ENOUGH_ROWS:
            few = [n for n in ranked if n <= max(_SEGMENTS[-1], min(ranked))]
            natural, k = None, self._actionable(few)
        reason = self._why(k, bool(natural))
        reason += self._why_not(max(ks, key=self.scan.silhouette), k, bool(natural))
        may_be_more = k == WIDEST_K or not (natural or structure == "none")
        if not self.k_max and ranked[0] == WIDEST_K and may_be_more:
            message = (
                f"The scores still rose at k={WIDEST_K}, where the search stops. Set `k_max` to "
                "go on."
            )
            self.notices.append(Notice(code="k_at_cap", message=message))
        if structure == "none":
            message = (
                "The rows form one cloud, with no sign of separate groups: clusters are cuts of it."
            )
            self.notices.append(Notice(code="no_structure", message=message))
            k, reason = (1, message) if self.k_min == 1 else (k, f"{message} {reason}")
        alternatives = [other for other in ranked if other != k][:3]
        sharp = bool(natural) and k > 3 and self.scan.bend(k) >= _SHARP_BEND
        return Choice(k, structure, reason, alternatives, ks, self.notices, sharp)

    def _why(self, k: int, natural: bool) -> str:
        if natural:
            reason = f"{k} clusters stand apart from one another, and no larger number does."
        elif self.scan.stability(k)[0] >= STABLE:
            reason = (
                f"Of the splits that survive resampling, {k} segments are the best separated "
                f"(bootstrap ARI {self.scan.stability(k)[0]:.2f})."
            )
        else:
            reason = (
                f"No k is clearly stable; {k} changes least on resampling (bootstrap ARI "
                f"{self.scan.stability(k)[0]:.2f})."
            )
            self.notices.append(Notice(code="unstable_clusters", message=reason))
        if not self.scan.is_blurred:
            return reason
        return f"{reason} Gaps between whole numbers, or the levels of one category, do not count."

    def _why_not(self, rival: int, k: int, natural: bool) -> str:
        """Why the k with the best silhouette lost, if it did."""
        if rival == k:
            return ""
        if self.scan.smallest_share(rival) < _FAIR_SHARE and not natural and rival in _SEGMENTS:
            fault = "leaves a tiny segment"
        elif not self._usable(rival):
            fault = "leaves a tiny segment or copies a column"
        elif natural:
            fault = "joins groups that stand apart" if rival < k else "cuts through groups"
        elif rival in _SEGMENTS or (k == 2 and rival <= _FIRST_K):
            fault = "changes too much on resampling"
        else:
            fault = "is too coarse to act on" if rival < k else "is too many to act on"
        return f" k={rival} has a higher silhouette, but {fault}."

    def _ks(self) -> list[int]:
        scan, low = self.scan, max(2, self.k_min)
        wanted = self.k_max or max(
            low + 3, min(WIDEST_K, max(4, len(scan.points) // _ROWS_PER_CLUSTER))
        )
        high = scan.most_clusters(wanted)
        if self.k_max and high < self.k_max:
            message = (
                f"`k_max` was cut from {self.k_max} to {max(high, 1)}, which is all that the rows "
                "allow."
            )
            self.notices.append(Notice(code="k_max_cut", message=message))
        ks = list(range(low, (high if self.k_max else min(high, max(_FIRST_K, low + 3))) + 1))
        if ks:
            scan.prepare(ks)
        if ks and ks[-1] < high and self._may_widen(ks):
            ks += self._widened(ks, high)
        return sorted(set(ks))

    def _may_widen(self, ks: list[int]) -> bool:
        """Segments of a fair size are few, so their scores would not have fallen far by now."""
        score = self.scan.silhouette
        return not self._is_customer_like or (
            self._usable(ks[-1]) and score(ks[-1]) >= 0.8 * max(map(score, ks))
        )

    def _widened(self, ks: list[int], high: int) -> list[int]:
        """Probe ever larger k, then close in on the best silhouette among those."""
        score, probes = self.scan.silhouette, [ks[-1]]
        while probes[-1] < high and (not self._is_customer_like or self._usable(probes[-1])):
            probes.append(min(high, probes[-1] * 3 // 2))
            last, top = score(probes[-1]), max(map(score, ks + probes[:-1]))
            if last < 0.8 * top or last < min(_FAINT, 1.1 * top):
                break
        while True:
            best = max(probes, key=score)
            if score(best) < max(_FAINT, 0.8 * max(map(score, ks))):
                return probes
            below = max((k for k in probes if k < best), default=best)
            above = min((k for k in probes if k > best), default=best)
            fresh = {(below + best) // 2, (best + above + 1) // 2} - set(probes)
            if not fresh:
                break
            self.scan.prepare(sorted(fresh))
            probes += fresh
        return probes + list(range(max(ks[0], best - 2), min(high, best + 2) + 1))

    def _usable(self, k: int) -> bool:
        if self._is_customer_like and self.scan.smallest_share(k) < _LEAST_SHARE:
            return False
        used, labels = self.space.selection.used, self.scan.solution(k).labels
        flags = [
            c.levels.codes[self.sampled] for c in used if c.levels and len(c.levels.keys) == k == 2
        ]
        return (
            len(labels) < 30 or len(used) == 1 or not any(copies(codes, labels) for codes in flags)
        )

    def _natural(self, ranked: list[int]) -> int | None:
        scan = self.scan
        for k in sorted(ranked, reverse=True):
            score = scan.silhouette(k)
            if score < 0.6 * scan.silhouette(ranked[0]) or (
                self._is_customer_like and not self._is_clear(k)
            ):
                continue
            if k != ranked[0] and not self._may_beat_the_best(k, ranked):
                continue
            best = k == ranked[0] and (score >= _STRONG or (k > 3 and scan.bend(k) >= _SHARP_BEND))
            if best and self._must_show_gaps(k):
                best = float(np.median(valleys(scan.judged, scan.solution(k)))) >= VALLEY
            apart = best or k != ranked[0] or valleys(scan.judged, scan.solution(k)).min() >= VALLEY
            if apart and (
                not self._is_customer_like
                or len(scan.points) < 30
                or scan.stability(k)[0] >= STABLE
            ):
                return k
        return None

    def _must_show_gaps(self, k: int) -> bool:
        """Short pieces of a line score well too, and so do groups that are cut along a rating."""
        scan = self.scan
        on_a_grid = scan.is_blurred and k > 2 and len(scan.points) >= _ROWS_FOR_A_GAP * k
        if on_a_grid and (k in _SEGMENTS or scan.silhouette(k) >= _STRONG):
            return True
        return k > _FIRST_K and scan.bend(k) < _SHARP_BEND

    def _is_clear(self, k: int) -> bool:
        """Halves are too coarse to act on, unless a third cluster adds little and is unstable."""
        score = self.scan.silhouette(k)
        if k > 2 or not _CLEAR <= score < _STRONG:
            return score >= _CLEAR
        return self.scan.bend(2) >= _SHARP_BEND and not self._is_stable(3)

    def _may_beat_the_best(self, k: int, ranked: list[int]) -> bool:
        """The cheapest test comes first."""
        scan = self.scan
        return (
            (k <= _FIRST_K or k in ranked[:5])
            and valleys(scan.judged, scan.solution(k)).min() >= VALLEY
            and scan.bend(k) >= _BEND
        )

    def _actionable(self, ranked: list[int]) -> int:
        scan = self.scan
        fair = [k for k in ranked if scan.smallest_share(k) >= _FAIR_SHARE]
        segments = [k for k in fair if k in _SEGMENTS]
        others = [k for k in ranked if k not in segments and k <= max(_FIRST_K, min(ranked))]
        for k in segments + sorted(others, key=lambda k: k == 2):
            if self._is_stable(k):
                # Halves are too coarse to act on, so they must be clearly the more stable.
                bar = max(STABLE, scan.stability(k)[0] - _CLEAR_LEAD)
                return next((n for n in segments if k == 2 and scan.stability(n)[0] >= bar), k)
        return max(segments + others, key=lambda k: scan.stability(k)[0])

    def _is_stable(self, k: int) -> bool:
        stability, error = self.scan.stability(k)
        return stability - error >= STABLE

    @quiet()
    def _structure(self, k: int, ks: list[int]) -> Structure:
        scan, few = self.scan, sorted({k, *ks[:4]})
        dips = [valleys(scan.judged, scan.solution(n)) for n in few]
        # One sure valley will do, and so will several fair ones together.
        real = any(max(z.max(), z.sum() / len(z) ** 0.5) >= _SURE_VALLEY for z in dips)
        if real or beats_a_flat_cloud(scan, few):
            return "strong" if scan.silhouette(k) >= _STRONG else "weak"
        if scan.points.shape[1] > _SHAPE_COLUMNS or self._is_customer_like:
            return "none"
        if not Shapes(scan.judged[:: -(-len(scan.points) // _SHAPE_ROWS)]).are_sure():
            return "none"
        message = 'The rows form shapes that centres cut through. `algorithm: "auto"` follows them.'
        self.notices.append(Notice(code="not_compact", message=message))
        return "weak"
