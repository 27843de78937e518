"""Taking a request apart: options from its query and form fields, and its content."""

import io
import tempfile
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from core.errors import InvalidError, UnreadableError, quoted
from core.tables.reader import is_gzip, unpack
from core.tables.records import is_json, parse_json
from service.uploads import Upload

_BY_COLUMN = ("column_types", "feature_weights")
_MOST_FIELDS = 1000


def split(upload: Upload) -> tuple[dict[str, Any], IO[bytes]]:
    """The options that came beside the content, and the content, unpacked."""
    fields, content = _query_fields(upload.query) if upload.query else [], upload.opened()
    if upload.content_type.lower().startswith("multipart/form-data"):
        content = _split_form(upload, fields)
    if is_gzip(content):
        packed, content = content, _nameless_file()
        unpack(packed, content, upload.max_bytes)
    content.seek(0)
    return _nested(fields) if fields else {}, content


def _nameless_file() -> IO[bytes]:
    return tempfile.TemporaryFile()


@dataclass
class _Part:
    disposition: dict[bytes, bytes] = field(default_factory=dict)
    content: IO[bytes] = field(default_factory=io.BytesIO)

    @property
    def name(self) -> bytes:
        return self.disposition.get(b"name", b"")

    @property
    def is_table(self) -> bool:
        return self.name == b"file" or (b"filename" in self.disposition and self.name != b"config")


def _split_form(upload: Upload, fields: list[tuple[str, str]]) -> IO[bytes]:
    """The form's file. Its other parts are added to `fields`."""
    try:
        parts = [part for part in _parts(upload) if part.content.tell()]
    except FormParserError as error:
        detail = f"The multipart body cannot be read: {error}. With curl, use -F file=@table.csv."
        raise UnreadableError("invalid_multipart", detail) from None
    for part in parts:
        part.content.seek(0)
        if not part.is_table:
            fields.append(
                (part.name.decode(errors="replace"), part.content.read().decode(errors="replace"))
            )
    files = [part.content for part in parts if part.is_table]
    if len(files) > 1:
        detail = f"The form holds {len(files)} files. Send one table, as `file`."
        raise InvalidError("conflicting_options", detail)
    return files[0] if files else io.BytesIO()


def _parts(upload: Upload) -> list[_Part]:
    """The library's own form parser would keep a large file under a name, which a crash leaves."""
    parts: list[_Part] = []
    name, value, ended = bytearray(), bytearray(), []

    def on_part_begin() -> None:
        parts.append(_Part())
        if len(parts) > _MOST_FIELDS:
            raise FormParserError(f"it has over {_MOST_FIELDS} fields")

    def on_header_end() -> None:
        if name.lower() == b"content-disposition":
            parts[-1].disposition = parse_options_header(bytes(value))[1]
            if parts[-1].is_table and upload.file and sum(part.is_table for part in parts) == 1:
                parts[-1].content = _nameless_file()
        del name[:], value[:]

    def on_part_data(data: bytes, start: int, end: int) -> None:
        parts[-1].content.write(memoryview(data)[start:end])

    if not (boundary := parse_options_header(upload.content_type)[1].get(b"boundary")):
        raise FormParserError("its content type names no boundary")
    parser = MultipartParser(
        boundary,
        {
            "on_part_begin": on_part_begin,
            "on_header_field": lambda data, start, end: name.extend(data[start:end]),
            "on_header_value": lambda data, start, end: value.extend(data[start:end]),
            "on_header_end": on_header_end,
            "on_part_data": on_part_data,
            "on_end": lambda: ended.append(True),
        },
    )
    body = upload.opened()
    while chunk := body.read(1 << 20):
        parser.write(chunk)
    if not ended:
        raise FormParserError("it is cut short")
    return parts


def _query_fields(query: str) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise InvalidError(
            "invalid_option", f"The query has over {_MOST_FIELDS} fields. Use `config`."
        ) from None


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
        given = merged(given, value)
    return given


def merged(given: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    if not given:
        return more
    both = given | more
    for name in given.keys() & more.keys():
        if isinstance(given[name], dict) and isinstance(more[name], dict):
            both[name] = merged(given[name], more[name])
        elif None in (given[name], more[name]):  # A model's `config` lists unset options too.
            both[name] = given[name] if more[name] is None else more[name]
        elif str(given[name]) != str(more[name]):
            detail = (
                f"{quoted(name)} is given twice, as {quoted(given[name])} and {quoted(more[name])}."
            )
            raise InvalidError("conflicting_options", f"{detail} Give it once.")
    return both
