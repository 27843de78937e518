"""The one error shape."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from core.errors import CoveyError, InvalidError, TooLargeError, UnavailableError, UnreadableError
from service.answers import Problem
from service.errors import ConflictError, DamagedError, NotFoundError

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[CoveyError], int] = {
    UnreadableError: 400,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InvalidError: 422,
    DamagedError: 500,
    UnavailableError: 503,
}

_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused, and nothing was changed.",
        "content": _CONTENT,
    },
    "5XX": {"description": "The service cannot do it now.", "content": _CONTENT},
}


def problem(status: int, code: str, detail: str, headers: Any = None) -> Response:
    title = HTTPStatus(status).phrase
    body = Problem(type="about:blank", title=title, status=status, code=code, detail=detail)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, CoveyError):
        return problem(_STATUSES[type(error)], error.code, error.detail)
    if isinstance(error, ClientDisconnect):
        return problem(400, "incomplete_body", "The connection closed before the body was whole.")
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return problem(422, "invalid_option", f"`{fault['loc'][1]}`: {fault['msg']}.")
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        detail = (
            f"{status.phrase}: {request.method} {request.scope['path'][:200]}. /docs lists the "
            "calls."
        )
        return problem(status, status.name.lower(), detail, error.headers)
    # The error goes on to the server, which logs it and closes the connection.
    detail = "Covey failed on this request. Its log has the cause."
    return problem(500, "internal_error", detail, {"Connection": "close"})


def install(app: FastAPI) -> None:
    for kind in (CoveyError, ClientDisconnect, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer_error)
