"""A k-d tree with 16 rows to a leaf, searched by 16 nearby rows at once.

Node 1 is the root, and node i has the children 2i and 2i + 1. The second half of the nodes are the
leaves, in the order of the rows. Distances here are reduced ones, and radii are exclusive.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from core.arrays import Array, Floats, Index, Labels
from core.kernels.compiler import inlined, kernel
from core.kernels.distances import fill_run, weight_at
from core.kernels.forms import reduced, term
from core.kernels.lanes import (
    WIDTH,
    add,
    bits_less,
    broadcast,
    filled,
    greatest,
    if_less,
    least,
    load,
    store,
    subtract,
)

MIXED, VACANT = -2, -3
"""What a node is marked with when its rows are in several groups, or when it has none."""
_DEPTH = 64


class Tree(NamedTuple):
    points: Floats
    boxes: Floats
    """(nodes, 2, columns): the least and the greatest corner."""
    axes: Labels
    """The column along which each node's children lie."""
    form: int


@inlined
def _select(keys: Array, start: int, stop: int, middle: int) -> None:
    """Quickselect of distinct keys, without branches. numpy's is slow on AMD's Zen 4."""
    while start < middle < stop:
        # Pivots come from places that follow no pattern of the rows' order.
        dice, count = (
            np.uint64(keys[start]) * np.uint64(0x9E3779B97F4A7C15),
            np.uint64(stop - start),
        )
        one = keys[start + np.intp((dice >> np.uint64(32)) * count >> np.uint64(32))]
        other = keys[start + np.intp((dice & np.uint64(0xFFFFFFFF)) * count >> np.uint64(32))]
        pivot = max(min(one, other), min(max(one, other), keys[middle]))
        split, at = np.uintp(start), np.uintp(start)
        for place in range(np.uintp(start), np.uintp(stop)):
            key = keys[place]
            keys[place], keys[split] = keys[split], key
            at = split if key == pivot else at
            split += np.uintp(key <= pivot)
        last = int(np.intp(split)) - 1
        keys[at], keys[last] = keys[last], pivot
        start, stop = (last + 1, stop) if last < middle else (start, last)


@kernel
def halve_nodes(points: Floats, keys: Array, size: int) -> None:
    """Split each run of `size` rows at the median of its widest column.

    A key has the row's number in its low half, and gets the row's place along that column above it.
    """
    for start in range(0, len(keys), size):
        stop, axis, widest, origin = min(len(keys), start + size), 0, -1.0, 0.0
        step = max(1, (stop - start) // 16)
        for column in range(points.shape[1]):
            first, total, squares, count = points[keys[start] & 0xFFFFFFFF, column], 0.0, 0.0, 0
            for place in range(start, stop, step):
                gap = points[keys[place] & 0xFFFFFFFF, column] - first
                total, squares, count = total + gap, squares + gap * gap, count + 1
            if squares - total * total / count > widest:
                axis, widest, origin = column, squares - total * total / count, first
        for place in range(np.uintp(start), np.uintp(stop)):
            row = keys[place] & 0xFFFFFFFF
            bits = np.int64(np.float32(points[np.uintp(row), axis] - origin).view(np.int32))
            keys[place] = (bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | row
        _select(keys, start, stop, start + size // 2)


@kernel
def fill_boxes(points: Floats, boxes: Floats, axes: Labels) -> None:
    leaves = len(boxes) // 2
    for node in range(2 * leaves - 1, 0, -1):
        apart, axes[node] = -np.inf, 0
        for column in range(points.shape[1]):
            low, high = np.inf, -np.inf
            if node >= leaves:
                for row in rows_of(points, node - leaves):
                    low, high = min(low, points[row, column]), max(high, points[row, column])
            else:
                low = min(boxes[2 * node, 0, column], boxes[2 * node + 1, 0, column])
                high = max(boxes[2 * node, 1, column], boxes[2 * node + 1, 1, column])
                gap = boxes[2 * node + 1, 0, column] - boxes[2 * node, 1, column]
                if gap > apart:
                    apart, axes[node] = gap, column
            boxes[node, 0, column], boxes[node, 1, column] = low, high


@inlined
def rows_of(points: Floats, leaf: Index) -> Any:
    return range(leaf * WIDTH, min(len(points), (leaf + 1) * WIDTH))


@inlined
def _to_box(tile: Array, boxes: Floats, node: Index, form: int) -> Any:
    columns, total = boxes.shape[2], filled(tile, 0.0)
    for column in range(columns):
        values, at = load(tile, column * WIDTH), 2 * node * columns + column
        below, above = (
            subtract(broadcast(boxes, at), values),
            subtract(values, broadcast(boxes, at + columns)),
        )
        total = add(total, term(greatest(greatest(below, above), filled(tile, 0.0)), form))
    return total


@inlined
def reaches(tree: Tree, tile: Array, node: Index, radii: Any) -> Any:
    """A bit for each lane whose radius reaches the node's box."""
    return bits_less(_to_box(tile, tree.boxes, node, tree.form), radii)


@inlined
def push_children(tree: Tree, tile: Array, node: Index, stack: Array, top: Index) -> Any:
    """The nearer child goes on top. Returns the new height of the stack."""
    axis = tree.axes[node]
    right_first = tile[axis, WIDTH // 2] > tree.boxes[2 * node, 1, axis]
    stack[top], stack[top + 1] = 2 * node + 1 - right_first, 2 * node + right_first
    return top + 2


@inlined
def workspace(tree: Tree) -> Any:
    """A tile, its rows' numbers, and a stack."""
    return (
        np.empty((tree.points.shape[1], WIDTH)),
        np.empty(WIDTH, np.intp),
        np.empty(_DEPTH, np.intp),
    )


@inlined
def _start(queries: Floats, first: Index, rows: Array, tile: Array, stack: Array) -> Any:
    """Begin the search for the 16 queries from `first` on. Returns the height of the stack."""
    fill_run(queries, first, rows, tile)
    stack[0] = 1
    return np.intp(1)


@inlined
def _visit(tree: Tree, tile: Array, node: Index, radii: Any, stack: Array, top: Index) -> Any:
    """The rows to measure, which only a leaf within reach has, and the new height of the stack."""
    leaves, none = len(tree.boxes) // 2, range(np.intp(0))
    if not reaches(tree, tile, node, radii):
        return none, top
    if node < leaves:
        return none, push_children(tree, tile, node, stack, top)
    return rows_of(tree.points, node - leaves), top


@kernel
def mark_dense(
    tree: Tree, weights: Floats, queries: Floats, radius: float, enough: float, out: Array
) -> None:
    """Whether the rows within `radius` of each query weigh `enough`."""
    (tile, rows, stack), masses = workspace(tree), np.empty(WIDTH)
    for first in range(0, len(queries), WIDTH):
        top, radii = _start(queries, first, rows, tile, stack), filled(tile, radius)
        zero = mass = filled(tile, 0.0)
        while top and bits_less(zero, radii):
            leaf_rows, top = _visit(tree, tile, stack[top - 1], radii, stack, top - 1)
            for row in leaf_rows:
                gaps = reduced(tile, tree.points, row, tree.form)
                mass = add(mass, if_less(gaps, radii, filled(tile, weight_at(weights, row)), zero))
            radii = if_less(mass, filled(tile, enough), radii, zero)
        store(masses, 0, mass)
        for lane in range(WIDTH):
            out[rows[lane]] = masses[lane] >= enough


@kernel
def kth_nearest(tree: Tree, queries: Floats, k: int, out: Floats) -> None:
    """The distance from each query to its k-th nearest row. A row is its own nearest."""
    (tile, rows, stack), ladder = workspace(tree), np.empty((k, WIDTH))
    for first in range(0, len(queries), WIDTH):
        top, radii = _start(queries, first, rows, tile, stack), filled(tile, np.inf)
        for rung in range(k):
            store(ladder, rung * WIDTH, radii)
        while top:
            leaf_rows, top = _visit(tree, tile, stack[top - 1], radii, stack, top - 1)
            for row in leaf_rows:
                gaps = reduced(tile, tree.points, row, tree.form)
                if bits_less(gaps, radii):
                    for rung in range(k):
                        held = load(ladder, rung * WIDTH)
                        radii, gaps = if_less(gaps, held, gaps, held), greatest(gaps, held)
                        store(ladder, rung * WIDTH, radii)
        for lane in range(WIDTH):
            out[rows[lane]] = ladder[k - 1, lane]


@inlined
def _combined(mark: Index, other: Index) -> Index:
    return mark if other == VACANT else MIXED if other != mark else mark


@kernel
def mark_nodes(points: Floats, groups: Labels, marks: Labels) -> None:
    """Mark each node with the group of its rows, if they share one."""
    leaves = len(marks) // 2
    for node in range(2 * leaves - 1, 0, -1):
        if node < leaves:
            left, right = marks[2 * node], marks[2 * node + 1]
            marks[node] = _combined(left, right)
            continue
        marks[node] = VACANT
        for row in rows_of(points, node - leaves):
            marks[node] = _combined(groups[row], marks[node])


@inlined
def _precedes(points: Floats, row: Index, other: Index) -> bool:
    for column in range(points.shape[1]):
        if points[row, column] != points[other, column]:
            return bool(points[row, column] < points[other, column])
    return bool(row < other)


@inlined
def _if_own(tile: Array, own: Any, group: Index, then: Any, otherwise: Any) -> Any:
    """`then` for the lanes whose own group this is."""
    other = filled(tile, group)
    return if_less(own, other, otherwise, if_less(other, own, otherwise, then))


@inlined
def _outside(tile: Array, own: Any, group: Index, radii: Any) -> Any:
    return _if_own(tile, own, group, filled(tile, 0.0), radii)


@kernel
def nearest_groups(tree: Tree, groups: Labels, marks: Labels, queries: Floats, out: Floats) -> None:
    """Fill `out` (queries, 3) with the nearest row's group, its distance, and any other group's."""
    (tile, rows, stack), found = workspace(tree), np.empty((3, WIDTH))
    for first in range(0, len(queries), WIDTH):
        top, own = _start(queries, first, rows, tile, stack), filled(tile, VACANT)
        best = second = filled(tile, np.inf)
        while top:
            radii = _if_own(tile, own, marks[stack[top - 1]], best, second)
            leaf_rows, top = _visit(tree, tile, stack[top - 1], radii, stack, top - 1)
            for row in leaf_rows:
                gaps = reduced(tile, tree.points, row, tree.form)
                rival = least(second, greatest(gaps, best))
                second = _if_own(tile, own, groups[row], second, rival)
                own, best = if_less(gaps, best, filled(tile, groups[row]), own), least(gaps, best)
        for part, lanes in enumerate((own, best, second)):
            store(found, part * WIDTH, lanes)
            for lane in range(WIDTH):
                out[rows[lane], part] = found[part, lane]


@kernel
def nearest_outside(
    tree: Tree,
    groups: Labels,
    marks: Labels,
    floors: Floats,
    queries: Floats,
    own_groups: Labels,
    own_floors: Floats,
    group_bounds: Floats,
    found: Labels,
    gaps: Floats,
) -> None:
    """For each query, the nearest row that is not in its own group.

    With `floors`, a distance is at least both rows' floors. With `group_bounds`, only each group's
    nearest pair matters: a query that cannot beat its group's bound finds -1, and gets a lower
    bound as its gap. Without them, ties go to the row with the lower coordinates.
    """
    tile, rows, stack = workspace(tree)
    lanes, shared = np.empty((4, WIDTH)), len(group_bounds) > 0
    own, floor, radius, measured = lanes[0], lanes[1], lanes[2], lanes[3]
    for first in range(0, len(queries), WIDTH):
        top = _start(queries, first, rows, tile, stack)
        for lane, query in enumerate(rows):
            own[lane], floor[lane] = own_groups[query], own_floors[query] if len(floors) else 0.0
            radius[lane] = group_bounds[own_groups[query]] if shared else np.inf
            found[query], gaps[query] = -1, radius[lane]
        while top:
            node, top = stack[top - 1], top - 1
            radii = if_less(load(floor, 0), load(radius, 0), load(radius, 0), filled(tile, 0.0))
            radii = _outside(tile, load(own, 0), marks[node], radii)
            leaf_rows, top = _visit(tree, tile, node, radii, stack, top)
            for row in leaf_rows:
                to_row = reduced(tile, tree.points, row, tree.form)
                if len(floors):
                    to_row = greatest(greatest(to_row, load(floor, 0)), broadcast(floors, row))
                bits = bits_less(to_row, _outside(tile, load(own, 0), groups[row], load(radius, 0)))
                if bits:
                    store(measured, 0, to_row)
                while bits:
                    lane, bits = trailing_zeros(bits), bits & (bits - 1)
                    query, gap = rows[lane], measured[lane]
                    if gap < gaps[query] or _precedes(tree.points, row, found[query]):
                        found[query], gaps[query] = row, gap
                    radius[lane] = gap if shared or gap == 0 else np.nextafter(gap, np.inf)
        for query in rows if shared else rows[:0]:
            group_bounds[own_groups[query]] = min(group_bounds[own_groups[query]], gaps[query])
