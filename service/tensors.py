"""The Open Inference Protocol's tensors, in JSON and in its binary extension."""

import math
import struct
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, StrictInt

from core.arrays import Array
from core.errors import InvalidError, UnreadableError, counted, quoted
from core.tables.cells import FEW_ROWS
from core.tables.table import Cells, check_width

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
Parameters = dict[str, Any] | None

_LAYOUTS = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_LENGTH = struct.Struct("<I")
_NESTED = frozenset({list, dict})


class Tensor(BaseModel):
    name: str
    shape: list[Annotated[StrictInt, Field(ge=0, lt=2**64)]] = Field(max_length=32)
    datatype: Datatype
    parameters: Parameters = None
    data: list[Any] | None = Field(None, description="Row by row, flat or nested.")


class Matrix(NamedTuple):
    """An input's values, row by row."""

    name: str
    shape: list[int]
    values: list[Any] | Array

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    def columns(self) -> list[Cells]:
        values, width = self.values, self.width
        if isinstance(values, list) and width == 1:
            return [values]
        check_width(width)
        if isinstance(values, list):
            return [values[place::width] for place in range(width)]
        columns = map(np.ascontiguousarray, values.reshape(-1, width).T)
        return [pl.Series(column, nan_to_null=True) for column in columns]

    def vectors(self) -> Cells:
        values, width = self.values, self.width
        if isinstance(values, list):
            return [values[start : start + width] for start in range(0, len(values), width)]
        return pl.Series(values.reshape(-1, width)).cast(pl.List(pl.Float64))


def read_inputs(inputs: list[Tensor], binary: memoryview) -> list[Matrix]:
    """`binary` is what follows the JSON: the data of the inputs that state a size, in order."""
    matrices = []
    for tensor in inputs:
        count, size = math.prod(tensor.shape), (tensor.parameters or {}).get("binary_data_size")
        if not count:
            raise _unfit(tensor, "is empty. Send at least 1 row")
        if size is None:
            values = _flattened(tensor)
        elif type(size) is int and 0 <= size <= len(binary):
            values, binary = _unpacked(tensor, binary[:size]), binary[size:]
        else:
            raise _misframed(f"The input {quoted(tensor.name)} claims {quoted(size)} bytes")
        if len(values) != count:
            raise _unfit(tensor, f"holds {counted(len(values), 'value')}. Send {count:,}")
        matrices.append(Matrix(tensor.name, tensor.shape, values))
    if binary:
        raise _misframed(f"No input claims the last {counted(len(binary), 'byte')}")
    return matrices


def _flattened(tensor: Tensor) -> list[Any] | Array:
    values = tensor.data
    if values is None:
        raise _unfit(tensor, "has no `data`. Send it, or state its `binary_data_size`")
    for length in tensor.shape[1:]:
        if not values or type(values[0]) is not list:
            break
        if any(type(part) is not list or len(part) != length for part in values):
            break
        values = list(chain.from_iterable(values))
    if not _NESTED.isdisjoint(kinds := set(map(type, values))):
        raise _unfit(tensor, "is nested otherwise. Send its values flat, or nested as that shape")
    is_float = tensor.datatype.startswith("FP") and float in kinds and kinds <= {int, float}
    if _has_many_rows(tensor) and (is_float or kinds == {int}):
        with suppress(OverflowError):
            return np.fromiter(values, np.float64 if is_float else np.int64, len(values))
    return values


def _has_many_rows(tensor: Tensor) -> bool:
    """A few are placed sooner from lists."""
    return bool(tensor.shape) and tensor.shape[0] > FEW_ROWS


def _unpacked(tensor: Tensor, content: memoryview) -> list[Any] | Array:
    if tensor.datatype == "BYTES":
        return _texts(tensor, bytes(content))
    layout = _LAYOUTS[tensor.datatype]
    if len(content) % layout.itemsize:
        raise _unfit(tensor, f"has {len(content):,} bytes. Send {layout.itemsize} for each value")
    values = np.frombuffer(content, layout)
    if not _has_many_rows(tensor):
        return list(values.tolist())
    return values.astype(np.float64, copy=False) if layout.kind == "f" else values


def _texts(tensor: Tensor, content: bytes) -> list[str]:
    texts, end = [], 0
    try:
        while end < len(content):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(content, end)[0]
            texts.append(content[start:end].decode())
    except (struct.error, UnicodeDecodeError):
        end = -1
    if end != len(content):
        raise _unfit(tensor, "cannot be read. Send each text as a 4-byte length, then UTF-8")
    return texts


def _unfit(tensor: Tensor, fault: str) -> InvalidError:
    detail = f"The input {quoted(tensor.name)}, of shape {tensor.shape}, {fault}."
    return InvalidError("invalid_tensor", detail)


def _misframed(fault: str) -> UnreadableError:
    remedy = "Check each `binary_data_size`, and the Inference-Header-Content-Length header."
    return UnreadableError("invalid_tensor", f"{fault} of the binary data. {remedy}")


def packed(values: list[str] | Array, datatype: str) -> bytes:
    if isinstance(values, list):
        return b"".join([_LENGTH.pack(len(text)) + text for text in map(str.encode, values)])
    return values.astype(_LAYOUTS[datatype], copy=False).tobytes()
