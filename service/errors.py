"""Refusals that concern what is stored."""

from core.errors import CoveyError, quoted


class NotFoundError(CoveyError):
    def __init__(self, kind: str, name: str) -> None:
        listing = "aliases" if kind == "alias" else f"{kind}s"
        detail = f"There is no {kind} {quoted(name)}. `GET /{listing}` lists those that exist."
        super().__init__(f"{kind}_not_found", detail)


class ConflictError(CoveyError):
    """The request is sound, and what is stored does not allow it."""


class DamagedError(CoveyError):
    """A stored file is missing, or is not what was written."""
