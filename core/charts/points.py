"""Charts with a dot for each row: the scatter plot and the map."""

from typing import Any

import numpy as np

from core.arrays import NOISE, Array, Floats
from core.charts.style import INK, Spec, Subject, chart, layer, quantity, tooltip, unavailable
from core.errors import InvalidError
from core.model import Model
from core.segments.colours import colour_of
from core.segments.profile import chosen_columns
from core.segments.projection import USUAL_ROWS, drawn, project
from core.segments.wording import cut
from core.summary import ColumnSummary
from core.tables.kinds import coordinate_named

_RINGED_CENTRES, _MARKED_CENTRES = 12, 80
_FEATURES = 100_000
_NUMBERS = ("number", "latitude", "longitude")


def scatter(subject: Subject) -> Spec:
    if subject.columns:
        return _in_own_units(subject)
    found = project(subject.rows, subject.method, 2, USUAL_ROWS)
    centres = {cluster.id: cluster.center for cluster in found.clusters if cluster.center}
    x, y = (_axis(field, axis.title) for field, axis in zip("xy", found.axes, strict=True))
    kept = sum(axis.variance_share or 0 for axis in found.axes)
    about = (
        f"The two main directions of the clustered space hold {kept:.0%} of its variance."
        if subject.method == "pca"
        else "UMAP keeps neighbours together. Gaps and sizes mean little."
    )
    layers = _dots(subject, found.sample.rows, found.coordinates, centres, x, y)
    return _framed(subject, "The clusters", about, layers, 0.68)


def _in_own_units(subject: Subject) -> Spec:
    chosen = chosen_columns(subject.model, subject.columns)
    if len(chosen) != 2 or any(column.type not in _NUMBERS for column in chosen):
        detail = "For a scatter plot, name two columns of numbers in `columns`, or none."
        raise InvalidError("invalid_option", detail)
    names = [column.name for column in chosen]
    rows, points = _located(subject, names, USUAL_ROWS)
    x, y = (_axis(field, cut(name, 80)) for field, name in zip("xy", names, strict=True))
    layers = _dots(subject, rows, points, _centres(subject, rows, points, names), x, y)
    return _framed(subject, "The clusters", "In the table's own units.", layers, 0.68)


def place_columns(model: Model) -> list[str]:
    """A longitude and its latitude, used or not, if the table has them."""
    columns = sorted(model.summary.columns, key=lambda column: not column.used)
    found = [
        [c.name for c in columns if _coordinate(c) == kind] for kind in ("longitude", "latitude")
    ]
    return [names[0] for names in found] if all(found) else []


def _coordinate(column: ColumnSummary) -> str | None:
    """Only automatic preprocessing types coordinates by their names."""
    if column.type != "number":
        return column.type
    kind, ends = coordinate_named(column.name), (column.min, column.max)
    limit = 90 if kind == "latitude" else 360
    return kind if all(isinstance(end, float) and abs(end) <= limit for end in ends) else None


def map_of(subject: Subject) -> Spec:
    names = place_columns(subject.model)
    rows, points = _located(subject, names, USUAL_ROWS, on_earth=True)
    centres = _centres(subject, rows, points, names)
    # Cut the globe where the rows leave the widest gap, so that the date line splits no group.
    around = np.unique(points[:, 0] % 360)
    west = _signed(around[(np.diff(around, append=around[0] + 360).argmax() + 1) % len(around)])
    points[:, 0] = west + (points[:, 0] - west + 1e-6) % 360 - 1e-6
    centres = {at: [west + (x - west + 1) % 360 - 1, y] for at, (x, y) in centres.items()}
    low, high = points.min(axis=0), points.max(axis=0)
    middle, squeeze = (low + high) / 2, max(np.cos(np.radians(low[1] + high[1]) / 2), 0.05)
    across, up = 1.08 * np.maximum(high - low, 1e-4) * (squeeze, 1)
    aspect = float(np.clip(up / across, 0.45, 1))
    reach = max(across, up / aspect) / 2 * np.array([1 / squeeze, aspect])
    x, y = (
        quantity(field, cut(name), scale={"domain": [at - half, at + half], "nice": False})
        for field, name, at, half in zip("xy", names, middle.tolist(), reach.tolist(), strict=True)
    )
    x["axis"] = {"labelExpr": "format(datum.value - 360 * (datum.value > 180), '.7~f') + '°'"}
    y["axis"] = {"labelExpr": "format(datum.value, '.7~f') + '°'"}
    layers = _dots(subject, rows, points, centres, x, y)
    return _framed(subject, "Where the rows are", "Numbers mark the centres.", layers, aspect)


def geojson(subject: Subject) -> Spec:
    """RFC 7946: a point for each centre, then one for each row. `marker-color` is simplestyle's."""
    names = place_columns(subject.model)
    rows, points = _located(subject, names, _FEATURES, on_earth=True)
    centres, groups = _centres(subject, rows, points, names), {g.id: g for g in subject.groups}

    def feature(point: list[float], cluster: int, **more: Any) -> Spec:
        about = {"cluster": cluster, "name": groups[cluster].name, **more}
        return {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [_signed(point[0]), point[1]]},
            "properties": about | {"marker-color": colour_of(cluster)},
        }

    labels, ids = subject.rows.assignment.labels[rows].tolist(), subject.rows.ids(rows)
    features = [
        feature(at, own, kind="center", size=groups[own].size) for own, at in centres.items()
    ]
    for at, (row, point) in enumerate(
        zip(subject.rows.indices(rows).tolist(), points.tolist(), strict=True)
    ):
        features.append(feature(point, labels[at], kind="row", index=row, id=ids and ids[at]))
    sampled = subject.model.summary.n_rows > _FEATURES
    return {"type": "FeatureCollection", "sampled": sampled, "features": features}


def _signed(longitude: float) -> float:
    return float(longitude - 360 * (longitude > 180))


def _located(
    subject: Subject, names: list[str], size: int, on_earth: bool = False
) -> tuple[Array, Floats]:
    rows = drawn(subject.rows, size).rows
    columns = subject.rows.some_columns(chosen_columns(subject.model, names))
    points = np.column_stack([columns[name].values[rows] for name in names])
    present = (np.abs(points) <= ((360, 90) if on_earth else np.inf)).all(axis=1)
    if not present.any():
        raise unavailable("No row has a value in both columns.")
    return rows[present], points[present]


def _centres(
    subject: Subject, rows: Array, points: Floats, names: list[str]
) -> dict[int, list[float]]:
    """The model's own, or for columns that it left out, the mean of the rows drawn."""
    places = subject.rows.groups.places[rows]
    means, clusters = subject.rows.means(points, places).tolist(), subject.model.summary.clusters
    centres = {}
    for place in np.unique(places[places < len(clusters)]).tolist():
        own: list[Any] = [clusters[place].center.get(name) for name in names]
        centres[clusters[place].id] = means[place] if None in own else own
    return centres


def _axis(field: str, title: str) -> Spec:
    return quantity(field, title, scale={"zero": False, "nice": False, "padding": 16})


def _dots(
    subject: Subject, rows: Array, points: Floats, centres: dict[int, list[float]], x: Spec, y: Spec
) -> list[Spec]:
    labels = subject.rows.assignment.labels[rows]
    sizes = subject.rows.groups.sizes[subject.rows.groups.places[rows]]
    # Small clusters go on top, and noise below. The others mingle, so that none hides the rest.
    depth = np.where(labels == NOISE, -1, sizes < 0.02 * subject.rows.table.n_rows)
    order = np.random.default_rng(0).permutation(len(rows))
    order = order[np.argsort(depth[order].astype(np.int8), kind="stable")]
    across, up = (_rounded(values[order]) for values in points.T)
    dots = zip(across, up, subject.row_names(rows[order]), labels[order].tolist(), strict=True)
    names = subject.labels
    data = [
        {"x": a, "y": b, "row": row, "cluster": cluster, "name": names[cluster]}
        for a, b, row, cluster in dots
    ]
    size = float(np.clip(90 * subject.width / 640 / (1 + len(rows) / 60) ** 0.45, 10, 70))
    dot = {"type": "circle", "size": round(size), "opacity": 0.75, "aria": False}
    colour = subject.colour(legend=True)
    marked = [{"x": a, "y": b, **subject.tag(cluster)} for cluster, (a, b) in centres.items()]
    marked = marked if len(marked) <= _MARKED_CENTRES else []
    ring = {"type": "circle", "size": 380, "opacity": 1, "fill": "white", "strokeWidth": 3}
    number: Spec = {"type": "text", "fontWeight": "bold", "color": INK}
    behind = layer(marked, ring, x=x, y=y, stroke=subject.colour(), tooltip=tooltip("name"))
    if len(marked) > _RINGED_CENTRES:  # So many rings would hide the small clusters.
        number |= {"dy": -10}
        halo = number | {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round"}
        behind = layer(marked, halo, x=x, y=y, text={"field": "cluster"})
    return [
        layer(data, dot, x=x, y=y, color=colour, tooltip=tooltip("row", "name")),
        behind,
        layer(marked, number, x=x, y=y, text={"field": "cluster"}),
    ]


def _rounded(values: Floats) -> list[float]:
    """To five digits of their spread, which is more than a picture can show."""
    digits = 5 - int(np.log10(np.ptp(values) or 1))
    rounded: list[float] = values.round(min(digits, 300)).tolist()
    return rounded


def _framed(subject: Subject, title: str, about: str, layers: list[Spec], aspect: float) -> Spec:
    count, total = len(layers[0]["data"]["values"]), subject.model.summary.n_rows
    shown = f" {count:,} of {total:,} rows." if count < total else ""
    return chart(
        title,
        about + shown,
        width=subject.width,
        height=round(subject.width * aspect),
        layer=layers,
    )
