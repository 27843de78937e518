"""Tables written in JSON: records, rows, or an object of columns."""

import re
from itertools import chain
from typing import Any

from pydantic_core import from_json

from core.errors import InvalidError, UnreadableError, counted, quoted
from core.tables.header import sort_of
from core.tables.table import Table, check_width, table_of

_JSON_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:(?://|```)[^\n]*\n\s*){0,20}"
    rb"(?:\{\s*(?:[\"'}/]|\w+\s*:|$)|\[\s*(?:[\[{\"'\]/]|[-\d.eE+]+\s*(?:,|\]\s*$)|null\b|NaN|$))"
)
_NEXT_LINE = re.compile(rb"[}\]][ \t]*[\r\n]\s*[{\[]")
# Records that each bring new keys would make a table far larger than their text.
_MOST_CELLS_PER_VALUE, _FEW_CELLS = 50, 1_000_000


def is_json(content: bytes) -> bool:
    return _JSON_START.match(content) is not None


def parse_json(content: bytes) -> Any:
    """One JSON value, or the list of values in JSON Lines. NaN is allowed, as Python writes it."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        return from_json(content)
    except ValueError as error:
        if "trailing characters" not in str(error) or not _NEXT_LINE.search(content):
            raise _malformed("The JSON", error) from None
    values = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            values += [from_json(line)] if line.strip() else []
        except ValueError as error:
            raise _malformed(f"Line {number} of the JSON Lines", error) from None
    return values


def _malformed(what: str, error: ValueError) -> UnreadableError:
    remedy = "Send it whole, in UTF-8, without comments or code fences."
    return UnreadableError("invalid_json", f"{what} cannot be parsed: {error}. {remedy}")


def unwrapped(value: Any) -> Any:
    """The table inside an API's answer, such as {"count": 2, "results": [...]}."""
    if not isinstance(value, dict):
        return value
    lists = [part for part in value.values() if isinstance(part, list) and part]
    if len(lists) != 1 or len(lists[0]) < 2:
        return value
    first = type(lists[0][0])
    return lists[0] if first is dict or (first is list and "range" in value) else value


def table_from_json(data: Any, names: Any = None) -> Table:
    if names is not None and not (
        isinstance(names, list) and all(isinstance(name, str | int) for name in names)
    ):
        raise InvalidError("invalid_table", "`columns` must be a list of column names.")
    if isinstance(data, list) and not (data and isinstance(data[0], dict)):
        return _from_rows(data, None if names is None else [str(name) for name in names])
    if not isinstance(data, list | dict):
        detail = "`data` must be a list of records, a list of rows, or an object of columns."
        raise InvalidError("invalid_table", detail)
    if names is not None:
        detail = "`columns` names the values in a list of rows, and this `data` has its own names."
        raise InvalidError("invalid_table", f"{detail} To choose columns, use `features`.")
    columns = _record_columns(data) if isinstance(data, list) else _object_columns(data)
    return table_of(list(columns), list(columns.values()), "json")


def _from_rows(rows: list[Any], names: list[str] | None) -> Table:
    if rows and not any(isinstance(row, list | dict) for row in rows):
        rows = [rows] if names and len(names) > 1 else [[value] for value in rows]
    if names is None and len(rows) > 1 and _names_what_follows(rows[0], rows[1]):
        names, rows = rows[0], rows[1:]
    width = len(names) if names is not None else len(rows[0]) if _is_row(rows[:1]) else 0
    for number, row in enumerate(rows, 1):
        if type(row) is not list or len(row) != width:
            held = counted(len(row), "value") if type(row) is list else "no list of values"
            detail = f"In `data`, row {number} has {held}, and the table has {width} columns."
            raise InvalidError("ragged_row", f"{detail} Write null for a missing value.")
    check_width(width)
    return table_of(names, [[row[place] for row in rows] for place in range(width)], "json")


def _names_what_follows(first: Any, second: Any) -> bool:
    """A row of words over a row with numbers, as spreadsheet services send a range."""
    if type(first) is not list or type(second) is not list or set(map(type, first)) != {str}:
        return False
    return all(sort_of(name) == "word" for name in first) and any(
        type(v) in (int, float) or (type(v) is str and sort_of(v) == "number") for v in second
    )


def _is_row(first: list[Any]) -> bool:
    return bool(first) and isinstance(first[0], list)


def _record_columns(records: list[Any], prefix: str = "") -> dict[str, list[Any]]:
    if set(map(type, records)) != {dict}:
        number = next(n for n, record in enumerate(records, 1) if type(record) is not dict)
        detail = f"In `data`, row {number} is not a record like the first. Send one kind of row."
        raise InvalidError("ragged_row", detail)
    names = dict.fromkeys(chain.from_iterable(records))
    check_width(len(names))
    cells = len(names) * len(records)
    if cells > _FEW_CELLS and cells > _MOST_CELLS_PER_VALUE * sum(map(len, records)):
        detail = f"The records use {len(names):,} different keys and share few of them."
        raise InvalidError("invalid_table", f"{detail} Use the same keys in every record.")
    columns: dict[str, list[Any]] = {}
    for name in names:
        values = [record.get(name) for record in records]
        if dict in map(type, values) and all(v is None or type(v) is dict for v in values):
            columns |= _record_columns([value or {} for value in values], f"{prefix}{name}.")
        else:
            columns[prefix + name] = values
    return columns


def _object_columns(data: dict[str, Any]) -> dict[str, list[Any]]:
    kinds = set(map(type, data.values()))
    if kinds == {dict} and _are_rows_by_label(data):
        labelled = {} if all(map(str.isdecimal, data)) else {"index": list(data)}
        return labelled | _record_columns(list(data.values()))
    if kinds == {dict}:  # Each column by row label, as pandas writes by default.
        labels = dict.fromkeys(chain.from_iterable(data.values()))
        data = {name: list(column.values()) for name, column in data.items()} | {
            name: [column[label] for label in labels]
            for name, column in data.items()
            if len(column) == len(labels)
        }
    elif kinds != {list}:
        return _record_columns([data])
    first = next(iter(data))
    for name, column in data.items():
        if len(column) != len(data[first]):
            detail = (
                f"The column {quoted(name)} has {counted(len(column), 'row')}, and {quoted(first)} "
                f"has {len(data[first])}. Write null for a missing value."
            )
            raise InvalidError("ragged_row", detail)
    return data


def _are_rows_by_label(data: dict[str, Any]) -> bool:
    """As pandas writes with orient="index"."""
    inner = next(iter(data.values()))
    is_long = all(map(str.isdecimal, data)) or len(data) > max(10, 2 * len(inner))
    return is_long and not any(map(str.isdecimal, inner))
