"""The record of jobs. A lease says who runs one, and the attempt's number fences its writes."""

import time
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

import sqlalchemy as sa

from core.errors import InvalidError
from service.errors import BusyError, ConflictError, Problem, problem
from service.replies import Reply
from service.storage.catalog import find
from service.storage.database import Database, Entry, new_id, now
from service.storage.files import Files, doom
from service.storage.schema import datasets, jobs, models

LIVE = ("queued", "running")
RESULT = "result"
LEASE_SECONDS = 8.0
MOST_CRASHES = 3
# A job that takes the whole service down leaves no word of a crash, only a lease that ends.
_MOST_TAKEOVERS = 25


class Attempt(NamedTuple):
    job_id: str
    number: int

    @property
    def holds(self) -> sa.ColumnElement[bool]:
        return sa.and_(
            jobs.c.id == self.job_id, jobs.c.attempts == self.number, jobs.c.status == "running"
        )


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
        start = {
            "status": "queued",
            "progress": 0,
            "attempts": 0,
            "crashes": 0,
            "takeovers": 0,
            "free_at": 0,
        }
        try:
            with self._files.draft(new_id("i")) as draft:
                for name, content in inputs.items():
                    draft.put(name, content)
                job = start | facts | {"id": new_id("j"), "created_at": now(), "input": draft.entry}
                with draft.listing() as connection:
                    if _admit(connection, facts, most_queued):
                        raise SupersededError
                    connection.execute(jobs.insert(), job)
                    return find(connection, jobs, str(job["id"]))
        except SupersededError:
            return self.submit(facts, inputs, most_queued)

    def page(
        self, caller: str | None, limit: int, cursor: str | None
    ) -> tuple[list[Entry], str | None]:
        query = jobs.select() if caller is None else jobs.select().where(jobs.c.caller == caller)
        return self._database.page(query, jobs.c.id, limit, cursor)

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.status, sa.func.count().label("n")).group_by(jobs.c.status)
        return {entry["status"]: entry["n"] for entry in self._database.entries(query)}

    def next_free(self, over: int = -1, up_to: int = 2**62) -> Entry | None:
        """The oldest whose estimate of memory is in that range."""
        wanted = jobs.select().where(_is_free(), jobs.c.memory > over, jobs.c.memory <= up_to)
        found = self._database.entries(wanted.order_by(jobs.c.id).limit(1))
        return found[0] if found else None

    def claim(self, job: Entry) -> Attempt | None:
        """None if another took it first."""
        attempt = Attempt(job["id"], job["attempts"] + 1)
        unchanged = _is_free() & (jobs.c.id == job["id"]) & (jobs.c.attempts == job["attempts"])
        takeovers = job["takeovers"] + (job["status"] == "running")
        if takeovers > _MOST_TAKEOVERS:
            detail = f"The job was cut short {_MOST_TAKEOVERS} times. Check the service's log."
            self._end(unchanged, _failure(problem(500, "job_interrupted", detail)))
            return None
        taken = self._change(
            unchanged,
            status="running",
            attempts=attempt.number,
            takeovers=takeovers,
            started_at=job["started_at"] or now(),
            free_at=time.time() + LEASE_SECONDS,
        )
        return attempt if taken else None

    def renew(self, attempt: Attempt) -> None:
        self._change(attempt.holds, free_at=time.time() + LEASE_SECONDS)

    def report(self, attempt: Attempt, progress: float, stage: str) -> None:
        if not self._change(attempt.holds, progress=progress, stage=stage[:128]):
            raise SupersededError

    def requeue(self, attempt: Attempt, after: float = 0, **changes: Any) -> None:
        self._change(attempt.holds, status="queued", free_at=time.time() + after, **changes)

    def succeed(self, attempt: Attempt, reply: Reply, about: Iterable[str]) -> None:
        with self._files.draft(new_id("r")) as draft:
            draft.put(RESULT, reply.file or reply.content)
            facts = {"media_type": reply.media_type, "headers": dict(reply.headers)}
            ending = {"status": "succeeded", "progress": 1, "about": " ".join(about)}
            with draft.listing() as connection:
                inputs = _end(connection, attempt.holds, ending | {"result": draft.entry | facts})
                if not inputs:
                    raise SupersededError
                doom(connection, inputs[0])
                if not all(_exists(connection, name) for name in about):
                    unlist_results(connection, jobs.c.id == attempt.job_id)
                    doom(connection, draft.id)
        self._files.sweep()

    def fail(self, attempt: Attempt, cause: Problem) -> None:
        self._end(attempt.holds, _failure(cause))

    def cancel(self, job_id: str) -> None:
        """Too late for a job that has stored its model or dataset: that one goes on to succeed."""
        live = (jobs.c.id == job_id) & jobs.c.status.in_(LIVE) & jobs.c.made.is_(None)
        self._end(live, {"status": "cancelled", "idempotency_key": None})

    def forget(self, which: sa.ColumnElement[bool]) -> None:
        ended = which & jobs.c.finished_at.is_not(None)
        if self._database.entries(sa.select(jobs.c.id).where(ended).limit(1)):
            with self._files.unlisting() as (connection, folders):
                folders += unlist_results(connection, ended)
                connection.execute(jobs.delete().where(ended))

    def _change(self, which: sa.ColumnElement[bool], **changes: Any) -> bool:
        with self._database.writing() as connection:
            return bool(connection.execute(jobs.update().where(which).values(changes)).rowcount)

    def _end(self, which: sa.ColumnElement[bool], ending: Entry) -> None:
        with self._files.unlisting() as (connection, folders):
            folders += _end(connection, which, ending)


def unlist_results(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[str]:
    """Returns their folders. With no result to repeat, a job gives up its idempotency key."""
    which = which & jobs.c.result.is_not(None)
    folders = [result["id"] for result in connection.scalars(sa.select(jobs.c.result).where(which))]
    connection.execute(jobs.update().where(which).values(result=None, idempotency_key=None))
    return folders


def _end(connection: sa.Connection, which: sa.ColumnElement[bool], ending: Entry) -> list[str]:
    """Returns the folder of the input, which only a live job keeps."""
    folders = [given["id"] for given in connection.scalars(sa.select(jobs.c.input).where(which))]
    ending = ending | {"input": None, "stage": None, "finished_at": now()}
    connection.execute(jobs.update().where(which).values(ending))
    return folders


def _failure(cause: Problem) -> Entry:
    """A refusal is repeated for its idempotency key. After a fault of ours, a retry runs anew."""
    failure = {"status": "failed", "error": cause.model_dump()}
    return failure | ({"idempotency_key": None} if cause.status >= 500 else {})


def _exists(connection: sa.Connection, name: str) -> bool:
    table = models if name.startswith("m") else datasets
    return connection.scalar(sa.select(table.c.id).where(table.c.id == name)) is not None


def _is_free() -> sa.ColumnElement[bool]:
    return jobs.c.status.in_(LIVE) & (jobs.c.free_at < time.time())


def _admit(connection: sa.Connection, facts: Entry, most_queued: int) -> Entry | None:
    """The earlier job with this idempotency key, or else None if there is room for a new one."""
    key = facts["idempotency_key"]
    same_key = jobs.select().where(jobs.c.idempotency_key == key)
    if key and (earlier := connection.execute(same_key).mappings().first()):
        if earlier["fingerprint"] != facts["fingerprint"]:
            detail = "This `Idempotency-Key` was used for another request. Send a new key."
            raise InvalidError("idempotency_key_reused", detail)
        return dict(earlier)
    queued = sa.select(sa.func.count()).where(jobs.c.status == "queued")
    if connection.execute(queued).scalar_one() >= most_queued:
        raise queue_is_full(most_queued)
    return None
