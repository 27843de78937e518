"""A column of a known type: its values, and what is wrong or doubtful in them."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from core.arrays import Floats
from core.errors import InvalidError, Notice, counted, quoted
from core.kernels.columns import Extent, extent_of
from core.kernels.encoding import LARGEST
from core.tables import cells
from core.tables.cells import Reading
from core.tables.dates import ambiguous_date, as_iso
from core.tables.kinds import ColumnType
from core.tables.levels import Levels, read_levels
from core.tables.table import Table, as_text
from core.tables.vectors import read_vectors

SAMPLE_NUMBERS = 4000
_MOST_BLANKS = 1000


@dataclass
class Column:
    name: str
    type: ColumnType
    reading: Reading = field(default_factory=lambda: Reading(np.empty(0)))
    """Numbers, days or vectors. A category or id that was written in numbers has them too."""
    levels: Levels | None = None
    texts: pl.Series | None = None
    why: str | None = None
    """The sign by which it was taken for an id."""
    blanks: list[str] = field(default_factory=list)
    """The commonest cells that could not be read."""
    missing_code: float | None = None
    """A number that stood for "not measured", and is now NaN."""

    def without_code(self, code: float) -> "Column":
        values = np.where(self.values == code, np.nan, self.values)
        return replace(self, reading=self.reading._replace(values=values), missing_code=code)

    @property
    def values(self) -> Floats:
        return self.reading.values

    @cached_property
    def extent(self) -> Extent:
        return extent_of(self.values)

    @cached_property
    def sample(self) -> Floats:
        """Some of the values that are present, in rising order."""
        some = self.values
        if len(some) >= 2 * SAMPLE_NUMBERS:
            some = some[cells.sample_rows(len(some), SAMPLE_NUMBERS)]
            some = some if 4 * np.isfinite(some).sum() >= len(some) else self.values
        ordered = np.sort(some, axis=None)
        return ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]

    @cached_property
    def absent(self) -> int:
        if self.levels is not None:
            return len(self.levels.codes) - sum(self.levels.counts)
        if self.texts is not None:
            return self.texts.null_count()
        if self.type == "vector":
            return int(np.isnan(self.values).any(axis=1).sum())
        return len(self.values) - self.extent.count

    def value_at(self, row: int) -> Any:
        if self.levels is not None:
            return self.levels.labels[code] if (code := self.levels.codes[row]) >= 0 else None
        if self.texts is not None:
            return self.texts[row]
        if np.isnan(self.values[row]).any():
            return None
        return as_iso(self.values[row]) if self.type == "date" else self.values[row].tolist()

    @property
    def constant(self) -> bool:
        if self.levels is not None:
            return len(self.levels.keys) < 2
        if self.texts is not None:
            present = self.texts.drop_nulls()
            return present.head(cells.FEW_ROWS).n_unique() < 2 and present.n_unique() < 2
        if self.type == "vector":
            return bool((np.fmin.reduce(self.values) == np.fmax.reduce(self.values)).all())
        return self.extent.least >= self.extent.most


def as_type(table: Table, name: str, kind: ColumnType) -> Column:
    if kind == "category":
        return Column(name, kind, levels=read_levels(table, name))
    if kind in ("text", "id"):
        return Column(name, kind, texts=cells.read_texts(table, name))
    if kind == "vector":
        return Column(name, kind, Reading(read_vectors(table, name)))
    reading = (cells.read_days if kind == "date" else cells.read_numbers)(table, name)
    unread = (
        Counter(map(as_text, table.series(name).gather(reading.unread).to_list()))
        if len(reading.unread)
        else Counter()
    )
    return Column(
        name, kind, reading, blanks=[str(text) for text, _ in unread.most_common(_MOST_BLANKS)]
    )


def on_the_globe(extent: Extent, kind: ColumnType | None) -> bool:
    low, high = (-90, 90) if kind == "latitude" else (-180, 360)
    return low <= extent.least and extent.most <= high


def check_values(table: Table, column: Column) -> None:
    """Refuse values that no model could be built on."""
    if column.type in ("id", "text") or not len(column.values):
        return
    if max(-column.extent.least, column.extent.most) > LARGEST:
        row = int(np.argwhere(np.abs(column.values) > LARGEST)[0, 0])
        raise InvalidError("value_too_large", cells.too_large(table, column.name, row))
    if column.type in ("latitude", "longitude") and not on_the_globe(column.extent, column.type):
        detail = (
            f"{quoted(column.name)} runs from {column.extent.least:g} to {column.extent.most:g}"
        )
        raise InvalidError("invalid_value", f"{detail}, so it is no {column.type}. Send degrees.")


def reading_notices(table: Table, column: Column) -> list[Notice]:
    """What was assumed or passed over in reading the column."""
    name, (_, unread, convention, doubt, _) = quoted(column.name), column.reading
    notices = []
    if len(unread) and column.type != "id":
        kind = "date" if column.type == "date" else "number"
        first = f"{cells.cell_at(table, column.name, unread[0])} in row {table.number(unread[0])}"
        message = f"{name} has {counted(len(unread), 'cell')} with no {kind}, such as {first}."
        notices.append(Notice(code="unreadable_cells", message=f"{message} They count as missing."))
    if doubt and column.type == "date":
        read = "The decimal commas suggest day first." if convention else "It is not used."
        message = f"In {name}, {quoted(doubt)} could be day or month first. {read}"
        remedy = "Set `read.date_order` to `dmy` or `mdy`."
        notices.append(Notice(code="ambiguous_date", message=f"{message} {remedy}"))
    elif doubt and column.type != "id":
        message = f"In {name}, the mark in {quoted(doubt)} could set off decimals or thousands."
        remedy = (
            f"It was read with '{convention}' as the decimal mark; `read.decimal` changes that."
        )
        notices.append(Notice(code="ambiguous_number", message=f"{message} {remedy}"))
    return notices


def require_date_order(column: Column) -> None:
    """Refuse dates that could be read two ways, where the answer rests on them."""
    if column.type == "date" and column.reading.doubt and not column.reading.convention:
        raise ambiguous_date(column.name, column.reading.doubt)
