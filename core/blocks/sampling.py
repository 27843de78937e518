"""A sample from which the same choices follow as from the whole table.

It has rows from every stretch of the table, among them the very ones that an in-memory fit looks
at. Witnesses join them: rows with a column's extremes, its gaps and its rare levels.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from core.arrays import Array, Floats, Mask
from core.blocks.base import Blocks
from core.budget import reserve_for_table
from core.errors import Notice
from core.tables.cells import sample_rows
from core.tables.columns import SAMPLE_NUMBERS
from core.tables.inference import infer
from core.tables.kinds import ROW_NUMBERS
from core.tables.pieces import joined
from core.tables.table import Table

_SAMPLE_CELLS = 1 << 22
_FEWEST_PER_STRETCH, _MOST_PER_STRETCH = 4, 32
MOST_SAMPLED_ROWS = _MOST_PER_STRETCH * SAMPLE_NUMBERS
_COUNTING = ("imputed", "dropped_rows", "unreadable_cells")
# Two wild values are strays and a third makes them a group, so three of each end tell which.
_EXTREMES = 3
_LOOKED_AT, _FEW_LEVELS, _MOST_LEVELS = 1000, 200, 1000


class Sample(NamedTuple):
    table: Table
    """Its `places` are the rows' places in the whole table."""
    drawn: Mask
    """False for a witness."""
    stands_for: Floats
    """The number of the table's rows behind each of these."""


def draw_sample(blocks: Blocks, witnessed: bool = True) -> Sample:
    first, total = blocks.first(), sum(blocks.sizes)
    wanted = _drawn_rows(total, len(first.columns))
    reserve_for_table(len(wanted), len(first.columns))
    parts, witnesses = [], []
    for part, seen in blocks.map(partial(_from_block, np.sort(wanted), witnessed)):
        parts.append(part)
        witnesses += seen
    places = np.concatenate([np.asarray(part.places) for part in parts + witnesses])
    table = replace(joined(parts + witnesses), places=places)
    picks, drawn = np.argsort(np.argsort(wanted)), np.ones(len(wanted), np.bool_)
    if witnesses:
        rows = _witnesses(table.rows(slice(len(wanted), None)), _EXTREMES) + len(wanted)
        rows = rows[~np.isin(places[rows], wanted)]
        free = np.setdiff1d(np.arange(len(wanted)), sample_rows(len(wanted), SAMPLE_NUMBERS))
        rows = rows[: len(free) // 2]
        seats = free[np.linspace(0, len(free) - 1, len(rows)).astype(np.intp)]
        picks[seats], drawn[seats] = rows, False
    table = table.rows(picks)
    table.evidence = {"row_numbers": _numbering_columns(first)}
    share = (total - np.count_nonzero(~drawn)) / np.count_nonzero(drawn)
    return Sample(table, drawn, np.where(drawn, share, 1.0))


def sampled_notice(rows: int, total: int) -> Notice:
    message = f"This comes from a sample of {rows:,} of the {total:,} rows."
    return Notice(code="sampled", message=message)


def of_the_sample(notices: list[Notice], rows: int) -> list[Notice]:
    """Those that count cells say where they counted."""
    return [
        Notice(code=notice.code, message=f"In a sample of {rows:,} rows: {notice.message}")
        if notice.code in _COUNTING
        else notice
        for notice in notices
    ]


def _drawn_rows(total: int, columns: int) -> Array:
    looked_at = sample_rows(total, SAMPLE_NUMBERS)
    each = int(
        np.clip(_SAMPLE_CELLS // (columns * SAMPLE_NUMBERS), _FEWEST_PER_STRETCH, _MOST_PER_STRETCH)
    )
    size = each * len(looked_at)
    if total < 2 * size:
        return np.arange(total)
    bounds = np.arange(size + 1) * total // size
    rows = np.random.default_rng(0).integers(bounds[:-1], bounds[1:])
    # Each row that is looked at replaces its own stretch's, and then moves to where it is sought.
    found = np.searchsorted(bounds, looked_at, "right") - 1
    rows[found] = looked_at
    seats = sample_rows(size, SAMPLE_NUMBERS)[: len(found)]
    order = np.empty(size, np.intp)
    order[seats] = found[: len(seats)]
    order[np.setdiff1d(np.arange(size), seats)] = np.setdiff1d(np.arange(size), order[seats])
    return rows[order]


def _from_block(wanted: Array, witnessed: bool, block: Table) -> tuple[Table, list[Table]]:
    start = block.number(0) - 1
    low, high = np.searchsorted(wanted, [start, start + block.n_rows])
    seen = [block.rows(_witnesses(block, 1))] if witnessed else []
    return block.rows(wanted[low:high] - start), seen


def _witnesses(table: Table, extremes: int) -> Array:
    rows: list[int] = [0]
    for cells in map(table.series, table.columns):
        if cells.has_nulls():
            rows += cells.is_null().arg_true().head(1).to_list()
        if cells.dtype.is_nested() or not cells.count():
            continue
        measures = [cells]
        if cells.dtype == pl.String:  # It may hold numbers or dates, written in any way.
            measures += [cells.cast(pl.Float64, strict=False), cells.str.len_bytes()]
        for measure in measures:
            rows += _ends(measure.fill_nan(None) if measure.dtype.is_float() else measure, extremes)
        could_be_levels = not cells.dtype.is_float() or (cells.head(_LOOKED_AT) % 1 == 0).all()
        if could_be_levels and cells.head(_LOOKED_AT).n_unique() <= _FEW_LEVELS:
            rows += cells.arg_unique().head(_MOST_LEVELS).to_list()
    return np.unique(rows)


def _ends(cells: pl.Series, count: int) -> list[int]:
    if count == 1:
        return [row for row in (cells.arg_min(), cells.arg_max()) if row is not None]
    order = cells.arg_sort(nulls_last=True).head(cells.count())
    return [*order.head(count), *order.tail(count)]


def _numbering_columns(first: Table) -> set[str]:
    """Only consecutive rows show that a column counts them."""
    head = first.rows(slice(_LOOKED_AT))
    return {name for name in head.columns if infer(head, name, False, False).why == ROW_NUMBERS}
