"""Format 1: a model as a joblib file of builtins, and tables as Parquet."""

import io
import pickle
import pickletools
import re
import struct
import zipfile
from typing import IO, Any, NamedTuple

import joblib
import numpy as np
import orjson
import polars as pl
from pydantic import ValidationError

from core.arrays import Array
from core.errors import Notice, quoted
from core.model import Assignment, Model
from core.plain import put_together, require, take_apart
from core.tables.table import ReadOptions, Table, as_series
from service.errors import DamagedError

FORMAT = 1
_GROUP_ROWS = 1 << 22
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


class Writing(NamedTuple):
    """A Parquet file that is yet to be written, from parts that no longer change."""

    frame: pl.DataFrame
    about: bytes

    @property
    def size(self) -> int:
        return int(self.frame.estimated_size())

    def into(self, file: IO[bytes]) -> None:
        floats = sum(cells.estimated_size() for cells in self.frame if cells.dtype.is_float())
        self.frame.write_parquet(
            file,
            # Measured numbers hardly shrink, and trying takes three times as long.
            compression="uncompressed" if 2 * floats > self.size else "lz4",
            row_group_size=_GROUP_ROWS,
            statistics=False,
            metadata={"covey": self.about.decode()},
        )

    def as_bytes(self) -> bytes:
        self.into(file := io.BytesIO())
        return file.getvalue()


def dump_table(table: Table) -> bytes:
    return table_file(table).as_bytes()


def table_file(table: Table) -> Writing:
    """The cells as they were read, before any column was given a type."""
    about = {
        "format": FORMAT,
        "names": list(table.columns),
        "named": table.named,
        "options": table.options.model_dump(include=set(ReadOptions.model_fields)),
        "detected": table.detected,
        "notices": [notice.model_dump() for notice in table.notices],
    }
    if isinstance(table.places, np.ndarray):  # A sample. A block's place follows from its order.
        about["places"] = table.places.tolist()
    # polars reads some names as patterns, so the file's own names are positions.
    columns = {str(at): table.series(name) for at, name in enumerate(table.columns)}
    return Writing(pl.DataFrame(columns), orjson.dumps(about))


def load_table(file: IO[bytes]) -> Table:
    """It closes the file, as `load_assignment` does."""
    with file:
        about = orjson.loads(pl.read_parquet_metadata(file)["covey"])
        file.seek(0)
        frame = pl.read_parquet(file)
    return Table(
        dict(zip(about["names"], frame, strict=True)),
        frame.height,
        about["named"],
        ReadOptions(**about["options"]),
        about["detected"],
        [Notice(**notice) for notice in about["notices"]],
        places=np.array(about["places"]) if "places" in about else None,
    )


def dump_assignment(assignment: Assignment) -> bytes:
    return assignment_file(assignment).as_bytes()


def assignment_file(assignment: Assignment) -> Writing:
    parts = {
        name: as_series(part) if isinstance(part, list) else part
        for name, part in assignment._asdict().items()
        if part is not None
    }
    return Writing(pl.DataFrame(parts), orjson.dumps({"format": FORMAT}))


def load_assignment(file: IO[bytes]) -> Assignment:
    with file:
        frame = pl.read_parquet(file)
    parts: dict[str, Any] = {
        part.name: part if part.name == "ids" else part.to_numpy() for part in frame
    }
    return Assignment(**parts)
