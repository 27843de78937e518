"""Charts with a row or a column for each cluster."""

import numpy as np

from core.arrays import NOISE
from core.charts.style import (
    ACCENT,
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
    tooltip,
    unavailable,
)
from core.evaluation.partition import Partition
from core.evaluation.silhouette import row_scores
from core.segments.profile import chosen_columns
from core.segments.wording import cut, percent

_MOST_BARS = 20
_SCORED_ROWS, _STEPS = 4000, np.linspace(0, 1, 60)
_BAR = {"type": "bar", "cornerRadiusEnd": 3, "height": {"band": 0.72}}
_BESIDE = {"type": "text", "align": "left", "dx": 6, "color": MUTED}


def sizes(subject: Subject) -> Spec:
    data = [
        subject.tag(group.id)
        | {"rows": group.size, "text": f"{group.size:,} · {percent(group.share)}"}
        for group in subject.largest
    ]
    place = {
        "x": quantity("rows", axis=None),
        "y": listing("cluster" if subject.is_narrow else "name"),
    }
    return chart(
        "Cluster sizes",
        f"{subject.model.summary.n_rows:,} rows in all.{subject.cut_note()}",
        data={"values": data},
        width=subject.width_beside_names,
        height={"step": 30},
        layer=[
            layer(None, _BAR, color=subject.colour(subject.is_narrow, subject.largest), **place),
            layer(None, _BESIDE, text={"field": "text"}, **place),
        ],
    )


def separation(subject: Subject) -> Spec:
    shares = subject.separations()
    known = [
        c for c in chosen_columns(subject.model, subject.columns) if shares.get(c.name) is not None
    ]
    ranked = sorted(known, key=lambda column: -(shares[column.name] or 0))[:_MOST_BARS]
    if not ranked:
        raise unavailable("No column can be compared across these clusters.")
    data = [
        {
            "column": title,
            "separation": shares[column.name],
            "use": "clustered on" if column.used else "left out",
        }
        for title, column in zip(kept_apart([cut(c.name) for c in ranked]), ranked, strict=True)
    ]
    place = {
        "x": quantity("separation", axis=None, scale={"domain": [0, 1]}),
        "y": listing("column"),
    }
    colour = listing(
        "use",
        scale={"domain": ["clustered on", "left out"], "range": [ACCENT, "#b4bfd0"]},
        legend=None if all(column.used for column in ranked) else {"orient": "bottom"},
    )
    return chart(
        "What separates the clusters",
        "The share of each column's variation that lies between them.",
        data={"values": data},
        width=round(0.7 * subject.width),
        height={"step": 24},
        layer=[
            layer(None, _BAR, color=colour, **place),
            layer(None, _BESIDE, text=quantity("separation", format=".0%"), **place),
        ],
    )


def silhouette(subject: Subject) -> Spec:
    rows, metric = subject.rows, subject.model.labeller.metric
    sample = rows.groups.sample(_SCORED_ROWS)
    members = sample.places < rows.groups.k
    picked, weights = sample.rows[members], sample.weights[members]
    places, own = np.unique(sample.places[members], return_inverse=True)
    points = rows.among(picked).points
    scores = row_scores(Partition(points, own.astype(np.int32), metric), np.arange(len(own)))
    mean, drawn = float(np.average(scores, weights=weights)), {g.id for g in subject.largest}
    summary, outlines, titles, top = subject.model.summary, [], [], 0.0
    for at, place in enumerate(places.tolist()):
        if (group := subject.groups[place]).id not in drawn - {NOISE}:
            continue
        height = max(300 * group.size / (summary.n_rows - summary.n_noise), 14)
        falling, tag = np.sort(scores[own == at])[::-1], subject.tag(group.id)
        outline = np.interp(_STEPS * (len(falling) - 1), np.arange(len(falling)), falling)
        corners = zip((top + _STEPS * height).tolist(), outline.round(4).tolist(), strict=True)
        outlines += [tag | {"y": y, "score": score} for y, score in corners]
        text = f"{subject.beside(group.id)}  ({falling.mean():.2f})"
        titles.append({"y": top + height / 2, "text": text})
        top += height + 6
    y = quantity("y", axis=None, scale={"domain": [top, 0], "nice": False})
    x = quantity("score", "Silhouette", scale={"domain": [min(-0.1, float(scores.min())), 1]})
    area = {"type": "area", "orient": "horizontal"}
    name = {"type": "text", "align": "right", "x": -10, "fontSize": 12}
    basis = f" From {len(picked):,} rows." if (weights > 1).any() else ""
    return chart(
        "How well each row fits its cluster",
        f"1 is deep inside, and 0 on a border. The mean is {mean:.2f}.{basis}{subject.cut_note()}",
        width=subject.width_beside_names,
        height=round(top),
        layer=[
            layer(
                outlines,
                area,
                x=x | {"stack": None},
                y=y,
                color=subject.colour(subject.is_narrow, summary.clusters),
                tooltip=tooltip("name"),
            ),
            layer([{"score": mean}], DASHES | {"color": INK}, x=x),
            layer(titles, name, y=y, text={"field": "text"}),
        ],
    )
