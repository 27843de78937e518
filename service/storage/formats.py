"""Format 1 of a model: a joblib file of builtins."""

import io
import pickle
import pickletools
import re
import struct
import zipfile
from typing import Any

import joblib
import numpy as np
from pydantic import ValidationError

from core.arrays import Array
from core.errors import quoted
from core.model import Model
from core.plain import put_together, require, take_apart
from service.errors import DamagedError

FORMAT = 1
_PICKLE_PROTOCOL = 4
_MOST_OPCODES = 40
_VALUES = {"BININT1", "BININT2", "BININT"} | {
    spelling.format(kind)
    for kind in ("UNICODE", "BYTES")
    for spelling in ("SHORT_BIN{}", "BIN{}", "BIN{}8")
}
_STRUCTURE = {"PROTO", "FRAME", "EMPTY_DICT", "MEMOIZE", "BINPUT", "MARK", "SETITEMS", "STOP"}
_NPY_HEADER = re.compile(
    rb"(?s)\x93NUMPY\x01\x00..\{'descr': '(?P<type>[<>](?:f8|f4|i4))', "
    rb"'fortran_order': (?P<order>True|False), "
    rb"'shape': \((?P<shape>(?:\d{1,9}\b,? ?){0,3})\), } *\n"
)


def dump_model(model: Model) -> bytes:
    meta, arrays = take_apart(model)
    packed, file = io.BytesIO(), io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    joblib.dump(
        {"format": FORMAT, "meta": meta, "arrays": packed.getvalue()},
        file,
        protocol=_PICKLE_PROTOCOL,
    )
    return file.getvalue()


def load_model(content: bytes) -> Model:
    """Takes time and memory in proportion to the bytes, whatever they claim."""
    try:
        stored = _builtins(content)
        if (version := stored["format"]) != FORMAT:
            raise ValueError(f"it is in format {quoted(version)}, which needs a newer Covey")
        return put_together(Model, stored["meta"], _arrays(stored["arrays"]))
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        detail = f"The model cannot be loaded: {cause_of(error)}."
        raise DamagedError("damaged_artifact", detail) from error


def cause_of(error: Exception) -> str:
    if isinstance(error, ValidationError):
        fault = error.errors(include_url=False)[0]
        where = ".".join(map(str, fault["loc"]))
        return f"{fault['msg'].removeprefix('Value error, ')[:200]} (at {quoted(where)})"
    text = str(error).strip().encode(errors="replace").decode()
    return text.splitlines()[0][:200].rstrip(".") if text else type(error).__name__


def _builtins(content: bytes) -> dict[Any, Any]:
    """The pickle is read and never run: even with no class allowed, one can ask for gigabytes."""
    require(content.startswith(pickle.PROTO), "it is no Covey model file")
    values, file = [], io.BytesIO(content)
    for _ in range(_MOST_OPCODES):
        opcode = pickletools.code2op.get(file.read(1).decode("latin-1"))  # type: ignore[attr-defined]
        name = opcode.name if opcode else "nothing"
        require("GLOBAL" not in name, "it names the code that would build it")
        require(name in _VALUES or name in _STRUCTURE, "it is cut short, or no Covey model file")
        value = opcode.arg and opcode.arg.reader(file)
        values += [value] if name in _VALUES else []
        if name == "STOP":
            return dict(zip(values[::2], values[1::2], strict=True))
    raise ValueError("it holds more than a model")


def _arrays(packed: bytes) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            members = archive.infolist()
            stored = all(member.compress_type == zipfile.ZIP_STORED for member in members)
            size = sum(max(member.file_size, member.compress_size) for member in members)
            require(stored and size <= len(packed), "its arrays are larger than the file")
            return {m.filename.removesuffix(".npy"): _array(archive.read(m), size) for m in members}
    except (RuntimeError, OverflowError, struct.error) as error:  # As for encrypted members.
        raise ValueError(f"its arrays are unreadable ({type(error).__name__})") from error


def _array(content: bytes, most: int) -> Array:
    """numpy's reader evaluates the header, and allocates whatever that asks for."""
    header = _NPY_HEADER.match(content)
    if header is None:
        raise ValueError("an array is not one of numbers")
    shape = [int(size) for size in re.findall(rb"\d+", header["shape"])]
    require(max(shape, default=0) <= most, "an array is too large")
    values = np.frombuffer(content, header["type"].decode(), offset=header.end())
    return values.reshape(shape, order="F" if header["order"] == b"True" else "C")
