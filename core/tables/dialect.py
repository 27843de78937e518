"""How a text file is written: its encoding, its delimiter and its quotes."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import chardet

from core.errors import InvalidError, UnreadableError, quoted
from core.tables.header import Line
from core.tables.table import Expecting, ReadOptions

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN = ("cp1252", "iso8859-1")
_REGIONAL = (*_WESTERN, "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
# In order of precedence: a comma or a space inside a cell is likelier than a tab or a semicolon.
_USUAL_DELIMITERS, _RARE_DELIMITERS = "\t;|,", "\x01\x1f^~: "
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
NO_DELIMITER = "\x1e"
SAMPLE_BYTES = 1 << 16

csv.field_size_limit(1 << 24)


def to_utf8(content: bytes, stated: str | None, usual: str | None = None) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding that it came in. `usual` is that of a fitted file."""
    examined = 512 if content.isascii() else len(content)
    # A few rows are too little to tell regional encodings apart.
    regional = _WESTERN if usual in _WESTERN else (usual,) if usual in _REGIONAL else _REGIONAL
    encoding = (
        stated
        or chardet.detect(
            content,
            max_bytes=examined,
            include_encodings=[*_UNICODE, *regional],
            compat_names=False,
        )["encoding"]
    )
    if encoding is None:
        formats = "CSV, TSV, JSON, JSON Lines, xlsx, xls, Parquet, Arrow or .npy"
        detail = f"The content is not {formats}. If it is text, set `read.encoding`."
        raise UnreadableError("unknown_format", detail)
    if encoding == "ascii" and not stated:
        return content, encoding
    try:
        return content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), encoding
    except (LookupError, ValueError) as error:
        detail = f"The text cannot be read as {quoted(encoding)}: {error}. Set `read.encoding`."
        raise UnreadableError("wrong_encoding", detail) from None


def in_usual_quotes(text: bytes, delimiter: str) -> bytes:
    """MySQL writes a quote in a cell as \\". One that could end a Windows path proves nothing."""
    if b"\\" not in text or not re.search(rb'\\"[^"\r\n%b]' % re.escape(delimiter.encode()), text):
        return text
    return re.sub(rb'\\[\\"]', lambda found: found[0].replace(b'\\"', b'""'), text)


def unquoted_lines(text: bytes, options: ReadOptions) -> bytes | None:
    """A spreadsheet that opened a CSV as one column saves each of its lines in quotes."""
    if not text.startswith(b'"') or detect_delimiter(text) != NO_DELIMITER:
        return None
    marks = stated_delimiter(options.delimiter) if options.delimiter else _USUAL_DELIMITERS
    fewest = 2 if isinstance(options, Expecting) and len(options.names) > 1 else 5
    head = [line.cells[0] for line in islice(lines_of(text, NO_DELIMITER), 100) if line.cells]
    if len(head) < fewest or any("\n" in cell or "\r" in cell for cell in head):
        return None
    if not any(_even_share(head, mark) == 1 for mark in marks):
        return None
    return "\n".join("".join(line.cells) for line in lines_of(text, NO_DELIMITER)).encode()


def stated_delimiter(stated: str) -> str:
    delimiter = _DELIMITER_NAMES.get(stated, stated)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        detail = f"`read.delimiter` is {quoted(stated)}. It takes one character, or `tab`."
        raise InvalidError("invalid_option", detail)
    return delimiter


def lines_of(text: bytes, delimiter: str) -> Iterator[Line]:
    source = io.TextIOWrapper(io.BytesIO(text), "utf-8", "ignore", newline="")
    spanned: list[str] = []

    def physical_lines() -> Iterator[str]:
        for line in (line.strip() + "\n" for line in source) if delimiter == " " else source:
            spanned.append(line)
            yield line
        spanned.append("")

    reader = csv.reader(physical_lines(), delimiter=delimiter, skipinitialspace=True)
    number, width = 1, 0
    try:
        for cells in reader:
            if len(spanned) == 1:
                width = len(cells) or width
                yield Line(number, cells)
            elif _are_whole_rows(
                rows := list(filter(None, spanned)), delimiter, width or len(cells)
            ):
                for at, row in enumerate(rows, number):
                    yield Line(at, row.rstrip("\r\n").split(delimiter))
            elif spanned[-1]:
                yield Line(number, cells)
            else:
                raise csv.Error("a quote is never closed")
            number = reader.line_num + 1
            spanned.clear()
    except csv.Error as error:
        detail = f'The row on line {number} cannot be read: {error}. Write a quote in text as "".'
        raise UnreadableError("invalid_csv", detail) from None


def _are_whole_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether a stray quote, and no cell with line breaks, has joined them."""
    counts = {line.count(delimiter) + 1 for line in lines}
    enough = 1 if delimiter == "\t" else 6
    return counts == {width} and (width - 1) * (len(lines) - 1) >= enough and delimiter != " "


def detect_delimiter(text: bytes) -> str:
    """The delimiter that cuts the most of the first lines into the same number of cells."""
    if declared := re.match(rb'"?sep=([^"\r\n])"?[\r\n]', text):
        return declared[1].decode("latin-1")
    end = text.find(b"\n", SAMPLE_BYTES)
    lines = text[: end if end > 0 else None].decode(errors="ignore").splitlines(True)[:100]
    lines = [line for line in lines if line.strip()]
    if len(lines) > 2 and "," not in lines[0] and all(map(_is_comma_decimal, lines[1:])):
        return NO_DELIMITER
    shares = {mark: _even_share(lines, mark) for mark in _USUAL_DELIMITERS}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= 0.5 or (shares[best] and best in lines[0]):
        return best
    # R writes no name above its row names.
    rows = lines[1:] if len(lines) > 2 and '" "' in lines[0] else lines
    rare = (mark for mark in _RARE_DELIMITERS if _even_share(rows, mark) == 1)
    return next(rare, NO_DELIMITER)


def _is_comma_decimal(line: str) -> bool:
    return re.fullmatch(r"-?\d+(?:,\d+)?\s*", line) is not None


def _even_share(lines: list[str], delimiter: str) -> float:
    if not any(delimiter in line for line in lines):
        return 0.0
    rows = csv.reader(
        (line.strip(" \r\n") for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    widths = [len(cells) for cells in rows]
    later = widths[len(widths) // 2 :]
    width, count = Counter(later).most_common(1)[0]
    if width < 2 or (2 * count <= len(later) and widths[0] < 2):
        return 0.0
    # Many lines of notes above a table should not count against it.
    return max(widths.count(width) / len(widths), 0.5 * (count == len(later)))
