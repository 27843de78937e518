"""Many JSON records of one flat shape, read by polars without a Python object for each value."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from core.kernels.pool import run_each
from core.plain import require
from core.tables.table import Table, as_series, table_of

_FEWEST_BYTES, _LOOKED_AT, _BLOCK_BYTES = 1 << 18, 100, 1 << 22
_START = re.compile(rb'\s*\[\s*(?=\{)|\s*\{(?s:.){0,4096}?"data"\s*:\s*\[\s*(?=\{)')
_END, _BETWEEN = re.compile(rb"\}\s*\]"), re.compile(rb"\}\s*,\s*\{")


def bulk_records(content: bytes) -> tuple[dict[str, Any], Table] | None:
    """What lies beside `data`, and the table. None for anything that could read otherwise."""
    if len(content) < _FEWEST_BYTES:
        return None
    is_lines = content.startswith(b"{") and b"\n{" in content[:_FEWEST_BYTES]
    if is_lines and (table := _records(content, 0, len(content), b"\n", bytes)):
        return {}, table
    if not (start := _START.match(content)):
        return None
    first = start.end()
    end = _END.search(content, max(first, content.rfind(b"}", first, content.find(b"]", first))))
    if not end or not (between := _BETWEEN.search(content, first)):
        return None
    try:
        beside = from_json(content[:first] + content[end.start() + 1 :]) or {"data": []}
    except ValueError:
        return None
    if not isinstance(beside, dict) or beside.pop("data", None) != []:
        return None
    if "columns" in beside or "schema" in beside:
        return None
    joint = between[0].translate(None, b"\r\n")
    table = _records(content, first, end.start() + 1, between[0], partial(_as_lines, joint))
    return None if table is None else (beside, table)


def _as_lines(joint: bytes, block: bytes) -> bytes:
    """polars's reader of lists would turn 1.5 and true into 1."""
    if b"\n" in block or b"\r" in block:  # No line break can be part of a JSON string.
        block = block.translate(None, b"\r\n")
    codes = np.frombuffer(block, np.uint8, offset=max(0, block.find(b"{"))).copy()
    # `bytes.replace` takes twice as long, and holds the interpreter.
    found = np.flatnonzero(codes[: 1 - len(joint)] == joint[0])
    for step, code in enumerate(joint):
        found = found[codes[found + step] == code]
    codes[found + joint.index(b",")] = ord("\n")
    return codes.tobytes()


def _records(
    content: bytes, start: int, stop: int, joint: bytes, as_lines: Callable[[bytes], bytes]
) -> Table | None:
    """In blocks, so that one is parsed while another is checked. Each ends inside a `joint`."""
    cuts = [start]
    while 0 < (cut := content.find(joint, cuts[-1] + _BLOCK_BYTES, stop) + 1) < stop:
        cuts.append(cut)
    try:
        if not (schema := _schema(as_lines(content[start : min(stop, start + _FEWEST_BYTES)]))):
            return None
        frames = run_each(
            lambda span: _frame(as_lines(content[span[0] : span[1]]), schema),
            list(pairwise([*cuts, stop])),
            100 * len(content),
        )
    except (ValueError, LookupError, TypeError, pl.exceptions.PolarsError):
        return None
    return table_of(list(schema), pl.concat(frames, rechunk=True).get_columns(), "json")


def _schema(lines: bytes) -> dict[str, pl.DataType] | None:
    head = [from_json(line) for line in lines.split(b"\n", _LOOKED_AT)[:-1]]
    kinds = {name: {type(record[name]) for record in head} - {type(None)} for name in head[0]}
    if all(kind in ({int, float}, {int}, {float}, {str}, {bool}) for kind in kinds.values()):
        return {name: as_series([record[name] for record in head]).dtype for name in kinds}
    return None


def _frame(lines: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """polars passes over keys and casts values in silence, so the marks are counted."""
    require(b"\\" not in lines or b'\\"' not in lines, "a quote is escaped")
    frame, codes = pl.read_ndjson(lines, schema=schema), np.frombuffer(lines, np.uint8)
    texts = sum(cells.count() for cells in frame if cells.dtype == pl.String)
    nulls = sum(cells.null_count() for cells in frame)
    quotes = np.count_nonzero(codes == ord('"'))
    require(quotes == 2 * (frame.height * frame.width + texts), "the keys differ")
    require(not texts or np.count_nonzero(codes == ord("{")) == frame.height, "a value is nested")
    require(not nulls or nulls == lines.count(b"null"), "a value is of another type")
    return frame
