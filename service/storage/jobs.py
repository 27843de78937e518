"""The record of jobs. A lease says who runs one, and the attempt's number fences its writes."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, NamedTuple

import sqlalchemy as sa

from core.errors import InvalidError
from service.errors import BusyError, ConflictError, Problem, problem
from service.replies import Reply
from service.storage.catalog import NAME, add, change, look_up, remove
from service.storage.database import Database, Entry, Paging, entries_of, first_of, new_id, now
from service.storage.files import Files
from service.storage.schema import datasets, jobs, models

LIVE = ("queued", "running")
RESULT = "result"
LEASE_SECONDS = 8.0
MOST_CRASHES = 3
# A job that takes the whole service down leaves no word of a crash, only a lease that ends.
_MOST_TAKEOVERS = 25

# SQLAlchemy would write out an `IN` anew for each run.
_IS_LIVE = sa.or_(*(jobs.c.status == status for status in LIVE))
_NEXT_FREE = (
    jobs.select()
    .where(_IS_LIVE, jobs.c.free_at < sa.bindparam("now"))
    .where(jobs.c.memory > sa.bindparam("over"), jobs.c.memory <= sa.bindparam("up_to"))
    .order_by(jobs.c.id)
    .limit(1)
)
_PAGES = Paging(jobs.select(), jobs.c.id)
_OWN_PAGES = Paging(jobs.select().where(jobs.c.caller == NAME), jobs.c.id)
_WITH_KEY = jobs.select().where(jobs.c.idempotency_key == NAME)
_ABOUT = jobs.select().where(jobs.c.about.contains(NAME))
_ENDED_BEFORE = sa.select(jobs.c.id).where(jobs.c.finished_at < sa.bindparam("moment")).limit(1000)
_QUEUED = sa.select(sa.func.count()).where(jobs.c.status == "queued")
_START = {"status": "queued"} | dict.fromkeys(
    ("progress", "attempts", "crashes", "takeovers", "free_at"), 0
)

Condition = Callable[[Entry], bool]


class Attempt(NamedTuple):
    job_id: str
    number: int

    def holds(self, job: Entry) -> bool:
        return bool(job["attempts"] == self.number and job["status"] == "running")


class SupersededError(ConflictError):
    def __init__(self) -> None:
        super().__init__("job_cancelled", "The job was cancelled. Send the request again.")


def queue_is_full(most: int) -> BusyError:
    detail = f"{most:,} jobs are waiting already. Try again later, or raise COVEY_MAX_QUEUED."
    return BusyError("queue_full", detail)


class Jobs:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def submit(
        self, facts: Entry, inputs: Mapping[str, bytes | IO[bytes]], most_queued: int
    ) -> Entry:
        """The new job, or the one that has its idempotency key."""
        with self._database.reading() as connection:
            if earlier := _admit(connection, facts, most_queued):
                return earlier
        try:
            with self._files.draft(new_id("i")) as draft:
                for name, content in inputs.items():
                    draft.put(name, content)
                job = dict.fromkeys(jobs.c.keys()) | _START | facts
                job |= {"id": new_id("j"), "created_at": now(), "input": draft.entry}
                with draft.listing() as connection:
                    if _admit(connection, facts, most_queued):
                        raise SupersededError
                    add(connection, jobs, job)
                return job
        except SupersededError:
            return self.submit(facts, inputs, most_queued)

    def page(
        self, caller: str | None, limit: int, cursor: str | None
    ) -> tuple[list[Entry], str | None]:
        paging = _PAGES if caller is None else _OWN_PAGES
        return self._database.page(paging, limit, cursor, name=caller)

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.status, sa.func.count().label("n")).group_by(jobs.c.status)
        return {entry["status"]: entry["n"] for entry in self._database.entries(query)}

    def next_free(self, over: int = -1, up_to: int = 2**62) -> Entry | None:
        """The oldest whose estimate of memory is in that range."""
        with self._database.reading() as connection:
            return first_of(connection, _NEXT_FREE, now=time.time(), over=over, up_to=up_to)

    def claim(self, job: Entry) -> Attempt | None:
        """None if another took it first."""

        def is_free(latest: Entry) -> bool:
            is_due = latest["status"] in LIVE and latest["free_at"] < time.time()
            return bool(is_due and latest["attempts"] == job["attempts"])

        attempt = Attempt(job["id"], job["attempts"] + 1)
        takeovers = job["takeovers"] + (job["status"] == "running")
        if takeovers > _MOST_TAKEOVERS:
            detail = f"The job was cut short {_MOST_TAKEOVERS} times. Check the service's log."
            self._end(job["id"], is_free, _failure(problem(500, "job_interrupted", detail)))
            return None
        taken = self._change(
            job["id"],
            is_free,
            status="running",
            attempts=attempt.number,
            takeovers=takeovers,
            started_at=job["started_at"] or now(),
            free_at=time.time() + LEASE_SECONDS,
        )
        return attempt if taken else None

    def renew(self, attempt: Attempt) -> None:
        self._change(attempt.job_id, attempt.holds, free_at=time.time() + LEASE_SECONDS)

    def report(self, attempt: Attempt, progress: float, stage: str) -> None:
        if not self._change(attempt.job_id, attempt.holds, progress=progress, stage=stage[:128]):
            raise SupersededError

    def requeue(self, attempt: Attempt, after: float = 0, **changes: Any) -> None:
        changes |= {"status": "queued", "free_at": time.time() + after}
        self._change(attempt.job_id, attempt.holds, **changes)

    def succeed(self, attempt: Attempt, reply: Reply, about: Iterable[str]) -> None:
        with self._files.draft(new_id("r")) as draft:
            draft.put(RESULT, reply.file or reply.content)
            result = draft.entry | {"media_type": reply.media_type, "headers": dict(reply.headers)}
            ending = {"status": "succeeded", "progress": 1, "about": " ".join(about)}
            with self._files.unlisting(draft) as (connection, folders):
                if not (job := _if(connection, attempt.job_id, attempt.holds)):
                    raise SupersededError
                folders += _end(connection, job, ending | {"result": result})
                if not all(look_up(connection, _table_of(name), name) for name in about):
                    folders += _unlist_result(connection, job | {"result": result})

    def fail(self, attempt: Attempt, cause: Problem) -> None:
        self._end(attempt.job_id, attempt.holds, _failure(cause))

    def cancel(self, job_id: str) -> None:
        """Too late for a job that has stored its model or dataset: that one goes on to succeed."""
        ending = {"status": "cancelled", "idempotency_key": None}
        self._end(job_id, lambda job: job["status"] in LIVE and not job["made"], ending)

    def forget(self, *job_ids: str) -> None:
        """Those of them that have ended."""
        with self._files.unlisting() as (connection, folders):
            for job_id in job_ids:
                if job := _if(connection, job_id, lambda job: job["status"] not in LIVE):
                    folders += [job["result"]["id"]] if job["result"] else []
                    remove(connection, jobs, job_id)

    def expire(self, seconds: float) -> None:
        while old := self._database.entries(_ENDED_BEFORE, moment=now(seconds)):
            self.forget(*(job["id"] for job in old))

    def _change(self, job_id: str, condition: Condition, **changes: Any) -> bool:
        """A power cut that undoes this ends the attempt too, and the job is taken up anew."""
        with self._database.writing(durable=False) as connection:
            if job := _if(connection, job_id, condition):
                change(connection, jobs, job_id, **changes)
        return job is not None

    def _end(self, job_id: str, condition: Condition, ending: Entry) -> None:
        with self._files.unlisting() as (connection, folders):
            if job := _if(connection, job_id, condition):
                folders += _end(connection, job, ending)


def note_made(connection: sa.Connection, attempt: Attempt, made: str) -> None:
    """Only the attempt that holds the job may store something, and only once."""
    if not _if(connection, attempt.job_id, lambda job: attempt.holds(job) and not job["made"]):
        raise SupersededError
    change(connection, jobs, attempt.job_id, made=made)


def unlist_results(connection: sa.Connection, about: str) -> list[str]:
    """The results that tell of a model or dataset. Returns their folders."""
    telling = entries_of(connection, _ABOUT, name=about)
    return [folder for job in telling for folder in _unlist_result(connection, job)]


def _unlist_result(connection: sa.Connection, job: Entry) -> list[str]:
    """With no result to repeat, a job gives up its idempotency key."""
    if not job["result"]:
        return []
    change(connection, jobs, job["id"], result=None, idempotency_key=None)
    return [job["result"]["id"]]


def _if(connection: sa.Connection, job_id: str, condition: Condition) -> Entry | None:
    job = look_up(connection, jobs, job_id)
    return job if job and condition(job) else None


def _end(connection: sa.Connection, job: Entry, ending: Entry) -> list[str]:
    """Returns the folder of the input, which only a live job keeps."""
    change(connection, jobs, job["id"], **ending, input=None, stage=None, finished_at=now())
    return [job["input"]["id"]]


def _failure(cause: Problem) -> Entry:
    """A refusal is repeated for its idempotency key. After a fault of ours, a retry runs anew."""
    failure = {"status": "failed", "error": cause.model_dump()}
    return failure | ({"idempotency_key": None} if cause.status >= 500 else {})


def _table_of(name: str) -> sa.Table:
    return models if name.startswith("m") else datasets


def _admit(connection: sa.Connection, facts: Entry, most_queued: int) -> Entry | None:
    """The earlier job with this idempotency key, or else None if there is room for a new one."""
    key = facts["idempotency_key"]
    if key and (earlier := first_of(connection, _WITH_KEY, name=key)):
        if earlier["fingerprint"] != facts["fingerprint"]:
            detail = "This `Idempotency-Key` was used for another request. Send a new key."
            raise InvalidError("idempotency_key_reused", detail)
        return earlier
    if connection.execute(_QUEUED).scalar_one() >= most_queued:
        raise queue_is_full(most_queued)
    return None
