"""The weight that a column gives each row."""

import numpy as np

from core.arrays import Floats
from core.errors import InvalidError, quoted
from core.tables import cells
from core.tables.table import Table


def read_weights(table: Table, column: str, some: bool = True) -> Floats:
    """With `some`, not all of them may be 0."""
    name = table.require(column, "weight_column")
    weights = np.array(cells.read_numbers(table, name).values)
    faults = {
        "is missing or not a number": np.isnan(weights),
        "is negative": weights < 0,
        "is too large": weights > 1e30,
    }
    for fault, rows in faults.items():
        if rows.any():
            row = int(np.argmax(rows))
            detail = (
                f"In {quoted(name)}, the weight of row {table.number(row)} {fault}: "
                f"{cells.cell_at(table, name, row)}."
            )
            raise InvalidError("invalid_weight", f"{detail} Give each row a weight of 0 or more.")
    if some and weights.max() < 1e-30:
        raise InvalidError(
            "invalid_weight", f"Every weight in {quoted(name)} is 0. Give some rows more."
        )
    return weights
