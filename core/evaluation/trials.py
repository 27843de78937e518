"""Real fits for each k, and their scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from core.algorithms.base import AnyAlgorithm, Fit, Task
from core.algorithms.pacing import paced_each
from core.algorithms.registry import resolve
from core.arrays import NOISE, Labels, weights_of
from core.evaluation import criteria
from core.evaluation.criteria import Method
from core.evaluation.partition import Partition, among
from core.evaluation.scan import scan_of
from core.evaluation.scores import Scores
from core.evaluation.silhouette import shared_silhouettes
from core.evaluation.stability import is_tied_to_size, stability
from core.options import FitOptions
from core.plain import Options
from core.progress import stage
from core.space import Space, distinct_rows
from core.tables.cells import sample_rows

_SCORED_ROWS = 20_000
_CURVE_ROWS, _CURVE_ROWS_EACH = 5000, 100
# The time of these grows with the square of the rows.
_PAIRWISE, _PAIRWISE_ROWS = ("agglomerative", "kmedoids"), 4000
QUICK_METHODS: list[Method] = ["elbow", "silhouette", "calinski_harabasz", "davies_bouldin", "bic"]


def curves_over_k(
    space: Space, options: FitOptions, least: int, most: int, only_inertia: bool
) -> list[dict[str, Any]]:
    """Scores to draw, whose silhouettes come from fewer rows than those that advice rests on."""
    algorithm, params = resolve(options)
    space.require_rows_for(least)
    most = max(least, min(most, max(2, len(space.points) - 1), distinct_rows(space.points, most)))
    trial, ks = Trial(space, algorithm, params, options.seed, most), list(range(least, most + 1))
    if only_inertia:
        return trial.scores(ks, [], 0)
    return trial.scores(ks, QUICK_METHODS, max(_CURVE_ROWS, _CURVE_ROWS_EACH * most))


class Trial:
    """All are scored on one sample."""

    def __init__(
        self, space: Space, algorithm: AnyAlgorithm, params: Options, seed: int, most_k: int
    ) -> None:
        self.space, self.algorithm, self.params, self.seed = space, algorithm, params, seed
        size = _PAIRWISE_ROWS if algorithm.name in _PAIRWISE else _SCORED_ROWS
        rows, self.points, self.weights = space.sample(max(size, 4 * most_k), seed)
        counted = space.counted
        self._places = rows if isinstance(counted, slice) else np.cumsum(counted)[rows] - 1

    def scores(
        self, ks: list[int], methods: list[Method], silhouette_rows: int = _SCORED_ROWS
    ) -> list[dict[str, Any]]:
        end = 0.7 if "gap" in methods else 1.0
        with stage("fitting each k", 0, 0.6 * end):
            found = paced_each(lambda k: self._one_k(k, methods), ks, 1000 * self.points.size)
        # Dense groups can raise several values of k to the same one.
        by_k = {row["k"]: (labels, row) for labels, row in found}
        labellings, scores = zip(*by_k.values(), strict=True)
        if silhouette_rows:
            with stage("scoring silhouettes", 0.6 * end, end):
                silhouettes = self._silhouettes(labellings, silhouette_rows)
            for row, silhouette in zip(scores, silhouettes, strict=True):
                row["silhouette"] = silhouette
        if "gap" in methods:
            scan = scan_of(self.space, self.seed, scores[-1]["k"])[1]
            with stage("comparing with flat clouds", end, 1):
                gaps = criteria.gaps(scan, [row["k"] for row in scores])
            for row, gap in zip(scores, gaps, strict=True):
                row |= gap
        return list(scores)

    def _silhouettes(self, labellings: Sequence[Labels], size: int) -> list[float | None]:
        points, metric = self.points, self.space.metric
        if len(points) >= 2 * size:
            rows = sample_rows(len(points), size)
            points, labellings = among(points, rows, metric), [own[rows] for own in labellings]
        return shared_silhouettes(points, labellings, metric)

    def _one_k(self, k: int, methods: list[Method]) -> tuple[Labels, dict[str, Any]]:
        space = self.space
        task = sample = Task(self.points, self.weights, k, space.metric, self.seed, None, False)
        if is_tied_to_size(self.params) or distinct_rows(self.points, k) < k:
            task = task._replace(points=space.points, weights=space.weights)
        found = self.algorithm.fit(task, self.params)
        labels = own = (found.placed or found.assigner.place(task.points)).labels
        if len(task.points) > len(self.points):
            labels = own[self._places]
        row = _centre_scores(sample._replace(k=max(k, found.assigner.k)), found, labels, methods)
        row["inertia"] = row["inertia"] and row["inertia"] * len(space.points) / len(self.points)
        if "stability" in methods and k > 1:
            row["stability"] = stability(
                task, self.algorithm, self.params, own, "bootstrap", 10
            ).ari
        elif "stability" in methods:
            row["stability"] = None
        return labels, row


def _centre_scores(task: Task, found: Fit, labels: Labels, methods: list[Method]) -> dict[str, Any]:
    partition, members = Partition.of_members(task.points, labels, task.metric), labels > NOISE
    names = [
        "inertia",
        *(name for name in methods if name in ("calinski_harabasz", "davies_bouldin")),
    ]
    row: dict[str, Any] = {
        "k": task.k,
        **Scores(partition, weights_of(task.weights, members)).add(names).values,
    }
    if "bic" in methods:
        spread = float(partition.gaps.sum()) if row["inertia"] else 0.0
        row["bic"] = found.metrics.get("bic") or criteria.round_clusters_bic(
            partition.sizes, spread, task.points.shape[1]
        )
    return row
