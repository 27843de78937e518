"""Taking in a request's body. A large one goes to a file, and never sits in this process."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import IO, TypeVar

from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from core.errors import InvalidError, TooLargeError, UnreadableError
from core.plain import Options, parse_options
from core.tables.records import parse_json
from service.forms import merged, split
from service.jobs.messages import MOST_MESSAGE_BYTES
from service.uploads import Upload

Result = TypeVar("Result")
Kind = TypeVar("Kind", bound=Options)

_OPTIONS_BYTES = 1 << 20
_WRITE_BYTES = 4 << 20
_SILENT_SECONDS = 120


def header(request: Request, name: bytes) -> str:
    value: bytes = request.scope["header_values"].get(name, b"")
    return value.decode("latin-1")


class _Body:
    def __init__(self, request: Request, limit: int, remedy: str) -> None:
        self._request, self._limit, self._remedy = request, limit, remedy
        self._size, self.is_whole = 0, False
        self._require_within(int(header(request, b"content-length") or 0))

    async def read(self, enough: int) -> list[bytes]:
        """Chunks, until they are over `enough` bytes or the body ends."""
        chunks, stop = [], self._size + enough
        while not self.is_whole and self._size <= stop:
            message = await (self._next_in_time() if self._size else self._request.receive())
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message["body"])
            self._size += len(chunks[-1])
            self._require_within(self._size)
            self.is_whole = not message.get("more_body")
        return chunks

    async def _next_in_time(self) -> Message:
        try:
            return await asyncio.wait_for(self._request.receive(), _SILENT_SECONDS)
        except TimeoutError:
            raise UnreadableError("upload_stalled", "The upload stalled. Send it again.") from None

    def _require_within(self, size: int) -> None:
        if size > self._limit:
            detail = f"The body is over the limit of {self._limit:,} bytes. {self._remedy}"
            raise TooLargeError("too_large", detail)


async def receive_body(
    request: Request, limit: int, new_file: Callable[[], IO[bytes]]
) -> tuple[bytes, IO[bytes] | None]:
    body = _Body(request, limit, "Send fewer rows, or raise COVEY_MAX_BODY_BYTES.")
    start = b"".join(await body.read(MOST_MESSAGE_BYTES))
    if len(start) <= MOST_MESSAGE_BYTES:
        return start, None
    file, chunks = new_file(), [start]
    while chunks:
        writing = to_thread.run_sync(file.writelines, chunks)
        _, chunks = await asyncio.gather(writing, body.read(_WRITE_BYTES))
    file.flush()
    return b"", file


async def options_in(request: Request, kind: type[Kind]) -> Kind:
    """From the query, form fields or a small JSON body. curl labels everything as form data."""
    reader = _Body(request, _OPTIONS_BYTES, "It takes only options.")
    body, query = b"".join(await reader.read(_OPTIONS_BYTES)), request.url.query
    given, file = split(Upload(body, header(request, b"content-type"), query, _OPTIONS_BYTES))
    given.pop("async", None)
    in_body = parse_json(content) if (content := file.read()).strip() else {}
    if not isinstance(in_body, dict):
        raise InvalidError("invalid_option", "The body must be a JSON object of options.")
    return parse_options(kind, merged(given, in_body))


async def while_caller_waits(request: Request, work: Awaitable[Result]) -> Result:
    """Cancels the work if the caller leaves."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    task, watch = asyncio.ensure_future(work), asyncio.ensure_future(leaving())
    try:
        await asyncio.wait([task, watch], return_when=asyncio.FIRST_COMPLETED)
    finally:
        watch.cancel()
        if task.cancel():
            await asyncio.wait([task])
    if task.cancelled():
        raise ClientDisconnect
    return task.result()
