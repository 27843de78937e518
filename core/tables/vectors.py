"""A column's cells as lists of numbers of one length."""

import numpy as np
import orjson
import polars as pl

from core.arrays import Floats
from core.errors import InvalidError, quoted
from core.tables.cells import read_texts
from core.tables.table import Table


def read_vectors(table: Table, name: str, width: int | None = None) -> Floats:
    """(rows, width), with NaN across a row that has no vector."""
    series = table.series(name)
    if not series.dtype.is_nested():
        lists = [
            _as_list(text, name, table.number(row))
            for row, text in enumerate(read_texts(table, name))
        ]
        series = pl.Series(lists, dtype=pl.List(pl.Float64))
    lengths = series.list.len().fill_null(0).to_numpy()
    width = width or int(lengths[np.argmax(lengths > 0)])
    if len(wrong := np.flatnonzero((lengths != width) & (lengths > 0))):
        detail = f"In {quoted(name)}, row {table.number(wrong[0])} has {lengths[wrong[0]]} numbers,"
        detail += f" not {width}."
        raise InvalidError("invalid_value", f"{detail} Give every vector the same length.")
    values = np.full((len(series), width), np.nan)
    if lengths.any():
        values[lengths > 0] = series.filter(lengths > 0).list.to_array(width).to_numpy()
    return values


def _as_list(text: str | None, name: str, row: int) -> list[float] | None:
    try:
        return None if text is None else [float(value) for value in list.copy(orjson.loads(text))]
    except (ValueError, TypeError):
        detail = (
            f"In {quoted(name)}, row {row} holds {quoted(text)}, which is not a list of numbers."
        )
        raise InvalidError("invalid_value", f"{detail} Write it as [0.1, 0.2].") from None
