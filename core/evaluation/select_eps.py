"""Choosing DBSCAN's eps and min_samples, by DBCV (Moulavi et al. 2014) over a grid."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist

from core.algorithms.dbscan import DbscanParams, dense_groups, usual_min_samples
from core.arrays import NOISE, Array, Floats, Labels
from core.distance import FORMS, in_own_units
from core.errors import Notice
from core.evaluation.partition import Partition, among
from core.evaluation.scores import Scores
from core.kernels.forms import CITY
from core.neighbours import index_of
from core.neighbours.matrix import MatrixIndex
from core.options import SpaceOptions
from core.plain import OneOrMore, Plain, Whole
from core.space import space_of
from core.tables.cells import sample_rows
from core.tables.table import Table

_SCORED_ROWS, _CURVE_ROWS, _CURVE_POINTS = 1000, 20_000, 200
_EPS_QUANTILES, _PAST_THE_CURVE = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99), (1.3, 2.0)


class SelectEpsOptions(SpaceOptions):
    min_samples: (
        Annotated[
            list[Annotated[Whole, Field(ge=2, le=1000)]],
            OneOrMore,
            Field(min_length=1, max_length=8),
        ]
        | None
    ) = Field(
        None, description="The values to try. By default, twice the dimensions, and twice that."
    )


class EpsAdvice(Plain):
    recommended_eps: float
    recommended_min_samples: int
    reason: str
    knee: float = Field(description="Where `k_distances` bends.")
    k_distances: list[float] = Field(
        description="Rising quantiles of the distance to the `min_samples`-th row."
    )
    scores: list[dict[str, Any]]
    warnings: list[Notice]


def select_eps(table: Table, options: SelectEpsOptions) -> EpsAdvice:
    space = space_of(table, options)
    points, metric, n = space.points, space.metric, len(space.points)
    index, usual = index_of(points, metric), usual_min_samples(points, metric)
    scored = sample_rows(n, _SCORED_ROWS)
    few = among(points, scored, metric)
    apart = (
        few
        if metric == "precomputed"
        else cdist(few, few, "cityblock" if FORMS[metric] == CITY else "euclidean")
    )
    curves: dict[int, Floats] = {}
    scores: list[dict[str, Any]] = []
    for count in dict.fromkeys(
        min(count, n) for count in options.min_samples or (usual, 2 * usual)
    ):
        reach = in_own_units(index.kth_nearest(count, max(1, n // _CURVE_ROWS)), metric)
        curves[count] = curve = np.quantile(reach, np.linspace(0, 1, min(n, _CURVE_POINTS)))
        usual_reach = np.quantile(reach, _EPS_QUANTILES)
        grid = np.r_[usual_reach, _knee(curve), usual_reach[-1] * np.array(_PAST_THE_CURVE)]
        for eps in sorted(
            {float(f"{1.001 * eps:.4g}") for eps in grid if 0 < eps < 1e149} or {1e-6}
        ):
            groups, _ = dense_groups(
                points, space.weights, metric, DbscanParams(eps=eps, min_samples=count), index
            )
            labels = groups.place_fitted(points).labels
            row = {
                "eps": eps,
                "min_samples": count,
                "k": groups.k,
                "noise_share": float(np.mean(labels == NOISE)),
            }
            scores.append(
                row
                | _quality(apart, labels[scored], 2 if metric == "precomputed" else points.shape[1])
            )
    best = max(
        scores, key=lambda row: (-1 if row["dbcv"] is None else row["dbcv"], -row["noise_share"])
    )
    reason = (
        f"It gives {best['k']} clusters and {best['noise_share']:.0%} noise, with the best DBCV, "
        "which counts noise as 0."
    )
    notices = space.notices
    if (best["dbcv"] or 0) <= 0:
        first = next(iter(curves))
        best = min(
            (row for row in scores if row["min_samples"] == first),
            key=lambda row: abs(row["eps"] - _knee(curves[first])),
        )
        reason = (
            "No setting separates dense groups, so this is just the knee of the k-distance curve."
        )
        notices.append(Notice(code="no_structure", message=reason))
    curve = curves[best["min_samples"]]
    return EpsAdvice(
        recommended_eps=best["eps"],
        recommended_min_samples=best["min_samples"],
        reason=reason,
        knee=_knee(curve),
        k_distances=curve.tolist(),
        scores=scores,
        warnings=notices,
    )


def _knee(curve: Floats) -> float:
    """The point farthest below the curve's chord. The last 1% would flatten all the rest."""
    rising = curve[: len(curve) - len(curve) // 100]
    return float(rising[np.argmax(np.linspace(rising[0], rising[-1], len(rising)) - rising)])


def _quality(apart: Floats, labels: Labels, dimensions: int) -> dict[str, float | None]:
    members = np.flatnonzero(labels > NOISE)
    own = np.unique(labels[members], return_inverse=True)[1].astype(np.int32)
    partition = Partition(among(apart, members, "precomputed"), own, "precomputed")
    found = Scores(partition, apart[0, :0]).add(["silhouette"]).values
    return found | {"dbcv": dbcv(apart, labels, dimensions)}


def dbcv(apart: Floats, labels: Labels, dimensions: int) -> float | None:
    """From -1 to 1: how much sparser the gaps between clusters are than their insides."""
    clusters = [
        rows
        for label in np.unique(labels[labels > NOISE])
        if len(rows := np.flatnonzero(labels == label)) > 2
    ]
    if len(clusters) < 2:
        return None
    cores, inner, sparseness = np.zeros(len(labels)), [], []
    for rows in clusters:
        own = apart[np.ix_(rows, rows)]
        cores[rows] = _all_points_cores(own, dimensions)
        ends, other_ends, lengths = MatrixIndex(own).spanning_tree(cores[rows])
        inside = np.bincount(np.r_[ends, other_ends]) > 1
        edges = inside[ends] & inside[other_ends]
        inner.append(rows[inside])
        sparseness.append(lengths[edges].max() if edges.any() else lengths.max())
    total = 0.0
    for at, (rows, widest) in enumerate(zip(clusters, sparseness, strict=True)):
        others: Array = np.concatenate(inner[:at] + inner[at + 1 :])
        gap = np.maximum(
            apart[np.ix_(inner[at], others)], np.maximum.outer(cores[inner[at]], cores[others])
        ).min()
        total += len(rows) * (gap - widest) / max(gap, widest, 1e-300)
    return float(total / len(labels))


def _all_points_cores(apart: Floats, dimensions: int) -> Floats:
    """The mean of distance ** -dimensions, as a distance. Scaling by the least keeps it finite."""
    others = np.where(apart > 0, apart, np.inf)
    least = np.nan_to_num(others.min(axis=1), posinf=0.0)
    density = ((least[:, None] / others) ** dimensions).sum(axis=1) / (len(apart) - 1)
    return np.asarray(least * np.maximum(density, 1e-300) ** (-1 / dimensions))
