"""The silhouette (Rousseeuw 1987): O(rows² x columns) time when exact, O(rows) memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from core.algorithms.pacing import paced_each, quiet
from core.arrays import NOISE, Array, Floats, Labels
from core.distance import FORMS, Metric
from core.evaluation.partition import Partition
from core.kernels import silhouette as pairs
from core.kernels.forms import GIVEN
from core.kernels.lanes import WIDTH
from core.kernels.swaps import group_rows

Result = TypeVar("Result")

# Budgets are pairs of rows times (columns + 8). Two cores get through about 10¹¹ a second.
EXACT_BUDGET = 5e10
_SAMPLED_BUDGET = 2e10
_FEWEST_SAMPLED = 800
_FEWEST_PER_CLUSTER = 30
_BLOCK_ROWS = 256


class Silhouette(NamedTuple):
    mean: float
    by_cluster: Floats
    rows: int | None = None
    """How many rows were scored, if not all."""
    margin: float | None = None
    """Half the width of the 95% interval."""


def silhouette(partition: Partition, exact: bool = False, seed: int = 0) -> Silhouette:
    """Exact within the budget. Past it, a sample of each cluster is scored against all rows."""
    n, columns = partition.points.shape
    if exact or partition.metric == "precomputed" or n * n * (columns + 8) <= EXACT_BUDGET:
        scores = row_scores(partition, np.arange(n))
        return Silhouette(
            float(scores.mean()), np.bincount(partition.labels, scores) / partition.sizes
        )
    size = max(_FEWEST_SAMPLED, int(_SAMPLED_BUDGET / (n * (columns + 8))))
    rows = _stratified(*partition.grouping, size, seed)
    scores, labels = row_scores(partition, rows), partition.labels[rows]
    taken, shares = np.bincount(labels), partition.sizes / n
    means = np.bincount(labels, scores) / taken
    variances = np.bincount(labels, (scores - means[labels]) ** 2) / np.maximum(taken - 1, 1)
    variance = (shares**2 * variances / taken * (1 - taken / partition.sizes)).sum()
    return Silhouette(
        float((shares * means).sum()), means, len(rows), 1.97 * float(np.sqrt(variance))
    )


@quiet()
def quick_silhouette(points: Floats, labels: Labels, metric: Metric, budget: float) -> Silhouette:
    """Exact within `budget`. Past it, the silhouette of a sample of each cluster, taken alone."""
    size = max(_FEWEST_SAMPLED, int((budget / (points.shape[1] + 8)) ** 0.5))
    if len(points) <= size or metric == "precomputed":
        return silhouette(Partition(points, labels, metric), exact=True)
    order, bounds = group_rows(labels, int(labels.max()) + 1)
    rows = _stratified(order, bounds, min(size, 4000) // 2, 0)
    means = silhouette(Partition(points[rows], labels[rows], metric), exact=True).by_cluster
    return Silhouette(float((np.diff(bounds) * means).sum() / len(points)), means, len(rows))


def row_scores(partition: Partition, rows: Array) -> Floats:
    """The silhouette of each of `rows`. It is 0 for a row that is alone in its cluster."""
    blocks = _map_sums(
        partition, rows, lambda some, sums: _scores(sums, partition.labels[some], partition.sizes)
    )
    return np.concatenate(blocks)


def shared_silhouettes(
    points: Floats, labellings: Sequence[Labels], metric: Metric
) -> list[float | None]:
    """The exact silhouette of each labelling, without its noise, from one pass over the pairs.

    Rows that every labelling keeps together form a cell, and a cluster's sum is that of its cells.
    """
    cells = np.zeros(len(points), np.int64)
    for labels in labellings:
        _, firsts, cells = np.unique(cells * (labels.max() + 2) + labels + 1, True, True)
    partition = Partition(points, cells.astype(np.int32), metric)
    owners = [labels[firsts] == np.unique(labels[labels > NOISE])[:, None] for labels in labellings]
    sizes = [owner @ partition.sizes for owner in owners]
    defined = [at for at, own in enumerate(sizes) if 1 < len(own) < own.sum()]
    gathers = {at: sparse.csr_array(owners[at].astype(float)) for at in defined}

    def totals(rows: Array, sums: Floats) -> list[float]:
        found = []
        for at in defined:
            own = owners[at][:, cells[rows]]
            members = own.any(axis=0)
            by_cluster = (gathers[at] @ sums.T).T[members]
            found.append(float(_scores(by_cluster, own.argmax(axis=0)[members], sizes[at]).sum()))
        return found

    summed = dict(
        zip(
            defined,
            np.sum(_map_sums(partition, np.arange(len(points)), totals), axis=0),
            strict=True,
        )
    )
    return [
        float(summed[at] / sizes[at].sum()) if at in summed else None for at in range(len(sizes))
    ]


def _map_sums(
    partition: Partition, rows: Array, task: Callable[[Array, Floats], Result]
) -> list[Result]:
    """Call `task` on each block of `rows`, with their summed distances to each cluster."""
    form, (order, bounds) = FORMS[partition.metric], partition.grouping
    points = partition.points if form == GIVEN else partition.narrowed.points
    members = points[:0] if form == GIVEN else points.take(order, axis=0)

    def one_block(start: int) -> Result:
        some = rows[start : start + _BLOCK_ROWS]
        if form == GIVEN:
            return task(some, np.add.reduceat(points[some][:, order], bounds[:-1], axis=1))
        sums = np.zeros((len(some) + -len(some) % WIDTH, partition.k))
        pairs.sum_distances(points, np.resize(some, len(sums)), members, bounds, form, sums)
        return task(some, sums[: len(some)])

    work = len(rows) * (points.size + 8 * len(points))
    return paced_each(one_block, range(0, len(rows), _BLOCK_ROWS), work)


def _scores(sums: Floats, labels: Array, sizes: Array) -> Floats:
    own = np.arange(len(labels)), labels
    within, means = sums[own] / np.maximum(sizes[labels] - 1, 1), sums / sizes
    means[own] = np.inf
    nearest = means.min(axis=1)
    scores = (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-300)
    return np.where(sizes[labels] > 1, scores, 0.0)


def _stratified(order: Array, bounds: Array, size: int, seed: int) -> Array:
    random, sizes = np.random.default_rng(seed), np.diff(bounds)
    wanted = np.minimum(sizes, np.maximum(_FEWEST_PER_CLUSTER, sizes * size // len(order)))
    picks = [
        random.choice(n, m, replace=False) + at
        for n, m, at in zip(sizes, wanted, bounds, strict=False)
    ]
    rows: Array = order[np.concatenate(picks)]
    return rows
