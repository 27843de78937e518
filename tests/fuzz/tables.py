"""What must hold for any bytes that are sent as a table."""

import io
import json
from contextlib import suppress

from core.errors import CoveyError
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.tables.pieces import Pieces, joined
from core.tables.reader import read_table
from core.tables.table import DETECT

PIECE_BYTES = 128
CELLS = [
    ["1", "-2", "3.5", "0", "1e5", "1e-320", "1e150", "007", "+4", ".5", "9" * 19, "9" * 40],
    ["1,5", "1.234,5", "1,234", "$5", "(3)", "5%", "4 €", "1 000", "1'000", "5-", "٣", "²"],
    ["2024-01-31", "31/01/2024", "1/2/24", "0000-00-00", "9999-12-31", "2024-02-30", "3 Mar 2021"],
    ["2024-01-31T23:59:60Z", "2024-01-31 10:00+25:00", "2024-01-31T10:00:00.123456789", "12:30"],
    ["true", "No", "y", "a", "Total", "two words or more in a cell", "x@example.org", "İß"],
    ["[1, 2]", "[3, 4]", "[]", "[1]", "[null, 1]", "[[1], [2]]", '["a", 1]', "{}", "[1e150, 0]"],
    ["", " ", "NA", "null", "NaN", "-", "#DIV/0!", "-999", "inf", "1e999", '"', "a\nb"],
]
NAMES = ["a", "A", "id", "lat", "lon", "date", "zip", "", "1", "total", "^a$", "*", "year"]


def spelt(choices):
    """A small table of awkward cells, which random bytes would take long to spell."""
    picks = iter(choices)

    def pick(values):
        return values[next(picks, 0) % len(values)]

    delimiter = pick([",", ";", "\t", "|", None])
    columns = [(pick(NAMES), pick(CELLS)) for _ in range(pick([1, 2, 3, 4]))]
    rows = [
        [pick(pick([usual] * 28 + CELLS)) for _, usual in columns]
        for _ in range(min(40, len(choices) // (2 * len(columns))))
    ]
    names = [name for name, _ in columns]
    if delimiter is None:
        records = (dict(zip(names, map(_typed, row), strict=True)) for row in rows)
        return "\n".join(map(json.dumps, records)).encode()
    lines = (delimiter.join(_quoted(cell, delimiter) for cell in row) for row in [names, *rows])
    return "\n".join(lines).encode()


def _typed(cell):
    with suppress(ValueError):
        return json.loads(cell)
    return cell


def _quoted(cell, delimiter):
    is_plain = not {delimiter, '"', "\n"} & set(cell)
    return cell if is_plain else '"' + cell.replace('"', '""') + '"'


def exercise(content):
    """Only a refusal may be raised. Gives the table read whole and in pieces, where it can be."""
    whole = cut = None
    with suppress(CoveyError):
        whole = read_table(content)
        survey(whole, ColumnOptions())
    with suppress(CoveyError):
        file = io.BytesIO(content)
        pieces = Pieces.could_cut(file, PIECE_BYTES) and Pieces.of(file, DETECT, PIECE_BYTES)
        if tables := list(pieces or []):
            cut = joined(tables)
            survey(cut, ColumnOptions())
    # A piece of text shows less than the whole file, so it may rightly be read another way.
    if whole and cut and _layout(whole) == _layout(cut):
        assert cut.n_rows == whole.n_rows, "the pieces lost or gained rows"
    return whole, cut


def _layout(table):
    """How it was read, and where its rows begin."""
    return list(table.columns), table.detected, table.frame().head(1).rows()
