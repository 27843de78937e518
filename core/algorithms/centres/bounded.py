"""k-means with bounds on the cluster sizes (Bradley, Bennett and Demiriz 2000).

Each step assigns the rows by an exact min-cost flow. Its dual, a price on each cluster, starts the
next step, and lets predict place the fitted rows as the fit did.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from core.algorithms.centres.lloyd import Rows
from core.algorithms.centres.starts import plus_plus
from core.arrays import UNWEIGHTED, Floats, Labels
from core.kernels.distances import add_offsets
from core.kernels.encoding import to_unit_length
from core.kernels.pool import run_each
from core.kernels.transport import rebalance, relax
from core.progress import advance

_START_ROWS, _START_ROWS_PER_CENTRE = 1500, 30
_GROWTH = 5


class Bounded(NamedTuple):
    centres: Floats
    prices: Floats
    labels: Labels
    arcs: Floats
    inertia: float
    n_iter: int = 0


def assign(costs: Floats, prices: Floats, least: int, most: int) -> tuple[Labels, Floats, Floats]:
    """The cheapest labels for `costs` (k, rows), their prices, and the flow's residual arcs."""
    k = len(costs)
    labels = (costs + prices[:, None]).argmin(axis=0).astype(np.int32)
    sizes = np.clip(np.bincount(labels, minlength=k), least, most)
    flows = np.where(prices > 0, most, np.where(prices < 0, least, sizes))
    arcs = np.empty((k + 1, k + 1))
    slack = 1e-13 * float(costs.max())
    rebalance(costs, labels, flows, least, most, slack, arcs)
    lengths = np.zeros(k + 1)
    relax(arcs, lengths, np.empty(k + 1, np.intp), slack)
    prices = lengths[k] - lengths[:k]
    return labels, np.where(np.abs(prices) > k * slack, prices, 0.0), arcs[:k, :k].copy()


def _iterate(
    rows: Rows,
    centres: Floats,
    prices: Floats,
    shares: tuple[float, float],
    steps: int,
    gain: float,
) -> Bounded:
    n, before = len(rows.points), np.inf
    least, most = max(1, int(shares[0] * n + 1e-6)), int(np.ceil(shares[1] * n - 1e-6))
    for step in range(1, steps + 1):
        costs = cdist(centres, rows.points, "sqeuclidean")
        labels, prices, arcs = assign(costs, prices, least, most)
        inertia = float(costs[labels, np.arange(n)].sum())
        if inertia >= before * (1 - gain) or step == steps:
            break
        pull, before = np.zeros_like(centres), inertia
        add_offsets(rows.points, UNWEIGHTED, labels, centres, pull)
        centres = centres + pull / np.bincount(labels)[:, None]
        if rows.spherical:
            to_unit_length(centres)
    return Bounded(centres, prices, labels, arcs, inertia, step)


def bounded_kmeans(
    rows: Rows, start: Floats, least: int, most: int, restarts: int, max_iter: int, seed: int
) -> Bounded:
    """Try `start` and `restarts` others on a sample, and carry the best to larger ones."""
    (n, k), random = (len(rows.points), len(start)), np.random.default_rng(seed)
    shares, shuffled = (least / n, most / n), random.permutation(n)

    def level(size: int, tried: list[tuple[Floats, Floats]]) -> list[Bounded]:
        some = rows._replace(points=rows.points[shuffled[:size]]) if size < n else rows
        found = run_each(
            lambda one: _iterate(some, *one, shares, max_iter, 1e-5 if size < n else 1e-7),
            tried,
            1000 * size * k,
        )
        return sorted(found, key=attrgetter("inertia"))

    size = max(_START_ROWS, _START_ROWS_PER_CENTRE * k)
    few = rows._replace(points=rows.points[shuffled[:size]])
    found = level(
        min(size, n),
        [
            (one, np.zeros(k))
            for one in [start, *(plus_plus(few, k, random) for _ in range(restarts))]
        ],
    )
    while size < n:
        advance(size / n)
        size *= _GROWTH
        different = {round(one.inertia / (found[0].inertia or 1), 4): one for one in found}
        found = level(
            min(size, n), [one[:2] for one in list(different.values())[: max(2, len(found) // 3)]]
        )
    return found[0]


def clear_offsets(found: Bounded) -> Floats:
    """Prices that leave every fitted row a margin, unless identical rows were split."""
    k, arcs = len(found.centres), found.arcs
    margin = found.inertia / len(found.labels) / 100
    for _ in range(12):
        lengths = -found.prices
        if relax(arcs - margin, lengths, np.empty(k, np.intp), 0.0):
            return np.asarray(lengths.max() - lengths)
        margin /= 8
    return np.asarray(found.prices - found.prices.min())
