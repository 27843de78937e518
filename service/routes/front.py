"""What every request passes through: its id, the guard, its metrics and its line in the log."""

import itertools
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from http import HTTPMethod

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import logs, metrics
from service.routes import inference
from service.routes.access import PROBES
from service.routes.predict import predict
from service.routes.problems import answer_error

_GIVEN_ID = re.compile(rb"[\w.:=-]{1,128}")
_METHODS = frozenset(HTTPMethod.__members__)

_log = logging.getLogger("covey")


class Front:
    def __init__(self, api: ASGIApp) -> None:
        self._api, self._prefix, self._numbers = api, secrets.token_hex(6), itertools.count()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        scope["header_values"] = headers
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _GIVEN_ID.fullmatch(request_id):
            request_id = f"{self._prefix}-{next(self._numbers):x}".encode()
        logs.request_id.set(request_id.decode())
        added = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]

        async def send_noted(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *added]
            await send(message)

        context, method = scope["state"]["context"], scope["method"]
        route, shortcut = _shortcut(scope)
        try:
            scope["caller"] = context.guard.admit(scope, headers)
            answer = await shortcut(Request(scope, receive)) if shortcut else self._api
            await answer(scope, receive, send_noted)
        except Exception as error:
            if not status:
                await (await answer_error(Request(scope), error))(scope, receive, send_noted)
        seconds = time.perf_counter() - started
        route = route or getattr(scope.get("route"), "path", "other")
        metrics.count_request(method if method in _METHODS else "other", route, status, seconds)
        is_routine = route in PROBES or (status < 400 and (shortcut or method == "GET"))
        if not is_routine or context.settings.access_log:
            # The route, and not the address: a query or a path can hold anything.
            facts = {"status": status, "seconds": round(seconds, 4)}
            _log.info("%s %s", method, route, extra={"facts": facts})
        return None


def _shortcut(scope: Scope) -> tuple[str, Callable[[Request], Awaitable[Response]] | None]:
    """The route and what answers it, where FastAPI's layers cost more than the answer does."""
    if scope["method"] != "POST":
        return "", None
    if scope["path"] == "/predict":
        return "/predict", predict
    infer = inference.shortcut(scope)
    return "/v2/models/{model_id}/infer" if infer else "", infer
