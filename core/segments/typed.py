"""Reading a table's columns again, by the types that a summary gave them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.errors import CoveyError
from core.kernels.encoding import LARGEST
from core.kernels.pool import run_each
from core.preprocessing.groups import TICKS
from core.summary import ColumnSummary
from core.tables.columns import Column, as_type
from core.tables.table import Table


def typed_columns(
    wanted: Sequence[ColumnSummary], table: Table, checked: bool = True
) -> list[Column]:
    """Without those that cannot be read. `checked` says that the used ones hold no wild value."""
    work = 16 * table.n_rows * len(wanted)
    typed = run_each(lambda about: _typed(table, about, checked and about.used), wanted, work)
    return [column for column in typed if column is not None]


def _typed(table: Table, about: ColumnSummary, checked: bool) -> Column | None:
    if about.type == "id":
        return Column(about.name, "id", texts=table.series(about.name))
    try:
        column = as_type(table, about.name, about.type)
    except CoveyError:  # With `within`, the fit never read the rows outside its clusters.
        return None
    if about.type == "date" and column.reading.doubt and not column.reading.convention:
        return None
    if about.missing_code:
        column = column.without_code(about.missing_code)
    if column.levels and TICKS in about.steps:
        column.levels = column.levels.as_ticks()
    elif column.levels and table.series(about.name).dtype.is_numeric():
        numbers = [float(label) for label in column.levels.labels]
        if all(value.is_integer() and abs(value) < 2**53 for value in numbers):
            column.levels = column.levels._replace(labels=list(map(int, numbers)))
    if (
        checked
        or not len(column.values)
        or max(-column.extent.least, column.extent.most) <= LARGEST
    ):
        return column
    # Nothing refuses such a value in a column that is left out.
    values = np.where(np.abs(column.values) > LARGEST, np.nan, column.values)
    return replace(column, reading=column.reading._replace(values=values))
