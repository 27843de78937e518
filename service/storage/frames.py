"""Stored cells and labels, in the form that opens soonest at their size.

A short frame is an Arrow stream, which polars reads with no query to plan. Any other is Parquet.
Long columns of floats lie beside that as `.npy`, which is mapped into memory without a copy.
"""

import io
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
import orjson
import polars as pl

from core.arrays import Array
from core.errors import Notice
from core.model import Assignment
from core.tables.table import ReadOptions, Table, as_series
from service.storage.database import Entry
from service.storage.formats import FORMAT

# One group of rows is read as one array. Several are encoded on all cores, which long texts repay.
_GROUP_ROWS, _TEXT_GROUP_ROWS, _TEXT_BYTES = 1 << 22, 1 << 15, 32
_MAPPED_ROWS, _SHORT_BYTES = 1 << 16, 1 << 21
_FLOAT = np.dtype("<f8")
ARROW, PARQUET, FLOATS = ".arrows", ".parquet", ".npy"


class Writing(NamedTuple):
    """A file that is yet to be written, from parts that no longer change."""

    into: Callable[[IO[bytes]], None]
    size: int
    is_encoded: bool
    """Then writing takes as much memory again."""


class Frame(NamedTuple):
    cells: pl.DataFrame
    about: dict[str, Any]

    def files(self, part: str) -> dict[str, Writing]:
        is_long, size = self.cells.height >= _MAPPED_ROWS, int(self.cells.estimated_size())
        if not is_long and size <= _SHORT_BYTES:
            return {part + ARROW: Writing(self._write_arrow, size, True)}
        floats = [c for c in self.cells if is_long and c.dtype == pl.Float64 and not c.has_nulls()]
        if not floats:
            return {part + PARQUET: self._parquet()}
        places = {"floats": [cells.name for cells in floats], "order": self.cells.columns}
        rest = Frame(self.cells.drop(places["floats"]), self.about | places)
        return {part + PARQUET: rest._parquet(), part + FLOATS: _npy(floats)}

    def as_parquet(self) -> bytes:
        self._parquet().into(file := io.BytesIO())
        return file.getvalue()

    @property
    def _note(self) -> bytes:
        return orjson.dumps({"format": FORMAT} | self.about)

    def _write_arrow(self, file: IO[bytes]) -> None:
        # In the newer layout of texts, a sample would bring along those of all the rows.
        self.cells.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
        file.write(b"\n" + self._note)

    def _parquet(self) -> Writing:
        size = int(self.cells.estimated_size())

        def into(file: IO[bytes]) -> None:
            floats = sum(cells.estimated_size() for cells in self.cells if cells.dtype.is_float())
            texts = (cells.estimated_size() for cells in self.cells if cells.dtype == pl.String)
            is_wordy = max(texts, default=0) > max(size / 2, _TEXT_BYTES * self.cells.height)
            self.cells.write_parquet(
                file,
                # Measured numbers hardly shrink, and trying takes three times as long.
                compression="uncompressed" if 2 * floats > size else "lz4",
                row_group_size=_TEXT_GROUP_ROWS if is_wordy else _GROUP_ROWS,
                statistics=False,
                metadata={"covey": self._note.decode()},
            )

        return Writing(into, size, True)


def holds(entry: Entry, part: str) -> bool:
    return part + ARROW in entry["checksums"] or part + PARQUET in entry["checksums"]


def _npy(floats: list[pl.Series]) -> Writing:
    shape = len(floats), len(floats[0])

    def into(file: IO[bytes]) -> None:
        header = {"descr": _FLOAT.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for cells in floats:
            file.writelines(np.asarray(c.to_numpy(), _FLOAT).data for c in cells.get_chunks())

    return Writing(into, _FLOAT.itemsize * shape[0] * shape[1], False)


def read_arrow(content: bytes) -> Frame:
    return Frame(pl.read_ipc_stream(content), orjson.loads(content[content.rindex(b"\n") :]))


def read_parquet(parquet: IO[bytes], npy: Array | None = None) -> Frame:
    """It closes the file. `npy` has the bytes of the one beside it."""
    with parquet:
        about = orjson.loads(pl.read_parquet_metadata(parquet)["covey"])
        parquet.seek(0)
        cells = pl.read_parquet(parquet)
    if npy is None:
        return Frame(cells, about)
    np.lib.format.read_magic(head := io.BytesIO(npy[:4096].tobytes()))
    shape, _, dtype = np.lib.format.read_array_header_1_0(head)
    floats = map(pl.Series, about["floats"], npy[head.tell() :].view(dtype).reshape(shape))
    by_name = {column.name: column for column in [*cells, *floats]}
    return Frame(pl.DataFrame([by_name[name] for name in about["order"]]), about)


def of_table(table: Table) -> Frame:
    """The cells as they were read, before any column was given a type."""
    about = {
        "names": list(table.columns),
        "named": table.named,
        "options": table.options.model_dump(include=set(ReadOptions.model_fields)),
        "detected": dict(table.detected),
        "notices": [notice.model_dump() for notice in table.notices],
    }
    if isinstance(table.places, np.ndarray):  # A sample. A block's place follows from its order.
        about["places"] = table.places.tolist()
    # polars reads some names as patterns, so the file's own names are positions.
    columns = [table.series(name).alias(str(at)) for at, name in enumerate(table.columns)]
    return Frame(pl.DataFrame(columns), about)


def as_table(frame: Frame) -> Table:
    cells, about = frame
    return Table(
        dict(zip(about["names"], cells, strict=True)),
        cells.height,
        about["named"],
        ReadOptions(**about["options"]),
        about["detected"],
        [Notice(**notice) for notice in about["notices"]],
        places=np.array(about["places"]) if "places" in about else None,
    )


def of_assignment(assignment: Assignment) -> Frame:
    parts = [
        pl.Series(name, as_series(part) if isinstance(part, list) else part)
        for name, part in assignment._asdict().items()
        if part is not None
    ]
    return Frame(pl.DataFrame(parts), {})


def as_assignment(frame: Frame) -> Assignment:
    parts: dict[str, Any] = {
        part.name: part if part.name == "ids" else part.to_numpy() for part in frame.cells
    }
    return Assignment(**parts)
