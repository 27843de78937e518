"""Signs that a clustering is less useful than it looks."""

from collections.abc import Collection

import numpy as np

from core.arrays import Array, Labels, Mask
from core.errors import Notice, quoted
from core.segments.roles import is_a_payment, names_a_customer
from core.tables.cells import sample_rows
from core.tables.columns import Column
from core.tables.table import Table

_TINY_SHARE = 0.01
_COPIED_SHARE = 0.98
_ENOUGH_ROWS = 30
_FIRST_LINES, _RECURRING = 20_000, 0.8


def cautions(
    used: list[Column], labels: Labels, sizes: Array, ids: Array | None = None
) -> list[Notice]:
    """`ids` are the clusters' public ids, where those are not their labels."""
    notices: list[Notice] = []
    if not len(sizes):
        return notices
    if len(tiny := np.flatnonzero(are_tiny(sizes))):
        tiny = tiny if ids is None else np.asarray(ids)[tiny]
        which = ", ".join(map(str, tiny[:10]))
        subject = f"Clusters {which} each hold" if len(tiny) > 1 else f"Cluster {which} holds"
        message = (
            f"{subject} under 1% of the rows. Those may be a few outliers: look at them, or set "
            "them apart with `preprocessing.outliers`."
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


def order_lines(table: Table, columns: Collection[Column]) -> list[Notice]:
    """Dated payments by customers who recur, where the caller may be after kinds of customer."""
    if not any(column.type == "date" for column in columns):
        return []
    has_payments = any(column.type == "number" and is_a_payment(column.name) for column in columns)
    customer = next((column.name for column in columns if names_a_customer(column.name)), None)
    if not (has_payments and customer):
        return []
    known = table.series(customer).head(_FIRST_LINES).drop_nulls()
    if not 1 < known.n_unique() <= _RECURRING * len(known):
        return []
    message = (
        f"The rows look like orders, with several for each {quoted(customer)}, so these are "
        "clusters of orders. To segment customers, first make one row for each with "
        "POST /datasets/{id}/rfm."
    )
    return [Notice(code="order_lines", message=message)]


def are_tiny(sizes: Array) -> Mask:
    return np.asarray(sizes < min(_TINY_SHARE, 0.1 / max(1, len(sizes))) * sizes.sum())


def copies(codes: Labels, labels: Labels) -> bool:
    """Whether each of the two tells the other for nearly every row, and most have a level."""
    both = (codes >= 0) & (labels >= 0)
    if (
        2 * both.sum() <= (labels >= 0).sum()
        or (int(codes.max()) + 1) * (int(labels.max()) + 1) > 10_000
    ):
        return False
    table = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(table, (codes[both], labels[both]), 1)
    return bool(min(table.max(axis=0).sum(), table.max(axis=1).sum()) >= _COPIED_SHARE * both.sum())
