"""Stored cells and labels, as Parquet. Long columns of floats lie beside it, as `.npy`.

Those are mapped into memory as they are, where polars would copy them a page fault at a time.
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
from service.storage.formats import FORMAT

_GROUP_ROWS = 1 << 22
_MAPPED_ROWS = 1 << 16
_FLOAT = np.dtype("<f8")


class Writing(NamedTuple):
    """A file that is yet to be written, from parts that no longer change."""

    into: Callable[[IO[bytes]], None]
    size: int
    is_encoded: bool
    """Then writing takes as much memory again."""


class Frame(NamedTuple):
    cells: pl.DataFrame
    about: dict[str, Any]

    def files(self, name: str) -> dict[str, Writing]:
        is_long = self.cells.height >= _MAPPED_ROWS
        floats = [c for c in self.cells if is_long and c.dtype == pl.Float64 and not c.has_nulls()]
        if not floats:
            return {name: self._parquet()}
        places = {"floats": [cells.name for cells in floats], "order": self.cells.columns}
        rest = Frame(self.cells.drop(places["floats"]), self.about | places)
        return {name: rest._parquet(), floats_beside(name): _npy(floats)}

    def as_parquet(self) -> bytes:
        self._parquet().into(file := io.BytesIO())
        return file.getvalue()

    def _parquet(self) -> Writing:
        size = int(self.cells.estimated_size())

        def into(file: IO[bytes]) -> None:
            floats = sum(cells.estimated_size() for cells in self.cells if cells.dtype.is_float())
            self.cells.write_parquet(
                file,
                # Measured numbers hardly shrink, and trying takes three times as long.
                compression="uncompressed" if 2 * floats > size else "lz4",
                row_group_size=_GROUP_ROWS,
                statistics=False,
                metadata={"covey": orjson.dumps({"format": FORMAT} | self.about).decode()},
            )

        return Writing(into, size, True)


def floats_beside(name: str) -> str:
    return name.removesuffix("parquet") + "npy"


def _npy(floats: list[pl.Series]) -> Writing:
    shape = len(floats), len(floats[0])

    def into(file: IO[bytes]) -> None:
        header = {"descr": _FLOAT.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for cells in floats:
            file.writelines(np.asarray(c.to_numpy(), _FLOAT).data for c in cells.get_chunks())

    return Writing(into, _FLOAT.itemsize * shape[0] * shape[1], False)


def read_frame(parquet: IO[bytes], npy: Array | None = None) -> Frame:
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
