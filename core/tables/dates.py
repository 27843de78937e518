"""Dates in their usual spellings, as days since 1970 in UTC."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from math import isnan, nan

import numpy as np
import polars as pl

from core.arrays import Floats
from core.errors import InvalidError, quoted
from core.tables.table import DateOrder

_EPOCH = datetime.datetime(1970, 1, 1)
_SPREADSHEET_EPOCH = 25_569
_LAST_SHORT_YEAR = 39
_MONTH_NAMES = [
    "january januar janvier enero janeiro gennaio ene",
    "february februar fevrier febrero fevereiro febbraio fev fevr",
    "march marz mars marzo marco mrz",
    "april avril abril aprile abr avr",
    "may mai mayo maio maggio",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio juil",
    "august aout agosto ago",
    "september septembre septiembre setembro settembre sept set",
    "october oktober octobre octubre outubro ottobre okt out",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dezembro dicembre dez dic",
]
_MONTHS = {
    name: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in (names[:3], *names.split())
}
_CLOCK_AT_END = r"(?i)(?:^|[t\s,]+)(\d{1,2}:\d\d.{0,24})$"
_CLOCK = re.compile(
    r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt|uhr|([a-z]{3,4}))?\s*(?:([-+]\d\d?):?(\d\d)?)?"
)
_ZONES = {
    "pst": -8,
    "pdt": -7,
    "mst": -7,
    "mdt": -6,
    "cst": -6,
    "cdt": -5,
    "est": -5,
    "edt": -4,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "mez": 1,
    "mesz": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "ist": 5.5,
    "sgt": 8,
    "hkt": 8,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
}
# As JavaScript, Oracle, SAS, `date` and compact ISO write them.
_RESPELLINGS = [
    (re.compile(pattern), usual)
    for pattern, usual in [
        (r" \(.*\)$| (?:at|um)(?= \d)", ""),
        (r" (\d\d)\.(\d\d)\.(\d\d(?:\.\d+)?(?: [ap]m)?)$", r" \1:\2:\3"),
        (r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)(?::|$)", r"\1 \2 \3 "),
        (r"( \d\d:\d\d:\d\d(?: [a-z]+)?)( \d{4})$", r"\2\1"),
        (r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    ]
]
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:de|of)\b"
)
_MARK = r"[-/.,\s年月日]"
_PARTS = re.compile(rf"{_MARK}*(\w+?){_MARK}+(\w+?)(?:{_MARK}+(\d+))?{_MARK}*")
_NUMERIC = re.compile(r"\s*(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)\b")
_LONGEST = 96


@lru_cache(65_536)
def read_date(text: str, order: DateOrder) -> float:
    """NaN unless `text` is a date, a time of day, or both."""
    if len(text) > _LONGEST or not any(map(str.isdigit, text)):
        return nan
    letters = unicodedata.normalize("NFKD", text.strip().lower())
    text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    for pattern, usual in _RESPELLINGS:
        text = pattern.sub(usual, text)
    clock = re.search(_CLOCK_AT_END, text)
    if clock is None:
        return _day(text, order)
    return (_day(text[: clock.start()], order) if clock.start() else 0.0) + _time(clock[1])


def _time(text: str) -> float:
    found = _CLOCK.fullmatch(text)
    if found is None or int(found[1]) > 24 or int(found[2]) > 59:
        return nan
    hour, minute, second, half, place, zone, zone_minutes = found.groups()
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    ahead: float = 60 * int(zone) + int(zone[0] + (zone_minutes or "0")) if zone else 0
    ahead += 60 * _ZONES.get(place, nan) if place and not zone else 0
    seconds = float(second.replace(",", ".")) if second else 0.0
    return (3600 * hours + 60 * (int(minute) - ahead) + seconds) / 86_400


def _day(text: str, order: DateOrder) -> float:
    found = _PARTS.fullmatch(_FILLER.sub("", text))
    if found is None:
        return nan
    first, second, third = found.groups()
    if third is None:
        year, month, day = (
            (second, first, "1") if len(first) != 4 or first in _MONTHS else (first, second, "1")
        )
        if month not in _MONTHS and (len(year) != 4 or "." in text or "," in text):
            return nan
    elif first in _MONTHS:
        month, day, year = first, second, third
    elif len(first) == 4 or (order == "ymd" and len(third) == 2):
        year, month, day = first, second, third
    elif second in _MONTHS or order != "mdy":
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    return _days(year, str(_MONTHS.get(month, month)), day)


def _days(year: str, month: str, day: str) -> float:
    try:
        century = {4: 0, 2: 2000 if int(year) <= _LAST_SHORT_YEAR else 1900}[len(year)]
        date = datetime.datetime(century + int(year), int(month), int(day))
    except (ValueError, KeyError, OverflowError):
        return nan
    return float((date - _EPOCH).days) if 1600 <= date.year <= 2300 else nan


def read_dates(texts: pl.Series, order: DateOrder) -> Floats:
    """`read_date` of each cell. Days and clocks repeat, so each distinct one is read once."""

    def each(parts: pl.Series, absent: float) -> Floats:
        distinct = parts.drop_nulls().unique()
        days = [read_date(text, order) if text else absent for text in distinct]
        read = parts.replace_strict(distinct, days, default=absent, return_dtype=pl.Float64)
        return read.to_numpy()

    texts = texts.str.strip_chars()
    days = each(texts.str.replace(_CLOCK_AT_END, ""), 0.0) + each(
        texts.str.extract(_CLOCK_AT_END), 0.0
    )
    days = np.where((texts.fill_null("") == "").to_numpy(), nan, days)
    if len(rest := np.flatnonzero(np.isnan(days))):  # Some spellings cannot be cut in two.
        days[rest] = each(texts.gather(rest), nan)
    return days


def from_numbers(values: Floats) -> Floats:
    """Dates that were saved as numbers: spreadsheet serials, 20240131, or Unix time."""
    days = np.select(
        [values < 1, values < 150_000, values < 1e8, values < 1e10, values < 1e13],
        [nan, values - _SPREADSHEET_EPOCH, nan, values / 86_400, values / 86_400_000],
        nan,
    )
    compact = np.flatnonzero((values >= 16_000_101) & (values <= 23_001_231))
    distinct, places = np.unique(values[compact].astype(np.int64), return_inverse=True)
    read = [_days(text[:4], text[4:6], text[6:]) for text in map(str, distinct)]
    days[compact] = np.array(read)[places]
    return days


def order_shown(texts: Iterable[str]) -> tuple[DateOrder | None, str | None]:
    """The order that the dates prove, and one that would read differently in the other."""
    day_first = month_first = 0
    example = None
    for text in texts:
        if found := _NUMERIC.match(text):
            first, second = int(found[1]), int(found[3])
            day_first += first > 12 or (found[2] == "." and second <= 12)
            month_first += second > 12
            example = example or (text if first != second and max(first, second) <= 12 else None)
    if day_first == month_first:
        return None, example
    return "dmy" if day_first > month_first else "mdy", example


def has_an_order(text: str) -> bool:
    """Whether its day and month are numbers that come before the year."""
    return _NUMERIC.match(text) is not None


def ambiguous_date(name: str, example: str) -> InvalidError:
    detail = f"In {quoted(name)}, {quoted(example)} could be day or month first, and no date tells."
    return InvalidError("ambiguous_date", f"{detail} Set `read.date_order` to `dmy` or `mdy`.")


def stated_day(as_of: str, order: DateOrder | None) -> float:
    """The `as_of` option, to the second."""
    shown, doubt = order_shown([as_of])
    if doubt and not (order or shown):
        raise ambiguous_date("as_of", doubt)
    day = read_date(as_of, order or shown or "dmy")
    if isnan(day):
        detail = f"`as_of` is {quoted(as_of)}, which is not a date. Write it as 2024-01-31."
        raise InvalidError("invalid_option", detail)
    return round(day * 86_400) / 86_400


def as_iso(days: float) -> str:
    moment = _EPOCH + datetime.timedelta(seconds=round(days * 86_400))
    return moment.isoformat().removesuffix("T00:00:00")
