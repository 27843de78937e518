"""The one way from bytes to a table. The content decides the format."""

import gzip
import io
import zlib
from typing import IO

from core.errors import TooLargeError, UnreadableError
from core.tables.binary import NPY, read_frame, read_npy
from core.tables.bulk import bulk_records
from core.tables.delimited import read_delimited
from core.tables.dialect import to_utf8
from core.tables.records import is_json, parse_json, table_from_json, unwrapped
from core.tables.sheets import read_workbook
from core.tables.table import DETECT, Continuing, ReadOptions, Table

MAX_BYTES = 1 << 30
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FRAMES = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "arrow_stream"}


def is_packed(content: bytes) -> bool:
    """Whether its table can be far larger than it is."""
    return content.startswith((_GZIP, *_WORKBOOKS, *_FRAMES))


def is_gzip(file: IO[bytes]) -> bool:
    file.seek(0)
    start = file.read(len(_GZIP))
    file.seek(0)
    return start == _GZIP


def frame_format(content: bytes) -> str | None:
    return next((source for magic, source in _FRAMES.items() if content.startswith(magic)), None)


def unpack(packed: IO[bytes], into: IO[bytes], max_bytes: int) -> None:
    source = gzip.GzipFile(fileobj=packed, mode="rb")
    while into.tell() <= max_bytes:
        try:
            chunk = source.read(1 << 20)
        except (OSError, EOFError, zlib.error) as error:
            detail = f"The gzip content cannot be read: {error}. Send the whole file."
            raise UnreadableError("invalid_gzip", detail) from None
        if not into.write(chunk):
            return
    detail = f"The content unpacks to more than {max_bytes:,} bytes. Send fewer rows."
    raise TooLargeError("too_large", detail)


def read_table(
    content: bytes, options: ReadOptions = DETECT, max_bytes: int = MAX_BYTES, ends: bool = True
) -> Table:
    """Unless the content `ends` its file, its last rows are no totals or notes."""
    if content.startswith(_GZIP):
        unpack(io.BytesIO(content), unpacked := io.BytesIO(), max_bytes)
        content = unpacked.getvalue()
    table = _by_format(content, options, max_bytes, ends)
    table.options = options
    return table


def _by_format(content: bytes, options: ReadOptions, max_bytes: int, ends: bool) -> Table:
    if content.startswith(NPY):
        return read_npy(content)
    if content.startswith(_WORKBOOKS):
        return read_workbook(content, options, max_bytes)
    if source := frame_format(content):
        return read_frame(content, source)
    text, encoding = to_utf8(content, options.encoding, getattr(options, "usual_encoding", None))
    table = _read_json(text, options) if is_json(text) else read_delimited(text, options, ends)
    table.detected["encoding"] = encoding
    return table


def _read_json(text: bytes, options: ReadOptions) -> Table:
    if bulk := bulk_records(text):
        return bulk[1]
    value = parse_json(text)
    if isinstance(value, dict) and isinstance(options, Continuing):
        return table_from_json([value])  # A lone line of lists is a record, not columns.
    if isinstance(value, dict) and isinstance(value.get("data"), list | dict):
        return table_from_json(value["data"], value.get("columns"))
    return table_from_json(unwrapped(value))
