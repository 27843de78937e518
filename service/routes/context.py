"""What routes share, and the one way from a route to heavy work."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Annotated, Any, Concatenate, ParamSpec, TypeVar

from anyio import to_thread
from fastapi import Depends, Query
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from core.errors import InvalidError, UnavailableError
from service import logs
from service.decoding import Upload
from service.jobs.commands import Command, Operation
from service.jobs.messages import OutgrownError
from service.jobs.runner import Runner
from service.operations import jobs
from service.replies import Reply
from service.routes.access import Guard, caller_of
from service.routes.receiving import header as header
from service.routes.receiving import options_in as options_in
from service.routes.receiving import receive_body, while_caller_waits
from service.routes.responses import response_for
from service.settings import Settings
from service.storage.database import Entry
from service.storage.jobs import LIVE
from service.storage.store import Store

_ASYNC = re.compile(r"(?:^|&)async(?:=([^&]*))?(?=&|$)")
_WAIT = re.compile(r"\bwait\s*=\s*(\d{1,6})")
_FLAGS = {"": True, "true": True, "1": True, "false": False, "0": False}

Given = ParamSpec("Given")
Result = TypeVar("Result")


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store, self.guard = settings, Store.of(settings), Guard(settings)
        self.runner = Runner(settings, self.store)
        self.ready = self.is_warm = self.is_stopping = False

    async def upload(self, request: Request) -> Upload:
        limit, query = self.settings.max_body_bytes, _query(request)
        body, file = await receive_body(request, limit, self._spool)
        query = _ASYNC.sub("", query).lstrip("&") if query else query
        kind = header(request, b"content-type")
        return Upload(body, kind, query, limit, file, caller_of(request).may_manage)

    def _spool(self) -> IO[bytes]:
        self.runner.require_room()
        return self.store.scratch()

    async def look_up(
        self,
        operation: Callable[Concatenate[Store, Given], Result],
        *arguments: Given.args,
        **named: Given.kwargs,
    ) -> Result:
        """Run an operation that only reads the catalog."""
        read = partial(operation, self.store, *arguments, **named)
        return await self.store.database.consult(read)

    async def answer(
        self, request: Request, status: int, operation: Operation, *arguments: Any
    ) -> Response:
        """Run `operation(store, *arguments)` in a worker, now or as a job."""
        command = Command.of(operation, arguments)
        try:
            if self.runner.pool.is_failing:
                self.runner.require_workers()
            if _patience(request) is None and not header(request, b"idempotency-key"):
                with suppress(OutgrownError):
                    reply = await while_caller_waits(request, self.runner.call(command))
                    return response_for(reply, status)
            if _patience(request) is None and self.ready:
                self.runner.require_workers()
            return await self._as_job(request, command, status)
        finally:
            if command.upload:
                command.upload.close()

    async def _submit(self, request: Request, command: Command) -> Entry:
        caller, key = caller_of(request).name, header(request, b"idempotency-key")

        def submit() -> Entry:
            facts = {
                "operation": command.operation,
                "caller": caller,
                "request_id": logs.request_id.get(),
                "memory": command.memory(),
                "idempotency_key": hashlib.sha256(f"{caller}:{key}".encode()).hexdigest()
                if key
                else None,
                "fingerprint": command.fingerprint() if key else None,
            }
            return self.store.jobs.submit(facts, command.files(), self.settings.max_queued)

        job = await to_thread.run_sync(submit)
        self.runner.notify()
        return job

    async def _as_job(self, request: Request, command: Command, status: int) -> Response:
        job, patience = await self._submit(request, command), _patience(request)
        if patience != 0:
            try:
                job = await while_caller_waits(request, self._awaited(job, patience))
            except ClientDisconnect:
                if job["fingerprint"] is None:  # One who sent a key means to come back for it.
                    await to_thread.run_sync(self.store.jobs.cancel, job["id"])
                raise
        if patience is None and job["status"] in LIVE:
            if job["fingerprint"] is None:
                await to_thread.run_sync(self.store.jobs.cancel, job["id"])
            raise UnavailableError("stopping", "Covey is stopping. Send the request again.")
        if patience == 0 or job["status"] in LIVE:
            accepted = jobs.described(job).model_dump_json().encode()
            return response_for(Reply(accepted, headers={"Location": f"/jobs/{job['id']}"}), 202)
        return response_for(await to_thread.run_sync(jobs.hand_over, self.store, job), status)

    async def _awaited(self, job: Entry, patience: float | None) -> Entry:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while job["status"] == "running" or (
                    job["status"] == "queued" and not self.is_stopping
                ):
                    change = self.runner.next_change()
                    with suppress(UnavailableError):
                        job = await self.look_up(jobs.find_job, job["id"], None)
                    if job["status"] in LIVE:
                        await change
        return job


def _query(request: Request) -> str:
    query: str = request.scope["query_string"].decode(errors="replace")
    return query


def _patience(request: Request) -> float | None:
    """The seconds after which the caller would rather have a job, as in RFC 7240."""
    if request.scope["query_string"] and (found := _ASYNC.search(_query(request))):
        flag = _FLAGS.get((found[1] or "").lower())
        if flag is None:
            raise InvalidError("invalid_option", "`async` takes `true` or `false`.")
        return 0 if flag else None
    if "respond-async" not in (wishes := header(request, b"prefer").lower()):
        return None
    return float(found[1]) if (found := _WAIT.search(wishes)) else 0


def wants_job(request: Request) -> bool:
    """Whether even the quickest answer will not do."""
    return bool(header(request, b"idempotency-key")) or _patience(request) == 0


async def context_of(request: Request) -> Context:
    context: Context = request.scope["state"]["context"]
    return context


Shared = Annotated[Context, Depends(context_of)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
