"""Choosing k.

The most clusters that all stand apart, where some do. Otherwise the best-separated split into 3
to 8 segments that survives resampling, leaves none tiny, and is no copy of a column.
"""

import math
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from core.algorithms.pacing import quiet
from core.arrays import Floats
from core.errors import Notice
from core.evaluation.k_range import FIRST_K, ROWS_TO_JUDGE, WIDEST_K, KRange
from core.evaluation.scan import STABLE
from core.evaluation.shapes import Shapes
from core.evaluation.structure import beats_a_flat_cloud, valleys
from core.progress import advance
from core.space import Space

Structure = Literal["strong", "weak", "none"]

_ROWS_FOR_A_GAP, _ENOUGH_ROWS = 20, 60
_STRONG, _CLEAR = 0.5, 0.3
_SEGMENTS = range(3, 9)
_FAIR_SHARE = 0.05
_FAINT_VALLEY, VALLEY, _SURE_VALLEY = 1.0, 2.0, 4.0
_BEND, _SHARP_BEND = 1.5, 3.0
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


class _Chooser:
    def __init__(self, space: Space, seed: int, k_min: int, k_max: int | None) -> None:
        self.range, self.k_min, self.k_max = KRange(space, seed, k_min, k_max), k_min, k_max
        self.scan = self.range.scan
        self.notices: list[Notice] = []
        self._valleys = cache(self._measure_valleys)

    def choose(self) -> Choice:
        ks, self.notices = self.range.search()
        if not ks:
            k = max(self.k_min, min(2, len(np.unique(self.scan.points, axis=0))))
            return Choice(
                k, "none", "The rows are too few to compare values of k.", [], [k], self.notices
            )
        advance(0.5)
        usable = [k for k in ks if self.range.is_usable(k)] or ks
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
        elif not self.range.is_usable(rival):
            fault = "leaves a tiny segment or copies a column"
        elif natural:
            fault = "joins groups that stand apart" if rival < k else "cuts through groups"
        elif rival in _SEGMENTS or (k == 2 and rival <= FIRST_K):
            fault = "changes too much on resampling"
        else:
            fault = "is too coarse to act on" if rival < k else "is too many to act on"
        return f" k={rival} has a higher silhouette, but {fault}."

    def _natural(self, ranked: list[int]) -> int | None:
        """The largest k whose clusters stand apart. `ranked` is by silhouette, best first."""
        largest_first = sorted(ranked, reverse=True)
        return next((k for k in largest_first if self._is_natural(k, ranked)), None)

    def _is_natural(self, k: int, ranked: list[int]) -> bool:
        scan, is_customer_like = self.scan, self.range.is_customer_like
        if scan.silhouette(k) < 0.6 * scan.silhouette(ranked[0]):
            return False
        if is_customer_like and not self._is_clear(k):
            return False
        apart = (self._best_stands_apart if k == ranked[0] else self._may_beat_the_best)(k, ranked)
        must_be_stable = is_customer_like and len(scan.points) >= ROWS_TO_JUDGE
        return apart and (not must_be_stable or scan.stability(k)[0] >= STABLE)

    def _best_stands_apart(self, k: int, ranked: list[int]) -> bool:
        scan = self.scan
        # Slices of a column of noise can tile it so evenly that the inertia bends.
        if k > FIRST_K and (dips := self._valleys(k)).any() and np.median(dips) < _FAINT_VALLEY:
            return False
        if scan.silhouette(k) < _STRONG and not (k > 3 and scan.bend(k) >= _SHARP_BEND):
            return bool(self._valleys(k).min() >= VALLEY)
        if self._must_show_gaps(k):
            return float(np.median(self._valleys(k))) >= VALLEY
        return not self._slices_fewer_groups(k, ranked)

    def _slices_fewer_groups(self, k: int, ranked: list[int]) -> bool:
        """A column of noise draws groups out, and their slices score better than they do."""
        dips = self._valleys(k)
        if not dips.any() or _together(dips) >= VALLEY:
            return False
        fewer = (n for n in ranked if n < k and self._valleys(n).min() >= _SURE_VALLEY)
        return any(self._is_natural(n, ranked) for n in fewer)

    def _measure_valleys(self, k: int) -> Floats:
        return valleys(self.scan.judged, self.scan.solution(k))

    def _must_show_gaps(self, k: int) -> bool:
        """Short pieces of a line score well too, and so do groups that are cut along a rating."""
        scan = self.scan
        on_a_grid = scan.is_blurred and k > 2 and len(scan.points) >= _ROWS_FOR_A_GAP * k
        if on_a_grid and (k in _SEGMENTS or scan.silhouette(k) >= _STRONG):
            return True
        return k > FIRST_K and scan.bend(k) < _SHARP_BEND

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
            (k <= FIRST_K or k in ranked[:5])
            and self._valleys(k).min() >= VALLEY
            and scan.bend(k) >= _BEND
        )

    def _actionable(self, ranked: list[int]) -> int:
        scan = self.scan
        fair = [k for k in ranked if scan.smallest_share(k) >= _FAIR_SHARE]
        segments = [k for k in fair if k in _SEGMENTS]
        others = [k for k in ranked if k not in segments and k <= max(FIRST_K, min(ranked))]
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
        dips = map(self._valleys, few)
        # One sure valley will do, and so will several fair ones together.
        real = any(max(z.max(), _together(z)) >= _SURE_VALLEY for z in dips)
        if real or beats_a_flat_cloud(scan, few):
            return "strong" if scan.silhouette(k) >= _STRONG else "weak"
        if scan.points.shape[1] > _SHAPE_COLUMNS or self.range.is_customer_like:
            return "none"
        stride = math.ceil(len(scan.points) / _SHAPE_ROWS)
        if not Shapes(scan.judged[::stride]).are_sure():
            return "none"
        message = 'The rows form shapes that centres cut through. `algorithm: "auto"` follows them.'
        self.notices.append(Notice(code="not_compact", message=message))
        return "weak"


def _together(scores: Floats) -> float:
    """Several z-scores as one."""
    return float(scores.sum() / len(scores) ** 0.5)
