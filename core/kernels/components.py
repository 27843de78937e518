"""Joining rows into components, with a forest of parents."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from core.arrays import Array, Floats, Index, Labels, Mask
from core.kernels.compiler import inlined, kernel
from core.kernels.distances import fill_run
from core.kernels.forms import reduced
from core.kernels.lanes import WIDTH, bits_less, load
from core.kernels.trees import MIXED, VACANT, Tree, push_children, reaches, rows_of, workspace


@inlined
def root_of(parents: Labels, row: Index) -> Index:
    at = np.uint32(row)
    while parents[at] != at:
        parents[at] = parents[np.uint32(parents[at])]
        at = np.uint32(parents[at])
    return np.int32(at)


@inlined
def _join(parents: Labels, one: Index, other: Index) -> bool:
    one, other = root_of(parents, one), root_of(parents, other)
    parents[max(one, other)] = min(one, other)
    return bool(one != other)


@kernel
def flatten(parents: Labels) -> None:
    """Point each row at its root, which is the first row of its component."""
    for row in range(len(parents)):
        parents[row] = parents[np.uint32(parents[row])]


@inlined
def _refresh(tree: Tree, core: Mask, parents: Labels, marks: Labels, node: Index) -> Index:
    """Mark the node with one of its core rows, once they all are joined."""
    leaves, mark = len(marks) // 2, np.int32(VACANT)
    if marks[node] != MIXED:
        return marks[node]
    for at in (
        rows_of(tree.points, node - leaves) if node >= leaves else range(2 * node, 2 * node + 2)
    ):
        row = marks[at] if node < leaves else at if core[at] else VACANT
        if row == MIXED or (row >= 0 and mark >= 0 and root_of(parents, row) != mark):
            return np.int32(MIXED)
        mark = root_of(parents, row) if row >= 0 else mark
    marks[node] = mark
    return mark


@inlined
def _unjoined(parents: Labels, rows: Array, bits: Index, row: Index, mark: Index) -> Index:
    """Those of the lanes in `bits` that are not joined with `row`. `mark` is their leaf's."""
    root, left = root_of(parents, row), bits
    if mark >= 0:
        return bits if root_of(parents, mark) != root else 0
    while left:
        lane, left = trailing_zeros(left), left & (left - 1)
        bits &= ~(1 << lane) if root_of(parents, rows[lane]) == root else -1
    return bits


@kernel
def join_cores(
    tree: Tree, core: Mask, radius: float, parents: Labels, marks: Labels, part: int, target: int
) -> None:
    """Join each core row under the node `part` with those under `target` that lie within `radius`.

    Nodes whose core rows are already joined with the query are skipped, so a huge radius is cheap.
    `marks` starts as MIXED. Only those two nodes' rows and marks are touched.
    """
    (tile, rows, stack), leaves, radii = workspace(tree), len(marks) // 2, np.empty(WIDTH)
    first, last = part, part
    while first < leaves:
        first, last = 2 * first, 2 * last + 1
    for leaf in range(first, min(last + 1, leaves + (len(core) + WIDTH - 1) // WIDTH)):
        fill_run(tree.points, (leaf - leaves) * WIDTH, rows, tile)
        for lane in range(WIDTH):
            radii[lane] = radius if core[rows[lane]] else 0.0
        stack[0], stack[1], top = target, leaf, 2 if part == target else 1
        while top:
            node, top = stack[top - 1], top - 1
            # Each pair of leaves is taken from the later one.
            is_later = node << (leading_zeros(node) - leading_zeros(leaf)) > leaf
            bits = 0 if is_later else reaches(tree, tile, node, load(radii, 0))
            if not bits:
                continue
            mark, own = _refresh(tree, core, parents, marks, node), marks[leaf]
            if mark == VACANT or (mark >= 0 and not _unjoined(parents, rows, bits, mark, own)):
                continue
            if node < leaves:
                top = push_children(tree, tile, node, stack, top)
                continue
            for row in rows_of(tree.points, node - leaves):
                bits = (
                    bits_less(reduced(tile, tree.points, row, tree.form), load(radii, 0))
                    if core[row]
                    else 0
                )
                joined = bits != 0
                while bits:
                    _join(parents, rows[trailing_zeros(bits)], row)
                    bits = 0 if own >= 0 else bits & (bits - 1)
                if joined and own >= 0 and mark >= 0:
                    break
                if joined and node == leaf and _refresh(tree, core, parents, marks, leaf) >= 0:
                    break
            _refresh(tree, core, parents, marks, leaf)
        node = leaf
        while node > part and node % 2:
            node //= 2
            _refresh(tree, core, parents, marks, node)


@kernel
def join_edges(parents: Labels, ends: Labels, other_ends: Labels, taken: Mask) -> None:
    """Join along each edge in turn. `taken` is false for those that would close a cycle."""
    for edge in range(len(ends)):
        taken[edge] = _join(parents, ends[edge], other_ends[edge])
    flatten(parents)


@kernel
def name_merges(ends: Labels, other_ends: Labels, masses: Floats, out: Floats) -> None:
    """Turn edges in order of height into SciPy's linkage, leaving the heights' column as it is."""
    n = len(ends) + 1
    parents, sizes = np.empty(2 * n - 1, np.int32), np.empty(2 * n - 1)
    for node in range(2 * n - 1):
        parents[node], sizes[node] = node, masses[node] if node < n else 0.0
    for merge in range(n - 1):
        one, other = root_of(parents, ends[merge]), root_of(parents, other_ends[merge])
        parents[one] = parents[other] = n + merge
        sizes[n + merge] = sizes[one] + sizes[other]
        out[merge, 0], out[merge, 1], out[merge, 3] = (
            min(one, other),
            max(one, other),
            sizes[n + merge],
        )


@kernel
def condense(linkage: Floats, least: int, homes: Labels, exits: Floats, clusters: Floats) -> int:
    """HDBSCAN's tree: a split makes new clusters only where both sides have `least` rows.

    Fills each node's last cluster and the height at which it leaves it, and for each cluster its
    parent, the height of its birth and its size. Returns the number of clusters.
    """
    n, count = len(linkage) + 1, 1
    homes[-1], exits[-1] = 0, -1.0
    clusters[0, 0], clusters[0, 1], clusters[0, 2] = -1, np.inf, n
    for merge in range(n - 2, -1, -1):
        home, height, total = homes[n + merge], linkage[merge, 2], linkage[merge, 3]
        for side in range(2):
            child = int(linkage[merge, side])
            size = linkage[child - n, 3] if child >= n else 1.0
            homes[child], exits[child] = home, exits[n + merge]
            if exits[child] < 0 and size < least:
                exits[child] = height
            elif exits[child] < 0 and total - size >= least:
                clusters[count, 0], clusters[count, 1], clusters[count, 2] = home, height, size
                homes[child], count = count, count + 1
    return count


@inlined
def _recount(
    tally: Array, distinct: Array, kinds: int, size: Index, change: Index
) -> tuple[int, float]:
    """Add or remove a cluster size. Returns the distinct sizes left, and its gaps to the others."""
    gaps, place = 0.0, kinds
    for at in range(kinds):
        gaps += tally[distinct[at]] * abs(distinct[at] - size)
        place = at if distinct[at] == size else place
    tally[size] += change
    distinct[place] = size if tally[size] else distinct[kinds - 1]
    return kinds + (place == kinds) - (tally[size] == 0), gaps


@kernel
def genie_order(
    ends: Labels, other_ends: Labels, lengths: Floats, threshold: float, order: Array
) -> None:
    """The order in which Genie takes a spanning tree's edges, which come from the shortest.

    While the Gini index of the sizes is over `threshold`, a smallest cluster must take part.
    """
    n = len(ends) + 1
    parents, sizes = np.arange(n).astype(np.int32), np.ones(n, np.intp)
    tally, distinct = np.zeros(n + 1, np.intp), np.ones(n + 1, np.intp)
    following = np.arange(1, n + 1)  # The unused edges, as a list that starts at its last place.
    head, tally[1], following[n - 1] = n - 1, n, 0
    kinds, inequality, smallest, passed = 1, 0.0, 1, head
    for merge in range(n - 1):
        before = head
        if inequality > threshold * (n - merge - 1) * n and lengths[following[head]] > 0:
            while smallest < min(
                sizes[root_of(parents, ends[following[passed]])],
                sizes[root_of(parents, other_ends[following[passed]])],
            ):
                passed = following[passed]
            before = passed
        order[merge] = edge = following[before]
        following[before], passed = following[edge], head if edge == passed else passed
        one, other = root_of(parents, ends[edge]), root_of(parents, other_ends[edge])
        for size, change in ((sizes[one], -1), (sizes[other], -1), (sizes[one] + sizes[other], 1)):
            kinds, gaps = _recount(tally, distinct, kinds, size, np.intp(change))
            inequality += change * gaps
        parents[other], sizes[one] = one, sizes[one] + sizes[other]
        while not tally[smallest]:
            smallest, passed = smallest + 1, head
