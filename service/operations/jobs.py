"""Following, fetching and cancelling jobs."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from service.answers import Page
from service.errors import ConflictError, DamagedError, NotFoundError, Problem, RelayedError
from service.replies import Reply
from service.storage.database import Entry
from service.storage.jobs import LIVE, RESULT
from service.storage.schema import jobs
from service.storage.store import Store

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobItem(BaseModel):
    job_id: str
    operation: str
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    stage: str | None = Field(description="What it is doing now.")
    attempts: int
    created_at: str
    started_at: str | None
    finished_at: str | None
    result_url: str | None = Field(description="Null also once its model or dataset is deleted.")
    error: Problem | None


class JobAnswer(JobItem):
    result: Any = Field(None, description="The call's own answer, where that is JSON.")


def described(job: Entry) -> JobItem:
    url = f"/jobs/{job['id']}/result" if job["result"] else None
    operation = job["operation"].rpartition(".")[2]
    return JobItem(**job | {"job_id": job["id"], "result_url": url, "operation": operation})


def find_job(store: Store, job_id: str, owner: str | None) -> Entry:
    """With an `owner`, only that caller's jobs exist."""
    job = store.catalog.get(jobs, job_id)
    if owner not in (None, job["caller"]):
        raise NotFoundError("job", job_id)
    return job


def list_jobs(store: Store, owner: str | None, limit: int, cursor: str | None) -> Page[JobItem]:
    entries, following = store.jobs.page(owner, limit, cursor)
    return Page(items=[described(job) for job in entries], next=following)


def count_jobs(store: Store) -> dict[str, int]:
    return dict.fromkeys(get_args(JobStatus), 0) | store.jobs.counts()


def with_result(store: Store, job: Entry) -> Reply:
    """The result is spliced in as bytes: it can be far too large to parse."""
    opening = described(job).model_dump_json().encode()[:-1] + b',"result":'
    if not job["result"] or job["result"]["media_type"] != "application/json":
        return Reply(opening + b"null}")
    return _fetched(store, job, opening, b"}")


def result_of(store: Store, job: Entry) -> Reply:
    if job["error"]:
        raise RelayedError(Problem(**job["error"]))
    if job["status"] in LIVE:
        raise ConflictError("job_unfinished", f"The job is {job['status']}. Ask again later.")
    if job["status"] == "cancelled":
        raise ConflictError("job_cancelled", "The job was cancelled. Send the request again.")
    if not job["result"]:
        detail = "The result was deleted with the model or dataset that it told of."
        raise ConflictError("result_deleted", f"{detail} Send the request again.")
    result = job["result"]
    return _fetched(store, job)._replace(media_type=result["media_type"], headers=result["headers"])


def hand_over(store: Store, job: Entry) -> Reply:
    """The result, for a caller who never learnt the job's id. Only a key can ask for it again."""
    try:
        return result_of(store, job)
    finally:
        if job["fingerprint"] is None:
            store.jobs.forget(job["id"])


def delete_job(store: Store, job_id: str, owner: str | None) -> None:
    if find_job(store, job_id, owner)["status"] in LIVE:
        store.jobs.cancel(job_id)
    else:
        store.jobs.forget(job_id)


def _fetched(store: Store, job: Entry, before: bytes = b"", after: bytes = b"") -> Reply:
    (file := store.scratch()).write(before)
    try:
        store.files.download(job["result"], RESULT, file)
    except DamagedError:
        file.close()
        if not store.catalog.get(jobs, job["id"])["result"]:
            raise ConflictError("result_deleted", "The result has just been deleted.") from None
        raise
    file.write(after)
    return Reply(b"", file=file)
