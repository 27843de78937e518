"""From whatever holds a table to JSON or a file. No frame library is imported for it."""

import datetime
import decimal
import enum
import io
import json
import os
import sys
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from covey_client.answers import Dataset, ModelItem
from covey_client.bodies import Part, file_part

Table = Any
"""A path, bytes or an open file; records, rows or columns; an array or a frame; a `Dataset`."""

# The service answers a few rows of JSON at once. Past that, binary is quicker at both ends.
_FEW_ROWS = 32
# .npy pads every text to the longest, so one long text would inflate the whole column.
_LONGEST_PADDED = 64


class Encoded(NamedTuple):
    fields: dict[str, Any] = {}
    """What goes beside the options."""
    file: list[Part] | None = None


def encode(table: Table) -> Encoded:
    if table is None:
        return Encoded()
    if isinstance(table, list | tuple):
        return Encoded({"data": table})
    if isinstance(table, Mapping):
        return Encoded({"data": dict(table)})
    if isinstance(table, Dataset):
        return Encoded({"dataset_id": table.dataset_id})
    if isinstance(table, str | os.PathLike):
        return Encoded(file=[file_part(Path(table).expanduser())])
    if isinstance(table, bytes | bytearray):
        return Encoded(file=[bytes(table)])
    return _encode_object(table)


def _encode_object(table: Any) -> Encoded:
    if _is(table, "pandas", "DataFrame", "Series"):
        return _from_pandas(table)
    if _is(table, "polars", "DataFrame", "LazyFrame", "Series"):
        return _from_polars(table)
    if _is(table, "numpy", "ndarray"):
        return _from_array(table)
    if _is(table, "scipy.sparse", "sparray", "spmatrix"):
        return _from_array(table.toarray())
    if _is(table, "pyarrow", "Table", "RecordBatch"):
        return _from_arrow(table)
    if hasattr(table, "read"):
        return Encoded(file=[file_part(table)])
    if isinstance(table, Iterable):
        return Encoded({"data": list(table)})
    raise TypeError(
        f"A {type(table).__name__} is not a table. Pass a path, records, an array or a frame."
    )


def _is(value: Any, library: str, *classes: str) -> bool:
    """A caller who holds one of a library's objects has imported that library."""
    module = sys.modules.get(library)
    return isinstance(value, tuple(getattr(module, name, ()) for name in classes))


def _from_polars(frame: Any) -> Encoded:
    if _is(frame, "polars", "LazyFrame"):
        frame = frame.collect()
    elif _is(frame, "polars", "Series"):
        frame = frame.to_frame()
    if frame.height <= _FEW_ROWS:
        return Encoded({"data": frame.to_dicts()})
    file = io.BytesIO()
    frame.write_ipc_stream(file)
    return Encoded(file=[file.getbuffer()])


def _from_arrow(table: Any) -> Encoded:
    if table.num_rows <= _FEW_ROWS:
        return Encoded({"data": table.to_pylist()})
    file = io.BytesIO()
    with sys.modules["pyarrow"].ipc.new_stream(file, table.schema) as writer:
        writer.write(table)
    return Encoded(file=[file.getbuffer()])


def _from_array(array: Any) -> Encoded:
    if array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names})
    is_masked = hasattr(array, "mask")
    if is_masked or array.dtype.kind not in "biuf" or not array.ndim or len(array) <= _FEW_ROWS:
        return Encoded({"data": array})
    return Encoded(file=_npy(sys.modules["numpy"].asarray(array)))


def _npy(array: Any) -> list[Part]:
    """As `numpy.save`, without a copy of the data, and with any name in an ASCII header."""
    by_column = array.ndim > 1 and array.flags.f_contiguous
    layout = array.dtype.descr if array.dtype.names else array.dtype.str
    header = ascii({"descr": layout, "fortran_order": by_column, "shape": array.shape}).encode()
    header += b" " * (-(len(header) + 13) % 64) + b"\n"
    opening = b"\x93NUMPY\x02\x00" + len(header).to_bytes(4, "little") + header
    return [opening, memoryview(array.ravel("F" if by_column else "C").view("u1"))]


def _from_pandas(frame: Any) -> Encoded:
    if frame.ndim == 1:
        if frame.index.name is None and frame.index.inferred_type == "string":  # One row.
            return Encoded({"data": [frame.to_dict()]})
        frame = frame.to_frame()
    if list(frame.columns) == list(range(frame.shape[1])):
        return _from_array(frame.to_numpy())
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [_flat_name(name) for name in frame.columns]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"More than one column is named {repeated!r}. Give each its own name.")
    columns = (_values(series) for _, series in frame.items())
    return _from_columns(dict(zip(names, columns, strict=True)))


def _flat_name(name: Any) -> str:
    return ".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def _values(series: Any) -> Any:
    """A column as an array of numbers, of times in UTC, or of objects with None for a gap."""
    kind = series.dtype.kind
    if kind == "M":
        return series.to_numpy("datetime64[us]")
    if kind == "m":
        return (series.dt.total_seconds() / 86_400).to_numpy(float, na_value=float("nan"))
    if kind == "f":
        return series.to_numpy(float, na_value=float("nan"))
    if kind in "biu" and not series.hasnans:
        return series.to_numpy(getattr(series.dtype, "numpy_dtype", None))
    return series.astype(object).to_numpy(na_value=None)


def _from_columns(columns: dict[str, Any]) -> Encoded:
    rows = len(next(iter(columns.values()), ()))
    if rows <= _FEW_ROWS or "" in columns:
        return Encoded({"data": columns})
    fixed = {name: _of_fixed_width(values) for name, values in columns.items()}
    if any(values is None for values in fixed.values()):
        return Encoded({"data": columns})
    records = sys.modules["numpy"].empty(rows, [(n, v.dtype.str) for n, v in fixed.items()])
    for name, values in fixed.items():
        records[name] = values
    return Encoded(file=_npy(records))


def _of_fixed_width(values: Any) -> Any:
    if values.ndim == 1 and values.dtype.kind in "biufUM":
        return values
    cells = values.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float} and all(abs(cell) < 2**53 for cell in cells if cell):
        return values.astype(float)
    if kinds == {str}:
        texts = [cell or "" for cell in cells]
        if (longest := max(1, *map(len, texts))) <= _LONGEST_PADDED:
            return sys.modules["numpy"].array(texts, f"U{longest}")
    return None


def _plain(value: Any) -> Any:
    """What `json` does not know, as the service would read it from a file."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    if isinstance(value, decimal.Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, BaseModel):
        return value.model_id if isinstance(value, ModelItem) else value.model_dump()
    if _is(value, "numpy", "ndarray", "generic"):
        # In nanoseconds, `tolist` would give bare counts.
        kind = value.dtype.kind
        return (value.astype(f"{kind}8[us]") if kind in "mM" else value).tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent. Use a number, a text or a date.")


_JSON = json.JSONEncoder(separators=(",", ":"), default=_plain)


def as_json(value: Any) -> bytes:
    return _JSON.encode(value).encode()
