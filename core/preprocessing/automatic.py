"""The choices that `preprocessing: "auto"` makes from the data."""

import re
from collections.abc import Sequence

import numpy as np

from core.arrays import UNWEIGHTED, Floats
from core.preprocessing.lanes import Lane
from core.preprocessing.statistics import mean_and_deviation
from core.tables.columns import Column

_CLIP_DEVIATIONS, _STRAY_DEVIATIONS = 3.0, 10.0
_MOST_STRAYS = 2
_ENOUGH_ROWS = 30
_SERIES_NAME = re.compile(r"(?i)([^\d]*?)[\W_]*\d[\d\W_]*|[xyz]")


def log_unit(ordered: Floats) -> float:
    """The unit u of `sign(x) log(1 + |x| / u)` for a long tail of amounts, or 0 for no log."""
    if len(ordered) < 20 or ordered.searchsorted(0) >= 0.1 * len(ordered):
        return 0.0
    median, p95, p99 = (ordered[int(share * (len(ordered) - 1))] for share in (0.5, 0.95, 0.99))
    if p99 <= 4 * median or ordered[-1] <= 0:
        return 0.0
    # A tail thins out. Values that end abruptly, or resume after a gap, are a ceiling or groups.
    if ordered[-1] - p95 < 0.4 * (p95 - max(ordered[0], 0)):
        return 0.0
    upper = ordered[len(ordered) // 2 : -max(10, len(ordered) // 100)]
    steps = np.diff(upper, append=upper[-1:])
    if len(upper) and steps.max() > max(0.3 * (upper[-1] - median), 2 * _finest_step(ordered)):
        below_the_gap = ordered[: len(ordered) // 2 + int(steps.argmax()) + 1]
        if below_the_gap[0] < below_the_gap[-1] and not log_unit(below_the_gap):
            return 0.0
    offsets = ordered / np.abs(ordered).max()
    offsets -= offsets.mean()
    if (offsets * offsets * offsets).mean() <= (offsets * offsets).mean() ** 1.5:
        return 0.0
    return float(np.median(np.abs(ordered[ordered != 0]))) / 4


def clip_bounds(lane: Lane, ordered: Floats, always: bool) -> tuple[float, float] | None:
    """Three deviations about the mean, both taken so that a wild value cannot widen them.

    `ordered` is a sample. Unless `always`, only for a column with a stray or two: too few to be a
    group of their own.
    """
    ends = max(1, len(ordered) // 200) * (len(ordered) >= _ENOUGH_ROWS)
    tame = ordered.clip(ordered[ends], ordered[-1 - ends])
    mean, deviation = mean_and_deviation(tame if tame[0] < tame[-1] else lane.values, UNWEIGHTED)
    far = _STRAY_DEVIATIONS * deviation
    always = always or 0 < lane.count_outside(mean - far, mean + far) <= _MOST_STRAYS
    reach = _CLIP_DEVIATIONS * deviation
    return (mean - reach, mean + reach) if always and reach else None


def _finest_step(ordered: Floats) -> float:
    """Between counts, a step of 1 is no gap."""
    steps = np.diff(ordered)
    return float(steps[steps > 0].min(initial=np.inf))


def share_a_scale(columns: Sequence[Column]) -> bool:
    """Whether numbers are one series in one unit, such as coordinates, pixels or an embedding."""
    names = [_SERIES_NAME.fullmatch(column.name) for column in columns]
    numeric = all(c.type in ("number", "category") and len(c.values) for c in columns)
    if len(columns) < 2 or not numeric or not all(names):
        return False
    if len({(name[1] or "").lower() for name in names if name}) > 1:
        return False
    spans = np.array([column.extent.most - column.extent.least for column in columns])
    # A few columns may be named alike by chance, so their spans must agree closely.
    wide, few = spans.max(), len(spans) < 16
    if wide > (1.25 * spans.min() if few else 4 * np.quantile(spans, 0.25)):
        return False
    capped = int(np.count_nonzero(spans == wide)) > len(spans) / 2
    some = columns[:: max(1, len(columns) // 16)]
    return capped or 2 * sum(log_unit(column.sample) > 0 for column in some) <= len(some)
