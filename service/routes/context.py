"""What routes share: the store, the body of a request, and the threads for heavy work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Query
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from core.errors import InvalidError, TooLargeError
from core.kernels.pool import thread_count
from core.plain import Options, parse_options
from core.tables.records import parse_json
from service.decoding import Upload
from service.replies import Reply, as_reply
from service.settings import Settings
from service.storage.store import Store

Result = TypeVar("Result")
Kind = TypeVar("Kind", bound=Options)

_SMALL_BODY_BYTES = 1 << 20


@dataclass
class Context:
    settings: Settings
    store: Store
    ready: bool = False
    # Each piece of heavy work uses every core, so more at once would only take more memory.
    _heavy: CapacityLimiter = field(
        default_factory=lambda: CapacityLimiter(max(2, thread_count() // 2))
    )

    async def run_heavy(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        return await to_thread.run_sync(operation, self.store, *arguments, limiter=self._heavy)

    async def answer(
        self,
        request: Request,
        status: int,
        operation: Callable[..., BaseModel | Reply],
        *arguments: Any,
    ) -> Response:
        reply = await self.run_heavy(lambda *given: as_reply(operation(*given)), *arguments)
        return Response(reply.content, status, reply.headers, reply.media_type)

    async def upload(self, request: Request) -> Upload:
        limit, scope = self.settings.max_body_bytes, request.scope
        body = await _body(request, limit)
        return Upload(
            body,
            header(request, b"content-type"),
            scope["query_string"].decode(errors="replace"),
            limit,
        )


def header(request: Request, name: bytes) -> str:
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value.decode("latin-1"))
    return ""


async def _body(request: Request, limit: int) -> bytes:
    chunks: list[bytes] = []
    size, declared = 0, int(header(request, b"content-length") or 0)
    while max(size, declared) <= limit:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size += len(chunks[-1])
        if size <= limit and not message.get("more_body"):
            return (
                b"".join(chunks)
                if size < 8 * _SMALL_BODY_BYTES
                else await to_thread.run_sync(b"".join, chunks)
            )
    detail = (
        f"The body is over the limit of {limit:,} bytes. Send fewer rows, or raise "
        "COVEY_MAX_BODY_BYTES."
    )
    raise TooLargeError("too_large", detail)


async def options_in(request: Request, kind: type[Kind]) -> Kind:
    """A small JSON body, whatever its content type: curl labels everything as form data."""
    given = parse_json(await _body(request, _SMALL_BODY_BYTES))
    if not isinstance(given, dict):
        raise InvalidError("invalid_option", "The body must be a JSON object of options.")
    return parse_options(kind, given)


async def context_of(request: Request) -> Context:
    context: Context = request.scope["state"]["context"]
    return context


Shared = Annotated[Context, Depends(context_of)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
