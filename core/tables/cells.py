"""A column's cells as numbers, dates, texts or ids."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.arrays import Array, Floats
from core.errors import quoted
from core.kernels.columns import first_seen
from core.kernels.encoding import LARGEST
from core.tables import dates, missing, numbers
from core.tables.table import (
    SHORT_COLUMN,
    Cells,
    DateOrder,
    Decimal,
    Part,
    ReadOptions,
    Table,
    as_text,
    remembered,
)

FEW_ROWS = 64
ANY_UNIT = "*"
_NO_ROWS = np.empty(0, np.intp)
_EVIDENCE_ROWS = 500
_BARE = re.compile(r"(?:-?+(?:[1-9][0-9]{0,14}+|0)(?:\.[0-9]++)?+(?:e-[0-9]{1,2})?+\n)*+")
COULD_BE_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


class Reading(NamedTuple):
    values: Floats
    """NaN where a cell is missing or could not be read."""
    unread: Array = _NO_ROWS
    convention: str | None = None
    """The decimal mark or date order that was applied, if the cells were text."""
    doubt: str | None = None
    """A cell that another convention would read otherwise, when nothing rules that one out."""
    unit: str | None = None
    """What was written after the numbers."""


def spread_sample(cells: pl.Series, size: int) -> pl.Series:
    present = cells.drop_nulls() if cells.has_nulls() else cells
    return present if len(present) <= size else present.gather(sample_rows(len(present), size))


@lru_cache(16)
def sample_rows(rows: int, size: int) -> Array:
    """About `size` rows, one from each stretch, so that neither order nor a cycle can skew them."""
    step = max(1, rows // size)
    starts = np.arange(0, rows - step + 1, step)
    picked = starts + (starts * 2_654_435_761 >> 16) % step
    picked.flags.writeable = False
    return picked


@remembered
def read_numbers(
    table: Table, name: str, usual: Decimal | None = None, unit: str | None = ANY_UNIT
) -> Reading:
    cells = table.columns[name]
    if are_plain_numbers(cells):
        reading = Reading(np.array(cells, np.float64))
    elif (series := table.series(name)).dtype.is_numeric() or series.dtype == pl.Boolean:
        reading = Reading(series.cast(pl.Float64).to_numpy())
    elif table.part:
        return _as_in_the_whole(table.part, table.options, read_numbers, name, usual, unit)
    else:
        bare = None if usual == "," else read_if_bare(table, name)
        reading = bare or _read_written_numbers(table, as_texts(series), usual, unit)
    if not table.options.missing:
        return reading
    stated = pl.Series(list(missing.stated(table.options)))
    marked = np.isin(reading.values, numbers.read_written(stated, ".").to_numpy())
    return reading._replace(values=np.where(marked, np.nan, reading.values))


def _as_in_the_whole(
    part: Part, options: ReadOptions, read: Callable[..., Reading], *column: str | None
) -> Reading:
    """A part may lack the cells that tell the decimal mark, or the order of day and month."""
    whole, rows = part
    reading = read(replace(whole, options=options), *column)
    first, last = reading.unread.searchsorted([rows.start, rows.stop])
    unread = reading.unread[first:last] - rows.start
    return reading._replace(values=reading.values[rows], unread=unread)


def are_plain_numbers(cells: Cells) -> bool:
    """Whether they are JSON numbers or nulls, and none is a whole number that no float can hold."""
    if not isinstance(cells, list):
        return False
    for cell in cells:
        kind = type(cell)
        if kind is not float and cell is not None and not (kind is int and -1e308 < cell < 1e308):
            return False
    return True


def read_if_bare(table: Table, name: str) -> Reading | None:
    """A short column of plain digits that can be read only one way, without polars's overhead."""
    cells = table.columns[name]
    if len(cells) > SHORT_COLUMN or table.options.decimal == ",":
        return None
    if isinstance(cells, pl.Series) and cells.dtype != pl.String:
        return None
    texts = cells if isinstance(cells, list) else cells.to_list()
    present = [text for text in texts if text is not None] if None in texts else texts
    try:
        lines = "\n".join([*present, ""])
    except TypeError:
        return None
    if not _BARE.fullmatch(lines) or lines.count("\n") != len(present):
        return None
    if "." in lines and all(COULD_BE_GROUPED.fullmatch(text) for text in present if "." in text):
        return None
    values = np.array(cells, float) if isinstance(cells, list) else cells.cast(float).to_numpy()
    return Reading(values, _NO_ROWS, "." if "." in lines else None)


def as_texts(series: pl.Series) -> pl.Series:
    if series.dtype.is_nested():
        return pl.Series(list(map(as_text, series.to_list())), dtype=pl.String)
    return series.cast(pl.String)


def _read_written_numbers(
    table: Table, texts: pl.Series, usual: Decimal | None, unit: str | None
) -> Reading:
    if unit not in (None, ANY_UNIT):
        bare = numbers.without_unit(missing.without_markers(texts, table.options), unit)
        return _read_marked(table, bare, usual)._replace(unit=unit)
    reading = _read_marked(table, texts, usual)
    if unit is None or not len(reading.unread) or len(reading.unread) < texts.count() / 2:
        return reading
    unread = spread_sample(texts.gather(reading.unread), 100).str.strip_chars()
    unit = numbers.shared_unit(unread.to_list())
    return _read_written_numbers(table, texts, usual, unit) if unit else reading


def _decimal_of(
    table: Table, texts: pl.Series, usual: Decimal | None
) -> tuple[Decimal | None, str | None]:
    """The column's decimal mark, and a cell that another would change if that is in doubt."""
    if table.options.decimal:
        return table.options.decimal, None
    sample = spread_sample(texts, _EVIDENCE_ROWS)
    marks = numbers.count_marks(sample)
    if not any(marks) and len(sample) < texts.count():  # Its marks may be few, and far down.
        marked = texts.filter(texts.str.contains_any([".", ","]))
        sample = pl.concat([sample, spread_sample(marked, _EVIDENCE_ROWS)])
        marks = numbers.count_marks(sample)
    example = numbers.first_two_way(sample.to_list()) if marks.either else None
    if example is None:
        return marks.decimal, None
    shown, delimiter = marks.decimal or decimal_shown(table), table.detected.get("delimiter")
    # Between commas, another column's "1,2" is likelier a list than a number.
    is_borrowed = shown == "," == delimiter and not marks.decimal
    if decimal := usual if is_borrowed else shown or usual:
        return decimal, example if usual not in (None, decimal) else None
    decimal, is_sure = numbers.likely_decimal(sample.to_list(), delimiter)
    return decimal, None if is_sure and not is_borrowed else example


def _read_marked(table: Table, texts: pl.Series, usual: Decimal | None) -> Reading:
    decimal, doubt = _decimal_of(table, texts, usual)
    applied = decimal or usual or "."
    values = numbers.read_plain(texts, applied)
    if values.null_count() == texts.null_count():
        return Reading(values.to_numpy(), _NO_ROWS, decimal, doubt)
    rows = (values.is_null() & texts.is_not_null()).arg_true()
    rest = missing.without_markers(texts.gather(rows), table.options)
    found = pl.select(
        pl.coalesce(numbers.read_written(rest, applied), numbers.read_plain(rest, "."))
    ).to_series()
    unread = rows.filter(found.is_null() & rest.is_not_null()).to_numpy().astype(np.intp)
    return Reading(values.scatter(rows, found).to_numpy(), unread, decimal, doubt)


def decimal_shown(table: Table) -> Decimal | None:
    """The decimal mark that the table's columns of numbers prove."""
    if "decimal" not in table.evidence:
        marks = numbers.count_marks(_first_texts(table))
        typed = sum(table.series(name).dtype.is_float() for name in table.columns)
        in_text = table.detected.get("format") == "csv"
        table.evidence["decimal"] = marks.decimal or ("." if typed and in_text else None)
    shown: Decimal | None = table.evidence["decimal"]
    return shown


def _first_texts(table: Table) -> pl.Series:
    heads = [table.series(name).head(_EVIDENCE_ROWS) for name in list(table.columns)[:200]]
    return pl.concat([pl.Series(dtype=pl.String), *(h for h in heads if h.dtype == pl.String)])


@remembered
def read_days(table: Table, name: str, usual: DateOrder | None = None) -> Reading:
    cells = table.columns[name]
    if isinstance(cells, list) and len(cells) <= FEW_ROWS and set(map(type, cells)) == {str}:
        order, doubt = _date_order(table, name, cells, usual)
        days = [dates.read_date(cell, order or "dmy") for cell in cells]
        if all(day == day for day in days):
            return Reading(np.array(days), _NO_ROWS, order, doubt)
    series = table.series(name)
    if series.dtype.is_temporal():
        return Reading(series.cast(pl.Datetime("us")).dt.epoch("us").to_numpy() / 86_400e6)
    if table.part:
        return _as_in_the_whole(table.part, table.options, read_days, name, usual)
    distinct, places = each_once(as_texts(series).fill_null(""))
    texts = missing.without_markers(distinct, table.options)
    order, doubt = _date_order(table, name, days_of(texts), usual)
    values, present = dates.read_dates(texts, order or "dmy"), texts.is_not_null().to_numpy()
    if len(rest := np.flatnonzero(np.isnan(values) & present)):
        values[rest] = dates.from_numbers(numbers.read_plain(texts.gather(rest), ".").to_numpy())
    unread = np.flatnonzero((np.isnan(values) & present).take(places))
    return Reading(values.take(places), unread, order, doubt)


def each_once(cells: pl.Series) -> tuple[pl.Series, Array]:
    """The cells without repeats, and each row's place among them.

    They are told apart by 64-bit hashes, on which two of a million agree once in 30 million tables.
    """
    firsts, places = first_seen(cells.hash().to_numpy())
    return cells[firsts], places


def days_of(texts: pl.Series) -> pl.Series:
    return texts.str.extract(r"^(\S+)").drop_nulls().unique().sort()


def _date_order(
    table: Table, name: str, texts: Any, usual: DateOrder | None
) -> tuple[DateOrder | None, str | None]:
    if table.options.date_order:
        return table.options.date_order, None
    order, example = dates.order_shown(texts)
    order = table.evidence.get("date_orders", {}).get(name, order)
    if order or usual or example is None:
        return order or usual, None
    order = dates.order_shown(_first_texts(table).drop_nulls().unique())[0]
    if order:
        return order, None
    # No country writes both a decimal comma and the month first.
    return "dmy" if decimal_shown(table) == "," else None, example


def read_texts(table: Table, name: str) -> pl.Series:
    """Stripped text, with null where it is missing."""
    texts = as_texts(table.series(name)).str.strip_chars()
    markers = missing.ANYWHERE - {"?"} | missing.stated(table.options)
    marked = texts.is_in([*markers, *map(str.upper, markers), "NaN", "NaT", "Null"])
    return texts.set(marked.fill_null(False), None) if marked.any() else texts


def read_ids(table: Table, name: str) -> Cells:
    """Whole numbers where the table has numbers, or else text with its leading zeros."""
    cells = table.columns[name]
    if isinstance(cells, list) and len(cells) == 1 and _is_plain_id(cells[0]):
        return cells
    series = table.series(name)
    if series.dtype.is_integer():
        return series
    if series.dtype.is_float() and ((series % 1 == 0) & (series.abs() < 2**53)).all():
        return series.cast(pl.Int64)
    texts = as_texts(series).str.strip_chars()
    if texts.str.contains(".0", literal=True).any():
        texts = texts.str.replace(r"^(\d+)\.0+$", "${1}")
    return texts.set((texts == "").fill_null(False), None)


def _is_plain_id(cell: Any) -> bool:
    if type(cell) is str:
        return cell != "" and cell == cell.strip() and ".0" not in cell
    return type(cell) is int and abs(cell) < 2**63


def cell_at(table: Table, name: str, row: int) -> str:
    return quoted(as_text(table.columns[name][int(row)]))


def too_large(table: Table, name: str, row: int) -> str:
    return (
        f"In {quoted(name)}, row {table.number(row)} holds {cell_at(table, name, row)}, which is "
        f"infinite or too large: the limit is {LARGEST:g}. Send null for a missing value, or "
        "rescale the column."
    )
