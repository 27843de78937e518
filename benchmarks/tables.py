"""What it costs to read a clean file with every check on."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.measure import Row, duration, timed
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.tables.reader import read_table


def _frames(rows: int) -> Iterator[tuple[str, pl.DataFrame]]:
    random = np.random.default_rng(0)
    names = [f"measure_{letter}" for letter in "abcdefghijklmnop"]
    decimals = pl.DataFrame(random.normal(50, 20, (rows, 16)).round(4), names)
    yield "decimals", decimals
    yield "whole numbers", pl.DataFrame(random.integers(0, 10_000, (rows, 16)), names)
    words = pl.Series(["North", "South", "East", "West"])
    yield (
        "12 decimals, an id, 3 categories",
        decimals[:, :12].with_columns(
            customer_id=pl.format("C{}", pl.int_range(rows)),
            **{
                name: words.gather(random.integers(4, size=rows))
                for name in ("home", "work", "shop")
            },
        ),
    )


def _typed(content: bytes) -> None:
    survey(read_table(content), ColumnOptions())


def reading() -> Iterator[Row]:
    for name, frame in _frames(1_000_000):
        content = frame.write_csv().encode()
        bare, read, typed = (
            timed(partial(work, content), budget=2).seconds
            for work in (pl.read_csv, read_table, _typed)
        )
        yield {
            "1M x 16 CSV": name,
            "`polars.read_csv`": duration(bare),
            "Covey reads": f"{duration(read)}, {read / bare:.2f}x",
            "and types and sums each column": f"{duration(typed)}, {typed / bare:.2f}x",
        }
