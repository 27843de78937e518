"""What a call can raise."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx


class CoveyError(Exception):
    """The root of them all."""


class UnreachableError(CoveyError):
    """No answer came, or what came is not Covey's."""


class JobCancelledError(CoveyError):
    """The job was cancelled while this call waited for it."""


class JobTimeoutError(CoveyError, TimeoutError):
    """The wait is over, and the job goes on."""


class APIError(CoveyError):
    """The service said no. `code` is for programs; `detail` names the cause and the remedy."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(status, code, detail, request_id, retry_after)
        self.status, self.code, self.detail = status, code, detail
        self.request_id, self.retry_after = request_id, retry_after

    def __str__(self) -> str:
        return f"{self.detail} ({self.status} {self.code})"


class InvalidInputError(APIError):
    """400 or 422: the table or an option cannot be used."""


class AccessError(APIError):
    """401 or 403: the key is absent, unknown, or not for this call."""


class NotFoundError(APIError):
    """404: no such model, dataset, alias or job."""


class ConflictError(APIError):
    """409 or 412: what is stored does not allow it."""


class TooLargeError(APIError):
    """413: the input is past a limit."""


class BusyError(APIError):
    """429 or 503, after the last retry."""


class ServerError(APIError):
    """Any other 5xx."""


_KINDS: dict[int, type[APIError]] = {
    400: InvalidInputError,
    401: AccessError,
    403: AccessError,
    404: NotFoundError,
    409: ConflictError,
    412: ConflictError,
    413: TooLargeError,
    422: InvalidInputError,
    429: BusyError,
    503: BusyError,
}


def kind_of(status: int) -> type[APIError]:
    return _KINDS.get(status, ServerError if status >= 500 else APIError)


def refusal(response: httpx.Response) -> APIError:
    status, headers = response.status_code, response.headers
    try:
        problem = response.json()
        code, detail = str(problem["code"]), str(problem["detail"])
    except (ValueError, LookupError, TypeError):
        code = "unexpected_answer"
        detail = (
            f"{response.url.netloc.decode()} answered {status} {response.reason_phrase}, "
            "and not as Covey does. Check the URL, and any proxy on the way."
        )
    pause = _seconds(headers.get("retry-after", ""))
    return kind_of(status)(status, code, detail, headers.get("x-request-id"), pause)


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
