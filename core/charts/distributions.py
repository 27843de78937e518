"""Each column's spread within each cluster."""

from typing import Any

from core.charts.style import (
    DASHES,
    INK,
    MUTED,
    Spec,
    Subject,
    chart,
    kept_apart,
    layer,
    listing,
    quantity,
    telling_levels,
    tooltip,
    unavailable,
)
from core.errors import InvalidError
from core.segments.shapes import ClusterProfile, ColumnProfile
from core.segments.wording import cut, percent, shown

_USUAL_PANELS, _MOST_PANELS, _MOST_LEVELS = 6, 24, 5
_ROW = 20
_FIVE_NUMBERS = ("min", "q1", "median", "q3", "max")


def distribution(subject: Subject) -> Spec:
    if len(subject.columns) > _MOST_PANELS:
        raise InvalidError("invalid_option", f"Name at most {_MOST_PANELS} in `columns`.")
    profile = subject.profile("quartiles")
    groups = profile.groups
    columns = [c for c in profile.columns if c.overall.levels or c.overall.mean is not None]
    columns = columns if subject.columns else columns[:_USUAL_PANELS]
    if not columns:
        raise unavailable("A distribution needs a column of numbers, dates or categories.")
    across = 1 if subject.is_narrow or len(columns) == 1 else 2
    ids = [group.id for group in groups]
    shared = {
        "y": listing("cluster", scale={"domain": ids}),
        "color": subject.colour(True, subject.largest),
    }
    panels = [
        {
            "title": {"text": cut(column.name), "fontSize": 12, "offset": 6, "frame": "group"},
            "width": subject.width // across - 20,
            "height": _ROW * len(ids),
            **(_shares if column.overall.levels else _boxes)(subject, column, groups, shared),
        }
        for column in columns
    ]
    return chart(
        "How the columns are spread",
        "Boxes hold the middle half of a cluster. Dashes mark the table's median."
        + subject.cut_note(),
        concat=panels,
        columns=across,
        spacing=28,
    )


def _boxes(
    subject: Subject, column: ColumnProfile, groups: list[ClusterProfile], shared: Spec
) -> Spec:
    data = []
    for group in groups:
        if (stats := group.columns[column.name]).count:
            box = {name: _in_utc(getattr(stats, name)) for name in _FIVE_NUMBERS}
            data.append(subject.tag(group.id) | box | _whiskers(box))

    is_modest = isinstance(most := column.overall.max, float) and 1000 < most < 10_000

    def along(field: str) -> Spec:
        if column.type == "date":
            return quantity(field, type="temporal", scale={"type": "utc"}, axis={"tickCount": 4})
        return quantity(
            field,
            scale={"zero": False, "nice": False, "padding": 10},
            axis={"tickCount": 5} | ({"format": "~r"} if is_modest else {}),
        )

    tips, y = tooltip("name", *_FIVE_NUMBERS), shared["y"]
    bar = {"type": "bar", "height": 13, "cornerRadius": 2}
    tick = {"type": "tick", "color": INK, "thickness": 2, "size": 13, "opacity": 1}
    layers = [
        layer([{"median": _in_utc(column.overall.median)}], DASHES, x=along("median")),
        layer(None, {"type": "circle", "size": 150, "opacity": 1}, x=along("median"), **shared),
        layer(None, {"type": "rule"}, x=along("low"), x2={"field": "high"}, **shared),
        layer(None, bar, x=along("q1"), x2={"field": "q3"}, tooltip=tips, **shared),
        layer(None, tick, x=along("median"), y=y),
    ]
    return {"data": {"values": data}, "layer": layers}


def _in_utc(value: float | str | None) -> float | str | None:
    """Vega takes a time with no zone for the viewer's own."""
    return f"{value}Z" if isinstance(value, str) and "T" in value else value


def _whiskers(box: dict[str, Any]) -> Spec:
    """Tukey's fences, so that one wild value does not flatten every box."""
    if isinstance(box["min"], str):
        return {"low": box["min"], "high": box["max"]}
    reach = 1.5 * (box["q3"] - box["q1"])
    return {"low": max(box["min"], box["q1"] - reach), "high": min(box["max"], box["q3"] + reach)}


def _shares(
    subject: Subject, column: ColumnProfile, groups: list[ClusterProfile], shared: Spec
) -> Spec:
    common = list(telling_levels([group.columns[column.name] for group in groups], _MOST_LEVELS))
    titles = kept_apart([shown(level, 24) for level in common])
    data = [
        subject.tag(group.id)
        | {"level": titles[common.index(own.value)], "share": own.share, "text": percent(own.share)}
        for group in groups
        for own in group.columns[column.name].levels or ()
        if own.value in common
    ]
    x = listing("level", scale={"domain": titles}, axis={"labelAngle": 0, "labelFontSize": 11})
    x["axis"]["labelLimit"] = subject.width // 2 // len(titles) - 10
    size = quantity("share", scale={"domain": [0, 1], "range": [0, _ROW**2]}, legend=None)
    dot = {"type": "circle", "opacity": 1, "xOffset": -13}
    text = {"type": "text", "align": "left", "color": MUTED}
    layers = [
        layer(None, dot, x=x, size=size, tooltip=tooltip("name", "level", "text"), **shared),
        layer(None, text, x=x, y=shared["y"], text={"field": "text"}),
    ]
    return {"data": {"values": data}, "layer": layers}
