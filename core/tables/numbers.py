"""Numbers as people write them: marks, currencies, percentages and accountants' negatives."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import polars as pl

from core.tables.table import Decimal

_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|AUD|CAD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|HKD|SGD|AED|SAR|"
    "TRY|KRW|HUF|RON|RUB|UAH|IDR|MYR|THB|PHP|VND|ILS|NGN|KES|EGP|PKR|ARS|CLP|COP|TWD"
)
_WORDS = "Rs|kr|Rp|RM|zł|Kč|元|円"
_COUNTRIES, _SIGNS = "US|AU|CA|NZ|HK|MX|NT|R|A|C|S", "$€£¥₹₩₽₺₪₫₱฿₦₴"
CURRENCIES = [
    *f"{_CODES}|{_WORDS}".split("|"),
    *(country + sign for country in ("", *_COUNTRIES.split("|")) for sign in _SIGNS),
]
ABBREVIATED = {"Rs.": "Rs", "kr.": "kr", "Rp.": "Rp", "Fr.": "CHF"}
_CURRENCY = "|".join([f"(?:{_COUNTRIES})?[{_SIGNS}]", _CODES, *map(re.escape, ABBREVIATED), _WORDS])
_DIGITS = r"\.?\d(?:[\d.,' \u2019]*\d)?\.?(?:[eE][-+]?\d+)?|,\d+"
SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "bn": 1e9}
_WRITTEN = (
    rf"^(?P<before>[-+(\s]*(?:{_CURRENCY})?[-+(\s]*)(?P<digits>{_DIGITS})(?P<scale>[kKM]|bn)?"
    rf"(?P<after>[-)\s]*(?:{_CURRENCY}|%)?[-)\s]*(?:CR|DR)?)$"
)
# What spreadsheets put around a number to keep it as text, and the dash that stands for no cents.
_WRAPPING = "^'|'$|^=\"|\"$|[.,][-\u2013]+"
# An open-ended answer, such as 65+, lies nearer its bound than the median that would fill it in.
BOUND = r"^[<>]=? *|\+$"
# With no currency or fraction, 5m is a length and 12B a house.
_MILLIONS, _BILLIONS = r"([$€£][\d.,]+)m$", r"([$€£][\d.,]+|\d\.\d+)B$"
# Cr is a credit beside Dr, and crores without it.
_DEBIT, _CREDIT = "Dr", "Cr"
_UNIT = r"\d\s?((?:[^\W\d_]|°)(?:[^\d\s]{0,8}[23²³]?))$"
CLOCK, _CLOCK = "h:mm:ss", r"^(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$"
_POINT_MONEY, _COMMA_MONEY = re.compile(r"(?<!R)[$£¥₹]\s?\d"), re.compile(r"\d\s?€|R\$|kr|zł|Kč|₽")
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
    text = text.replace("\u2212", "-").replace("\xa0", " ").replace("\u202f", " ")
    if text.endswith(("m", "B")):
        text = re.sub(_BILLIONS, r"\1bn", re.sub(_MILLIONS, r"\1M", text))
    found = _LOOKS_WRITTEN.match(re.sub(_WRAPPING, "", text))
    return found is not None and (not found["digits"] or bool(_EITHER_WAY.match(found["digits"])))


def shared_unit(texts: Sequence[str]) -> str | None:
    """What follows the number in most of the cells, as `kg` does, or else `CLOCK`."""

    def unit_of(text: str) -> str | None:
        found = re.search(_UNIT, text)
        if found and looks_like_number(text[: found.start(1)].rstrip()):
            return found[1].removesuffix("s") if len(found[1]) > 2 else found[1]
        return CLOCK if re.match(_CLOCK, text) else None

    counts = Counter(map(unit_of, texts))
    if _DEBIT in counts:
        counts[_DEBIT] += counts.pop(_CREDIT, 0)
    units = counts.most_common(1)
    return units[0][0] if units and units[0][1] >= 0.9 * len(texts) else None


def without_unit(texts: pl.Series, unit: str) -> pl.Series:
    """Of stripped cells. A time becomes its seconds. Beside 5m, 900k is left unreadable."""
    if unit == _DEBIT:
        texts = texts.str.replace(f"{_CREDIT}$", "CR")
    if unit != CLOCK:
        ending = rf"\s*{pl.escape_regex(unit)}{'s?' * (len(unit) > 1)}$"
        return texts.str.replace(r"\d[kKM]$", "${0}?").str.replace(ending, "")
    parts = texts.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, seconds = parts.cast(pl.Float64, strict=False)
    total = (3600 * hours.fill_null(0) + 60 * minutes + seconds).cast(pl.String)
    return total.str.strip_suffix(".0").zip_with(total.is_not_null(), texts)


def likely_decimal(texts: Sequence[str], delimiter: str | None) -> tuple[Decimal, bool]:
    """For cells such as 1,250 or 1.250 that allow either mark, and whether it is all but sure."""
    marked = [text for text in texts if re.search(_TWO_WAYS, text)]
    bare = [int(digits[1]) for text in texts if (digits := re.fullmatch(r"\D*(\d+)\D*", text))]
    has_comma = "," in marked[0]
    if has_comma and delimiter == ",":
        return ".", True
    # 927 beside 2.131 is too few digits for a mark, rather than a number with no fraction.
    heads = [int(re.sub(r"\D", "", text)) // 1000 for text in marked]
    if bare and max(99, 10 * median(heads)) < max(bare) < 1000:
        return "." if has_comma else ",", False
    if _POINT_MONEY.search(marked[0]) or _COMMA_MONEY.search(marked[0]):
        return "." if _POINT_MONEY.search(marked[0]) else ",", False
    if has_comma:  # Semicolons are what spreadsheets write where the comma is taken by decimals.
        return "," if delimiter == ";" else ".", False
    return ".", delimiter not in (";", "\t") and not bare


def first_two_way(texts: Sequence[str]) -> str | None:
    return next((text for text in texts if re.search(_TWO_WAYS, text)), None)


def _tidy(texts: pl.Series) -> pl.LazyFrame:
    text = pl.first().str.normalize("NFKC").str.replace_all("[\u2212\u2013]", "-")
    text = text.str.strip_chars().str.replace_all(f"{_WRAPPING}|{BOUND}", "")
    text = text.str.replace(_MILLIONS, "${1}M").str.replace(_BILLIONS, "${1}bn")
    tidy = texts.to_frame("text").lazy().select(text)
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
    size *= pl.col("scale").replace_strict(SCALES, default=1.0)
    signed = pl.when(around.str.contains("[-(]|CR$")).then(-size).otherwise(size)
    value = pl.when(pl.col("text").str.contains(_NOTHING_OWED)).then(0.0).otherwise(signed)
    return _tidy(texts).select(value).collect().to_series()
