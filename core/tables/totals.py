"""Totals and footnotes that sit in a table's own columns."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from core.tables.cells import read_numbers
from core.tables.header import sort_of
from core.tables.table import Continuing, Table

SUMMARY_LABEL = re.compile(
    r"(?i)(?:grand |overall )?(?:totale?s?|sum|summe|somme|suma|average|mean|avg)"
    r"(?: \(?\w+)?\W*|gesamt\w*\W*|[合总總]\s*[计計]\W*|平均值?"
)
_CLOSING_ROWS = 8


def drop_totals_and_notes(table: Table, ends: bool) -> list[str]:
    """Cut them from below the data, and a total from above it. Returns their text."""
    frame = table.frame()
    stop = _end_of_data(table, frame) if ends else frame.height
    has_top = stop > 3 and not isinstance(table.options, Continuing)
    start = int(has_top and _is_labelled(frame.row(0)) and _is_total(table, 0, slice(1, stop)))
    table.columns = {name: cells[start:stop] for name, cells in table.columns.items()}
    table.n_rows = stop - start
    return [row_text(row) for row in frame[:start].rows() + frame[stop:].rows()]


def row_text(row: Iterable[object]) -> str:
    return " ".join(str(cell).strip() for cell in row if cell is not None)


def _end_of_data(table: Table, frame: pl.DataFrame) -> int:
    stop = frame.height
    while stop > 2 and _is_footnote(frame, stop - 1):
        stop -= 1
    first = stop
    while first > max(2, stop - _CLOSING_ROWS) and _is_labelled(frame.row(first - 1)):
        first -= 1
    for row in range(first, stop):
        if _is_total(table, row, slice(0, row)):
            return row
    bare = stop > 5 and not _words(frame.row(stop - 1))
    return stop - (bare and _is_total(table, stop - 1, slice(0, stop - 1)))


def _words(row: Iterable[object]) -> list[str]:
    texts = (cell.strip() for cell in row if isinstance(cell, str))
    return [text for text in texts if sort_of(text) == "word"]


def _is_labelled(row: Iterable[object]) -> bool:
    return any(SUMMARY_LABEL.fullmatch(word) for word in _words(row)[:1])


def _is_footnote(frame: pl.DataFrame, row: int) -> bool:
    """A lone phrase in the first column, unlike what that column holds."""
    first, *others = frame.row(row)
    if not others or any(cell is not None for cell in others) or not _words([first]):
        return False
    usual = _words(frame.to_series(0).head(min(row // 2, 50)))
    if not usual or first[0] in "*#`":
        return True
    if ": " in first and not any(": " in text for text in usual):
        return True
    return len(first.split()) > 2 * max(len(text.split()) for text in usual) + 1


def _is_total(table: Table, row: int, rest: slice) -> bool:
    """A labelled row that sums, averages or tops the rest, or a bare one that sums each column."""
    cells = {name: column[row] for name, column in table.columns.items()}
    labelled = _is_labelled(cells.values())
    sums = averages = tops = columns = 0
    for name in (name for name, cell in cells.items() if sort_of(str(cell).strip()) == "number"):
        values = read_numbers(table, name).values
        value, others = values[row], values[rest][np.isfinite(values[rest])]
        is_sum = int(np.count_nonzero(others)) > 1 and bool(
            np.isclose(value, others.sum(), 1e-4, 0)
        )
        if not (is_sum or labelled):
            return False
        columns, sums = columns + 1, sums + is_sum
        averages += bool(len(others) and np.isclose(value, others.mean(), 5e-3, 0))
        tops += bool(len(others) and value > others.max())
    if labelled:
        return (
            sums > 0
            or 2 * averages > columns
            or (tops == columns and len(_words(cells.values())) == 1)
        )
    return columns > 1 or (columns == 1 and None in cells.values())
