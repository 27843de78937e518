"""A cluster's figures in a few sentences."""

from collections.abc import Iterator

from core.segments.roles import is_an_amount
from core.segments.shapes import ColumnProfile, Stats
from core.segments.wording import cut, joined, percent, shown

_MOST_HIGHLIGHTS, _MOST_AMOUNTS = 4, 2
_NOTABLE = 0.35


def summary_of(share: float, columns: list[ColumnProfile], stats: dict[str, Stats]) -> str:
    """As in "12% of rows, 61% of revenue"."""
    amounts = [c for c in columns if c.overall.share_of_total and is_an_amount(c.name)]
    amounts.sort(key=lambda column: -(column.overall.total or 0))
    parts = [
        f"{percent(stats[column.name].share_of_total or 0)} of {cut(column.name)}"
        for column in amounts[:_MOST_AMOUNTS]
    ]
    return ", ".join([f"{percent(share)} of rows", *parts])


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
        text = f"{percent(level.share)} are {shown(level.value)}, against {percent(usual)} overall"
        yield (level.share - usual) / max(usual * (1 - usual), 0.04) ** 0.5, text
    elif own.difference is not None:
        middle, usual_middle = own.median, overall.median
        above = middle > usual_middle  # type: ignore[operator]
        word = "median"
        if middle == usual_middle or above != (own.difference > 0):
            word, middle, usual_middle = "mean", own.mean, overall.mean
        text = f"{word} {shown(middle)}, against {shown(usual_middle)} overall"
        yield abs(own.difference), text
