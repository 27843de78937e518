"""Signs that a clustering is less useful than it looks."""

import numpy as np

from core.arrays import Array, Labels, Mask
from core.errors import Notice, quoted
from core.tables.cells import sample_rows
from core.tables.columns import Column

_TINY_SHARE = 0.01
_COPIED_SHARE = 0.98
_ENOUGH_ROWS = 30


def cautions(
    used: list[Column], labels: Labels, sizes: Array, ids: Array | None = None
) -> list[Notice]:
    """`ids` are the clusters' public ids, where those are not their labels."""
    notices: list[Notice] = []
    if not len(sizes):
        return notices
    if len(tiny := np.flatnonzero(are_tiny(sizes))):
        tiny = tiny if ids is None else np.asarray(ids)[tiny]
        message = (
            f"Cluster {', '.join(map(str, tiny[:10]))} holds under 1% of the rows. It may be a few "
            "outliers: look at its members, or set them apart with `preprocessing.outliers`."
        )
        notices.append(Notice(code="tiny_cluster", message=message))
    rows = sample_rows(len(labels), 5000)
    for column in used if len(used) > 1 and len(sizes) > 1 and len(rows) >= _ENOUGH_ROWS else ():
        if column.levels and copies(column.levels.codes[rows], labels[rows]):
            message = (
                f"The clusters repeat the levels of {quoted(column.name)}. To see other structure, "
                "leave it out with `ignore`, lower its `feature_weights`, or raise `k`."
            )
            notices.append(Notice(code="copies_column", message=message))
    return notices


def are_tiny(sizes: Array) -> Mask:
    return np.asarray(sizes < min(_TINY_SHARE, 0.1 / max(1, len(sizes))) * sizes.sum())


def copies(codes: Labels, labels: Labels) -> bool:
    """Whether each of the two tells the other for nearly every row."""
    both = (codes >= 0) & (labels >= 0)
    if not both.any() or (int(codes.max()) + 1) * (int(labels.max()) + 1) > 10_000:
        return False
    table = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(table, (codes[both], labels[both]), 1)
    return bool(min(table.max(axis=0).sum(), table.max(axis=1).sum()) >= _COPIED_SHARE * both.sum())
