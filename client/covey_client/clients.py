"""The two clients. They differ only in how they wait."""

import asyncio
import os
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import IO, Any, ParamSpec, Self, TypeVar, overload

import httpx

from covey_client.binding import Awaiting, Blocking, described, finish
from covey_client.bodies import Body
from covey_client.calls import Calls
from covey_client.progress import Progress
from covey_client.requests import Call
from covey_client.session import Pending, Session, copy_out
from covey_client.version import VERSION

P = ParamSpec("P")
T = TypeVar("T")


class _BlockingSession(Session):
    http: httpx.Client

    async def send(
        self, call: Call[Any], headers: dict[str, str], file: IO[bytes] | None
    ) -> httpx.Response:
        request = self.request(call, headers, Body.chunks)
        response = self.http.send(request, stream=True)
        try:
            if file is None or response.status_code != 200:
                response.read()
            else:
                file.writelines(response.iter_bytes())
        finally:
            response.close()
        return response

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class _AwaitingSession(Session):
    http: httpx.AsyncClient

    async def send(
        self, call: Call[Any], headers: dict[str, str], file: IO[bytes] | None
    ) -> httpx.Response:
        request = self.request(call, headers, Body.chunks_off_the_loop)
        response = await self.http.send(request, stream=True)
        try:
            if file is None or response.status_code != 200:
                await response.aread()
            else:
                async for chunk in response.aiter_bytes():
                    file.write(chunk)
        finally:
            await response.aclose()
        return response

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def copy(self, source: IO[bytes], destination: Any) -> None:
        await asyncio.to_thread(copy_out, source, destination)


class _Configured(Calls):
    _session: Any
    _kind: type[Session]
    _http: type[httpx.Client | httpx.AsyncClient]

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 300,
        retries: int = 3,
        progress: Progress = None,
        headers: Mapping[str, str] | None = None,
        **http: Any,
    ) -> None:
        """`url` and `api_key` default to COVEY_URL and COVEY_API_KEY.

        `timeout` is the longest silence in one exchange, and does not limit a job. `progress` is
        a flag for the bar, or a function of the share done and the stage. Any other argument,
        such as `verify` or `transport`, goes to httpx.
        """
        address = _address(url or os.environ.get("COVEY_URL") or "http://127.0.0.1:8000")
        settings: dict[str, Any] = {
            "headers": _identity(api_key or os.environ.get("COVEY_API_KEY")) | dict(headers or {}),
            "timeout": httpx.Timeout(timeout, connect=min(timeout or 10, 10)),
            # The service closes a connection that has been idle for 5 s.
            "limits": httpx.Limits(max_connections=100, keepalive_expiry=4),
        }
        if address.scheme == "http":
            # Loading the trusted certificates is slow, and plain HTTP needs none.
            settings["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._session = self._kind(self._http(**settings | http), address, retries, progress)


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError("The URL must be like http://localhost:8000.")
    return address


def _identity(api_key: str | None) -> dict[str, str]:
    headers = {"User-Agent": f"covey-client/{VERSION}"}
    if key := (api_key or "").strip():
        if not (key.isascii() and key.isprintable()):  # httpx's own error would quote it.
            raise ValueError("The API key must be one line of ASCII.")
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _pending(job: Pending[Any] | str) -> Pending[Any]:
    def content(response: httpx.Response) -> Any:
        is_json = response.headers.get("content-type", "").startswith("application/json")
        return response.json() if is_json else response.content

    return Pending(job, Call("GET", "", content)) if isinstance(job, str) else job


class Client(_Configured, Blocking):
    """Calls a Covey service, and blocks. Threads can share one."""

    _session: _BlockingSession
    _kind, _http = _BlockingSession, httpx.Client

    def submit(self, method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Pending[T]:
        """Start a call as a job: `client.submit(client.fit, "customers.csv", k=4)`."""
        return finish(self._session.submit(described(method, *args, **kwargs)))

    @overload
    def wait(self, job: Pending[T], timeout: float | None = None) -> T: ...
    @overload
    def wait(self, job: str, timeout: float | None = None) -> Any: ...
    def wait(self, job: Pending[Any] | str, timeout: float | None = None) -> Any:
        """A job's result; for a bare id, as plain JSON or bytes. Ctrl-C cancels the job."""
        return finish(self._session.wait(_pending(job), timeout))

    def close(self) -> None:
        self._session.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Configured, Awaiting):
    """`Client`, for asyncio."""

    _session: _AwaitingSession
    _kind, _http = _AwaitingSession, httpx.AsyncClient

    async def submit(
        self, method: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Pending[T]:
        """Start a call as a job: `await client.submit(client.fit, "customers.csv", k=4)`."""
        return await self._session.submit(described(method, *args, **kwargs))

    @overload
    async def wait(self, job: Pending[T], timeout: float | None = None) -> T: ...
    @overload
    async def wait(self, job: str, timeout: float | None = None) -> Any: ...
    async def wait(self, job: Pending[Any] | str, timeout: float | None = None) -> Any:
        """A job's result; for a bare id, as plain JSON or bytes. Cancelling cancels the job."""
        return await self._session.wait(_pending(job), timeout)

    async def aclose(self) -> None:
        await self._session.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
