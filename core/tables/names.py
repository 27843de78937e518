"""When two spellings are the same header, or the same category."""

import re
import unicodedata
from functools import lru_cache

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_INVISIBLE = re.compile("[\\s\x00\u200b\ufeff]+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")
_TRUTH = {"true": "1", "false": "0"}


def _folded(text: str) -> str:
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold())


@lru_cache(4096)
def header_key(name: str) -> str:
    return _folded(name).replace("_", "").replace("-", "")


def category_key(text: str) -> str:
    key = _folded(text)
    whole = _WHOLE_WITH_POINT.fullmatch(key)
    key = whole[1] if whole else key.removesuffix(".") or key
    return _TRUTH.get(key, key)


def words(name: str) -> list[str]:
    """The lower-case words of a header, split at punctuation, digits and changes of case."""
    if not name.isascii():
        letters = unicodedata.normalize("NFKD", name)
        name = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return [word.lower() for word in _WORD.findall(name)]
