"""The curves by which k and eps are chosen, with the model's own marked on them."""

import numpy as np

from core.algorithms.dbscan import usual_min_samples
from core.algorithms.registry import ALGORITHMS
from core.arrays import weights_of
from core.charts.style import ACCENT, DASHES, Spec, Subject, chart, layer, quantity, tooltip
from core.distance import in_own_units
from core.evaluation.trials import curves_over_k
from core.neighbours import index_of
from core.options import FitOptions
from core.preprocessing.fitting import Prepared
from core.preprocessing.selection import Selection
from core.segments.fitted import FittedRows
from core.segments.projection import drawn
from core.segments.wording import number
from core.space import Space
from core.sparse import compared

MOST_K = 200
_BELOW, _ABOVE, _FEWEST_K = 12, 4, 10
_SHAPING_PARAMS = ("linkage", "covariance_type", "gini_threshold")
_CURVE_ROWS, _CURVE_POINTS = 20_000, 300
_SCORES = {
    "inertia": "Inertia: look for the bend",
    "silhouette": "Silhouette: higher is better",
    "calinski_harabasz": "Calinski-Harabasz: higher is better",
    "davies_bouldin": "Davies-Bouldin: lower is better",
    "bic": "BIC: lower is better",
}
_LINE = {"type": "line", "color": ACCENT, "strokeWidth": 2}


def elbow(subject: Subject) -> Spec:
    name = "silhouette" if subject.model.labeller.metric == "precomputed" else "inertia"
    scores, about = _scores(subject, name == "inertia")
    curve = _curve(subject, scores, name, _SCORES[name])
    size = {"width": subject.width, "height": subject.width // 2}
    return chart("The elbow", about, layer=curve, **size)


def k_curves(subject: Subject) -> Spec:
    scores, about = _scores(subject)
    across = 1 if subject.is_narrow else 3 if subject.width >= 800 else 2
    panels = [
        {
            "title": {"text": title, "fontSize": 12, "offset": 6},
            "width": subject.width // across - 40,
            "height": 130,
            "layer": _curve(subject, scores, name, None),
        }
        for name, title in _SCORES.items()
        if any(row.get(name) is not None for row in scores)
    ]
    return chart("Scores for each k", about, concat=panels, columns=across, spacing=24)


def _scores(subject: Subject, only_inertia: bool = False) -> tuple[list[Spec], str]:
    """By the model's own algorithm, or by k-means or k-medoids where that takes no k."""
    summary = subject.model.summary
    algorithm, params = summary.algorithm, summary.config["params"]
    if not ALGORITHMS[algorithm].takes_k or algorithm == "dbscan_kmeans":
        has_means = subject.model.labeller.metric in ALGORITHMS["kmeans"].metrics
        algorithm = "kmeans" if has_means else "kmedoids"
    shaping = {name: params[name] for name in _SHAPING_PARAMS if name in params}
    options = FitOptions.model_validate(
        {"algorithm": algorithm, "params": shaping, "seed": summary.config["seed"]}
    )
    least, most = max(1, summary.k - _BELOW), max(_FEWEST_K, summary.k + _ABOVE)
    scores = curves_over_k(_space(subject.rows), options, least, most, only_inertia)
    stands_for = summary.n_rows / subject.rows.table.n_rows
    scores = [row | {"inertia": row["inertia"] and stands_for * row["inertia"]} for row in scores]
    was_chosen = algorithm == summary.algorithm and not subject.model.k_is_given
    why = ", chosen for stable, usable clusters" if was_chosen else ""
    return scores, f"Fits of {algorithm}. The dashes mark k={summary.k}{why}."


def _space(rows: FittedRows) -> Space:
    """The model's own. Many texts are sampled, since encoding them takes longer than the fits."""
    plan, weights, chosen = rows.model.plan, rows.weights, None
    has_text = any(source.kind == "text" for source in plan.sources)
    if has_text or rows.model.scope:
        chosen, _, stand_for = drawn(rows, _CURVE_ROWS if has_text else rows.table.n_rows)
        weights = weights_of(weights, chosen)
        if (stand_for > 1).any():
            weights = stand_for * weights if len(weights) else stand_for
    encoded = rows.encoded(sparse=False) if chosen is None else rows.among(chosen)
    prepared = Prepared(plan, encoded, {}, [])
    return Space(Selection({}, {}, weights=weights), prepared, rows.model.labeller.metric)


def _curve(subject: Subject, scores: list[Spec], name: str, title: str | None) -> list[Spec]:
    data = [{"k": row["k"], "score": row[name]} for row in scores if row.get(name) is not None]
    ks = [row["k"] for row in scores]
    x = quantity(
        "k",
        "k",
        scale={"zero": False, "nice": False, "padding": 10, "domain": [min(ks), max(ks)]},
        axis={
            "values": ks,
            "tickCount": len(ks),
            "format": "d",
            "grid": False,
            "labelOverlap": True,
        },
    )
    y = quantity("score", title, scale={"zero": name == "inertia"}, axis={"tickCount": 4})
    line = _LINE | {"point": {"color": ACCENT, "size": 45}}
    return [
        layer([{"k": subject.model.summary.k}], DASHES | {"clip": True}, x=x),
        layer(data, line, x=x, y=y, tooltip=tooltip("k", "score")),
    ]


def k_distance(subject: Subject) -> Spec:
    rows, metric = subject.rows, subject.model.labeller.metric
    params, placed = subject.model.summary.config["params"], ~np.isnan(rows.assignment.distances)
    chosen = np.flatnonzero(placed)
    # Without an eps to mark, the curve's shape is all that counts, and a sample shows that.
    if (eps := params.get("eps")) is None and len(chosen) > _CURVE_ROWS:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, _CURVE_ROWS, replace=False))
    encoded = rows.among(chosen, sparse=True)
    points = compared(encoded.points, encoded.sparse)
    count = min(len(points), max(2, params.get("min_samples") or usual_min_samples(points, metric)))
    reach = index_of(points, metric).kth_nearest(count, max(1, len(points) // _CURVE_ROWS))
    shares = np.linspace(0, 1, min(len(reach), _CURVE_POINTS))
    curve = np.quantile(in_own_units(reach, metric), shares)
    data = [
        {"share": a, "distance": b} for a, b in zip(shares.tolist(), curve.tolist(), strict=True)
    ]
    # The last few rows would flatten the bend.
    top = min(float(curve[-1]), 3 * float(np.quantile(curve, 0.97))) or float(curve[-1]) or 1.0
    y = quantity(
        "distance", f"Distance{subject.unit}", scale={"domain": [0, max(top, 1.1 * (eps or 0))]}
    )
    x = quantity("share", "Rows, from the most crowded", axis={"format": ".0%"})
    layers = [layer(data, _LINE | {"clip": True}, x=x, y=y)]
    about = f"The distance within which each row finds {count} rows, itself among them."
    if eps is not None:
        note = {"type": "text", "align": "left", "x": 6, "dy": -8, "text": f"eps = {number(eps)}"}
        layers += [layer([{"distance": eps}], mark, y=y) for mark in (DASHES, note)]
    if len(points) < placed.sum():
        about += f" In a sample of {len(points):,}."
    return chart("k-distance", about, layer=layers, width=subject.width, height=subject.width // 2)
