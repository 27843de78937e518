"""A table that is the caller's own distances: one row and one column for each thing."""

import numpy as np

from core.errors import InvalidError, quoted
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import Selection
from core.preprocessing.weights import read_weights
from core.tables.columns import as_type, check_values
from core.tables.table import Table

_REMEDY = "Send a square, symmetric table of distances, with 0 on its diagonal."


def select_distances(table: Table, options: ColumnOptions, labels: tuple[str, ...]) -> Selection:
    if (
        options.features
        or options.feature_weights
        or options.column_types
        or options.preprocessing not in ("auto", "none")
    ):
        detail = "The `precomputed` metric takes the distances as they are."
        raise InvalidError("conflicting_options", f"{detail} Leave out the preprocessing options.")
    named = [*labels, *options.ignore, *filter(None, [options.id_column, options.weight_column])]
    spare = [table.require(name, "ignore") for name in named]
    id_column = options.id_column and table.require(options.id_column, "id_column")
    if not id_column and len(table.columns) - len(spare) == table.n_rows + 1:
        spare.append(id_column := next(name for name in table.columns if name not in spare))
    if not 2 <= table.n_rows == len(table.columns) - len(set(spare)):
        detail = (
            f"The table has {table.n_rows:,} rows and {len(table.columns) - len(set(spare)):,} "
            "columns."
        )
        raise InvalidError("invalid_table", f"{detail} {_REMEDY}")
    columns = {
        name: as_type(table, name, "id" if name in spare else "number") for name in table.columns
    }
    selection = Selection(
        columns,
        dict.fromkeys(spare, "It holds no distances."),
        id_column,
        notices=list(table.notices),
    )
    for column in selection.used:
        check_values(table, column)
    apart = np.array([column.values for column in selection.used])
    slack = 1e-6 * np.fmax.reduce(apart, axis=None)
    faults = ~(apart >= 0) | (np.abs(apart - apart.T) > slack) | np.diag(apart.diagonal() > slack)
    if faults.any():
        place, row = np.argwhere(faults)[0]
        detail = (
            f"In {quoted(selection.used[place].name)}, row {row + 1} is missing, negative or "
            "unlike its mirror."
        )
        raise InvalidError("invalid_value", f"{detail} {_REMEDY}")
    if options.weight_column is not None:
        selection.weights = read_weights(table, options.weight_column)
        if not selection.weights.all():
            raise InvalidError(
                "invalid_weight", "With `precomputed`, every weight must be above 0."
            )
    return selection
