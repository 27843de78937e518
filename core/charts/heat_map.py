"""Each cluster's means and shares, shaded by how far they lie from the whole table's."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from core.charts.style import (
    INK,
    Spec,
    Subject,
    chart,
    kept_apart,
    layer,
    listing,
    telling_levels,
    tooltip,
    unavailable,
)
from core.segments.shapes import ColumnProfile, Stats
from core.segments.wording import as_flag, cut, percent, shown

Cell = tuple[str, float] | None
"""Its text, and its shade in standard deviations."""
Line = tuple[str, list[Cell]]

_USUAL_LINES, _MOST_LINES, _LEVELS_EACH = 20, 100, 3
_WHOLE = "All rows"
# Purple to orange-brown, through white: no cluster has these, and no colour blindness joins them.
_SHADES = ["#5e4fa2", "#b9b3d9", "#f7f7f7", "#f6c083", "#b85c0a"]


def heat_map(subject: Subject) -> Spec:
    profile = subject.profile("means")
    groups = [g for g in profile.groups if profile.rows_stored or g is not profile.noise]
    lines = [
        line
        for column in profile.columns
        for line in _lines(column, [*(g.columns[column.name] for g in groups), column.overall])
    ][: _MOST_LINES if subject.columns else _USUAL_LINES]
    if not lines:
        raise unavailable("No column can be compared across these clusters.")
    titles = kept_apart([title for title, _ in lines])
    heads, whole = [subject.tag(group.id) for group in groups], {"cluster": _WHOLE, "name": _WHOLE}
    data = [
        tag | {"column": title, "value": cell[0], "shade": round(cell[1], 3)}
        for title, (_, cells) in zip(titles, lines, strict=True)
        for tag, cell in zip([*heads, whole], cells, strict=True)
        if cell
    ]
    ids = [*(group.id for group in groups), _WHOLE]
    step = np.clip(0.85 * subject.width // len(ids), 52, 116)
    x = listing("cluster", axis=None, scale={"domain": ids})
    y = listing("column", scale={"domain": titles})
    scale = {"domain": [-2, -0.8, 0, 0.8, 2], "range": _SHADES, "clamp": True, "interpolate": "lab"}
    fill = {"field": "shade", "type": "quantitative", "scale": scale, "legend": None}
    ink = {"condition": {"test": "abs(datum.shade) > 1.5", "value": "white"}, "value": INK}
    tile = {"type": "rect", "stroke": "white", "strokeWidth": 2, "cornerRadius": 4}
    ring = {"type": "circle", "size": 380, "opacity": 1, "y": -16}
    number = {"type": "text", "y": -16, "fontWeight": "bold"}
    colour = subject.colour(True, [g for g in subject.largest if g.id in ids])
    return chart(
        "What each cluster is like",
        f"Means and shares. Orange is above the whole table, and purple below.{subject.cut_note()}",
        data={"values": data},
        width=int(step) * len(ids),
        height=26 * len(titles),
        layer=[
            layer(None, tile, x=x, y=y, fill=fill, tooltip=tooltip("name", "column", "value")),
            layer(
                None,
                {"type": "text", "limit": int(step) - 4},
                x=x,
                y=y,
                text={"field": "value"},
                color=ink,
            ),
            layer(heads, ring, x=x, color=colour),
            layer(heads, ring | {"size": 220, "fill": "white"}, x=x),
            layer([*heads, whole], number, x=x, text={"field": "cluster"}),
        ],
    )


def _lines(column: ColumnProfile, stats: list[Stats]) -> Iterator[Line]:
    """`stats` end with the whole table's."""
    name = cut(column.name, 36)
    if any(own.mean is not None for own in stats):
        gaps = [own.difference for own in stats]
        if column.overall.count is None:
            gaps = _among_themselves([own.mean for own in stats], column.overall.mean)
        yield (
            name,
            [
                None if own.mean is None else (_brief(own.mean, column.overall), gap or 0.0)
                for own, gap in zip(stats, gaps, strict=True)
            ],
        )
    elif column.overall.levels:
        yield from _level_lines(name, stats)
    elif column.overall.terms:
        firsts = [own.terms[0] for own in stats[:-1] if own.terms]
        for word, usual in {term.value: term.share / term.lift for term in firsts}.items():
            found = [next((t for t in own.terms or () if t.value == word), None) for own in stats]
            cells = [_share(term.share, usual) if term else None for term in found[:-1]]
            yield f"{name}: “{word}”", [*cells, _share(usual, usual)]
    elif any(own.mode is not None for own in stats):
        yield name, [None if own.mode is None else (shown(own.mode, 18), 0.0) for own in stats]


def _level_lines(name: str, stats: list[Stats]) -> Iterator[Line]:
    levels = telling_levels(stats, _LEVELS_EACH)
    is_flag = len(levels) == 2 and set(map(as_flag, levels)) == {True, False}
    if len(levels) == 2:  # One tells the other.
        del levels[min(levels, key=lambda level: (bool(as_flag(level)), levels[level]))]
    for level, usual in levels.items():
        cells: list[Cell] = []
        for own in stats[:-1]:
            share = next((at.share for at in own.levels or () if at.value == level), None)
            complete = sum(at.share for at in own.levels or ()) > 1 - 1e-9
            cells.append(_share(share or 0.0, usual) if share or complete else None)
        yield f"{name}: {'yes' if is_flag else shown(level, 24)}", [*cells, _share(usual, usual)]


def _share(share: float, usual: float) -> Cell:
    return percent(share), (share - usual) / max(usual * (1 - usual), 0.04) ** 0.5


def _brief(mean: float | str, overall: Stats) -> str:
    if isinstance(mean, str):
        first, last = (datetime.fromisoformat(str(end)) for end in (overall.min, overall.max))
        short = "%H:%M:%S" if first.date() == last.date() else "%m-%d %H:%M"
        return format(datetime.fromisoformat(mean), short) if (last - first).days < 7 else mean[:10]
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if size <= abs(mean) < 1000 * size:
            return f"{mean / size:.3g}{suffix}"
    return shown(mean) if abs(mean) >= 1000 else f"{mean + 0.0:.3g}"


def _among_themselves(means: list[float | str | None], usual: object) -> list[float | None]:
    """Without rows there is no standard deviation but that of the centres."""
    if not isinstance(usual, float):
        return [None] * len(means)
    gaps = np.array([mean - usual if isinstance(mean, float) else 0.0 for mean in means])
    return list((gaps / max(np.sqrt(np.square(gaps).mean()), 1e-300)).tolist())
