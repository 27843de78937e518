"""A row-shaped answer that comes in parts, written to a file in bounded memory."""

import io
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from core.tables.pieces import common_type, retyped
from service.replies import JSON, Reply
from service.rows import CSV, RowLists, as_frame, as_json, for_spreadsheets, headers_of, preferred

Span = tuple[int, int]

_WHOLE = ("model_id", "clusters", "warnings")
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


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


def _of_one_schema(frames: Iterable[pl.DataFrame], shelf: _Shelf) -> Iterator[pl.DataFrame]:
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
    for span in spans:
        frame = pl.read_ipc(io.BytesIO(shelf.get(span)))
        yield pl.DataFrame({cells.name: retyped(cells, schema[cells.name]) for cells in frame})


def _write_binary(frames: Iterator[pl.DataFrame], kind: str, file: IO[bytes]) -> None:
    first = next(frames)
    if not kind.endswith("stream"):
        rows = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
        (rows.sink_parquet if "parquet" in kind else rows.sink_ipc)(file)
        return
    # polars writes a stream only whole: its schema, its batches, and a mark for the end.
    opening = 8 + int.from_bytes(_as_stream(first.clear())[4:8], "little")
    for frame in chain([first], frames):
        file.write(_as_stream(frame)[0 if frame is first else opening : -len(_END_OF_STREAM)])
    file.write(_END_OF_STREAM)


def _as_stream(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None).getvalue()
