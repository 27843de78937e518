"""Where a table begins in a file or sheet that may open with titles, notes or units."""

import re
from itertools import pairwise, takewhile, zip_longest
from math import isnan
from statistics import median_high
from typing import Literal, NamedTuple

from core.errors import InvalidError
from core.tables.dates import read_date
from core.tables.missing import AMONG_VALUES
from core.tables.names import header_key
from core.tables.numbers import looks_like_number
from core.tables.table import Continuing, Expecting, ReadOptions

HEAD_ROWS = 60
_MOST_LABEL_ROWS = 3
Sort = Literal["blank", "number", "date", "word"]
_UNIT = re.compile(r"[(\[].*[)\]]|[^\d\s]\S{0,7}")
_DIGITS = re.compile(r"\d+")
_NOTE = re.compile(r"# |##|//|```|sep=|.*:$")


class Line(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def text(self) -> str:
        return " ".join(self.filled)


class Opening(NamedTuple):
    header: Line | None
    skipped: list[Line]
    body_start: int
    """The first line that may hold data."""
    width: int


def sort_of(cell: str) -> Sort:
    if cell.lower() in AMONG_VALUES:
        return "blank"
    if len(cell) <= 64 and looks_like_number(cell):
        return "number"
    return "word" if isnan(read_date(cell, "dmy")) and isnan(read_date(cell, "mdy")) else "date"


def find_opening(head: list[Line], options: ReadOptions) -> Opening:
    """`head` is the first lines that are not blank, with stripped cells."""
    stated = _expected_header(head, options) if options.header is None else options.header
    later = head[len(head) // 2 :]
    sample = later[:12]
    width = median_high(len(line.cells) for line in later)
    sorts = _column_sorts(sample, width)
    header = _stated_header(head, stated) if stated and stated is not True else None
    if isinstance(options, Continuing):
        above = [line for line in head if line.number < options.body_start and line is not header]
        return _opening(header, above, options.body_start, width)
    if header is None:
        usual = median_high(len(line.filled) for line in later)
        full = [line for line in head if _is_full(line, usual, width)] or head
        header = full[0] if stated else None if stated is not None else _header(full, later, sorts)
        if header is None:
            start = next(
                line for line in head if line is full[0] or _holds_values(line, sorts, width)
            )
            return Opening(None, head[: head.index(start)], start.number, width)
    place = head.index(header)
    below = head[place + 1 : max(place + 1, min(place + 1 + _MOST_LABEL_ROWS, len(head) - 2))]
    labels = list(takewhile(lambda line: _is_label_row(line, header, sorts, head), below))
    return _opening(header, head[:place] + labels, [header, *labels][-1].number + 1, width)


def _opening(header: Line | None, skipped: list[Line], body_start: int, width: int) -> Opening:
    """A header whose names repeat or have gaps is joined with the line above it, or below."""
    beside = {line.number - header.number: line for line in skipped} if header else {}
    for other in (beside[step] for step in (-1, 1) if step in beside):
        assert header is not None
        pairs = list(zip_longest(header.cells, other.cells, fillvalue=""))
        repeats = len(set(header.filled)) < len(header.filled)
        fills_a_gap = any(theirs and not own for own, theirs in pairs)
        is_title = len(other.cells) < len(header.cells) or _NOTE.match(other.cells[0])
        if len(other.filled) > 1 and (repeats or (fills_a_gap and not is_title)):
            cells = _joined(*sorted([header, other]))
            header, skipped = Line(header.number, cells), [s for s in skipped if s is not other]
            break
    if header and not header.cells[0] and skipped and skipped[-1].number > header.number:
        header = Line(header.number, [skipped[-1].cells[0], *header.cells[1:]])
    return Opening(header, skipped, body_start, width)


def _joined(upper: Line, lower: Line) -> list[str]:
    """A merged cell is written once, above the first of its columns."""
    names, group = [], ""
    for over, under in zip_longest(upper.cells, lower.cells, fillvalue=""):
        group = over or (group if under else "")
        names.append(f"{group} {under}".strip())
    return names


def _expected_header(head: list[Line], options: ReadOptions) -> int | bool | None:
    """The line that holds the names which a model needs. If none does, what the fit found."""
    if not isinstance(options, Expecting):
        return None
    wanted = set(map(header_key, options.names))
    for line in head:
        if wanted <= set(map(header_key, line.cells)):
            return line.number
    return None if options.had_header else False


def _stated_header(head: list[Line], number: int) -> Line:
    for line in head:
        if line.number == number:
            return line
    detail = f"`read.header` is {number}, and that line is blank or too far down."
    raise InvalidError("invalid_option", f"{detail} Count lines from 1.")


def _column_sorts(lines: list[Line], width: int) -> dict[int, Sort]:
    """The columns that hold mostly numbers or mostly dates."""
    sorts: dict[int, Sort] = {}
    for column in range(width):
        found = [sort_of(line.cells[column]) for line in lines if column < len(line.cells)]
        for sort in ("number", "date"):
            if 2 * found.count(sort) > len(found) - found.count("blank"):
                sorts[column] = sort
    return sorts


def _is_full(line: Line, usual: int, width: int) -> bool:
    filled = line.filled
    if _NOTE.match(filled[0]) and len(filled) < max(width, 2):
        return False
    unnamed_index = not line.cells[0] and len(filled) == usual - 1
    return 2 * len(filled) > usual or unnamed_index


def _matches(line: Line, sorts: dict[int, Sort]) -> list[bool]:
    """For each of the line's values in a column of numbers or dates: is it of that sort?"""
    found = [(sort_of(line.cells[at]), sort) for at, sort in sorts.items() if at < len(line.cells)]
    return [mine == wanted for mine, wanted in found if mine != "blank"]


def _holds_values(line: Line, sorts: dict[int, Sort], width: int) -> bool:
    matches = _matches(line, sorts)
    return (
        len(line.cells) == width
        and not _NOTE.match(line.filled[0])
        and matches.count(True) > matches.count(False)
    )


def _header(full: list[Line], later: list[Line], sorts: dict[int, Sort]) -> Line | None:
    first = full[0]
    if not sorts:
        return None if _repeats_below(first, full[1:]) else first
    above: list[Line] = []
    for line in full:
        matches = _matches(line, sorts)
        if any(matches) and (above or all(matches)):
            break
        above.append(line)
    if not any(False in _matches(line, sorts) for line in above):
        return first if _counts_up(first, later, sorts) or _names_unknown(first, full) else None
    return max(above, key=lambda line: (len(set(line.filled)), len(line.cells), -line.number))


def _repeats_below(line: Line, others: list[Line]) -> bool:
    others = [other for other in others if other.cells != line.cells]
    seen = [
        any(other.cells[at : at + 1] == [cell] for other in others)
        for at, cell in enumerate(line.cells)
    ]
    return 2 * sum(seen) >= len(seen)


def _names_unknown(line: Line, full: list[Line]) -> bool:
    """A line of words with none over the numbers, as when those columns have no names."""
    sorts = {sort_of(cell) for cell in line.cells}
    return sorts == {"word", "blank"} and not _repeats_below(line, full[1:]) and "" in line.cells


def _counts_up(line: Line, later: list[Line], sorts: dict[int, Sort]) -> bool:
    """Whether the line's numbers are names: years, or the 0, 1, 2 that pandas writes."""
    places = [at for at, cell in enumerate(line.cells) if cell and sorts.get(at) == "number"]
    if line in later or not _rises_evenly(line, places):
        return False
    numbers = [int(line.cells[at]) for at in places]
    below = [other.cells[at] for other in later for at in places if at < len(other.cells)]
    fractions = sum(not cell.lstrip("-").isdecimal() for cell in below if cell)
    if numbers[0] >= 1900 and numbers[-1] <= 2100:
        return 2 * sum(cell.isdecimal() and 1900 <= int(cell) <= 2100 for cell in below) < len(
            below
        )
    if 2 * fractions > len(below) or (not line.cells[0] and all(other.cells[0] for other in later)):
        return True
    is_labelled = numbers[0] == 0 or sort_of(line.cells[0]) == "word"
    return (
        is_labelled
        and len(numbers) >= 3
        and not any(_rises_evenly(other, places) for other in later)
    )


def _rises_evenly(line: Line, places: list[int]) -> bool:
    cells = [line.cells[at] if at < len(line.cells) else "" for at in places]
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0


def _is_units(line: Line, sorts: dict[int, Sort]) -> bool:
    over_values = [cell for at, cell in enumerate(line.cells) if cell and at in sorts]
    elsewhere = [cell for at, cell in enumerate(line.cells) if cell and at not in sorts]
    return (
        any(cell == "-" or sort_of(cell) == "word" for cell in over_values)
        and all(_UNIT.fullmatch(cell) and sort_of(cell) != "number" for cell in over_values)
        and all(cell[0] in "([-" for cell in elsewhere)
    )


def _is_label_row(line: Line, header: Line, sorts: dict[int, Sort], head: list[Line]) -> bool:
    """Units, a survey's questions, or the name that pandas gives the index on a line of its own."""
    if not header.cells[0] and line.filled == line.cells[:1]:
        return sort_of(line.cells[0]) == "word" and header.number > 1
    over_values = {line.cells[at] for at in sorts if at < len(line.cells)}
    are_words = len(over_values) > 1 and all(sort_of(cell) == "word" for cell in over_values)
    return (are_words or _is_units(line, sorts)) and not _is_like_the_rows(line, sorts, head)


def _is_like_the_rows(line: Line, sorts: dict[int, Sort], head: list[Line]) -> bool:
    """Whether one of its words comes again below, if need be with other digits, as ids do."""
    rows = [other for other in head if other.number > line.number and any(_matches(other, sorts))]
    return any(
        _DIGITS.sub("0", own) == _DIGITS.sub("0", theirs) and sort_of(own) == "word"
        for row in rows
        for own, theirs in zip(line.cells, row.cells, strict=False)
    )
