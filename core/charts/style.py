"""What all charts share.

Users' text goes only into data values and titles, which Vega draws as they are. A field's name or
an expression would be parsed, so those are always our own.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from core.arrays import NOISE, Array
from core.errors import InvalidError
from core.model import Model
from core.segments.colours import colour_of
from core.segments.fitted import FittedRows
from core.segments.profile import Depth, groups_of, profile_of, separations
from core.segments.projection import Method
from core.segments.shapes import Profile, Stats
from core.segments.wording import cut
from core.summary import Cluster

Spec = dict[str, Any]

INK, MUTED, FAINT, ACCENT = "#1c2430", "#5d6877", "#e8ebef", "#3d4f6b"
FONT = "Inter, 'Segoe UI', 'Helvetica Neue', Arial, 'Liberation Sans', sans-serif"
DASHES = {"type": "rule", "color": MUTED, "strokeDash": [4, 4]}
MOST_GROUPS = 40
"""How many clusters get a bar or a column of their own."""
_LEGEND_CLUSTERS, _LETTER_WIDTH, _NARROW = 20, 5.2, 480
_CONFIG: Spec = {
    "font": FONT,
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "offset": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 12,
        "subtitlePadding": 5,
    },
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": FAINT,
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 10,
    },
    "axisQuantitative": {"tickCount": 6},
    "axisDiscrete": {"labelColor": INK, "labelFontSize": 12},
    "legend": {
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 380,
        "rowPadding": 5,
        "symbolOpacity": 1,
        "symbolSize": 110,
        "titleColor": MUTED,
        "titleFontWeight": "normal",
    },
    "text": {"color": INK, "fontSize": 11},
}


@dataclass
class Subject:
    """A model, and the caller's wishes for a picture of it."""

    model: Model
    stored_rows: FittedRows | None
    columns: Sequence[str] = ()
    width: int = 640
    method: Method = "pca"
    names_rows: bool = True
    whole_profile: Profile | None = None
    """For several charts to share."""

    @property
    def rows(self) -> FittedRows:
        assert self.stored_rows is not None
        return self.stored_rows

    @cached_property
    def groups(self) -> list[Cluster]:
        return groups_of(self.model)

    @cached_property
    def largest(self) -> list[Cluster]:
        """At most `MOST_GROUPS` of them, in their order."""
        kept = {group.id for group in sorted(self.groups, key=lambda g: -g.size)[:MOST_GROUPS]}
        return [group for group in self.groups if group.id in kept]

    def profile(self, depth: Depth) -> Profile:
        ids = [group.id for group in self.largest]
        return self.whole_profile or profile_of(
            self.model, self.stored_rows, self.columns, ids, depth
        )

    def separations(self) -> dict[str, float | None]:
        if self.whole_profile is None:
            return separations(self.rows)
        return {column.name: column.separation for column in self.whole_profile.columns}

    @cached_property
    def labels(self) -> dict[int, str]:
        return {
            group.id: group.name if group.id == NOISE else f"{group.id} · {cut(group.name, 64)}"
            for group in self.groups
        }

    @property
    def unit(self) -> str:
        return " (km)" if self.model.labeller.metric == "haversine" else ""

    def row_names(self, chosen: Array, most: int = 40) -> list[str]:
        """Their ids, or else their numbers in the whole table, of which these may be a sample."""
        ids = self.rows.ids(chosen) or [None] * len(chosen)
        return [
            f"Row {index + 1}" if own is None else cut(own, most)
            for own, index in zip(ids, self.rows.indices(chosen).tolist(), strict=True)
        ]

    def tag(self, cluster: int) -> Spec:
        """The fields by which a datum names its cluster."""
        return {"cluster": cluster, "name": self.labels[cluster]}

    def colour(self, legend: bool = False, groups: Sequence[Cluster] | None = None) -> Spec:
        ids = [group.id for group in groups or self.groups]
        scale = {"domain": [self.labels[at] for at in ids], "range": list(map(colour_of, ids))}
        guide = self._legend(ids) if legend else None
        return {"field": "name", "type": "nominal", "scale": scale, "legend": guide}

    def _legend(self, ids: list[int]) -> Spec:
        guide: Spec = {"title": None, "symbolType": "circle"}
        if self.is_narrow:
            guide |= {"orient": "bottom", "direction": "vertical", "labelLimit": self.width}
        if len(ids) > _LEGEND_CLUSTERS + 1:
            listed = ids[:_LEGEND_CLUSTERS] + [NOISE] * (NOISE in ids)
            title = f"{_LEGEND_CLUSTERS} of {self.model.summary.k:,} clusters"
            guide |= {"values": [self.labels[at] for at in listed], "title": title}
        return guide

    @property
    def is_narrow(self) -> bool:
        """If so, names go in a legend below, and not beside the marks."""
        return self.width < _NARROW

    def beside(self, cluster: int) -> str:
        return str(cluster) if self.is_narrow else self.labels[cluster]

    @property
    def width_beside_names(self) -> int:
        return self.width - 40 if self.is_narrow else round(0.7 * self.width)

    def cut_note(self) -> str:
        cut_short = len(self.groups) > MOST_GROUPS
        return f" The largest {MOST_GROUPS} of {self.model.summary.k:,} clusters." * cut_short


def chart(title: str, subtitle: str, **parts: Any) -> Spec:
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "title": {"text": title, "subtitle": subtitle.strip()},
        "description": f"{title}. {subtitle.strip()}",
        "background": "white",
        "config": _CONFIG,
        **parts,
    }


def fitted_to(width: int, spec: Spec) -> Spec:
    """So that no title makes the picture much wider than was asked."""
    lines = textwrap.wrap(spec["title"]["subtitle"], round(width / _LETTER_WIDTH))
    limits = {
        "axisX": {"titleLimit": width},
        "axisY": {"titleLimit": max(200, round(0.68 * width)), "labelLimit": round(0.6 * width)},
    }
    # A viewer's own font can set long names wider than the one that they were measured in.
    sides = 16 if width < _NARROW else 40
    return spec | {
        "title": spec["title"] | {"subtitle": lines},
        "config": _CONFIG | limits,
        "padding": {"top": 16, "bottom": 16, "left": sides, "right": sides},
    }


def kept_apart(titles: Sequence[str]) -> list[str]:
    """Invisible marks keep two titles distinct when they were cut to the same text."""
    return [title + "\u200b" * titles[:at].count(title) for at, title in enumerate(titles)]


def quantity(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def listing(field: str, **more: Any) -> Spec:
    """An axis of names, in the order of the data."""
    return {"field": field, "type": "nominal", "title": None, "sort": None, **more}


def tooltip(*fields: str) -> list[Spec]:
    return [{"field": field, "type": "nominal"} for field in fields]


def layer(data: list[Spec] | None, mark: Spec, **encoding: Any) -> Spec:
    return ({} if data is None else {"data": {"values": data}}) | {
        "mark": mark,
        "encoding": encoding,
    }


def telling_levels(stats: Sequence[Stats], most: int) -> dict[Any, float]:
    """The levels that some cluster has most in excess, with their shares of the whole table."""
    levels = [level for own in stats for level in own.levels or ()]
    levels.sort(key=lambda level: level.share / level.lift - level.share)
    usual = {level.value: level.share / level.lift for level in levels}
    return dict(sorted(list(usual.items())[:most], key=lambda item: -item[1]))


def unavailable(cause: str) -> InvalidError:
    return InvalidError("plot_unavailable", f"{cause} The profile's `plots` lists the others.")
