"""Classical criteria for k, and the k that each one picks from a table of scores."""

from typing import Any, Literal

import numpy as np

from core.algorithms.pacing import paced_each
from core.arrays import UNWEIGHTED, Array, Floats
from core.evaluation.scan import STABLE, Scan
from core.kernels.encoding import to_unit_length

Method = Literal[
    "elbow", "silhouette", "calinski_harabasz", "davies_bouldin", "gap", "bic", "stability"
]

_REFERENCES = 8
_SIGNS = {
    "silhouette": 1,
    "calinski_harabasz": 1,
    "davies_bouldin": -1,
    "bic": -1,
    "gap": 1,
    "stability": 1,
}


def round_clusters_bic(sizes: Array, inertia: float, columns: int) -> float | None:
    """Of round Gaussians with one shared variance (Pelleg and Moore 2000). Lower is better."""
    n, k = int(sizes.sum()), len(sizes)
    if inertia <= 0 or n <= k:
        return None
    log_likelihood = (sizes * np.log(sizes / n)).sum() - n * columns / 2 * (
        np.log(2 * np.pi * inertia / (n * columns)) + 1
    )
    return float(k * (columns + 1) * np.log(n) - 2 * log_likelihood)


def gaps(scan: Scan, ks: list[int]) -> list[dict[str, float]]:
    """The gap statistic (Tibshirani, Walther and Hastie 2001), against boxes on the main axes."""
    middle = scan.points.mean(axis=0)
    axes = np.linalg.svd(scan.points - middle, full_matrices=False)[2]
    turned = (scan.points - middle) @ axes.T

    def log_spreads(of: Scan) -> list[float]:
        return [float(np.log(max(float(of.solution(k).gaps.sum()), 1e-300))) for k in ks]

    def reference(turn: int) -> list[float]:
        box = np.random.default_rng([scan.seed, turn]).uniform(
            turned.min(axis=0), turned.max(axis=0), turned.shape
        )
        cloud = box @ axes + middle
        if scan.rows.spherical:
            to_unit_length(cloud)
        return log_spreads(Scan(cloud, UNWEIGHTED, scan.metric, scan.seed))

    found = np.array(paced_each(reference, range(_REFERENCES), np.inf))
    errors = found.std(axis=0) * np.sqrt(1 + 1 / _REFERENCES)
    return [
        {"gap": gap, "gap_error": error}
        for gap, error in zip(
            (found.mean(axis=0) - log_spreads(scan)).tolist(), errors.tolist(), strict=True
        )
    ]


def vote(method: Method, scores: list[dict[str, Any]]) -> int | None:
    if method == "elbow":
        return _elbow(
            np.array([row["k"] for row in scores]),
            np.array([row["inertia"] or 0 for row in scores]),
        )
    defined = [row for row in scores if row[method] is not None]
    if not defined:
        return None
    best = max(defined, key=lambda row: _SIGNS[method] * row[method])
    if method == "gap":
        best = next(row for row in defined if row["gap"] >= best["gap"] - best["gap_error"])
    if (
        method == "stability"
    ):  # Few clusters are stable by default, so the most that do as well win.
        best = [
            row
            for row in defined
            if row[method] >= min(best[method], max(STABLE, best[method] - 0.02))
        ][-1]
    return int(best["k"])


def _elbow(ks: Floats, inertias: Floats) -> int | None:
    """The k that lies farthest below the line from the first inertia to the last."""
    if len(ks) < 3 or not inertias.any():
        return None
    return int(ks[np.argmax(np.interp(ks, ks[[0, -1]], inertias[[0, -1]]) - inertias)])
