"""Formats that carry their own types: Parquet, Arrow and .npy."""

import io
import math
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.lib import format as npy

from core.errors import InvalidError, UnreadableError
from core.kernels.pool import run_blocks
from core.tables.table import Table, as_series, check_width, table_of

_FRAME_READERS: dict[str, Callable[[io.BytesIO], pl.DataFrame]] = {
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
    "arrow_stream": pl.read_ipc_stream,
}


def read_frame(content: bytes, source: str) -> Table:
    try:
        frame = _FRAME_READERS[source](io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(source, error) from None
    while nested := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return table_of(frame.columns, [_simplified(cells) for cells in frame], source)


def _simplified(cells: pl.Series) -> pl.Series:
    """Narrow the many Arrow types to numbers, flags, text, dates and lists of numbers."""
    dtype = cells.dtype
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return cells.cast(pl.List(pl.Float64))
    if dtype == pl.Duration:
        return cells.dt.total_microseconds() / 86_400e6
    if dtype.is_decimal() or dtype == pl.Null:
        return cells.cast(pl.Float64)
    if dtype in (pl.Categorical, pl.Enum, pl.Time):
        return cells.cast(pl.String)
    plain = dtype.is_numeric() or dtype in (pl.Boolean, pl.String, pl.Date, pl.Datetime)
    return cells if plain else as_series(cells.to_list())


def read_npy(content: bytes) -> Table:
    stream = io.BytesIO(content)
    try:
        old = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        flat = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        array = flat.reshape(shape, order="F" if by_column else "C")
    except (ValueError, SyntaxError, OverflowError) as error:
        raise _damaged("npy", error) from None
    fields = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if any(field.kind not in "biufU" for field in fields) or not 1 <= array.ndim <= 2 - bool(
        dtype.names
    ):
        detail = (
            f"The .npy array has shape {shape} and type {dtype}. Send rows by columns of numbers."
        )
        raise InvalidError("invalid_table", detail)
    if dtype.names:
        return table_of(dtype.names, [as_series(array[n].tolist()) for n in dtype.names], "npy")
    rows = array[:, None] if array.ndim == 1 else array
    check_width(rows.shape[1])
    columns = np.empty(
        rows.shape[::-1], np.float64 if dtype.kind == "f" else dtype.newbyteorder("=")
    )

    def transpose(start: int, stop: int) -> None:
        columns[:, start:stop] = rows[start:stop].T

    run_blocks(transpose, len(rows), 16 * len(columns), max(64, 65_536 // max(1, len(columns))))
    return table_of(None, [pl.Series(column) for column in columns], "npy")


def _damaged(source: str, error: BaseException) -> UnreadableError:
    detail = f"The {source} content cannot be read: {str(error)[:200]}."
    remedy = "Send the whole file; with curl, use --data-binary and not -d."
    return UnreadableError(f"invalid_{source}", f"{detail} {remedy}")
