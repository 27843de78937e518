"""Sending calls, retrying them and following jobs.

This is written once, as coroutines. The blocking client's never suspend, so it needs no loop.
"""

import asyncio
import random
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import httpx
from pydantic_core import to_json

from covey_client import errors
from covey_client.answers import Job
from covey_client.bodies import Body
from covey_client.progress import Progress, is_wanted, listening
from covey_client.requests import Call, answer, delete, path

T = TypeVar("T")

_AS_A_JOB = "respond-async"
_AS_A_JOB_IF_SLOW = "respond-async, wait=1"
_IS_JSON = {"Content-Type": "application/json"}
_LONGEST_PAUSE = 60.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CUT_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)
# Jobs outlive a restart of the service, so a wait should too.
_POLL_PATIENCE = 3


@dataclass(frozen=True)
class Pending(Generic[T]):
    """A call that runs as a job. `wait` gives its result."""

    job_id: str
    call: Call[T] = field(repr=False)


class Session(ABC):
    def __init__(
        self,
        http: httpx.Client | httpx.AsyncClient,
        url: httpx.URL,
        retries: int,
        progress: Progress,
    ) -> None:
        self.http, self.url, self.retries, self.progress = http, url, retries, progress
        self._root = str(url).rstrip("/")

    def request(
        self, call: Call[Any], headers: dict[str, str], stream: Callable[[Body], Any]
    ) -> httpx.Request:
        body, url = call.body, self._root + call.target
        content = body and (b"".join(body.chunks()) if body.is_small else stream(body))
        return self.http.build_request(call.method, url, content=content, headers=headers)

    @abstractmethod
    async def send(
        self, call: Call[Any], headers: dict[str, str], file: IO[bytes] | None
    ) -> httpx.Response:
        """One exchange. With a `file`, the body of a 200 goes there."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    async def run(self, call: Call[T]) -> T:
        # A job costs the service more than a quick call does. A call with a key is one anyway.
        followed = call.heavy and (
            call.may_be_long or "Idempotency-Key" in call.headers or is_wanted(self.progress)
        )
        response = await self._exchange(call, _AS_A_JOB_IF_SLOW if followed else None)
        if response.status_code == 202:
            return await self.wait(self._pending(call, response))
        result = self._parsed(call, response)
        while call.follow and (following := call.follow(response)):
            response = await self._exchange(call := following)
            result = self._parsed(call, response)
        return result

    async def submit(self, call: Call[T]) -> Pending[T]:
        if not call.heavy:
            raise ValueError(f"{call.method} {call.path} answers at once, and is never a job.")
        return self._pending(call, await self._exchange(call, _AS_A_JOB))

    async def wait(self, pending: Pending[T], timeout: float | None = None) -> T:
        at = path("jobs", pending.job_id)
        try:
            job = await self._ended(at, timeout)
        except (KeyboardInterrupt, asyncio.CancelledError):
            with suppress(errors.CoveyError):
                await self._exchange(delete(at), retries=0)
            raise
        if job.status == "cancelled":
            raise errors.JobCancelledError(f"The job {job.job_id} was cancelled.")
        if problem := job.error:
            raise errors.kind_of(problem.status)(problem.status, problem.code, problem.detail)
        call = pending.call
        if job.result is not None:  # It came with the job, and can be too large to fetch twice.
            inline = httpx.Response(200, headers=_IS_JSON, content=to_json(job.result))
            return self._parsed(call, inline)
        return await self.run(Call("GET", f"{at}/result", call.parse, destination=call.destination))

    async def _ended(self, at: str, timeout: float | None) -> Job:
        started, poll = time.monotonic(), Call("GET", at, answer(Job))
        with listening(self.progress) as listener:
            while True:
                response = await self._exchange(poll, retries=self.retries * _POLL_PATIENCE)
                job, waited = self._parsed(poll, response), time.monotonic() - started
                if job.status not in ("queued", "running"):
                    return job
                if timeout is not None and waited >= timeout:
                    raise errors.JobTimeoutError(f"The job {job.job_id} is still {job.status}.")
                listener(job.progress, job.stage or job.status)
                await self.sleep(min(0.05 + waited / 20, 1.0))

    def _pending(self, call: Call[T], response: httpx.Response) -> Pending[T]:
        job = self._parsed(Call(call.method, call.path, answer(Job)), response)
        return Pending(job.job_id, replace(call, body=None))

    def _parsed(self, call: Call[T], response: httpx.Response) -> T:
        try:
            return call.parse(response)
        except (ValueError, LookupError, TypeError) as error:
            detail = f"{self._place} did not answer {call.method} {call.path} as Covey does."
            raise errors.UnreachableError(f"{detail} Check the URL.") from error

    @property
    def _place(self) -> str:
        return str(self.url.copy_with(userinfo=b"")).rstrip("/")

    async def _exchange(
        self, call: Call[Any], prefer: str | None = None, retries: int | None = None
    ) -> httpx.Response:
        headers = call.headers | _described(call.body) | ({"Prefer": prefer} if prefer else {})
        retries, attempt = self.retries if retries is None else retries, 0
        while True:
            failure: errors.CoveyError
            try:
                response = await self._attempt(call, headers)
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
                failure = errors.UnreachableError(f"No answer from {self._place}: {cause}.")
                failure.__cause__, asked = error, None
                again = isinstance(error, _NEVER_SENT) or (
                    call.repeatable and isinstance(error, _CUT_OFF)
                )
            else:
                if response.is_success:
                    return response
                failure = errors.refusal(response)
                again, asked = _may_repeat(call, failure), failure.retry_after
            if not again or attempt >= retries or (asked or 0) > _LONGEST_PAUSE:
                raise failure
            # The random part keeps callers that failed together from coming back together.
            await self.sleep((asked or 0) + min(0.25 * 2**attempt, 8) * random.uniform(0.5, 1))
            attempt += 1

    async def _attempt(self, call: Call[Any], headers: dict[str, str]) -> httpx.Response:
        destination = call.destination
        if destination is None:
            return await self.send(call, headers, None)
        # Nothing reaches the destination until all of it has come.
        with tempfile.TemporaryFile() as whole:
            response = await self.send(call, headers, whole)
            if response.status_code == 200:
                self._parsed(call, response)
                whole.seek(0)
                await self.copy(whole, destination)
        return response

    async def copy(self, source: IO[bytes], destination: Any) -> None:
        copy_out(source, destination)


def copy_out(source: IO[bytes], destination: Path | IO[bytes]) -> None:
    if isinstance(destination, Path):
        with destination.open("wb") as file:
            shutil.copyfileobj(source, file)
    else:
        shutil.copyfileobj(source, destination)


def _described(body: Body | None) -> dict[str, str]:
    return {"Content-Type": body.content_type, "Content-Length": str(body.size)} if body else {}


def _may_repeat(call: Call[Any], failure: errors.APIError) -> bool:
    """Covey says that it is busy before it does anything. A gateway can fail afterwards."""
    if failure.code == "unexpected_answer" and failure.status in (502, 503, 504):
        return call.repeatable
    return failure.status in (429, 503)
