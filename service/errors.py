"""The service's own refusals, and the one shape that every error takes."""

import errno
import logging
from http import HTTPStatus

from pydantic import BaseModel, Field

from core.errors import (
    CoveyError,
    InvalidError,
    TooLargeError,
    UnavailableError,
    UnreadableError,
    quoted,
)

_log = logging.getLogger("covey")


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    code: str = Field(description="For programs.")
    detail: str = Field(description="The cause and the remedy.")


class NotFoundError(CoveyError):
    def __init__(self, kind: str, name: str) -> None:
        listing = "aliases" if kind == "alias" else f"{kind}s"
        detail = f"There is no {kind} {quoted(name)}. `GET /{listing}` lists those that exist."
        super().__init__(f"{kind}_not_found", detail)


class ConflictError(CoveyError):
    """The request is sound, and what is stored does not allow it."""


class PreconditionError(CoveyError):
    """What is stored is no longer what the caller last saw."""


class UnauthorizedError(CoveyError):
    """The caller has no valid key."""


class ForbiddenError(CoveyError):
    """The caller may not make this call."""


class BusyError(CoveyError):
    """The same request can succeed a little later."""


class DamagedError(CoveyError):
    """A stored file is missing, or is not what was written."""


class FailedError(CoveyError):
    """The work ended for a cause that is not the caller's."""


class DiskFullError(CoveyError):
    def __init__(self) -> None:
        detail = "The disk is full, and nothing was saved. Delete models or datasets, or add space."
        super().__init__("disk_full", detail)


class RelayedError(CoveyError):
    """An error that another process met."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.code, problem.detail)
        self.problem = problem


_STATUSES: dict[type[CoveyError], int] = {
    UnreadableError: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    PreconditionError: 412,
    TooLargeError: 413,
    InvalidError: 422,
    BusyError: 429,
    DamagedError: 500,
    FailedError: 500,
    UnavailableError: 503,
    DiskFullError: 507,
}


def problem(status: int, code: str, detail: str) -> Problem:
    title = HTTPStatus(status).phrase
    # A caller's text can hold half a surrogate pair, which JSON in UTF-8 cannot.
    detail = detail.encode(errors="replace").decode()
    return Problem(type="about:blank", title=title, status=status, code=code, detail=detail)


def out_of_memory() -> TooLargeError:
    detail = "The work needs more memory than a job may take. Send fewer rows or columns, or raise"
    return TooLargeError("memory_limit", f"{detail} COVEY_JOB_MEMORY_BYTES.")


def _is_out_of_space(error: BaseException) -> bool:
    """polars tells the number only in its message."""
    said = "" if isinstance(error, CoveyError) else str(error)
    return any(
        getattr(error, "errno", None) == number or f"(os error {number})" in said
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    )


def problem_of(error: BaseException) -> Problem:
    """What to tell the caller. An error that nothing explains is logged."""
    if isinstance(error, RelayedError):
        return error.problem
    if isinstance(error, MemoryError):
        error = out_of_memory()
    if _is_out_of_space(error):
        error = DiskFullError()
    if isinstance(error, CoveyError):
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        return problem(status, error.code, error.detail)
    _log.error("A request failed.", exc_info=error)
    return problem(500, "internal_error", "Covey failed on this request. Its log has the cause.")
