"""One attempt at a stored job, in whichever process runs it."""

import time
from contextlib import suppress

from core.errors import UnavailableError
from core.progress import Listener, reporting_to
from service.jobs.commands import Command
from service.storage.jobs import Attempt, SupersededError
from service.storage.schema import jobs
from service.storage.store import Spread, Store

_REPORT_SECONDS = 0.15


def run_attempt(store: Store, attempt: Attempt, spread: Spread | None = None) -> None:
    """Stores the result. What an error means for the job is for whoever holds its lease."""
    job = store.catalog.get(jobs, attempt.job_id)
    if job["input"] is None:
        raise SupersededError
    command, store = Command.load(store, job["input"]), store.during(attempt, spread)
    try:
        with reporting_to(_recorder(store, attempt)):
            reply = command.run(store)
        with reply.opened():
            store.jobs.succeed(attempt, reply, store.seen)
    finally:
        if command.upload:
            command.upload.close()


def _recorder(store: Store, attempt: Attempt) -> Listener:
    furthest, due = 0.0, time.monotonic() + _REPORT_SECONDS

    def record(progress: float, stage: str) -> None:
        nonlocal furthest, due
        furthest = min(max(furthest, progress), 0.99)
        if time.monotonic() > due:
            with suppress(UnavailableError):
                store.jobs.report(attempt, round(furthest, 3), stage)
            due = time.monotonic() + _REPORT_SECONDS

    return record
