"""Numbers as people write them: marks, currencies, percentages and accountants' negatives."""

import re
from typing import NamedTuple

import polars as pl

from core.tables.table import Decimal

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|HKD|SGD"
_CURRENCY = rf"(?:US|AU|CA|NZ|HK|[RAC])?[$€£¥₹₩₽₺₪₫₱฿]|{_CODES}|Rs\.?|kr\.?|zł|Kč|元|円"
_DIGITS = r"\.?\d(?:[\d.,' \u2019]*\d)?\.?(?:[eE][-+]?\d+)?|,\d+"
_WRITTEN = (
    rf"^(?P<before>[-+(\s]*(?:{_CURRENCY})?[-+(\s]*)(?P<digits>{_DIGITS})"
    rf"(?P<after>[-)\s]*(?:{_CURRENCY}|%)?[-)\s]*)$"
)
_NOTHING_OWED = rf"^(?:(?:{_CURRENCY})\s*-+|-+\s*(?:{_CURRENCY}))$"
_LOOKS_WRITTEN = re.compile(f"{_WRITTEN}|{_NOTHING_OWED}")


def _valid(decimal: str, group: str) -> str:
    """Digits in threes, or in the Indian twos and a three."""
    mark = f"[{group}' \u2019]"
    grouped = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    return rf"^(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


_VALID = {".": _valid(".", ","), ",": _valid(",", ".")}
_EITHER_WAY = re.compile("|".join(_VALID.values()))
_TWO_WAYS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"


class Marks(NamedTuple):
    """How many cells need a decimal point, need a decimal comma, or change with the choice."""

    point: int
    comma: int
    either: int

    @property
    def decimal(self) -> Decimal | None:
        return None if self.point == self.comma else "." if self.point > self.comma else ","


def looks_like_number(text: str) -> bool:
    if text.removeprefix("-").replace(".", "", 1).isdecimal():
        return True
    found = _LOOKS_WRITTEN.match(
        text.replace("\u2212", "-").replace("\xa0", " ").replace("\u202f", " ")
    )
    return found is not None and (not found["digits"] or bool(_EITHER_WAY.match(found["digits"])))


def _tidy(texts: pl.Series) -> pl.LazyFrame:
    text = pl.first().str.normalize("NFKC").str.replace_all("[\u2212\u2013]", "-")
    tidy = texts.to_frame("text").lazy().select(text.str.strip_chars())
    return tidy.with_columns(parts=pl.first().str.extract_groups(_WRITTEN)).unnest("parts")


def count_marks(texts: pl.Series) -> Marks:
    if not texts.str.contains_any([".", ","]).any():
        return Marks(0, 0, 0)
    digits = pl.col("digits")
    point, comma = digits.str.contains(_VALID["."]), digits.str.contains(_VALID[","])
    counts = _tidy(texts).select(
        point=(point & ~comma).sum(),
        comma=(comma & ~point).sum(),
        either=digits.str.contains(_TWO_WAYS).sum(),
    )
    return Marks(*counts.collect().row(0))


def read_plain(texts: pl.Series, decimal: Decimal) -> pl.Series:
    """Only the cells that are bare numbers. It is quick, and most columns hold nothing else."""
    if decimal == ",":
        texts = texts.str.replace_many([".", ","], ["_", "."])
    return texts.cast(pl.Float64, strict=False)


def read_written(texts: pl.Series, decimal: Decimal) -> pl.Series:
    """Each cell's number, or null. A cell that only fits the other decimal mark is read by that."""
    digits, around = pl.col("digits"), pl.col("before") + pl.col("after")

    def under(mark: Decimal) -> pl.Expr:
        bare = digits.str.replace_all(rf"[^-+\deE{mark}]", "").str.replace(mark, ".", literal=True)
        return pl.when(digits.str.contains(_VALID[mark])).then(bare.cast(pl.Float64, strict=False))

    size = pl.coalesce(under(decimal), under("," if decimal == "." else "."))
    size = pl.when(around.str.contains("%")).then(size / 100).otherwise(size)
    signed = pl.when(around.str.contains("[-(]")).then(-size).otherwise(size)
    value = pl.when(pl.col("text").str.contains(_NOTHING_OWED)).then(0.0).otherwise(signed)
    return _tidy(texts).select(value).collect().to_series()
