"""Formats that carry their own types: Parquet, Arrow and .npy."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.lib import format as npy

from core.arrays import Array
from core.errors import InvalidError, UnreadableError, quoted
from core.kernels.pool import run_blocks
from core.plain import require
from core.tables.table import Table, as_series, check_size, check_width, table_of

# Room for the names of as many columns as a table can have.
_MOST_HEADER_BYTES = 1 << 20
NPY = b"\x93NUMPY"


def read_frame(content: bytes, source: str) -> Table:
    if source == "parquet":  # It states its size, which can be far past that of its bytes.
        check_size(*frame_shape(io.BytesIO(content), source))
    with _reading(source):
        read = {"parquet": pl.read_parquet, "arrow": pl.read_ipc}.get(source, pl.read_ipc_stream)
        return _from_frame(read(io.BytesIO(content)), source)


def frame_shape(file: IO[bytes], source: str) -> tuple[int, int]:
    with _reading(source):
        scan = _scan(file, source)
        return scan.select(pl.len()).collect().item(), len(scan.collect_schema())


def frame_pieces(file: IO[bytes], source: str, rows: int) -> Iterator[Table]:
    with _reading(source):
        for start in range(0, frame_shape(file, source)[0], rows):
            yield _from_frame(_scan(file, source).slice(start, rows).collect(), source)


def _scan(file: IO[bytes], source: str) -> pl.LazyFrame:
    file.seek(0)
    return pl.scan_parquet(file) if source == "parquet" else pl.scan_ipc(file)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(source, error) from None


def _from_frame(frame: pl.DataFrame, source: str) -> Table:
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
    """A view of the content. numpy's own reader would first allocate what the header claims."""
    shape, by_column, dtype = _npy_header(stream := io.BytesIO(content))
    return _from_array(_viewed(content, stream.tell(), dtype, shape, by_column))


def npy_shape(file: IO[bytes]) -> tuple[int, int] | None:
    """None where rows do not follow each other in the file."""
    shape, by_column, dtype = _npy_header(file)
    if not shape or (by_column and len(shape) > 1):
        return None
    return shape[0], len(dtype.names or ()) or math.prod(shape[1:])


def npy_pieces(file: IO[bytes], rows: int) -> Iterator[Table]:
    shape, _, dtype = _npy_header(file)
    for start in range(0, shape[0], rows):
        own = (min(rows, shape[0] - start), *shape[1:])
        yield _from_array(_viewed(file.read(dtype.itemsize * math.prod(own)), 0, dtype, own, False))


def _from_array(array: Array) -> Table:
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


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        major, _ = npy.read_magic(stream)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream, max_header_size=_MOST_HEADER_BYTES)
        if major == 3 and dtype.names:  # It differs from version 2 only in being UTF-8.
            dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
        require(min(shape, default=0) >= 0, "its shape is negative")
    except (ValueError, SyntaxError, OverflowError, TokenError) as error:
        raise _damaged("npy", error) from None
    return shape, by_column, dtype


def _viewed(
    content: bytes, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...], by_column: bool
) -> Array:
    try:
        flat = np.frombuffer(content, dtype, math.prod(shape), offset)
        return flat.reshape(shape, order="F" if by_column else "C")
    except (ValueError, OverflowError) as error:
        raise _damaged("npy", error) from None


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
