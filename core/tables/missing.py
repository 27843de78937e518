"""The ways that people and programs write "no value"."""

from functools import lru_cache

import polars as pl

from core.tables.table import SHORT_COLUMN, ReadOptions, as_text

_SPREADSHEET_ERRORS = [
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    *("#nv", "#wert!", "#bezug!", "#n/d", "#valeur!", "#¡div/0!", "#¡valor!", "#n/a n/a"),
]
ANYWHERE = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "nat",
        "null",
        "(null)",
        "<na>",
        "\\n",
        "?",
        *_SPREADSHEET_ERRORS,
    ]
)
# In a column of words these can be answers: a discount band of "None", a grade of "-".
AMONG_VALUES = ANYWHERE | {
    *("none", "nil", "missing", "unknown", "undefined", "(blank)", "nd", "n.d.", "n/d", "k.a."),
    *("-", "--", "---", "\u2013", "\u2014", ".", "..", "...", ":", "*", "**", "***", "****"),
    *("-nan", "0000-00-00", "0000-00-00 00:00:00", "无", "缺失", "未知"),
}


def stated(options: ReadOptions) -> set[str]:
    return {str(as_text(marker)).strip().lower() for marker in options.missing}


def without_markers(texts: pl.Series, options: ReadOptions) -> pl.Series:
    """The stripped cells of a column of numbers or dates, with null for each marker."""
    markers = AMONG_VALUES | stated(options) if options.missing else AMONG_VALUES
    if len(texts) > SHORT_COLUMN:
        return pl.DataFrame({"cell": texts}).select(_unmarked(markers)).to_series()
    stripped = [(text or "").strip() for text in texts.to_list()]
    return pl.Series([None if t.lower() in markers else t for t in stripped], dtype=pl.String)


@lru_cache(16)
def _unmarked(markers: frozenset[str]) -> pl.Expr:
    stripped = pl.col("cell").str.strip_chars()
    return pl.when(~stripped.str.to_lowercase().is_in(list(markers))).then(stripped)
