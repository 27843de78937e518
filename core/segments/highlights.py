"""A cluster's figures in a few sentences."""

from collections.abc import Iterator

from core.segments.roles import could_add_up, is_an_amount
from core.segments.shapes import ColumnProfile, Stats
from core.segments.wording import cut, joined, percent, shown

_MOST_HIGHLIGHTS, _MOST_AMOUNTS = 4, 2
_NOTABLE, _LONG_TAIL, _FEW, _NEARLY_ALL = 0.35, 1.3, 20, 0.9


def summary_of(share: float, columns: list[ColumnProfile], stats: dict[str, Stats]) -> str:
    """As in "12% of rows, 61% of revenue"."""
    totals = [column for column in columns if column.overall.share_of_total]
    totals.sort(key=lambda column: -(column.overall.total or 0))
    amounts = [column for column in totals if is_an_amount(column.name)]
    amounts = amounts or list(filter(_looks_like_an_amount, totals))[:1]
    parts = [
        f"{percent(stats[column.name].share_of_total or 0)} of {cut(column.name)}"
        for column in amounts[:_MOST_AMOUNTS]
    ]
    return ", ".join([f"{percent(share)} of rows", *parts])


def _looks_like_an_amount(column: ColumnProfile) -> bool:
    """Money and quantities have a long tail, and ages and scores do not."""
    mean, median = float(column.overall.mean or 0), float(column.overall.median or 0)
    return column.used and mean > _LONG_TAIL * median > _FEW and could_add_up(column.name)


def highlights_of(share: float, columns: list[ColumnProfile], stats: dict[str, Stats]) -> list[str]:
    found = [
        (strength * (1 if column.used else 0.7), f"{cut(column.name)}: {text}")
        for column in columns
        for strength, text in _remarks(stats[column.name], column.overall)
        # A large cluster lies near the table's mean, since it makes up most of it.
        if strength > _NOTABLE * max(1 - share, 0.1)
    ]
    return [text for _, text in sorted(found, key=lambda pair: -pair[0])[:_MOST_HIGHLIGHTS]]


def _remarks(own: Stats, overall: Stats) -> Iterator[tuple[float, str]]:
    if own.terms:
        words = [f"“{term.value}” ({percent(term.share)})" for term in own.terms[:3]]
        yield 4 * own.terms[0].share, f"often has {joined(words)}"
    elif own.levels and own.count:
        level = max(own.levels, key=lambda level: level.share - level.share / level.lift)
        usual = level.share / level.lift
        whose = " of those with a value" * (_filled(own) < _NEARLY_ALL)
        text = f"{percent(level.share)}{whose} are {shown(level.value)}"
        strength = _filled(own) * (level.share - usual) / max(usual * (1 - usual), 0.04) ** 0.5
        yield strength, f"{text}, against {percent(usual)} overall"
    elif own.difference is not None:
        middle, usual_middle = own.median, overall.median
        above = middle > usual_middle  # type: ignore[operator]
        word = "median"
        if middle == usual_middle or above != (own.difference > 0):
            word, middle, usual_middle = "mean", own.mean, overall.mean
        text = f"{word} {shown(middle)}, against {shown(usual_middle)} overall"
        strength, narrow = abs(own.difference), 0.0
        if isinstance(middle, float) and (usual_width := _width(overall)):
            shift = 1.35 * abs(middle - float(usual_middle or 0)) / usual_width
            strength = min(3 * shift, max(strength, shift / 2))
            narrow = 1 - _width(own) / usual_width
        if abs(own.difference) < _NOTABLE and narrow > 0.55 and (own.count or 0) >= 10:
            strength = 0.6 * narrow
            text = f"middle half {_middle_half(own)}, against {_middle_half(overall)} overall"
        yield strength, text


def _filled(stats: Stats) -> float:
    return (stats.count or 0) / max(1, (stats.count or 0) + (stats.missing or 0))


def _width(stats: Stats) -> float:
    return float(stats.q3 or 0) - float(stats.q1 or 0)


def _middle_half(stats: Stats) -> str:
    return " to ".join(dict.fromkeys(map(shown, (stats.q1, stats.q3))))
