"""Which values of k are worth comparing, and which of those give clusters that can be used."""

import numpy as np

from core.errors import Notice
from core.evaluation.scan import scan_of
from core.segments.cautions import copies
from core.space import Space

FIRST_K, WIDEST_K = 10, 120
ROWS_TO_JUDGE = 30
_ROWS_PER_CLUSTER = 8
_FAINT, _NEAR_THE_BEST = 0.08, 0.8
_LEAST_SHARE = 0.035
_FEW_VALUES = 12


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


class KRange:
    def __init__(self, space: Space, seed: int, k_min: int, k_max: int | None) -> None:
        self._used, self._k_min, self._k_max = space.selection.used, k_min, k_max
        self._sampled, self.scan = scan_of(space, seed, k_max or k_min)
        self.is_customer_like = is_customer_like(space)

    def search(self) -> tuple[list[int], list[Notice]]:
        """All that were asked for, or else the first few and those to which their scores lead."""
        scan, low = self.scan, max(2, self._k_min)
        by_rows = min(WIDEST_K, len(scan.points) // _ROWS_PER_CLUSTER)
        high = scan.most_clusters(self._k_max or max(low + 3, by_rows))
        notices = []
        if self._k_max and high < self._k_max:
            message = (
                f"`k_max` was cut from {self._k_max} to {max(high, 1)}, which is all that the rows "
                "allow."
            )
            notices.append(Notice(code="k_max_cut", message=message))
        last = high if self._k_max else min(high, max(FIRST_K, low + 3))
        ks = list(range(low, last + 1))
        if ks:
            scan.prepare(ks)
        if ks and last < high and self._may_widen(ks):
            ks += self._widened(ks, high)
        return sorted(set(ks)), notices

    def is_usable(self, k: int) -> bool:
        """Whether it leaves no tiny segment, and is no copy of a flag."""
        if self.is_customer_like and self.scan.smallest_share(k) < _LEAST_SHARE:
            return False
        labels = self.scan.solution(k).labels
        if k != 2 or len(labels) < ROWS_TO_JUDGE or len(self._used) == 1:
            return True
        flags = [c.levels for c in self._used if c.levels and len(c.levels.keys) == 2]
        return not any(copies(flag.codes[self._sampled], labels) for flag in flags)

    def _may_widen(self, ks: list[int]) -> bool:
        """Segments of a fair size are few, so their scores would not have fallen far by now."""
        score = self.scan.silhouette
        return not self.is_customer_like or (
            self.is_usable(ks[-1]) and score(ks[-1]) >= _NEAR_THE_BEST * max(map(score, ks))
        )

    def _widened(self, ks: list[int], high: int) -> list[int]:
        """Probe ever larger k, then close in on the best silhouette among those."""
        score, probes = self.scan.silhouette, [ks[-1]]
        while probes[-1] < high and (not self.is_customer_like or self.is_usable(probes[-1])):
            probes.append(min(high, probes[-1] * 3 // 2))
            last, top = score(probes[-1]), max(map(score, ks + probes[:-1]))
            if last < _NEAR_THE_BEST * top or last < min(_FAINT, 1.1 * top):
                break
        while True:
            best = max(probes, key=score)
            if score(best) < max(_FAINT, _NEAR_THE_BEST * max(map(score, ks))):
                return probes
            below = max((k for k in probes if k < best), default=best)
            above = min((k for k in probes if k > best), default=best)
            fresh = {(below + best) // 2, (best + above + 1) // 2} - set(probes)
            if not fresh:
                return probes + list(range(max(ks[0], best - 2), min(high, best + 2) + 1))
            self.scan.prepare(sorted(fresh))
            probes += fresh
