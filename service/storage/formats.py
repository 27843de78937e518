"""Format 1: a model as a joblib file of builtins, and tables as Parquet."""

import io
import pickle
import zipfile
from typing import Any, NoReturn

import joblib
import numpy as np
import orjson
import polars as pl

from core.errors import Notice
from core.model import Assignment, Model
from core.plain import put_together, take_apart
from core.tables.table import ReadOptions, Table, as_series
from service.errors import DamagedError

FORMAT = 1
_PICKLE_PROTOCOL = 4


class _BuiltinsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names the code {module}.{name}")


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
    try:
        stored = _BuiltinsOnly(io.BytesIO(content)).load()
        if stored["format"] != FORMAT:
            raise ValueError(f"it is in format {stored['format']}, which needs a newer Covey")
        return put_together(
            Model, stored["meta"], dict(np.load(io.BytesIO(stored["arrays"]), allow_pickle=False))
        )
    except (
        pickle.UnpicklingError,
        zipfile.BadZipFile,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise DamagedError("damaged_artifact", f"The model cannot be loaded: {cause}.") from error


def _parquet(frame: pl.DataFrame, about: Any) -> bytes:
    file = io.BytesIO()
    frame.write_parquet(
        file, compression="lz4", statistics=False, metadata={"covey": orjson.dumps(about).decode()}
    )
    return file.getvalue()


def dump_table(table: Table) -> bytes:
    """The cells as they were read, before any column was given a type."""
    about = {
        "format": FORMAT,
        "names": list(table.columns),
        "named": table.named,
        "options": table.options.model_dump(),
        "detected": table.detected,
        "notices": [notice.model_dump() for notice in table.notices],
    }
    # polars reads some names as patterns, so the file's own names are positions.
    return _parquet(
        pl.DataFrame({str(at): table.series(name) for at, name in enumerate(table.columns)}), about
    )


def load_table(content: bytes) -> Table:
    frame = pl.read_parquet(io.BytesIO(content))
    about = orjson.loads(pl.read_parquet_metadata(io.BytesIO(content))["covey"])
    return Table(
        dict(zip(about["names"], frame, strict=True)),
        frame.height,
        about["named"],
        ReadOptions(**about["options"]),
        about["detected"],
        [Notice(**notice) for notice in about["notices"]],
    )


def dump_assignment(assignment: Assignment) -> bytes:
    parts = {
        name: as_series(part) if isinstance(part, list) else part
        for name, part in assignment._asdict().items()
        if part is not None
    }
    return _parquet(pl.DataFrame(parts), {"format": FORMAT})


def load_assignment(content: bytes) -> Assignment:
    frame = pl.read_parquet(io.BytesIO(content))
    parts: dict[str, Any] = {
        part.name: part if part.name == "ids" else part.to_numpy() for part in frame
    }
    return Assignment(**parts)
