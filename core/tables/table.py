"""A table as it was sent: named columns of cells that have no type yet."""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np
import polars as pl
from pydantic import Field, StrictInt
from pydantic_core import to_json

from core.arrays import Array, Mask
from core.budget import reserve_for_table
from core.errors import InvalidError, Notice, TooLargeError, listed, quoted, suggestion
from core.kernels.pool import run_each
from core.plain import DigitsAsInt, OneOrMore, Options
from core.tables.names import header_key

Cells = list[Any] | pl.Series
"""JSON stays in lists, because for one row any polars call costs more than the prediction."""
Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Given = ParamSpec("Given")
Read = TypeVar("Read")

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 100_000_000, 20_000, 500_000_000
NUMBER_TYPES = frozenset({int, float, type(None)})
_SHARED = (pl.Float64, pl.Int64)
_THREE_DECIMALS = re.compile(r"-?\d{1,3}\.\d{3}")


class ReadOptions(Options):
    """Overrides for what is otherwise detected."""

    encoding: str | None = Field(None, description="Any Python codec, such as `cp1250`.")
    delimiter: str | None = Field(None, description="One character, or `tab`.")
    decimal: Decimal | None = None
    header: Annotated[Annotated[StrictInt, Field(ge=0, le=10**6)] | bool | None, DigitsAsInt] = (
        Field(None, description="The header's line, counted from 1, or `false` for none.")
    )
    sheet: str | Annotated[StrictInt, Field(ge=1, le=10**6)] | None = Field(
        None, description="A name, or a position from 1."
    )
    date_order: DateOrder | None = None
    missing: Annotated[list[str | float], OneOrMore] = Field(
        [], description="More values that mean a missing cell, such as -999."
    )


class Expecting(ReadOptions):
    """For a file that is sent to a model, with what the fit knew of its own."""

    names: list[str]
    had_header: bool
    usual_sheet: str | None
    usual_encoding: str | None = None
    verbatim: list[str] = []
    """The columns that go back to the caller as they were written."""


class Continuing(ReadOptions):
    """For a later piece of a file, where no title, units or total can stand above the rows."""

    body_start: int
    verbatim: list[str] = []


SHORT_COLUMN = 1000
"""Up to this many cells, Python is done before polars has planned its work."""
EVERY_COLUMN = "*"
DETECT = ReadOptions()
# A plain default would be copied for every request.
READ_FIELD: ReadOptions = Field(default_factory=lambda: DETECT)


@dataclass(slots=True)
class Table:
    columns: dict[str, Cells]
    n_rows: int
    named: bool = True
    """False where the rows carried no names, and the columns are `x0`, `x1` and so on."""
    options: ReadOptions = DETECT
    detected: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    evidence: dict[str, Any] = field(default_factory=dict)
    """What all the columns together show of the file's conventions, once it was needed."""
    places: range | Array | None = None
    """For part of a larger table: where each of these rows is in that."""
    part: "Part | None" = None
    readings: dict[Any, Any] | None = None
    """With it, each column is read only once."""

    def remembering(self) -> "Table":
        return self if self.readings is not None else replace(self, readings={})

    def number(self, row: int) -> int:
        """A row as messages count it: in the whole table, from 1."""
        return int(row if self.places is None else self.places[row]) + 1

    def rows(self, rows: Array | slice) -> "Table":
        """By their numbers from 0. `subset` takes a mask."""
        # polars would convert an array again for each column.
        index = rows if isinstance(rows, slice) else pl.Series(rows, dtype=pl.get_index_type())
        columns: dict[str, Cells] = {name: self.series(name)[index] for name in self.columns}
        places: Any = range(self.n_rows) if self.places is None else self.places
        is_listed = isinstance(places, range) and not isinstance(rows, slice)
        chosen = rows + places.start if is_listed else places[rows]
        return replace(
            self, columns=columns, n_rows=len(chosen), places=chosen, part=None, readings=None
        )

    def parts(self, size: int) -> Iterator["Table"]:
        """Runs of `size` rows, whose numbers and dates read as they do in the whole."""
        typed = replace(self, columns={name: self.series(name) for name in self.columns})
        whole = self.remembering()
        for start in range(0, self.n_rows, size):
            rows = slice(start, start + size)
            yield replace(typed.rows(rows), part=Part(whole, rows))

    def find(self, name: str) -> str | None:
        """The header that is `name`, or differs from it only in case, spacing or Unicode form."""
        if name in self.columns:
            return name
        key = header_key(name)
        matches = [header for header in self.columns if header_key(header) == key]
        if len(matches) > 1:
            detail = f"{quoted(name)} could be any of the columns {listed(matches)}. Rename them."
            raise InvalidError("duplicate_column", detail)
        return matches[0] if matches else None

    def require(self, name: str, option: str) -> str:
        found = self.find(name)
        if found is None:
            detail = f"`{option}` names the column {quoted(name)}, which the table lacks."
            raise InvalidError("unknown_column", f"{detail} {suggestion(name, self.columns)}")
        return found

    def series(self, name: str) -> pl.Series:
        cells = self.columns[name]
        return cells if isinstance(cells, pl.Series) else as_series(cells)

    def compact(self) -> None:
        """Hold each column as one Arrow array, whose memory numpy can share."""

        def join(name: str) -> None:
            series = self.series(name)
            if series.n_chunks() > 1 and series.dtype in _SHARED and not series.has_nulls():
                # numpy's memory comes in huge pages, and polars's with a fault for every 4 kB.
                chunks = [chunk.to_numpy() for chunk in series.get_chunks()]
                series = pl.Series(series.name, np.concatenate(chunks))
            self.columns[name] = series.rechunk()

        run_each(join, list(self.columns), 16 * self.n_rows * len(self.columns))

    def subset(self, rows: Mask) -> "Table":
        return self.rows(np.flatnonzero(rows))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: self.series(name) for name in self.columns})


class Part(NamedTuple):
    whole: Table
    rows: slice


def remembered(
    read: Callable[Concatenate[Table, Given], Read],
) -> Callable[Concatenate[Table, Given], Read]:
    """A table that is `remembering` keeps what this gives, so no caller may change that."""

    def once(table: Table, /, *column: Given.args, **named: Given.kwargs) -> Read:
        if table.readings is None:
            return read(table, *column, **named)
        stated = table.options
        key = (read, column, *named.items(), stated.decimal, stated.date_order, *stated.missing)
        if key not in table.readings:
            table.readings[key] = read(table, *column, **named)
        return cast(Read, table.readings[key])

    return once


def table_of(names: Sequence[str] | None, columns: Sequence[Cells], source: str) -> Table:
    n_rows = len(columns[0]) if columns else 0
    check_size(n_rows, len(columns))
    headers = [f"x{place}" for place in range(len(columns))] if names is None else names
    by_name = dict(zip(headers, columns, strict=True))
    if len(by_name) < len(columns):
        repeated = listed(name for name, count in Counter(headers).items() if count > 1)
        detail = f"More than one column is named {repeated}. Give each column its own name."
        raise InvalidError("duplicate_column", detail)
    return Table(by_name, n_rows, names is not None, detected={"format": source})


def check_size(rows: int, columns: int) -> None:
    check_limits(rows, columns)
    reserve_for_table(rows, columns)


def check_limits(rows: int, columns: int, times: int = 1) -> None:
    check_width(columns)
    most_rows, most_cells = times * MAX_ROWS, times * MAX_CELLS
    if rows > most_rows or rows * columns > most_cells:
        detail = f"The table has {rows:,} rows of {columns:,} columns, and the limits are"
        detail += f" {most_rows:,} rows and {most_cells:,} cells. Send it to /datasets in parts."
        raise TooLargeError("too_many_rows", detail)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        detail = f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}."
        raise TooLargeError("too_many_columns", f"{detail} Send fewer, or use a vector column.")


def as_series(cells: Sequence[Any]) -> pl.Series:
    """Python values as one column: of their own type if they share one, or else as text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int} and all(abs(end) < 2**63 for end in _ends(cells)):
        return pl.Series(cells, dtype=pl.Int64)
    if float in kinds and kinds <= NUMBER_TYPES and all(abs(end) < 2**63 for end in _ends(cells)):
        return pl.Series(np.array(cells, np.float64), nan_to_null=True)
    if kinds == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if kinds == {list} and all(NUMBER_TYPES.issuperset(map(type, cell)) for cell in cells if cell):
        return pl.Series(cells, dtype=pl.List(pl.Float64), strict=False)
    return pl.Series(cells if kinds == {str} else list(map(as_text, cells)), dtype=pl.String)


def _ends(cells: Iterable[Any]) -> tuple[int, ...]:
    whole = [cell for cell in cells if type(cell) is int]
    return (min(whole), max(whole)) if whole else ()


def as_text(cell: Any) -> str | None:
    """A typed cell in a spelling that reads back as the same value under any convention."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        if cell != cell:
            return None
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else repr(cell)
        return text + "0" if _THREE_DECIMALS.fullmatch(text) else text
    if isinstance(cell, datetime.timedelta):
        return as_text(cell / datetime.timedelta(days=1))
    if isinstance(cell, list | dict):
        return to_json(cell, inf_nan_mode="null", fallback=str).decode()
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
