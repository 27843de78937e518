"""Totals and footnotes that sit in a table's own columns."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from core.arrays import Array, Floats, Mask
from core.tables.cells import read_numbers
from core.tables.header import sort_of
from core.tables.table import Continuing, Table

SUMMARY_LABEL = re.compile(
    r"(?i)(?:grand |overall )?(?:totale?s?|sum|summe|somme|suma|average|mean|avg)"
    r"(?: \(?\w+)?\W*|gesamt\w*\W*|[合总總]\s*[计計]\W*|平均值?"
)
NOTE_LABEL = re.compile(
    r"(?i)(?:exported|generated|created|printed|prepared|source|report|filters?|rows?|records?)\b"
)
_STATISTIC = re.compile(r"(?i)(?:min|max|median|count|std|stdev)\w{0,4}\W*")
_SUBTOTAL = r"(?i)^\s*(?:sub[- ]?total|zwischensumme|小[计計])(?:$|[\s:])"
_TOTAL_IN_LOWER_CASE = (
    r"(?:totaa?le?s?|summ[ea]|suma|ergebnis)(?:$|[^a-z])|итог|[合总總小汇集][计計总]"
)
_NO_NUMBER = re.compile(r"[^-.\d\n]")
_TOTAL_WORD = f"(?i){_TOTAL_IN_LOWER_CASE}"
_AVERAGE = re.compile(r"(?i)average|mean|avg|平均")
_BARE_TOTAL = re.compile(r"(?i)(?:grand |overall )?(?:totale?s?|summe|gesamt|[合总總]\s*[计計])\W*")
_CLOSING_ROWS, _MOST_MEASURES = 8, 8
# With this many numbers above it, a row is not their sum by chance.
_PAST_CHANCE = 10
_FEW_ROWS, _MANY_ROWS, _NEAR = 500, 20_000, 50


def drop_totals_and_notes(table: Table, ends: bool) -> list[str]:
    """Cut them from among and below the data, and a total from above it. Returns their text."""
    frame, notes = table.frame(), list[str]()

    def cut(gone: Mask) -> bool:
        nonlocal frame
        if gone.any():
            notes.extend(map(row_text, frame.filter(gone).rows()))
            frame = frame.filter(~gone)
            table.columns, table.n_rows = dict(zip(table.columns, frame, strict=True)), frame.height
        return bool(gone.any())

    def cut_the_end() -> None:
        if ends and (stop := _end_of_data(table, frame)) < table.n_rows:
            cut(np.arange(table.n_rows) >= stop)

    cut_the_end()
    if cut(_subtotals(table, frame, ends)):
        cut_the_end()
    has_top = table.n_rows > 3 and not isinstance(table.options, Continuing)
    if has_top and _is_labelled(frame.row(0)) and _is_total(table, 0, slice(1, None)):
        cut(np.arange(table.n_rows) == 0)
    return notes


def row_text(row: Iterable[object]) -> str:
    return " ".join(str(cell).strip() for cell in row if cell is not None)


def _subtotals(table: Table, frame: pl.DataFrame, ends: bool) -> Mask:
    """Rows such as "North Total", where nearly all of them add up the rows beside them."""
    texts = [at for at, dtype in enumerate(frame.dtypes) if dtype == pl.String][:3]

    def matching(pattern: str, some: pl.DataFrame) -> Mask:
        found = pl.any_horizontal(pl.nth(texts).str.contains(pattern)).fill_null(False)
        return some.select(found).to_series().to_numpy(writable=True)

    # In a short table, Python rules the words out before polars has planned its search.
    is_short = frame.height <= _FEW_ROWS
    if not texts or (is_short and not _has_total_word(map(frame.to_series, texts))):
        return np.zeros(frame.height, np.bool_)
    # The first or the last group's total lies at an end of the file, which spares a slow search.
    is_whole = ends and not isinstance(table.options, Continuing) and frame.height > _MANY_ROWS
    has_none = is_whole and not matching(_TOTAL_WORD, frame[np.r_[:_NEAR, -_NEAR:0]]).any()
    marked = matching(_SUBTOTAL if has_none else _TOTAL_WORD, frame)
    if not len(rows := np.flatnonzero(marked)):
        return marked
    names = _measures(table, int(rows[len(rows) // 2]))[:_MOST_MEASURES]
    hits = np.zeros(len(rows), np.intp)
    for name in names:
        hits += _add_up(np.nan_to_num(read_numbers(table, name).values, posinf=0, neginf=0), rows)
    are_sums = hits >= np.clip(len(names), 1, 2)
    others = frame.height - len(rows)
    are_sums &= others >= _PAST_CHANCE or (others > len(rows) and hits.sum() >= 4)
    are_sums[0] |= isinstance(table.options, Continuing) and are_sums[1:].any()
    marked[rows] = matching(_SUBTOTAL, frame[rows]) | (are_sums & (are_sums.mean() >= 0.75))
    return marked


def _has_total_word(columns: Iterable[pl.Series]) -> bool:
    text = "\n".join("\n".join(filter(None, column.to_list())) for column in columns).lower()
    return _NO_NUMBER.search(text) is not None and re.search(_TOTAL_IN_LOWER_CASE, text) is not None


def _add_up(values: Floats, rows: Array) -> Mask:
    """Whether each of `rows` is the sum of the others back to one of them, or on to the next."""
    own, values[rows] = values[rows], 0
    running = values.cumsum()
    marks = np.concatenate([[0.0], running[rows], running[-1:]])
    starts, wanted = np.sort(marks), marks[1:-1] - own
    nearest = starts[np.minimum(starts.searchsorted(wanted - 1e-4 * abs(own)), len(starts) - 1)]
    gaps = np.minimum(abs(nearest - wanted), abs(np.diff(marks)[1:] - own))
    return np.asarray(gaps < 1e-4 * abs(own))


def _measures(table: Table, row: int) -> list[str]:
    cells = {name: str(column[row]).strip() for name, column in table.columns.items()}
    return [name for name, cell in cells.items() if sort_of(cell) == "number"]


def _end_of_data(table: Table, frame: pl.DataFrame) -> int:
    stop = frame.height
    while stop > 2 and _is_footnote(frame, stop - 1):
        stop -= 1
    first = stop
    while first > max(2, stop - _CLOSING_ROWS) and _is_labelled(frame.row(first - 1), True):
        first -= 1
    for row in range(first, stop):
        if _is_total(table, row, slice(0, row)):
            return row
    may_be_one = stop > 5 and (stop < _MANY_ROWS or _dwarfs_its_neighbours(table, stop - 1))
    return stop - (may_be_one and _is_total(table, stop - 1, slice(0, stop - 1)))


def _dwarfs_its_neighbours(table: Table, row: int) -> bool:
    """As the sum of many rows does. It spares reading whole columns."""
    near = table.rows(slice(row - _NEAR, row + 1))
    names = _measures(table, row)[:_MOST_MEASURES]
    sizes = (np.nan_to_num(abs(read_numbers(near, name).values)) for name in names)
    return any(own[-1] > 5 * own[:-1].max() for own in sizes)


def _words(row: Iterable[object]) -> list[str]:
    texts = (cell.strip() for cell in row if isinstance(cell, str))
    return [text for text in texts if sort_of(text) == "word"]


def _is_labelled(row: Iterable[object], or_statistic: bool = False) -> bool:
    labels = (SUMMARY_LABEL, _STATISTIC) if or_statistic else (SUMMARY_LABEL,)
    return any(label.fullmatch(word) for word in _words(row)[:1] for label in labels)


def _is_footnote(frame: pl.DataFrame, row: int) -> bool:
    """A lone phrase in the first column, unlike what that column holds."""
    first, *others = frame.row(row)
    if not others or any(cell is not None for cell in others[1:]) or not _words([first]):
        return False
    if others[0] is not None:
        return len(others) > 2 and NOTE_LABEL.match(first) is not None
    usual = _words(frame.to_series(0).head(min(row // 2, 50)))
    if not usual or first[0] in "*#`":
        return True
    if ": " in first and not any(": " in text for text in usual):
        return True
    return len(first.split()) > 2 * max(len(text.split()) for text in usual) + 1


def _own_label(table: Table, row: int, rest: slice) -> str:
    """The row's label as a summary, unless that is a level of its column, as "Average" can be."""
    for name, column in table.columns.items():
        if words := _words([column[row]]):
            is_own = _is_labelled(words) and column[row] not in table.series(name)[rest]
            return words[0] if is_own else ""
    return ""


def _is_total(table: Table, row: int, rest: slice) -> bool:
    """A row that sums the rest, or one labelled as a summary that averages or tops it."""
    cells = [column[row] for column in table.columns.values()]
    label = _own_label(table, row, rest)
    sums = averages = tops = columns = terms = 0
    for name in _measures(table, row):
        values = read_numbers(table, name).values
        value, others = values[row], values[rest][np.isfinite(values[rest])]
        terms, total = int(np.count_nonzero(others)), float(others.sum())
        columns += 1
        is_sum = terms > 1 and abs(value - total) <= 1e-4 * abs(total)
        sums += bool(is_sum and (label or value not in others))
        is_average = terms > 1 and abs(value * len(others) - total) <= 5e-3 * abs(total)
        averages += bool(is_average and (terms >= _PAST_CHANCE or value % 1))
        tops += bool(terms and value > others.max())
        if not label and sums + averages < columns:
            break
    if label and 2 * averages > columns:
        return True
    if label and not _AVERAGE.search(label):
        is_bare = _BARE_TOTAL.fullmatch(label) is not None and len(_words(cells)) == 1
        return sums > 0 or (is_bare and tops == columns)
    if terms >= _PAST_CHANCE:
        return sums > 1 or sums == columns == 1
    return not _words(cells) and sums == columns and (sums > 1 or (sums == 1 and None in cells))
