"""From the lines of a file or sheet to a table: even rows, named columns, nothing empty."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import polars as pl

from core.errors import InvalidError, Notice, counted, listed
from core.tables.header import HEAD_ROWS, Line, Opening, find_opening, sort_of
from core.tables.table import Expecting, ReadOptions, Table, check_width, table_of
from core.tables.totals import NOTE_LABEL, SUMMARY_LABEL, drop_totals_and_notes, row_text

_CHUNK_CELLS = 500_000
# As database shells and Markdown draw under a header.
_RULE = re.compile(r"[-+=:|\s]*[-=]{3}[-+=:|\s]*")


@dataclass
class Skipped:
    notes: list[str] = field(default_factory=list)
    blank_rows: int = 0
    empty_records: int = 0
    """The blank rows that have separators."""
    blank_lines: list[int] = field(default_factory=list)


def not_blank(lines: Iterable[Line], skipped: Skipped) -> Iterator[Line]:
    for line in lines:
        text = "".join(line.cells).strip()
        if text and not (text[-1] in "-+=:|" and _is_rule(line)):
            yield line
        else:
            skipped.blank_rows += 1
            skipped.empty_records += len(line.cells) > 1 and not text
            skipped.blank_lines.append(line.number)


def _is_rule(line: Line) -> bool:
    return all(_RULE.fullmatch(cell) for cell in line.cells if cell.strip())


def head_of(lines: Iterator[Line]) -> list[Line]:
    """The first lines, stripped. The rest stay in `lines`."""
    head = []
    for number, cells in islice(lines, HEAD_ROWS):
        check_width(len(cells))
        head.append(Line(number, [cell.strip() for cell in cells]))
    return head


def table_from_lines(
    all_lines: Iterable[Line], options: ReadOptions, source: str, ends: bool = True
) -> Table:
    skipped = Skipped()
    lines = not_blank(all_lines, skipped)
    head = head_of(lines)
    if not head:
        return table_of(None, [], source)
    opening = find_opening(head, options)
    body = chain((line for line in head if line.number >= opening.body_start), lines)
    if body_width(opening) == 1:
        body = chain(_with_empty_cells(list(body), opening, skipped, ends))
    rows, width = _even_rows(body, opening, skipped.notes), body_width(opening)
    chunks = []
    while chunk := list(islice(rows, max(1, _CHUNK_CELLS // width))):
        chunks.append(_frame_of(zip(*chunk, strict=True)))
    frame = pl.concat(chunks or [_frame_of([()] * width)], rechunk=True)
    return table_from_body(frame, opening, options, source, skipped, ends)


def _frame_of(columns: Iterable[tuple[str, ...]]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(str(place), [c or None for c in cells] if "" in cells else cells, pl.String)
            for place, cells in enumerate(columns)
        ]
    )


def _with_empty_cells(
    body: list[Line], opening: Opening, skipped: Skipped, ends: bool
) -> list[Line]:
    """In a single column, a blank line is a missing value, unless the file is double-spaced."""
    end = math.inf if not ends else body[-1].number if body else 0
    gaps = [Line(at, [""]) for at in skipped.blank_lines if opening.body_start <= at < end]
    if len(gaps) >= len(body) - 1 > 1:
        return body
    skipped.blank_rows -= len(gaps)
    return sorted(body + gaps)


def body_width(opening: Opening) -> int:
    return max(opening.width, _extent(opening.header.cells) if opening.header else 0)


def _extent(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _even_rows(lines: Iterable[Line], opening: Opening, notes: list[str]) -> Iterator[list[str]]:
    """Rows of one width. A line may lack or add only cells that are empty and have no name."""
    width = body_width(opening)
    least = _extent(opening.header.cells) if opening.header else width
    lone: Line | None = None
    for line in lines:
        cells = line.cells
        if len(cells) < least and _is_note(line):
            lone = lone or (None if cells[0].startswith(("#", "```")) else line)
            notes.append(line.text)
            continue
        if lone or len(cells) < least or (len(cells) > width and _extent(cells) > width):
            number, count = (lone or line).number, len((lone or line).cells)
            detail = (
                f"The row on line {number} has {counted(count, 'cell')}, and the table has {width} "
                "columns. Mend that row, put quotes around text that holds the separator, "
                "remove a second table that starts there, or set `read.delimiter` or `read.header`."
            )
            raise InvalidError("ragged_row", detail)
        yield cells if len(cells) == width else (cells + [""] * width)[:width]


def _is_note(line: Line) -> bool:
    first = line.cells[0].strip()
    if first.startswith("#") or SUMMARY_LABEL.fullmatch(first):
        return True
    return sort_of(first) == "word" and (
        len(line.filled) == 1
        or first.partition(" ")[0].endswith(":")
        or bool(NOTE_LABEL.match(first))
    )


def table_from_body(
    frame: pl.DataFrame,
    opening: Opening,
    options: ReadOptions,
    source: str,
    skipped: Skipped,
    ends: bool,
) -> Table:
    names = _names(opening, frame)
    frame = _without_repeated_header(frame, names, skipped.notes)
    if names and not names[0] and "index" not in names and frame.to_series(0).count():
        names[0] = "index"
    uses = Counter(names or ())
    kept = [
        at
        for at, cells in enumerate(frame)
        if cells.count() or (names and names[at] and uses[names[at]] == 1)
    ]
    table = table_of(
        None if names is None else [names[at] or f"x{place}" for place, at in enumerate(kept)],
        [frame.to_series(at) for at in kept],
        source,
    )
    table.options = options
    table.detected |= {
        "header": opening.header.number if opening.header else False,
        "blank_rows": skipped.blank_rows,
        "empty_columns": frame.width - len(kept),
    }
    notes = [line.text for line in opening.skipped] + skipped.notes
    notes += drop_totals_and_notes(table, ends)
    if notes:
        message = f"Skipped {counted(len(notes), 'line')} that held no data: {listed(notes, 5)}."
        table.notices.append(Notice(code="skipped_lines", message=message))
    if isinstance(options, Expecting) and skipped.empty_records:
        rows = counted(skipped.empty_records, "row")
        message = f"Skipped {rows} of empty cells: such a row gets no place in the answer."
        table.notices.append(Notice(code="skipped_lines", message=message))
    if names is None and options.header is None:
        message = (
            "The first row looks like data, so the columns are named x0, x1 and so on. "
            "If it is a header, set `read.header` to true."
        )
        table.notices.append(Notice(code="no_header", message=message))
    return table


def _names(opening: Opening, frame: pl.DataFrame) -> list[str] | None:
    if opening.header is None:
        return None
    names = [" ".join(cell.split()) for cell in opening.header.cells[: frame.width]]
    unnamed = frame[:, len(names) :]
    if not any(cells.count() for cells in unnamed):
        return names + [""] * unnamed.width
    first = frame.to_series(0)
    if unnamed.width == 1 and first.is_unique().all() and not unnamed.to_series().has_nulls():
        return ["", *names]  # R writes row names with no header above them.
    detail = f"The header on line {opening.header.number} has {len(names)} names, and the rows have"
    remedy = "Name every column, or set `read.delimiter` or `read.header`."
    raise InvalidError("ragged_row", f"{detail} {frame.width} cells. {remedy}")


def _without_repeated_header(
    frame: pl.DataFrame, names: list[str] | None, notes: list[str]
) -> pl.DataFrame:
    """Joined files repeat it, each with its byte order mark."""
    named = [(at, name) for at, name in enumerate(names or []) if name][-20:]
    if not named or frame.width == 1 or set(frame.dtypes) != {pl.String}:
        return frame
    if not (frame.to_series(named[-1][0]) == named[-1][1]).any():
        return frame
    same = (pl.nth(at).str.strip_chars("\ufeff ") == name for at, name in named)
    repeats = frame.select(pl.all_horizontal(same).fill_null(False)).to_series()
    notes += [row_text(row) for row in frame.filter(repeats).rows()]
    return frame.filter(~repeats)
