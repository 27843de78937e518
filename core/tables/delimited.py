"""CSV and its relatives."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import chardet
import polars as pl

from core.errors import InvalidError, UnreadableError, quoted
from core.tables.grid import (
    Skipped,
    body_width,
    head_of,
    not_blank,
    table_from_body,
    table_from_lines,
)
from core.tables.header import Line, Opening, find_opening
from core.tables.kinds import names_a_code
from core.tables.names import header_key
from core.tables.table import Expecting, ReadOptions, Table

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "iso8859-1", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)
# In order of precedence: a comma or a space inside a cell is likelier than a tab or a semicolon.
_USUAL_DELIMITERS, _RARE_DELIMITERS = "\t;|,", "\x01\x1f^~: "
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
NO_DELIMITER = "\x1e"
_SAMPLE_BYTES = 1 << 16
_LARGE_BYTES = 1 << 16
_PROBED_CELLS = 4000
_NEXT_LINE = re.compile(rb'\n([^\r\n"]*+)[\r\n]')
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})?(?:\.\d+)?(?:[eE][-+]?\d+)?")
_COULD_BE_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

csv.field_size_limit(1 << 24)


def to_utf8(content: bytes, stated: str | None) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding that it came in."""
    examined = 4096 if content.isascii() else len(content)
    encoding = (
        stated
        or chardet.detect(
            content, max_bytes=examined, include_encodings=_ENCODINGS, compat_names=False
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


def read_delimited(text: bytes, options: ReadOptions, ends: bool) -> Table:
    delimiter = _stated_delimiter(options.delimiter) if options.delimiter else _detect(text)
    text = _in_usual_quotes(text, delimiter)
    if options.delimiter != NO_DELIMITER and (inner := _unquoted_lines(text, options)):
        return read_delimited(inner, options, ends)
    table = _read_large(text, delimiter, options, ends) if len(text) > _LARGE_BYTES else None
    table = table or table_from_lines(_lines(text, delimiter), options, "csv", ends)
    table.detected["delimiter"] = None if delimiter == NO_DELIMITER else delimiter
    return table


def _in_usual_quotes(text: bytes, delimiter: str) -> bytes:
    """MySQL writes a quote in a cell as \\". One that could end a Windows path proves nothing."""
    if b"\\" not in text or not re.search(rb'\\"[^"\r\n%b]' % re.escape(delimiter.encode()), text):
        return text
    return re.sub(rb'\\[\\"]', lambda found: found[0].replace(b'\\"', b'""'), text)


def _unquoted_lines(text: bytes, options: ReadOptions) -> bytes | None:
    """A spreadsheet that opened a CSV as one column saves each of its lines in quotes."""
    if not text.startswith(b'"') or _detect(text) != NO_DELIMITER:
        return None
    marks = _stated_delimiter(options.delimiter) if options.delimiter else _USUAL_DELIMITERS
    fewest = 2 if isinstance(options, Expecting) and len(options.names) > 1 else 5
    head = [line.cells[0] for line in islice(_lines(text, NO_DELIMITER), 100) if line.cells]
    if len(head) < fewest or not any(_even_share(head, mark) == 1 for mark in marks):
        return None
    return "\n".join("".join(line.cells) for line in _lines(text, NO_DELIMITER)).encode()


def opening_of(content: bytes, encoding: str, delimiter: str | None, options: ReadOptions) -> bytes:
    """The lines above the first row of data."""
    lines = _lines(to_utf8(content, encoding)[0], delimiter or NO_DELIMITER)
    start = find_opening(head_of(not_blank(lines, Skipped())), options).body_start
    return b"".join(islice(io.BytesIO(content), start - 1))


def _stated_delimiter(stated: str) -> str:
    delimiter = _DELIMITER_NAMES.get(stated, stated)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        detail = f"`read.delimiter` is {quoted(stated)}. It takes one character, or `tab`."
        raise InvalidError("invalid_option", detail)
    return delimiter


def _lines(text: bytes, delimiter: str) -> Iterator[Line]:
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


def _detect(text: bytes) -> str:
    """The delimiter that cuts the most of the first lines into the same number of cells."""
    if declared := re.match(rb'"?sep=([^"\r\n])"?[\r\n]', text):
        return declared[1].decode("latin-1")
    end = text.find(b"\n", _SAMPLE_BYTES)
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


def _read_large(text: bytes, delimiter: str, options: ReadOptions, ends: bool) -> Table | None:
    """Read with polars. None if it fails, or if it could have padded or merged a row."""
    head = head_of(not_blank(_lines(text, delimiter), Skipped()))
    if not head or delimiter == " " or not delimiter.isascii():
        return None
    opening = find_opening(head, options)
    body = [line for line in head if line.number >= opening.body_start]
    width = body_width(opening)
    if not body or any(len(line.cells) != width for line in body):
        return None
    all_text: list[type[pl.DataType]] = [pl.String] * width
    for dtypes in (_dtypes(body + _probed(text, delimiter, width), opening, options), all_text):
        try:
            frame = pl.read_csv(
                text,
                has_header=False,
                separator=delimiter,
                skip_lines=body[0].number - 1,
                schema={f"c{place}": dtype for place, dtype in enumerate(dtypes)},
            )
        except pl.exceptions.PolarsError:
            continue
        rows = _checked(frame, text, delimiter, body)
        if rows is None:
            return None
        skipped = Skipped(blank_rows=frame.height - rows.height)
        if skipped.blank_rows:
            skipped.empty_records = text.count(f"\n{delimiter * (width - 1)}".encode())
        return table_from_body(rows, opening, options, "csv", skipped, ends)
    return None


def _probed(text: bytes, delimiter: str, width: int) -> list[Line]:
    """Lines from all through the text, for what its first ones do not show."""
    starts = range(len(text) - 1, _SAMPLE_BYTES, -len(text) // min(200, 1 + _PROBED_CELLS // width))
    found = (_NEXT_LINE.match(text, text.find(b"\n", start)) for start in starts)
    rows = (line[1].decode(errors="ignore").split(delimiter) for line in found if line)
    return [Line(0, cells) for cells in rows if len(cells) == width]


def _dtypes(body: list[Line], opening: Opening, options: ReadOptions) -> list[type[pl.DataType]]:
    """Float64 where the first cells are bare numbers that could not be codes or thousands."""
    verbatim = set(map(header_key, getattr(options, "verbatim", ())))

    def dtype(place: int) -> type[pl.DataType]:
        cells = [line.cells[place] for line in body if line.cells[place]]
        names = opening.header.cells[place : place + 1] if opening.header else []
        if verbatim and not verbatim.isdisjoint(map(header_key, names)):
            return pl.String
        if not cells or options.decimal == "," or not all(map(_PLAIN_NUMBER.fullmatch, cells)):
            return pl.String
        if any(map(_has_fraction, cells)):
            fractions = filter(_has_fraction, cells)
            return pl.String if all(map(_COULD_BE_GROUPED.fullmatch, fractions)) else pl.Float64
        if place == 0 or any(map(names_a_code, names)):
            return pl.String
        return pl.Float64 if any("." in cell for cell in cells) else pl.Int64

    return [dtype(place) for place in range(len(body[0].cells))]


def _has_fraction(cell: str) -> bool:
    return not cell.removesuffix(".0").lstrip("-").isdigit()


def _checked(
    frame: pl.DataFrame, text: bytes, delimiter: str, body: list[Line]
) -> pl.DataFrame | None:
    """The frame without its blank rows, if every delimiter in the text is accounted for."""
    texts = pl.col(pl.String)
    if not frame.height or (b'"' in text and f'{delimiter} "'.encode() in text):
        return None
    # A cell that a stray quote has opened holds the separators of the rows that it swallowed.
    mark = pl.escape_regex(delimiter)
    joined = rf"\n(?:.*?{mark}){{{min(frame.width - 1, 3)}}}|\t.*\n|\n.*\t"
    if b'"' in text and any(
        cells.item() for cells in frame.select(texts.str.contains(joined).any())
    ):
        return None
    if not frame.to_series(-1).has_nulls():
        return frame
    if frame.width == 1:
        return None
    blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
    start = 0
    for _ in range(body[0].number - 1):
        start = text.index(b"\n", start) + 1
    inside = frame.select(texts.str.count_matches(delimiter, literal=True).sum())
    between = text.count(delimiter.encode(), start) - sum(cells.item() for cells in inside)
    rows = (frame.height, frame.height - int(blank.sum()))
    return frame.filter(~blank) if between in [n * (frame.width - 1) for n in rows] else None
