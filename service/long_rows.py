"""A row-shaped answer that comes in parts, written to a file in bounded memory."""

import io
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any

import polars as pl

from core.tables.pieces import common_type, retyped
from service.replies import JSON, Reply
from service.rows import CSV, RowLists, as_frame, as_json, for_spreadsheets, headers_of, preferred

Span = tuple[int, int]

_WHOLE = ("model_id", "clusters", "warnings")
_ARROW_MAGIC_BYTES, _ARROW_TAIL_BYTES = 8, 10


class _Shelf:
    """Pieces that wait in a file until their order is known."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, content: bytes) -> Span:
        return self._file.seek(0, os.SEEK_END), self._file.write(content)

    def get(self, span: Span) -> bytes:
        self._file.seek(span[0])
        return self._file.read(span[1])


def long_reply(parts: Iterable[RowLists], accept: str, file: IO[bytes]) -> Reply:
    kind, whole = preferred(accept), dict[str, Any]()
    noted = _noting(parts, whole)
    with tempfile.TemporaryFile() as scratch:
        if kind == JSON:
            _write_json(noted, whole, _Shelf(scratch), file)
            return Reply(b"", file=file)
        frames = map(as_frame, noted)
        if kind == CSV:
            for number, frame in enumerate(frames):
                file.write(for_spreadsheets(frame).write_csv(include_header=not number).encode())
        else:
            _write_binary(_of_one_schema(frames, _Shelf(scratch)), kind, file)
    return Reply(b"", kind, headers_of(whole), file)


def _noting(parts: Iterable[RowLists], whole: dict[str, Any]) -> Iterator[RowLists]:
    """Gathers what is not by row. Of each kind of warning, the first stands for the rest."""
    warnings: dict[str, Any] = {}
    for part in parts:
        for notice in part["warnings"]:
            warnings.setdefault(notice.code, notice)
        whole |= {name: part[name] for name in _WHOLE if name in part}
        whole["warnings"] = list(warnings.values())
        yield part


def _write_json(
    parts: Iterable[RowLists], whole: dict[str, Any], shelf: _Shelf, file: IO[bytes]
) -> None:
    lists: dict[str, list[Span]] = defaultdict(list)
    kept: dict[str, list[Span]] = defaultdict(list)
    for part in parts:
        own = {name: v for name, v in part.items() if name not in (*_WHOLE, "columns", "first")}
        for spans, named in ((lists, own), (kept, part.get("columns", {}))):
            for name, values in named.items():
                if values is None:
                    whole[name] = None
                else:
                    spans[name].append(shelf.put(as_json(values)[1:-1]))

    def write_lists(named: dict[str, list[Span]], separator: bytes) -> None:
        for name, spans in named.items():
            file.write(separator + as_json(name) + b":[")
            for number, span in enumerate(span for span in spans if span[1]):
                file.write(b"," * bool(number) + shelf.get(span))
            file.write(b"]")
            separator = b","

    file.write(as_json(whole)[:-1])
    write_lists(lists, b",")
    if kept:
        write_lists(kept, b',"columns":{')
        file.write(b"}")
    file.write(b"}")


def _of_one_schema(frames: Iterable[pl.DataFrame], shelf: _Shelf) -> pl.LazyFrame:
    """A column can be whole numbers in one part, and text in a later one."""
    spans, examples = [], defaultdict(list)
    for frame in frames:
        frame.write_ipc(packed := io.BytesIO())
        spans.append(shelf.put(packed.getvalue()))
        for cells in frame:
            examples[cells.name].append(
                pl.Series(cells.drop_nulls().head(1).to_list(), dtype=cells.dtype)
            )
    schema = {name: common_type(found) for name, found in examples.items()}

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        for span in spans:
            frame = pl.read_ipc(io.BytesIO(shelf.get(span)))
            yield pl.DataFrame({cells.name: retyped(cells, schema[cells.name]) for cells in frame})

    return pl.io.plugins.register_io_source(source, schema=schema)


def _write_binary(rows: pl.LazyFrame, kind: str, file: IO[bytes]) -> None:
    if "parquet" in kind:
        rows.sink_parquet(file)
    elif kind.endswith("file"):
        rows.sink_ipc(file)
    else:
        # Arrow's file format is its stream format between a magic number and a footer.
        with tempfile.TemporaryFile() as framed:
            rows.sink_ipc(framed)
            end = framed.seek(-_ARROW_TAIL_BYTES, os.SEEK_END)
            framed.truncate(end - int.from_bytes(framed.read(4), "little"))
            framed.seek(_ARROW_MAGIC_BYTES)
            shutil.copyfileobj(framed, file)
