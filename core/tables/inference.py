"""Which type a column has, by its cells and its name."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import polars as pl

from core.arrays import are_whole
from core.tables import cells, kinds, missing, numbers
from core.tables.columns import Column, as_type, on_the_globe
from core.tables.header import sort_of
from core.tables.kinds import ColumnType
from core.tables.levels import UNTICKED, read_levels
from core.tables.table import Table

_SAMPLE_CELLS = 1000
# A column in which this share of the cells are numbers is one of numbers, with some slips.
_MOSTLY = 0.7
_FEW_LEVELS = 12
_ENOUGH_ROWS = 20
_LIST, _INTEGER = re.compile(r"\[[-+\d\s.,eE]*\]"), re.compile(r"0|[1-9][0-9]*")
_HOURS = re.compile(r"\s*([0-9]{1,9}):[0-5]")
_EVENING, _NEXT_MORNING = 20, 28  # Timetables count on past midnight.
_GRADE = re.compile(r"[0-9]{1,2}[A-Z]")  # As with 4G, 2A or the size 18M.


def infer(table: Table, name: str, interpret: bool, wanted: bool) -> Column:
    """Type a column by its cells and name.

    `interpret` lets numbers be flags or codes. A column that is `wanted` as a feature is no id.
    """
    series = table.series(name)
    if series.dtype.is_numeric():
        return _of_numbers(table, as_type(table, name, "number"), None, interpret, wanted)
    if not table.options.missing and (bare := cells.read_if_bare(table, name)):
        return _of_numbers(table, Column(name, "number", bare), None, interpret, wanted)
    if series.dtype.is_nested():
        return _of_lists(table, name, series.list.len(), wanted)
    if series.dtype != pl.String:
        return as_type(table, name, "date" if series.dtype.is_temporal() else "category")
    drawn = cells.spread_sample(series, _SAMPLE_CELLS)
    sample = missing.without_markers(drawn, table.options).drop_nulls()
    if sample.is_empty() and len(drawn) < series.count():
        sample = cells.spread_sample(missing.without_markers(series, table.options), _SAMPLE_CELLS)
    if sample.is_empty():
        return as_type(table, name, "number")
    few = [normalize("NFKC", text) for text in cells.spread_sample(sample, 100).to_list()]
    if _are_numbers(name, few):
        column = _of_numbers(table, as_type(table, name, "number"), sample, interpret, wanted)
        if not _has_worded_level(table, column):
            return column
    elif _are_dates(few):
        return as_type(table, name, "date")
    elif all(map(_LIST.fullmatch, few)):
        lengths = (sample.str.count_matches(",") + 1) * sample.str.contains(r"\d")
        return _of_lists(table, name, lengths, wanted)
    kind, why = kinds.kind_of_words(name, sample)
    column = as_type(table, name, "category" if kind == "id" and wanted else kind)
    column.why = why
    return column


def _are_numbers(name: str, texts: list[str]) -> bool:
    counts = Counter(texts)
    if len(counts) <= min(_FEW_LEVELS, len(texts) / 2) and all(map(_GRADE.fullmatch, counts)):
        return False
    worded = [text for text in counts if not numbers.looks_like_number(text.replace("inf", "0"))]
    open_ended = (text for text in worded if counts[text] > 2 and re.search(numbers.BOUND, text))
    if len(counts) <= _FEW_LEVELS and any(open_ended):
        return False
    if sum(counts[text] for text in worded) < (1 - _MOSTLY) * len(texts):
        return True
    if len(worded) <= 2 and len(counts) > 2 * _FEW_LEVELS:  # As with "not disclosed".
        return True
    unit = numbers.shared_unit(list(counts))
    return _are_durations(name, texts) if unit == numbers.CLOCK else unit is not None


def _are_durations(name: str, texts: list[str]) -> bool:
    """Times of day seldom pass 24:00, and where many follow midnight, others come just before."""
    if kinds.names_a_duration(name):
        return True
    hours = np.array([int(found[1]) for found in map(_HOURS.match, set(texts)) if found])
    if len(hours) < _FEW_LEVELS:
        return False
    are_short = np.mean(hours == 0) > 1 / 3 and np.mean(hours >= _EVENING) < 0.05
    return bool(are_short or np.mean(hours >= _NEXT_MORNING) > 0.1)


def _are_dates(texts: list[str]) -> bool:
    dated = sum(count for text, count in Counter(texts).items() if sort_of(text) == "date")
    return dated > _MOSTLY * len(texts)


def _of_lists(table: Table, name: str, lengths: pl.Series, wanted: bool) -> Column:
    """A stray length among those of a vector is refused when it is read."""
    counts = np.bincount(lengths.drop_nulls().to_numpy(), minlength=2)[1:]
    is_long = counts.argmax() >= _FEW_LEVELS and counts.max() > 0.9 * counts.sum()
    if wanted or is_long or counts.max() == counts.sum():
        return as_type(table, name, "vector")
    return replace(as_type(table, name, "id"), why=kinds.LISTS)


def _has_worded_level(table: Table, column: Column) -> bool:
    """As in 1, 2, 3, more: a few values, where the one that is no number is no slip."""
    if column.type == "id" or len(column.reading.unread) < 3:
        return False
    worded = table.series(column.name).gather(column.reading.unread)
    return 2 * worded.n_unique() < len(worded) and len(np.unique(column.sample)) <= _FEW_LEVELS


def _of_numbers(
    table: Table, column: Column, texts: pl.Series | None, interpret: bool, wanted: bool
) -> Column:
    name, sample = column.name, column.sample
    if kinds.number_as_date(name, sample):
        return as_type(table, name, "date")
    why = None if wanted else kinds.number_as_id(name, column.values, sample, texts)
    if not (why or wanted) and name in table.evidence.get("row_numbers", ()):
        why = kinds.ROW_NUMBERS
    if why:
        return Column(name, "id", column.reading, texts=_ids(table, column), why=why)
    if interpret and _is_coded(column):
        values = np.unique(column.values[~np.isnan(column.values)])
        if len(values) <= (_FEW_LEVELS if kinds.names_a_category(name) else 2):
            # As they are written, since that is how predict and the exports look them up.
            levels = read_levels(table, name)
            labels = [int(own) if _INTEGER.fullmatch(own) else own for own in levels.keys]
            return Column(name, "category", column.reading, levels._replace(labels=labels))
    return column


def _ids(table: Table, column: Column) -> pl.Series:
    series = table.series(column.name)
    return series if series.dtype.is_numeric() else cells.read_texts(table, column.name)


def _is_coded(column: Column) -> bool:
    """Whether whole numbers may be a flag, or codes with no order."""
    count, least, most, *_ = column.extent
    if count < _ENOUGH_ROWS or not 0 <= least < most < 1000 or not are_whole(column.sample):
        return False
    return kinds.names_a_category(column.name) or (most - least == 1 and least in (0, 1))


def is_tick_box(column: Column, rows: int) -> bool:
    """Whether it holds one mark or nothing, so that nothing is an answer too."""
    if column.type not in ("number", "category") or rows < _ENOUGH_ROWS or not column.constant:
        return False
    if column.levels is None:
        is_mark = column.extent.least == 1 and not column.blanks
    else:
        is_mark = UNTICKED.isdisjoint(column.levels.keys)
    return is_mark and 0.2 * rows <= column.absent <= 0.97 * rows


def mark_places(columns: Mapping[str, Column], stated: Mapping[str, ColumnType]) -> None:
    """Retype the numbers that are named as coordinates, lie in range, and come in pairs."""
    found: dict[ColumnType | None, list[Column]] = {"latitude": [], "longitude": []}
    for column in columns.values():
        guess = column.type == "number" and column.name not in stated
        kind = kinds.coordinate_named(column.name) if guess else column.type
        if kind in found and (not guess or on_the_globe(column.extent, kind)):
            found[kind].append(column)
    if len(found["latitude"]) == len(found["longitude"]):
        for latitude, longitude in zip(found["latitude"], found["longitude"], strict=True):
            latitude.type, longitude.type = "latitude", "longitude"
