"""CSV and its relatives."""

import io
import re
from itertools import islice

import polars as pl

from core.tables.cells import COULD_BE_GROUPED
from core.tables.dialect import (
    NO_DELIMITER,
    SAMPLE_BYTES,
    detect_delimiter,
    in_usual_quotes,
    lines_of,
    stated_delimiter,
    to_utf8,
    unquoted_lines,
)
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
from core.tables.table import EVERY_COLUMN, ReadOptions, Table

_LARGE_BYTES = 1 << 16
_PROBED_CELLS = 4000
_NEXT_LINE = re.compile(rb'\n([^\r\n"]*+)[\r\n]')
_PLAIN_NUMBERS = re.compile(r"(?:-?(?:0|[1-9]\d{0,14})?(?:\.\d+)?(?:[eE][-+]?\d+)?\0)++")


def read_delimited(text: bytes, options: ReadOptions, ends: bool) -> Table:
    delimiter = stated_delimiter(options.delimiter) if options.delimiter else detect_delimiter(text)
    text = in_usual_quotes(text, delimiter)
    if options.delimiter != NO_DELIMITER and (inner := unquoted_lines(text, options)):
        return read_delimited(inner, options, ends)
    table = _read_large(text, delimiter, options, ends) if len(text) > _LARGE_BYTES else None
    table = table or table_from_lines(lines_of(text, delimiter), options, "csv", ends)
    table.detected["delimiter"] = None if delimiter == NO_DELIMITER else delimiter
    return table


def opening_of(content: bytes, encoding: str, delimiter: str | None, options: ReadOptions) -> bytes:
    """The lines above the first row of data."""
    lines = lines_of(to_utf8(content, encoding)[0], delimiter or NO_DELIMITER)
    start = find_opening(head_of(not_blank(lines, Skipped())), options).body_start
    return b"".join(islice(io.BytesIO(content), start - 1))


def _read_large(text: bytes, delimiter: str, options: ReadOptions, ends: bool) -> Table | None:
    """Read with polars. None if it fails, or if it could have padded or merged a row."""
    head = head_of(not_blank(lines_of(text, delimiter), Skipped()))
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
    starts = range(len(text) - 1, SAMPLE_BYTES, -len(text) // min(200, 1 + _PROBED_CELLS // width))
    found = (_NEXT_LINE.match(text, text.find(b"\n", start)) for start in starts)
    rows = (line[1].decode(errors="ignore").split(delimiter) for line in found if line)
    return [Line(0, cells) for cells in rows if len(cells) == width]


def _dtypes(body: list[Line], opening: Opening, options: ReadOptions) -> list[type[pl.DataType]]:
    """Float64 where the first cells are bare numbers that could not be codes or thousands."""
    verbatim = set(map(header_key, getattr(options, "verbatim", ())))

    def dtype(place: int) -> type[pl.DataType]:
        cells = [line.cells[place] for line in body if line.cells[place]]
        names = opening.header.cells[place : place + 1] if opening.header else []
        if verbatim and not verbatim.isdisjoint([EVERY_COLUMN, *map(header_key, names)]):
            return pl.String
        if options.decimal == "," or not _PLAIN_NUMBERS.fullmatch("\0".join([*cells, ""])):
            return pl.String
        if any(map(_has_fraction, cells)):
            fractions = filter(_has_fraction, cells)
            return pl.String if all(map(COULD_BE_GROUPED.fullmatch, fractions)) else pl.Float64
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
