"""What can go wrong with a caller's input, and what is merely worth telling them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

# As scikit-learn and others call Covey's options.
_OTHER_NAMES = {"n_clusters": "k", "n_components": "k", "clusters": "k", "random_state": "seed"}


class CoveyError(Exception):
    """A refusal. `code` is for programs; `detail` names the cause and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail

    def __reduce__(self) -> tuple[Any, ...]:
        """A subclass's own arguments are gone by now, so a copy must not call for them."""
        return type(self).__new__, (type(self),), self.__dict__

    def __str__(self) -> str:
        return self.detail


class UnreadableError(CoveyError):
    """The bytes are not what they claim to be."""


class InvalidError(CoveyError):
    """The input was read, and cannot be used."""


class TooLargeError(CoveyError):
    """The input is past a stated limit."""


class UnavailableError(CoveyError):
    """Something that the work needs cannot be reached just now."""


class Notice(BaseModel, frozen=True):
    code: str
    message: str


def quoted(value: object) -> str:
    text = str(value)
    return f"'{text if len(text) <= 60 else text[:57] + '...'}'"


def listed(values: Iterable[object], most: int = 8) -> str:
    texts = [quoted(value) for value in values]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that gives the nearest valid name, or else the valid ones."""
    names = list(valid)
    synonyms = [name for name in names if name == _OTHER_NAMES.get(wrong)]
    nearest = synonyms or get_close_matches(wrong[:100], names, n=1)
    return f"Did you mean {quoted(nearest[0])}?" if nearest else f"Choose from {listed(names, 30)}."
