"""The tree of merges: the model's own, or else one over its clusters."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from core.arrays import NOISE
from core.assigners.centres import NearestCentre
from core.charts.style import DASHES, INK, MUTED, Spec, Subject, chart, layer, quantity, tooltip
from core.distance import FORMS, in_own_units, is_spherical
from core.kernels.encoding import to_unit_length
from core.kernels.forms import CITY
from core.model import Model
from core.segments.groups import SKETCH_ROWS

_LEAF_ROW, _NAME_WIDTH = 24, 10

Merges = list[list[float]]
"""SciPy's layout: two nodes, a height and a size."""


def dendrogram(subject: Subject) -> Spec:
    own = subject.model.summary.details.get("dendrogram")
    return _of_rows(subject, own) if own else _of_clusters(subject)


def has_means(model: Model) -> bool:
    """Whether its centres are its clusters' means, so that the chart needs no rows."""
    return isinstance(model.assigner, NearestCentre) and "medoids" not in model.summary.details


def _of_rows(subject: Subject, tree: Spec) -> Spec:
    merges, k = tree["linkage"], subject.model.summary.k
    links, leaves = _links(merges, tree["leaf_clusters"])
    x = quantity("along", axis=None, scale={"nice": False, "zero": False, "padding": 4})
    y = quantity("height", "Height of the merge")
    ends = {"x": x, "x2": {"field": "along_end"}, "y": y, "y2": {"field": "height_end"}}
    inner = [link | subject.tag(link["cluster"]) for link in links if link["cluster"] != NOISE]
    colour = subject.colour(True, subject.model.summary.clusters)
    rule = {"type": "rule", "aria": False}
    layers = [
        layer(
            [link for link in links if link["cluster"] == NOISE], rule | {"color": MUTED}, **ends
        ),
        layer(inner, rule | {"strokeWidth": 1.3}, color=colour, tooltip=tooltip("name"), **ends),
    ]
    if names := _row_names(subject, len(leaves)):
        tips = [
            {"along": at, "height": 0, "row": name} for at, name in zip(leaves, names, strict=True)
        ]
        below = {"type": "text", "angle": 270, "align": "right", "dx": -6, "fontSize": 10}
        layers.append(layer(tips, below, x=x, y=y, text={"field": "row"}))
    about = f"The last {len(merges):,} merges."
    if 1 < k <= len(merges):
        level = [{"height": (merges[-k][2] + merges[1 - k][2]) / 2}]
        layers.append(layer(level, DASHES | {"color": INK}, y=y))
        about += f" The dashes cut the tree into {k} clusters."
    return chart("Dendrogram", about, layer=layers, width=subject.width, height=subject.width // 2)


def _row_names(subject: Subject, leaves: int) -> list[str]:
    """Where each leaf is one row, and there is room."""
    rows = subject.stored_rows if subject.names_rows else None
    if rows is None or not leaves == rows.table.n_rows <= subject.width / _NAME_WIDTH:
        return []
    return subject.row_names(np.arange(leaves), 20)


def _of_clusters(subject: Subject) -> Spec:
    model, metric = subject.model, subject.model.labeller.metric
    ids = [group.id for group in subject.largest if group.id != NOISE and group.size]
    places = np.sort(model.labeller.ids).searchsorted(ids)
    if has_means(model):
        assert isinstance(model.assigner, NearestCentre)
        means = model.assigner.centres[np.argsort(model.labeller.ids)[places]]
    else:
        sample = subject.rows.groups.sample(SKETCH_ROWS)
        means = subject.rows.means(subject.rows.points(sample.rows), sample.places)[places]
    if is_spherical(metric):
        to_unit_length(means)
    if metric == "precomputed":
        between = subject.rows.means(means.T, subject.rows.groups.places)[places]
        apart = between[np.triu_indices(len(ids), 1)]
    else:
        apart = in_own_units(
            pdist(means, "cityblock" if FORMS[metric] == CITY else "euclidean"), metric
        )
    links, leaves = _links(linkage(apart, "average", optimal_ordering=True).tolist(), ids)
    tips = [
        subject.tag(at) | {"along": along, "height": 0}
        for at, along in zip(ids, leaves, strict=True)
    ]
    x = quantity("height", f"Distance between clusters{subject.unit}")
    y = quantity("along", axis=None, scale={"domain": [len(ids) - 0.5, -0.5], "nice": False})
    rule = {"type": "rule", "color": MUTED, "strokeWidth": 1.5, "strokeCap": "round"}
    name = {"type": "text", "align": "right", "dx": -12, "fontSize": 12}
    layers = [
        layer(links, rule, x=x, x2={"field": "height_end"}, y=y, y2={"field": "along_end"}),
        layer(
            tips,
            {"type": "circle", "size": 140, "opacity": 1},
            x=x,
            y=y,
            color=subject.colour(subject.is_narrow, subject.model.summary.clusters),
        ),
        layer(tips, name, x=x, y=y, text={"field": "cluster" if subject.is_narrow else "name"}),
    ]
    return chart(
        "Which clusters are alike",
        f"The sooner two branches join, the nearer their clusters lie.{subject.cut_note()}",
        layer=layers,
        width=subject.width_beside_names,
        height=_LEAF_ROW * len(ids) + 20,
    )


def _links(merges: Merges, leaf_clusters: list[int]) -> tuple[list[Spec], list[float]]:
    """Three strokes for each merge, and each leaf's position. A stroke over two clusters is -1."""
    count = len(leaf_clusters)
    along, pending, seen = [0.0] * count, [2 * count - 2], 0
    while pending:
        if (node := pending.pop()) < count:
            along[node], seen = seen, seen + 1
        else:
            pending += map(int, merges[node - count][1::-1])
    heights, clusters, links = [0.0] * count, list(leaf_clusters), []

    def stroke(start: int, end: int, low: float, high: float, cluster: int) -> Spec:
        ends = {"along": along[start], "along_end": along[end], "height": low, "height_end": high}
        return ends | {"cluster": cluster}

    for first, second, height, _ in merges:
        one, other = int(first), int(second)
        clusters.append(clusters[one] if clusters[one] == clusters[other] else NOISE)
        links += [
            stroke(node, node, heights[node], height, clusters[node]) for node in (one, other)
        ]
        links.append(stroke(one, other, height, height, clusters[-1]))
        along.append((along[one] + along[other]) / 2)
        heights.append(height)
    return links, along[:count]
