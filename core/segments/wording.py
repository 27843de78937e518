"""Numbers, levels and column names as a sentence would have them."""

import re
from collections.abc import Sequence
from typing import Any

_UNIT = re.compile(r"(?:\s+[(\[]|\s*（)[^()\[\]（）]*[)\]）]$")
# XML has no spelling for these, and the last ones would reverse the text around them.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufffe\uffff\u202a-\u202e\u2066-\u2069]+")
_YES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def cut(text: object, most: int = 40) -> str:
    line = _UNPRINTABLE.sub(" ", str(text)).strip()
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def short_names(names: Sequence[str], most: int = 32) -> dict[str, str]:
    """Without a unit in brackets, and cut, as far as that leaves them distinct."""
    tries = (
        [cut(_UNIT.sub("", name) or name, most) for name in names],
        [cut(name, 2 * most) for name in names],
    )
    return dict(zip(names, next((t for t in tries if len(set(t)) == len(t)), names), strict=True))


def number(value: float, digits: int = 3) -> str:
    size = abs(value)
    if 10 ** (digits - 1) <= size < 1e15:
        return exact(round(value))
    text = f"{value + 0.0:.{digits}g}"
    return f"{float(text):.{digits + 1}g}" if "e" in text else text


def exact(value: float) -> str:
    """Four digits take no separator, since they may be a year."""
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.15g}"


def percent(share: float) -> str:
    """Never 0% or 100% for what is merely near them."""
    if 0 < share < 0.0095:
        return f"{share:.1%}" if share >= 0.001 else "<0.1%"
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"


def shown(value: Any, most: int = 40) -> str:
    if isinstance(value, list):
        return cut(", ".join(shown(part, most) for part in value[:most]), most)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return number(value, 3 if abs(value) < 10 else 4)
    return "missing" if value is None else cut(value, most)


def as_flag(level: Any) -> bool | None:
    return _YES.get(str(level).lower())


def joined(parts: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
