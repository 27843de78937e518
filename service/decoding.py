"""The one decoder: from any request to its options and its table."""

import io
import os
from collections.abc import Callable
from operator import attrgetter
from typing import IO, Any, Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from core.errors import InvalidError, UnreadableError, quoted
from core.plain import parse_options
from core.tables.reader import read_table, unpacked
from core.tables.records import is_json, parse_json, table_from_json
from core.tables.table import ReadOptions, Table
from service.errors import ForbiddenError
from service.requests import TableRequest

Request = TypeVar("Request", bound=TableRequest)

_BY_COLUMN = ("column_types", "feature_weights")
_MOST_FIELDS = 1000
_WAYS = "Send it as the body, as a multipart `file`, as JSON `data`, or by `dataset_id`."


class Upload(NamedTuple):
    """A request as it arrived, in a form that can be handed to any worker."""

    body: bytes
    content_type: str
    query: str
    max_bytes: int
    file: IO[bytes] | None = None
    """Holds a large body, and `body` is then empty."""
    may_read_datasets: bool = True

    @property
    def size(self) -> int:
        return len(self.body) if self.file is None else os.fstat(self.file.fileno()).st_size

    def opened(self) -> IO[bytes]:
        if self.file is None:
            return io.BytesIO(self.body)
        self.file.seek(0)
        return self.file

    def content(self) -> bytes:
        return self.body if self.file is None else self.opened().read()

    def close(self) -> None:
        if self.file:
            self.file.close()


class Decoded(NamedTuple, Generic[Request]):
    options: Request
    table: Table | None


def decode(
    upload: Upload,
    kind: type[Request],
    reading: Callable[[Request], ReadOptions] = attrgetter("read"),
) -> Decoded[Request]:
    """`reading` gives the options that a file is read with."""
    fields = _query_fields(upload.query) if upload.query else []
    in_form = upload.content_type.lower().startswith("multipart/form-data")
    content = _split_form(upload, fields) if in_form else upload.content()
    given = _nested(fields) if fields else {}
    content = unpacked(content, upload.max_bytes)
    if is_json(content) and not _states_encoding(given):
        given, content = _merged(given, _as_request(parse_json(content), kind)), b""
    options = parse_options(kind, given)
    if options.dataset_id is not None and not upload.may_read_datasets:
        raise ForbiddenError(
            "forbidden", "This key cannot read datasets. Send the rows themselves."
        )
    has_file = bool(content) and not content.isspace()
    if has_file + (options.data is not None) + (options.dataset_id is not None) > 1:
        raise InvalidError("conflicting_options", f"The request holds more than one table. {_WAYS}")
    if has_file:
        if options.columns is not None:
            raise InvalidError(
                "conflicting_options",
                "`columns` goes with JSON rows. To choose columns, use `features`.",
            )
        return Decoded(options, read_table(content, reading(options), upload.max_bytes))
    if options.data is None:
        return Decoded(options, None)
    table = table_from_json(options.data, options.columns)
    table.options = options.read
    return Decoded(options, table)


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
    is_request = (
        "data" in value or not value or not kind.__pydantic_fields__.keys().isdisjoint(value)
    )
    return value if is_request else {"data": value}


def _query_fields(query: str) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise InvalidError(
            "invalid_option", f"The query has over {_MOST_FIELDS} fields. Use `config`."
        ) from None


def _split_form(upload: Upload, fields: list[tuple[str, str]]) -> bytes:
    """The form's file. Its other parts are added to `fields`."""
    parts: list[tuple[bytes, bytes]] = []
    ended: list[bool] = []

    def on_field(field: Field) -> None:
        parts.append((field.field_name or b"", field.value or b""))

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        parts.append(
            (b"config" if file.field_name == b"config" else b"file", file.file_object.read())
        )

    boundary = parse_options_header(upload.content_type)[1].get(b"boundary")
    limits = {"MAX_MEMORY_FILE_SIZE": upload.max_bytes, "MAX_FIELDS": _MOST_FIELDS}
    try:
        parser = FormParser(
            "multipart/form-data",
            on_field,
            on_file,
            lambda: ended.append(True),
            boundary,
            config=limits,
        )
        body = upload.opened()
        while chunk := body.read(1 << 20):
            parser.write(chunk)
        if not ended:
            raise FormParserError("it is cut short")
    except FormParserError as error:
        detail = f"The multipart body cannot be read: {error}. With curl, use -F file=@table.csv."
        raise UnreadableError("invalid_multipart", detail) from None
    fields += [
        (name.decode(errors="replace"), value.decode(errors="replace"))
        for name, value in parts
        if value and name != b"file"
    ]
    files = [value for name, value in parts if name == b"file" and value]
    if len(files) > 1:
        raise InvalidError(
            "conflicting_options", f"The form holds {len(files)} files. Send one table, as `file`."
        )
    return files[0] if files else b""


def _nested(fields: list[tuple[str, str]]) -> dict[str, Any]:
    """`params.n_init=20` nests, a repeated name makes a list, and `config` is JSON."""
    values: dict[str, list[Any]] = {}
    for name, text in fields:
        as_json = name == "config" or is_json(text.encode())
        values.setdefault(name.removesuffix("[]"), []).append(
            parse_json(text.encode()) if as_json else text
        )
    given: dict[str, Any] = {}
    for name, found in values.items():
        value = found[0] if len(found) == 1 else found
        if name != "config":
            for step in reversed(name.split(".", 1 if name.startswith(_BY_COLUMN) else 3)):
                value = {step: value}
        if not isinstance(value, dict):
            raise InvalidError(
                "invalid_option", '`config` must be one JSON object, such as {"k": 4}.'
            )
        given = _merged(given, value)
    return given


def _merged(given: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    if not given:
        return more
    merged = given | more
    for name in given.keys() & more.keys():
        if isinstance(given[name], dict) and isinstance(more[name], dict):
            merged[name] = _merged(given[name], more[name])
        elif str(given[name]) != str(more[name]):
            detail = (
                f"{quoted(name)} is given twice, as {quoted(given[name])} and {quoted(more[name])}."
            )
            raise InvalidError("conflicting_options", f"{detail} Give it once.")
    return merged
