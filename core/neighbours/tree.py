"""Neighbours by a k-d tree, in O(rows) memory. In many dimensions it becomes a scan by blocks."""

from collections.abc import Callable

import numpy as np

from core.arrays import UNWEIGHTED, Array, Floats, Labels, Mask, weights_of
from core.distance import FORMS, Metric, with_zero_axis
from core.kernels import components, forms, trees
from core.kernels.lanes import WIDTH
from core.kernels.pool import run_blocks, run_each
from core.progress import advance

_NONE = UNWEIGHTED
_QUERY_ROWS, _QUERY_WORK = 1024, 10_000
_SUBTREE_ROWS = 32_768
_PARTS = 4


def spatial_order(points: Floats) -> Array:
    """The rows in the order of a k-d tree's leaves, in which each 16 lie close together."""
    keys = np.arange(len(points), dtype=np.int64)

    def arrange(start: int, size: int) -> None:
        part = keys[start : start + size]
        while WIDTH < size <= _SUBTREE_ROWS:
            trees.halve_nodes(points, part, size)
            size //= 2
        if size > WIDTH and len(part):
            trees.halve_nodes(points, part, size)
            run_each(lambda half: arrange(half, size // 2), [start, start + size // 2], np.inf)

    arrange(0, WIDTH * _leaves(len(points)))
    return keys & 0xFFFFFFFF


def _leaves(rows: int) -> int:
    return 1 << ((rows - 1) // WIDTH).bit_length()


class TreeIndex:
    """Its answers and arguments are in the order of the rows that it was given."""

    def __init__(self, points: Floats, metric: Metric) -> None:
        self._completed = with_zero_axis if metric == "cosine" else np.asarray
        points = self._completed(points)
        self.order = spatial_order(points)
        nodes, self._squares = 2 * _leaves(len(points)), FORMS[metric] != forms.CITY
        boxes, axes = np.empty((nodes, 2, points.shape[1])), np.empty(nodes, np.int32)
        form = forms.STRAIGHT if self._squares else forms.CITY
        self.tree = trees.Tree(points.take(self.order, axis=0), boxes, axes, form)
        trees.fill_boxes(self.tree.points, boxes, axes)

    def _radius(self, length: float) -> float:
        return float(np.nextafter(length * length if self._squares else length, np.inf))

    def _lengths(self, reduced: Floats) -> Floats:
        return np.sqrt(reduced) if self._squares else reduced

    def _arranged(self, queries: Floats | None) -> tuple[Array, Floats]:
        if queries is None:
            return self.order, self.tree.points
        order = spatial_order(queries) if len(queries) > WIDTH else np.arange(len(queries))
        return order, self._completed(queries.take(order, axis=0))

    @staticmethod
    def _search(task: Callable[[slice], None], queries: int) -> None:
        size = max(_QUERY_ROWS, queries // (64 * WIDTH) * WIDTH)
        run_blocks(lambda start, stop: task(slice(start, stop)), queries, _QUERY_WORK, size)

    def dense(
        self, eps: float, weights: Floats, enough: float, queries: Floats | None = None
    ) -> Mask:
        """Whether the rows within `eps` of each query, or of each row, weigh `enough`."""
        order, points = self._arranged(queries)
        found = np.empty(len(order), np.bool_)
        weights = weights_of(weights, self.order)
        radius = self._radius(eps)
        self._search(
            lambda b: trees.mark_dense(
                self.tree, weights, points[b], radius, float(enough), found[b]
            ),
            len(order),
        )
        return _restored(found, order)

    def kth_nearest(self, k: int, every: int = 1) -> Floats:
        """For each row, or with `every` for some of them in no order. A row is its own nearest."""
        rows = np.flatnonzero(np.arange(len(self.order)) // WIDTH % every == 0)
        points, found = self.tree.points[rows], np.empty(len(rows))
        self._search(lambda b: trees.kth_nearest(self.tree, points[b], k, found[b]), len(rows))
        return self._lengths(_restored(found, self.order) if every == 1 else found)

    def grouped(self, groups: Labels) -> tuple[Labels, Labels]:
        """`groups`, made ready for `nearest`."""
        return self._marked(groups[self.order])

    def _marked(self, groups: Labels) -> tuple[Labels, Labels]:
        marks = np.empty(len(self.tree.axes), np.int32)
        trees.mark_nodes(self.tree.points, groups, marks)
        return groups, marks

    def nearest(
        self, queries: Floats, grouped: tuple[Labels, Labels], avoid: Labels
    ) -> tuple[Array, Floats]:
        """For each query, the nearest row outside the group that it avoids. Infinite if none is."""
        order, points = self._arranged(queries)
        found, gaps, avoid = np.empty(len(order), np.int32), np.empty(len(order)), avoid[order]
        self._search(
            lambda b: trees.nearest_outside(
                self.tree, *grouped, _NONE, points[b], avoid[b], _NONE, _NONE, found[b], gaps[b]
            ),
            len(order),
        )
        return _restored(self.order[found], order), _restored(self._rounded_up(gaps), order)

    def nearest_groups(
        self, queries: Floats, grouped: tuple[Labels, Labels]
    ) -> tuple[Labels, Floats, Floats]:
        """The nearest row's group, its length, and any other group's. Ties go either way."""
        order, points = self._arranged(queries)
        found = np.empty((3, len(order)))

        def search(block: slice) -> None:
            own = np.empty((block.stop - block.start, 3))
            trees.nearest_groups(self.tree, *grouped, points[block], own)
            own[:, 1:] = self._rounded_up(own[:, 1:])
            found[:, order[block]] = own.T

        self._search(search, len(order))
        return found[0].astype(np.int32), found[1], found[2]

    def _rounded_up(self, gaps: Floats) -> Floats:
        """So that a length is within eps just when its square is."""
        lengths = self._lengths(gaps)
        if not self._squares:
            return lengths
        return np.where(lengths * lengths < gaps, np.nextafter(lengths, np.inf), lengths)

    def components(self, core: Mask, eps: float) -> Labels:
        """A number for each core row, shared by those that steps of `eps` connect."""
        core, radius = core[self.order], self._radius(eps)
        parents = np.arange(len(core), dtype=np.int32)
        marks = np.full(len(self.tree.axes), trees.MIXED, np.int32)

        def join(pair: tuple[int, int]) -> None:
            components.join_cores(self.tree, core, radius, parents, marks, *pair)

        # Subtrees share no rows, so threads can join within each, and then across each pair.
        level = 2 * _PARTS if len(marks) > 64 * _PARTS else 1
        run_each(join, [(node, node) for node in range(level, 2 * level)], len(core) * _QUERY_WORK)
        while level > 1:
            run_each(join, [(node + 1, node) for node in range(level, 2 * level, 2)], np.inf)
            level //= 2
        components.flatten(parents)
        return _restored(parents, self.order)

    def spanning_tree(self, floors: Floats) -> tuple[Array, Array, Floats]:
        """The least tree's edges and lengths, by Borůvka. None is below its ends' floors."""
        n = len(self.order)
        floors = weights_of(floors, self.order) ** (2 if self._squares else 1)
        parents, found = np.arange(n, dtype=np.int32), np.full(n, -1, np.int32)
        gaps = floors.copy() if len(floors) else np.zeros(n)
        edges = [(found[:0], found[:0], gaps[:0])]
        while parents.any():
            ends = self._cheapest_exits(parents, floors, found, gaps)
            taken = np.empty(len(ends), np.bool_)
            components.join_edges(parents, ends, found[ends], taken)
            edges.append((ends[taken], found[ends[taken]], gaps[ends[taken]]))
            # Each round divides the number of components by about as much.
            advance(1 - np.log(n - sum(len(batch[0]) for batch in edges)) / np.log(n))
        one, other, lengths = map(np.concatenate, zip(*edges, strict=True))
        return self.order[one], self.order[other], self._lengths(lengths)

    def _cheapest_exits(
        self, parents: Labels, floors: Floats, found: Labels, gaps: Floats
    ) -> Labels:
        """Each component's row that lies nearest another. `found` and `gaps` carry over rounds.

        A row's last answer holds while it lies in another component, and is then a lower bound.
        """
        found[parents[found] == parents] = -1
        bounds = np.full(len(parents), np.inf)
        np.minimum.at(bounds, parents[found >= 0], gaps[found >= 0])
        asking = np.flatnonzero((found < 0) & (gaps < bounds[parents]))
        groups, marks = self._marked(parents)

        def search(rows: Array) -> None:
            nearest, reach = np.empty(len(rows), np.int32), np.empty(len(rows))
            queries: tuple[Floats, Labels, Floats] = (
                self.tree.points[rows],
                parents[rows],
                weights_of(floors, rows),
            )
            trees.nearest_outside(
                self.tree, groups, marks, floors, *queries, bounds.copy(), nearest, reach
            )
            found[rows], gaps[rows] = nearest, np.maximum(reach, gaps[rows])

        cuts = np.arange(1, _PARTS) * (len(asking) // (_PARTS * WIDTH) * WIDTH)
        run_each(search, np.split(asking, cuts), len(asking) * _QUERY_WORK)
        rows = np.flatnonzero(found >= 0)
        np.minimum.at(bounds, parents[rows], gaps[rows])
        rows = rows[gaps[rows] == bounds[parents[rows]]]
        exits = np.full(len(parents), -1, np.int32)
        exits[parents[rows]] = rows
        return exits[exits >= 0]


def _restored(values: Array, order: Array) -> Array:
    restored = np.empty_like(values)
    restored[order] = values
    return restored
