"""The one decoder: from any request to its options and its table."""

import os
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from core.budget import reserve
from core.errors import InvalidError
from core.plain import parse_options
from core.tables.bulk import bulk_records
from core.tables.pieces import Pieces
from core.tables.reader import MAX_BYTES, read_table
from core.tables.records import is_json, parse_json, table_from_json, unwrapped
from core.tables.table import ReadOptions, Table, check_limits
from service.errors import ForbiddenError
from service.forms import merged, split
from service.requests import TableRequest
from service.uploads import Upload as Upload

Request = TypeVar("Request", bound=TableRequest)

# The body, its cells and its points, at a fit's peak. Once rows are read, they tell better.
MEMORY_PER_BYTE = 8
_WAYS = "Send it as the body, as a multipart `file`, as JSON `data`, or by `dataset_id`."


class Decoded(NamedTuple, Generic[Request]):
    options: Request
    table: Table | None


class Cutting(NamedTuple):
    piece_bytes: int
    is_worth_it: Callable[[int, int], bool]
    """For a table of about so many rows and columns."""


def decode(
    upload: Upload,
    kind: type[Request],
    reading: Callable[[Request], ReadOptions] = attrgetter("read"),
) -> Decoded[Request]:
    """`reading` gives the options that a file is read with."""
    return decode_or_cut(upload, kind, reading, None)[0]


def decode_json(upload: Upload, kind: type[Request]) -> Decoded[Request]:
    """`decode`, for a small JSON body with no query."""
    return _with_data(
        _checked(parse_options(kind, _as_request(parse_json(upload.body), kind)), upload, False),
        None,
    )


def decode_or_cut(
    upload: Upload,
    kind: type[Request],
    reading: Callable[[Request], ReadOptions],
    cutting: Cutting | None,
) -> tuple[Decoded[Request], Pieces | None]:
    """A large file comes as pieces that are yet to be read, and then there is no table."""
    given, file = split(upload)
    if cutting and Pieces.could_cut(file, cutting.piece_bytes):
        options = _checked(parse_options(kind, given), upload, has_file=True)
        pieces = Pieces.of(file, reading(options), cutting.piece_bytes)
        if pieces and cutting.is_worth_it(pieces.rows, pieces.columns):
            check_limits(pieces.rows, pieces.columns, max(1, upload.max_bytes // MAX_BYTES))
            return Decoded(options, None), pieces
        file.seek(0)
    if file is not upload.file:  # It may have been unpacked.
        reserve(MEMORY_PER_BYTE * file.seek(0, os.SEEK_END))
        file.seek(0)
    content = file.read()
    if file is not upload.file:
        file.close()
    table = None
    if is_json(content) and not _states_encoding(given):
        beside, table = bulk_records(content) or (_as_request(parse_json(content), kind), None)
        given, content = merged(given, beside), b""
    has_file = bool(content) and not content.isspace()
    options = _checked(parse_options(kind, given), upload, has_file or table is not None)
    if has_file:
        return Decoded(options, read_table(content, reading(options), upload.max_bytes)), None
    return _with_data(options, table), None


def _with_data(options: Request, table: Table | None) -> Decoded[Request]:
    if options.data is not None:
        table = table_from_json(options.data, options.columns)
    if table:
        table.options = options.read
    return Decoded(options, table)


def _checked(options: Request, upload: Upload, has_file: bool) -> Request:
    if options.dataset_id is not None and not upload.may_read_datasets:
        raise ForbiddenError(
            "forbidden", "This key cannot read datasets. Send the rows themselves."
        )
    if has_file + (options.data is not None) + (options.dataset_id is not None) > 1:
        raise InvalidError("conflicting_options", f"The request holds more than one table. {_WAYS}")
    if has_file and options.columns is not None:
        detail = "`columns` goes with JSON rows. To choose columns, use `features`."
        raise InvalidError("conflicting_options", detail)
    return options


def no_table() -> InvalidError:
    return InvalidError(
        "missing_table", f"The request holds no table, or an empty file with no rows. {_WAYS}"
    )


def _states_encoding(given: dict[str, Any]) -> bool:
    return isinstance(read := given.get("read"), dict) and bool(read.get("encoding"))


def _as_request(value: Any, kind: type[TableRequest]) -> dict[str, Any]:
    """A JSON body is a request, or else a bare table."""
    if not isinstance(value, dict):
        return {"data": value}
    if value.keys() >= {"columns", "index", "data"}:  # As pandas writes with orient="split".
        del value["index"]
    if value.keys() >= {"schema", "data"}:  # And with orient="table".
        del value["schema"]
    is_request = (
        "data" in value or not value or not kind.__pydantic_fields__.keys().isdisjoint(value)
    )
    return value if is_request else {"data": unwrapped(value)}
