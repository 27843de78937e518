"""Jobs."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, Path, Request, Response
from starlette.responses import StreamingResponse

from core.errors import CoveyError
from service.answers import Page
from service.operations import jobs
from service.routes.access import caller_of
from service.routes.context import Context, Cursor, Limit, Shared
from service.routes.responses import response_for
from service.storage.database import Entry
from service.storage.jobs import LIVE

router = APIRouter(prefix="/jobs", tags=["Jobs"])

# A proxy closes a stream that stays silent, so an unchanged job is sent again after these polls.
_QUIET_POLLS = 60


async def _owner(request: Request) -> str | None:
    caller = caller_of(request)
    return None if caller.may_manage else caller.name


Owner = Annotated[str | None, Depends(_owner)]
JobId = Annotated[str, Path(description="The `job_id` of a call that was sent with `async=true`.")]


@router.get("")
async def list_jobs(
    context: Shared, owner: Owner, limit: Limit = 100, cursor: Cursor = None
) -> Page[jobs.JobItem]:
    """The newest first."""
    return await context.look_up(jobs.list_jobs, owner, limit, cursor)


@router.get("/{job_id}", response_model=jobs.JobAnswer)
async def get_job(job_id: JobId, context: Shared, owner: Owner) -> Response:
    job = await context.look_up(jobs.find_job, job_id, owner)
    if not job["result"]:
        return response_for(jobs.with_result(context.store, job))
    return response_for(await to_thread.run_sync(jobs.with_result, context.store, job))


@router.get("/{job_id}/result", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def get_job_result(job_id: JobId, context: Shared, owner: Owner) -> Response:
    """The body that the call would have answered with, or its error."""
    job = await context.look_up(jobs.find_job, job_id, owner)
    return response_for(await to_thread.run_sync(jobs.result_of, context.store, job))


@router.get(
    "/{job_id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow_job(job_id: JobId, context: Shared, owner: Owner) -> Response:
    """Server-sent events: the job, without `result`, each time that it changes, until it ends."""
    events = _events(context, await context.look_up(jobs.find_job, job_id, owner))
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=headers, media_type="text/event-stream")


@router.delete("/{job_id}", status_code=204)
async def delete_job(job_id: JobId, context: Shared, owner: Owner) -> None:
    """Cancel a job. One that has ended is deleted, with its result."""
    await to_thread.run_sync(jobs.delete_job, context.store, job_id, owner)


async def _events(context: Context, job: Entry) -> AsyncIterator[str]:
    sent, quiet = "", 0
    with suppress(CoveyError):
        while not context.is_stopping:
            text, quiet = jobs.described(job).model_dump_json(), quiet + 1
            if text != sent or quiet > _QUIET_POLLS:
                yield f"data: {text}\n\n"
                sent, quiet = text, 0
            if job["status"] not in LIVE:
                return
            await context.runner.next_change(0.15)
            job = await context.look_up(jobs.find_job, job["id"], None)
