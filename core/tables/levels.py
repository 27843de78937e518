"""A column's cells as the levels of a category."""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from core.arrays import Array, Labels
from core.tables import missing
from core.tables.cells import as_texts, each_once
from core.tables.names import category_key
from core.tables.table import SHORT_COLUMN, Table, as_text, remembered

BLANK = ""
TICKED, UNTICKED = frozenset({"yes", "1"}), frozenset({"no", "0"})


class Levels(NamedTuple):
    """A category's levels, most frequent first."""

    codes: Labels
    """-1 where the cell is missing."""
    keys: list[str]
    labels: list[Any]
    counts: list[int]

    def as_ticks(self, mark: str | None = None) -> "Levels":
        """For a box that is ticked or left blank, where blank is an answer too.

        A yes takes the key of the fit's own `mark`.
        """
        marks = [code for code, key in enumerate(self.keys) if key not in UNTICKED]
        recoded = np.full(len(self.keys) + 1, len(marks), np.int32)
        recoded[marks] = range(len(marks))
        keys, counts = [self.keys[code] for code in marks], [self.counts[code] for code in marks]
        if mark is not None and len(keys) == 1 and keys[0] in TICKED:
            keys = [mark]
        labels = ["yes"] if len(marks) == 1 else [self.labels[code] for code in marks]
        blank = len(self.codes) - sum(counts)
        return Levels(recoded[self.codes], [*keys, BLANK], [*labels, "no"], [*counts, blank])


@remembered
def distinct_cells(table: Table, name: str) -> tuple[list[Any], Array]:
    """The distinct cells in order, after a null, and each row's place in that list."""
    series = table.series(name)
    series = series if series.dtype.is_numeric() or series.dtype == pl.Boolean else as_texts(series)
    if series.dtype == pl.String and len(series) <= SHORT_COLUMN:
        texts = series.to_list()
        place_of = {text: at for at, text in enumerate([None, *sorted({*texts} - {None})])}
        return list(place_of), np.array([place_of[text] for text in texts], np.int64)
    distinct, places = each_once(series)
    order, nulls = distinct.arg_sort(), distinct.null_count()
    ranks = np.argsort(order.to_numpy()) + 1 - nulls
    return [None, *distinct[order].to_list()[nulls:]], ranks.take(places)


def is_missing_level(text: str | None, table: Table) -> bool:
    marker = (text or "").strip().lower()
    return marker in missing.ANYWHERE or marker in missing.stated(table.options)


def _are_place_codes(levels: list[str]) -> bool:
    """Among codes of regions or countries, NA is North America or Namibia."""
    countries = len(set(levels) - {"NO"}) > 1 and all(
        re.fullmatch("[A-Z]{2}", level) for level in levels
    )
    return countries or not {"EU", "EMEA", "APAC", "LATAM", "ASIA"}.isdisjoint(levels)


def read_levels(table: Table, name: str) -> Levels:
    cells, places = distinct_cells(table, name)
    counts = np.bincount(places, minlength=len(cells))
    texts = [(as_text(cell) or "").strip() for cell in cells]
    absent = {text for text in texts if is_missing_level(text, table)}
    if _are_place_codes([text for text in texts if text not in absent]):
        absent -= {"NA"} - set(table.options.missing)
    keys = [None if text in absent else category_key(text) for text in texts]
    totals: dict[str, int] = {}
    labels: dict[str, Any] = {}
    for place in np.argsort(-counts, kind="stable").tolist():
        if (key := keys[place]) is not None:
            totals[key] = totals.get(key, 0) + int(counts[place])
            labels.setdefault(key, cells[place] if isinstance(cells[place], bool) else texts[place])
    ranked = sorted(totals, key=lambda key: (-totals[key], key))
    code_of = {key: code for code, key in enumerate(ranked)}
    codes = np.array([-1 if key is None else code_of[key] for key in keys], np.int32)[places]
    return Levels(codes, ranked, [labels[key] for key in ranked], [totals[key] for key in ranked])
