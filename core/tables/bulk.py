"""Many JSON records of one flat shape, read by polars without a Python object for each value."""

import re
from typing import Any

import polars as pl
from pydantic_core import from_json

from core.tables.table import Table, as_series, table_of

_FEWEST_BYTES, _LOOKED_AT = 1 << 18, 100
_START = re.compile(rb'\s*\[\s*(?=\{)|\s*\{(?s:.){0,4096}?"data"\s*:\s*\[\s*(?=\{)')
_END, _BETWEEN = re.compile(rb"\}\s*\]"), re.compile(rb"\}\s*,\s*\{")


def bulk_records(content: bytes) -> tuple[dict[str, Any], Table] | None:
    """What lies beside `data`, and the table. None for anything that could read otherwise."""
    if len(content) < _FEWEST_BYTES:
        return None
    if table := content.startswith(b"{") and b"\n{" in content[:_FEWEST_BYTES] and _lines(content):
        return {}, table
    start = _START.match(content)
    end = start and _END.search(content, start.end())
    between = start and _BETWEEN.search(content, start.end())
    if not (start and end and between):
        return None
    try:
        beside = from_json(content[: start.end()] + content[end.start() + 1 :])
    except ValueError:
        return None
    if beside and (not isinstance(beside, dict) or beside.get("data") != [] or "columns" in beside):
        return None
    lines = content[start.end() : end.start() + 1]
    if b"\n" in lines:  # No line break can be part of a JSON string.
        lines = lines.translate(None, b"\r\n")
    table = _lines(lines.replace(between[0].translate(None, b"\r\n"), b"}\n{"))
    return (
        None
        if table is None
        else ({name: v for name, v in (beside or {}).items() if name != "data"}, table)
    )


def _lines(lines: bytes) -> Table | None:
    """JSON Lines. polars passes over keys and casts values in silence, so the marks are counted."""
    if b"\\" in lines and b'\\"' in lines:
        return None
    try:
        head = [from_json(line) for line in lines[:_FEWEST_BYTES].split(b"\n", _LOOKED_AT)[:-1]]
        kinds = {name: {type(record[name]) for record in head} - {type(None)} for name in head[0]}
        if not all(
            kind == {int, float} or kind in ({int}, {float}, {str}, {bool})
            for kind in kinds.values()
        ):
            return None
        schema = {name: as_series([record[name] for record in head]).dtype for name in kinds}
        frame = pl.read_ndjson(lines, schema=schema)
    except (ValueError, LookupError, TypeError, pl.exceptions.PolarsError):
        return None
    texts = sum(cells.count() for cells in frame if cells.dtype == pl.String)
    nulls = sum(cells.null_count() for cells in frame)
    is_even = lines.count(b'"') == 2 * (frame.height * frame.width + texts)
    if (
        not is_even
        or (texts and lines.count(b"{") != frame.height)
        or (nulls and nulls != lines.count(b"null"))
    ):
        return None
    return table_of(frame.columns, frame.rechunk().get_columns(), "json")
