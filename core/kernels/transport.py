"""Assigning rows to clusters of bounded size, as a min-cost flow by successive shortest paths.

The graph has just the k clusters and a sink. The arc from a to b moves the row of a that loses
least by going to b.
"""

import numpy as np

from core.arrays import Array, Floats, Labels
from core.kernels.compiler import kernel


@kernel
def _cheapest_move(costs: Floats, members: Array, source: int, target: int) -> tuple[float, int]:
    lowest, mover = np.inf, -1
    for row in members:
        loss = costs[target, np.uintp(row)] - costs[source, np.uintp(row)]
        if loss < lowest:
            lowest, mover = loss, row
    return lowest, mover


@kernel
def relax(arcs: Floats, lengths: Floats, previous: Array, slack: float) -> bool:
    """Bellman-Ford from the given `lengths`. False if a cycle is negative by more than `slack`."""
    for node in range(len(arcs)):
        previous[node] = -1
    for _ in range(len(arcs) + 1):
        settled = True
        for source in range(len(arcs)):
            for target in range(len(arcs)):
                if lengths[source] + arcs[source, target] < lengths[target] - slack:
                    lengths[target], previous[target] = (
                        lengths[source] + arcs[source, target],
                        source,
                    )
                    settled = False
        if settled:
            return True
    return False


@kernel
def rebalance(
    costs: Floats, labels: Labels, flows: Array, least: int, most: int, slack: float, arcs: Floats
) -> None:
    """Move rows at the least cost until each cluster's size is within bounds, and fill `arcs`.

    `costs` is (k, rows). `labels` and `flows`, the sizes to aim at, must be optimal for some
    prices on the clusters.
    """
    k, n = costs.shape
    members, places = np.empty((k, n), np.int32), np.empty(n, np.intp)
    sizes, excess, movers = (
        np.zeros(k, np.intp),
        np.empty(k + 1, np.intp),
        np.empty((k, k), np.intp),
    )
    lengths, previous = np.empty(k + 1), np.empty(k + 1, np.intp)
    for row, label in enumerate(labels):
        members[label, sizes[label]], places[row] = row, sizes[label]
        sizes[label] += 1
    excess[k], arcs[k, k] = flows.sum() - n, np.inf
    for source in range(k):
        excess[source] = sizes[source] - flows[source]
        for target in range(k):
            arcs[source, target], movers[source, target] = _cheapest_move(
                costs, members[source, : sizes[source]], source, target
            )
    while True:
        end = -1
        for node in range(k + 1):
            lengths[node] = 0.0 if excess[node] > 0 else np.inf
            if node < k:
                arcs[node, node] = np.inf
                arcs[node, k], arcs[k, node] = (
                    0.0 if flows[node] < most else np.inf,
                    0.0 if flows[node] > least else np.inf,
                )
        relax(arcs, lengths, previous, slack)
        for node in range(k + 1):
            if excess[node] < 0 and (end < 0 or lengths[node] < lengths[end]):
                end = node
        if end < 0:
            return
        excess[end] += 1
        while previous[end] >= 0:
            source, target, end = previous[end], end, previous[end]
            if k in (source, target):
                flows[min(source, target)] += 1 if target == k else -1
                continue
            row, sizes[source] = movers[source, target], sizes[source] - 1
            last = members[source, sizes[source]]
            members[source, places[row]], places[last] = last, places[row]
            members[target, sizes[target]], places[row], labels[row] = row, sizes[target], target
            sizes[target] += 1
            for other in range(k):
                if movers[source, other] == row:
                    arcs[source, other], movers[source, other] = _cheapest_move(
                        costs, members[source, : sizes[source]], source, other
                    )
                if costs[other, row] - costs[target, row] < arcs[target, other]:
                    arcs[target, other], movers[target, other] = (
                        costs[other, row] - costs[target, row],
                        row,
                    )
        excess[end] -= 1
