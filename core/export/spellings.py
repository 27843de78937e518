"""The spellings of a category's level, for engines that cannot normalise Unicode.

`category_key` is taken apart in two: what it makes of each character, and what it then does to the
whole. Accents are kept apart from their letters, so that no character depends on its neighbours.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from core.tables.names import category_key
from core.tables.table import as_text

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_LAST_FOLDED = 0x2FA1D


def _apart(text: str) -> str:
    return unicodedata.normalize("NFD", text)


@cache
def _all_folds() -> dict[str, str]:
    found: dict[str, str] = defaultdict(str)
    for letter in map(chr, range(1, _LAST_FOLDED + 1)):
        plain = letter.isalpha() and letter == letter.casefold()
        if unicodedata.category(letter) in ("Cn", "Co", "Cs") or (
            plain and unicodedata.is_normalized("NFKD", letter)
        ):
            continue
        # Between two bars, none of the rules for a whole key applies.
        if (image := _apart(category_key(f"|{letter}|")[1:-1])) != letter:
            found[image] += letter
    return dict(found)


@cache
def _longest() -> int:
    return max(map(len, _all_folds()))


def folds(texts: Iterable[str]) -> dict[str, str]:
    """For each piece of these folded texts, the characters that fold to it. Spaces fold to ''."""
    pieces = {
        text[start : start + size]
        for text in (*texts, "0")
        for start in range(len(text))
        for size in range(min(_longest(), len(text) - start) + 1)
    }
    return {piece: _all_folds()[piece] for piece in sorted(pieces) if piece in _all_folds()}


def forms(slots: dict[str, int]) -> dict[str, int]:
    """The slot of each folded text. A whole number may also have zeros after its point."""
    found: dict[str, int] = {}
    for key, slot in slots.items():
        with suppress(ValueError):  # A database writes 1.125 where Covey writes 1.1250.
            if "." in key and as_text(float(key)) == key:
                found.setdefault(repr(float(key)), slot)
        for stem in (key, *{"1": ["true"], "0": ["false"]}.get(key, ())):
            found |= {_apart(f): slot for f in (stem, f"{stem}.") if category_key(f) == key}
    return {form: slot for form, slot in found.items() if form}


def pattern(texts: list[str]) -> str:
    """A regular expression in RE2's syntax, for whatever folds to one of `texts`."""
    table = folds(texts)
    space = f"[\\x00{_escaped(table.pop(''))}]*"

    def piece(image: str) -> str:
        return f"[{_escaped(table.get(image, '') + (image if len(image) == 1 else ''))}]{space}"

    def spelt(text: str) -> str:
        """Cut in two, but for the characters that fold to something on both sides of the cut."""
        if len(text) < 2:
            return piece(text) if text else ""
        cuts = sorted(range(1, len(text)), key=lambda cut: abs(cut - len(text) / 2))[:5]
        cut = min(cuts, key=lambda cut: len(across(text, cut)))
        ways = [spelt(text[:cut]) + spelt(text[cut:])]
        ways += [spelt(text[:a]) + piece(text[a:b]) + spelt(text[b:]) for a, b in across(text, cut)]
        return f"(?:{'|'.join(ways)})" if len(ways) > 1 else ways[0]

    def across(text: str, cut: int) -> list[tuple[int, int]]:
        return [
            (start, stop)
            for start in range(max(0, cut - longest), cut)
            for stop in range(cut + 1, min(len(text), start + longest) + 1)
            if text[start:stop] in table
        ]

    longest, zeros = max(map(len, table)), f"(?:{piece('0')})*"
    # A text and the same with a full stop share one spelling.
    stems = [text for text in texts if not (text.endswith(".") and text[:-1] in texts)]
    ways = [
        spelt(stem)
        + (
            f"(?:{piece('.')}{zeros * bool(re.fullmatch('-?[0-9]+', stem))})?"
            * (f"{stem}." in texts)
        )
        for stem in stems
    ]
    return f"{space}(?:{'|'.join(ways)})"


def blank_pattern(blanks: list[str]) -> str:
    space = f"[{_escaped(SPACES)}]*"
    return f"(?i){space}(?:{'|'.join(map(_escaped, blanks))}){space}"


def _escaped(letters: str) -> str:
    return "".join(c if c.isalnum() or ord(c) > 127 else f"\\x{ord(c):02x}" for c in letters)
