"""What a column is, from its name and a sample of its cells."""

import re
from typing import Literal

import numpy as np
import polars as pl

from core.arrays import Floats, are_whole
from core.tables.names import header_key, words

ColumnType = Literal["number", "category", "date", "text", "vector", "id", "latitude", "longitude"]

ROW_NUMBERS = "It only counts the rows."
ADDRESS = "A postcode, phone number or address: its digits measure nothing."

LISTS = "Its lists differ in length, so they are no vectors."
_ID_WORDS = frozenset("id ids uuid guid identifier sku isbn ean iban ssn pk".split())
_PARTIES = (
    "customer cust client cliente kunde kunden user account acct member order invoice product item "
    "store shop employee emp person patient student session transaction passenger loan card row "
    "record serial stock ticket policy contract case device visitor vendor supplier"
).split()
_TAGS = ("id", "no", "nr", "num", "number", "nummer", "code", "key", "ref")
_ID_NAME = re.compile(
    f"(?:{'|'.join(_PARTIES)})(?:#|{'|'.join(_TAGS)})|.*(?:编号|代码|账号|单号|序号|学号|工号)"
)
_ROW_NUMBER = re.compile(r"unnamed:?\d*|index|idx|row|#|no\.?|s\.?no\.?|nr\.?")
_ADDRESS = re.compile(
    r".*(?:zipcode|postcode|postalcode|codigopostal|postleitzahl|phonenumber|邮编|手机号)(?:prefix)?"
    r"|.*zip|plz|(?:.*card)?last4(?:digits)?|(?:tele|cell)?phone|tel|fax|ip|ipaddress"
)
_DIAL_CODE = re.compile(
    r"(?:\w*(?:phone|mobile?|tele[fp]\w+)|cell|handy|celular|movil|msisdn|whatsapp|contact|barcode"
    r"|upc|gtin|imei)(?:no|num\w*|\d)?"
)
_MEASURE_WORDS = frozenset(
    "amount value total sum count revenue sales salary capital spend price cost days".split()
)
_DURATION_WORDS = frozenset(
    "duration elapsed length spent talk wait hold handle avg average pace dauer duracion".split()
)
_CODE_WORDS = frozenset(
    "region channel type class category group segment status zone code gender sex state county "
    "country city branch department district area brand plan cluster label".split()
)
_DATE_WORDS = frozenset(
    "date dt datetime timestamp joined signup created updated opened closed since born dob "
    "birthday birthdate fecha datum registered".split()
)
_LATITUDES = frozenset("lat latitude latitud breitengrad 纬度".split())
_LONGITUDES = frozenset("lon lng long longitude longitud langengrad 经度".split())
_MANY_LEVELS = 50
_ENOUGH_ROWS = 20


def names_a_code(name: str) -> bool:
    """Whether such a column's digits should be kept as they were written."""
    return bool(_id_by_name(name)) or _may_name_an_id(name) or names_a_category(name)


def names_a_category(name: str) -> bool:
    return bool(_CODE_WORDS.intersection(words(name)[-1:]))


def names_a_duration(name: str) -> bool:
    return not _DURATION_WORDS.isdisjoint(words(name)) or header_key(name).startswith("timeon")


def _id_by_name(name: str) -> str | None:
    key, parts = header_key(name), words(name)
    if _ADDRESS.fullmatch(key):
        return ADDRESS
    if _ID_NAME.fullmatch(key) or _ID_WORDS.intersection(parts[:1] + parts[-1:]):
        return "Its name marks it as an identifier."
    return None


def _may_name_an_id(name: str) -> bool:
    key, parts = header_key(name), words(name)
    tagged = parts[-1:] != [] and parts[-1] in _TAGS and len(parts) > 1
    ends_in_id = re.search(r"(?<!pa|ac|lu|ip|ol|al|gr|ap|am|qu|ov)(?<!b)id$", key) is not None
    return tagged or ends_in_id or key in _PARTIES[:9] or _ROW_NUMBER.fullmatch(key) is not None


def number_as_id(name: str, values: Floats, sample: Floats, texts: pl.Series | None) -> str | None:
    """Why a column of numbers is an identifier, if it is. `sample` is in rising order."""
    if not len(sample) or not are_whole(sample):
        return None
    if reason := _id_by_name(name):
        return reason
    if sample[len(sample) // 2] > 1e6 and _DIAL_CODE.fullmatch(header_key(name)):
        return ADDRESS
    if texts is not None and texts.str.contains(r"^\+[\d ]{9,}$").all():
        return ADDRESS
    distinct = len(np.unique(sample))
    if texts is not None and distinct > 31 and texts.str.contains(r"^\s*0\d{2,}\s*$").mean() > 0.02:  # type: ignore[operator]
        return "Its leading zeros mark it as a code."
    if _may_name_an_id(name) and distinct >= 0.95 * len(sample) and len(sample) >= 5:
        return "Its name and its distinct values mark it as an identifier."
    if (
        len(values) >= _ENOUGH_ROWS
        and distinct == len(sample)
        and abs(values[0] - values[-1]) == len(values) - 1
    ):
        # A run from 18 is likelier ages than ids.
        counts = not 1 < sample.min() < 100 and (np.abs(np.diff(values)) == 1).all()
        return ROW_NUMBERS if counts else None
    return None


def number_as_date(name: str, sample: Floats) -> bool:
    """Whether numbers are spreadsheet serials, dates such as 20240131, or Unix time."""
    key, parts = header_key(name), words(name)
    named = (
        _DATE_WORDS.intersection(parts[:1] + parts[-1:])
        or parts[-1:] in (["at"], ["on"])
        or re.search("(?<!up|to)date$|日期|时间", key)
    ) and parts[-2:] != ["to", "date"]
    named = named and (_MEASURE_WORDS.isdisjoint(parts) or "date" in key)
    spans = [(10_000, 60_000), (19_000_101, 21_001_231), (3e8, 4e9), (3e11, 4e12)]
    return bool(named and len(sample)) and any(
        a <= sample.min() and sample.max() <= b for a, b in spans
    )


def coordinate_named(name: str) -> ColumnType | None:
    parts = [
        word for word in words(name) if word not in ("deg", "degrees", "dd") and not word.isdigit()
    ]
    ends = set(parts[-1:] + [word for word in parts[:1] if word != "long"])
    return "latitude" if ends & _LATITUDES else "longitude" if ends & _LONGITUDES else None


def words_per_cell(sample: pl.Series) -> float:
    """Chinese and Japanese have no spaces: about two characters make a word."""
    counts = sample.str.count_matches(
        r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[^\s\p{Han}\p{Hiragana}\p{Katakana}]+"
    )
    return float(counts.to_numpy().mean())


def are_addresses(name: str, sample: pl.Series) -> bool:
    numbered = sample.str.contains(r"^\d+\w? \p{Lu}|\b\d{4,6}(?:-\d+)?(?:$|,? \p{Lu})").sum()
    return bool({"address", "adresse", "street"} & set(words(name))) or numbered > 0.8 * len(sample)


def kind_of_words(name: str, sample: pl.Series) -> tuple[ColumnType, str | None]:
    """For a column that is neither numbers nor dates. `sample` has no missing cells."""
    distinct, wordiness = sample.n_unique(), words_per_cell(sample)
    varied = distinct > _MANY_LEVELS or (distinct > len(sample) / 2 and distinct > 3)
    if wordiness >= 2.8 and (varied or (wordiness >= 8 and distinct > min(12, len(sample) / 3))):
        return "text", None
    if reason := _id_by_name(name):
        return "id", reason
    if distinct >= 0.9 * len(sample) and distinct > 4:
        return "id", "Nearly every row has a value of its own."
    if _may_name_an_id(name) and varied:
        return "id", "Its name and its distinct values mark it as an identifier."
    return "category", None
