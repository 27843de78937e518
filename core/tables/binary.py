"""Formats that carry their own types: Parquet, Arrow and .npy."""

import io
import math
from collections.abc import Callable
from tokenize import TokenError

import numpy as np
import polars as pl
from numpy.lib import format as npy

from core.arrays import Array
from core.errors import InvalidError, UnreadableError, quoted
from core.kernels.pool import run_blocks
from core.tables.table import Table, as_series, check_size, check_width, table_of

# Room for the names of as many columns as a table can have.
_MOST_HEADER_BYTES = 1 << 20
_FRAME_READERS: dict[str, Callable[[io.BytesIO], pl.DataFrame]] = {
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
    "arrow_stream": pl.read_ipc_stream,
}


def read_frame(content: bytes, source: str) -> Table:
    try:
        if source == "parquet":  # It states its size, which can be far past that of its bytes.
            scan = pl.scan_parquet(io.BytesIO(content))
            check_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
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
    try:
        array = _npy_array(content)
    except (ValueError, SyntaxError, OverflowError, TokenError) as error:
        raise _damaged("npy", error) from None
    dtype = array.dtype
    fields = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    kinds, most_axes = ("biufUM", 1) if dtype.names else ("biufU", 2)
    if not 1 <= array.ndim <= most_axes or any(
        field.kind not in kinds or not field.itemsize for field in fields
    ):
        detail = f"The .npy array has shape {array.shape} and type {quoted(dtype)}."
        raise InvalidError("invalid_table", f"{detail} Send rows by columns of numbers.")
    if dtype.names:
        check_width(len(dtype.names))
        return table_of(dtype.names, [_field(array[name]) for name in dtype.names], "npy")
    rows = array[:, None] if array.ndim == 1 else array
    check_width(rows.shape[1])
    columns = np.empty(
        rows.shape[::-1], np.float64 if dtype.kind == "f" else dtype.newbyteorder("=")
    )

    def transpose(start: int, stop: int) -> None:
        columns[:, start:stop] = rows[start:stop].T

    run_blocks(transpose, len(rows), 16 * len(columns), max(64, 65_536 // max(1, len(columns))))
    return table_of(None, [pl.Series(column) for column in columns], "npy")


def _npy_array(content: bytes) -> Array:
    """A view of the content. numpy's own reader would first allocate what the header claims."""
    stream = io.BytesIO(content)
    major, _ = npy.read_magic(stream)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(stream, max_header_size=_MOST_HEADER_BYTES)
    if major == 3 and dtype.names:  # It differs from version 2 only in being UTF-8.
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    flat = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if by_column else "C")


def _field(values: Array) -> pl.Series:
    kind = values.dtype.kind
    if kind == "U":
        try:
            return pl.Series(values.tolist(), dtype=pl.String).replace("", None)
        except (UnicodeError, SystemError) as error:
            raise _damaged("npy", error) from None
    native = {"f": "f8", "M": "M8[us]"}.get(kind, values.dtype.newbyteorder("="))
    return pl.Series(values.astype(native), nan_to_null=True)


def _damaged(source: str, error: BaseException) -> UnreadableError:
    detail = f"The {source} content cannot be read: {str(error)[:200]}."
    remedy = "Send the whole file; with curl, use --data-binary and not -d."
    return UnreadableError(f"invalid_{source}", f"{detail} {remedy}")
