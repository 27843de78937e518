"""The columns that a plan reads, and how each becomes numbers in any table that has it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from core.arrays import Array, Floats
from core.errors import InvalidError, Notice, counted, listed, quoted
from core.kernels.encoding import UNSEEN
from core.kernels.pool import run_blocks
from core.plain import Plain, require
from core.preprocessing.ngrams import BLOCK_TEXTS, TEXT_WORK
from core.preprocessing.text import TextEncoder
from core.preprocessing.vocabulary import Vocabulary
from core.tables import cells
from core.tables.cells import Reading
from core.tables.dates import ambiguous_date
from core.tables.levels import BLANK, TICKED, UNTICKED, distinct_cells, is_missing_level
from core.tables.names import category_key
from core.tables.table import DateOrder, Decimal, Table, as_text
from core.tables.vectors import read_vectors

_CODE = re.compile(r"0*([0-9]+)(?:,0{1,2})?")
Inputs = list[Any]
"""One sequence of numbers for each input of the plan, with NaN or None for a missing one."""


@dataclass(slots=True)
class Findings:
    """What came up while new rows were read."""

    skip_errors: bool = False
    notices: list[Notice] = field(default_factory=list)
    errors: dict[int, InvalidError] = field(default_factory=dict)
    lenient: bool = False
    """For rows that are being fitted, or were, in which any unreadable cell counts as missing."""

    def refuse(self, rows: Array, code: str, explain: Callable[[int], str]) -> None:
        for row in rows.tolist():
            error = InvalidError(code, explain(row))
            if not self.skip_errors:
                raise error
            self.errors.setdefault(row, error)

    def checked(
        self, table: Table, header: str, reading: Reading, kind: str, blanks: list[str]
    ) -> Floats:
        def unreadable(row: int) -> str:
            detail = f"In {quoted(header)}, row {table.number(row)} holds"
            detail += f" {cells.cell_at(table, header, row)}, which is not a {kind}."
            return f"{detail} Send a {kind}, or null if it is unknown."

        if len(reading.unread) and not self.lenient:
            known, column = set(blanks), table.columns[header]
            fresh = [row for row in reading.unread.tolist() if as_text(column[row]) not in known]
            self.refuse(np.array(fresh), "invalid_value", unreadable)
        return reading.values


class _OneColumn(Plain):
    name: str

    @property
    def names(self) -> list[str]:
        return [self.name]


class NumberSource(_OneColumn):
    kind: Literal["number"] = "number"
    decimal: Decimal | None = None
    blanks: list[str] = []
    """The words that counted as missing at fit, and so do at predict."""
    missing_code: float | None = None
    unit: str | None = None

    @property
    def width(self) -> int:
        return 1

    def read(self, table: Table, headers: dict[str, str], findings: Findings) -> Inputs:
        header = headers[self.name]
        column = table.columns[header]
        if cells.are_plain_numbers(column) and not (table.options.missing or self.missing_code):
            return [column]
        reading = cells.read_numbers(table, header, self.decimal, self.unit)
        if reading.doubt:
            message = f"In {quoted(header)}, {quoted(reading.doubt)} was read with"
            message += f" '{reading.convention}' as the decimal mark; `read.decimal` changes that."
            findings.notices.append(Notice(code="ambiguous_number", message=message))
        values = findings.checked(table, header, reading, "number", self.blanks)
        return [np.where(values == self.missing_code, nan, values) if self.missing_code else values]


class DateSource(_OneColumn):
    kind: Literal["date"] = "date"
    order: DateOrder | None = None
    as_of: float
    blanks: list[str] = []

    @property
    def width(self) -> int:
        return 1

    def read(self, table: Table, headers: dict[str, str], findings: Findings) -> Inputs:
        header = headers[self.name]
        reading = cells.read_days(table, header, self.order)
        if reading.doubt and not reading.convention:
            raise ambiguous_date(header, reading.doubt)
        if self.order and reading.convention != self.order and not table.options.date_order:
            message = (
                f"The dates in {quoted(header)} are `{reading.convention}`, and at fit they were"
            )
            message += f" `{self.order}`. Set `read.date_order` to be sure of the reading."
            findings.notices.append(Notice(code="ambiguous_date", message=message))
        return [self.as_of - findings.checked(table, header, reading, "date", self.blanks)]


class CategorySource(_OneColumn):
    kind: Literal["category"] = "category"
    keys: list[str]
    """Most frequent first. Those from `slots - 1` on share the last slot."""
    slots: int

    @model_validator(mode="after")
    def _check(self) -> "CategorySource":
        require(1 <= self.slots <= len(self.keys), "a category's slots do not match its levels")
        return self

    @property
    def width(self) -> int:
        return 1

    @cached_property
    def slot_of(self) -> dict[str, int]:
        """By key. A code that was written as 001 or 1,0 is also found as 1, and a tick as yes."""
        slots = {key: min(code, self.slots - 1) for code, key in enumerate(self.keys)}
        if BLANK in slots:
            answers = dict.fromkeys(sorted(TICKED), 0)
            return answers | dict.fromkeys(sorted(UNTICKED), slots[BLANK]) | slots
        return {code[1]: slots[key] for key in slots if (code := _CODE.fullmatch(key))} | slots

    def read(self, table: Table, headers: dict[str, str], findings: Findings) -> Inputs:
        header = headers[self.name]
        column, places = table.columns[header], None
        if not isinstance(column, list) or len(column) > cells.FEW_ROWS:
            column, places = distinct_cells(table, header)
        slots = [self._slot(cell, table) for cell in column]
        if UNSEEN in slots:
            unseen = dict.fromkeys(
                as_text(c) for c, s in zip(column, slots, strict=True) if s == UNSEEN
            )
            message = (
                f"{quoted(header)} has {counted(len(unseen), 'level')} that the fit did not see:"
            )
            message += f" {listed(unseen)}. They count as neutral."
            findings.notices.append(Notice(code="unseen_category", message=message))
        return [slots if places is None else np.array(slots, np.float64)[places]]

    def _slot(self, cell: Any, table: Table) -> float:
        text = as_text(cell)
        blank = self.slot_of.get(BLANK, nan)
        if text is None:
            return blank
        slot = self.slot_of.get(category_key(text))
        if slot is not None and not table.options.missing:
            return slot
        return blank if is_missing_level(text, table) else UNSEEN if slot is None else slot


class PlaceSource(Plain):
    kind: Literal["place"] = "place"
    latitude: NumberSource
    longitude: NumberSource

    @property
    def names(self) -> list[str]:
        return [self.latitude.name, self.longitude.name]

    @property
    def width(self) -> int:
        return 3

    def read(self, table: Table, headers: dict[str, str], findings: Findings) -> Inputs:
        north, east = (
            np.asarray(part.read(table, headers, findings)[0], np.float64)
            for part in (self.latitude, self.longitude)
        )
        off = (np.abs(north) > 90) | (east < -180) | (east > 360)

        def off_the_globe(row: int) -> str:
            detail = f"In {listed(self.names)}, row {table.number(row)} holds"
            detail += f" {north[row]:g}, {east[row]:g}."
            return f"{detail} Send degrees, with a latitude from -90 to 90."

        findings.refuse(np.flatnonzero(off), "invalid_value", off_the_globe)
        return list(on_the_sphere(np.where(off, nan, north), np.where(off, nan, east)))


def on_the_sphere(latitudes: Floats, longitudes: Floats) -> Floats:
    """(3, rows) unit vectors, all NaN where either coordinate is missing."""
    north, east = np.radians(latitudes + 0 * longitudes), np.radians(longitudes)
    return np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


class VectorSource(_OneColumn):
    kind: Literal["vector"] = "vector"
    width: int = Field(ge=1)

    def read(self, table: Table, headers: dict[str, str], findings: Findings) -> Inputs:
        return list(read_vectors(table, headers[self.name], self.width).T)


class TextSource(_OneColumn):
    kind: Literal["text"] = "text"
    encoder: TextEncoder
    vocabulary: Vocabulary | None = None
    """With it, texts are compared as sparse rows, and the encoder serves only to describe them."""

    @property
    def width(self) -> int:
        return self.encoder.width

    def read(self, table: Table, headers: dict[str, str], findings: Findings) -> Inputs:
        return self.inputs(cells.read_texts(table, headers[self.name]))

    def inputs(self, texts: pl.Series) -> Inputs:
        """A text that is empty, or has nothing that it could be compared by, is missing."""
        inputs, blank = np.empty((self.width, len(texts))), texts.is_null().to_numpy()

        def one_block(start: int, stop: int) -> None:
            vectors = self.encoder.vectors(texts[start:stop].fill_null("").to_list())
            unknown = False if self.vocabulary else ~vectors.any(axis=1)
            vectors[blank[start:stop] | unknown] = nan
            inputs[:, start:stop] = vectors.T

        run_blocks(one_block, len(texts), TEXT_WORK, BLOCK_TEXTS)
        return list(inputs)


AnySource = NumberSource | DateSource | CategorySource | PlaceSource | VectorSource | TextSource
Source = Annotated[AnySource, Field(discriminator="kind")]
