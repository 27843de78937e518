"""Errors as HTTP answers."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from core.errors import CoveyError
from service.errors import Problem, problem, problem_of

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}

_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused, and nothing was changed.",
        "content": _CONTENT,
    },
    "5XX": {"description": "The service cannot do it now.", "content": _CONTENT},
}


async def answer_error(request: Request, error: Exception) -> Response:
    found, path = _problem(request, error), request.scope["path"]
    headers = getattr(error, "headers", None) or _HEADERS.get(found.status)
    if path == "/v2" or path.startswith("/v2/"):  # The Open Inference Protocol has its own shape.
        return JSONResponse({"error": found.detail}, found.status, headers)
    return Response(found.model_dump_json(), found.status, headers, MEDIA_TYPE)


def _problem(request: Request, error: Exception) -> Problem:
    if isinstance(error, ClientDisconnect):
        return problem(400, "caller_left", "The connection closed before the answer.")
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return problem(422, "invalid_option", f"`{fault['loc'][:2][-1]}`: {fault['msg']}.")
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        call = f"{request.method} {request.scope['path'][:200]}"
        return problem(
            status, status.name.lower(), f"{status.phrase}: {call}. /docs lists the calls."
        )
    return problem_of(error)


def install(app: FastAPI) -> None:
    for kind in (CoveyError, ClientDisconnect, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer_error)
