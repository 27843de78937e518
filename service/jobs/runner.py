"""Running calls for those who wait, and stored jobs for whoever asked, on the same workers."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Any

from anyio import CapacityLimiter, to_thread

from core.errors import CoveyError, UnavailableError
from service.errors import problem_of
from service.jobs.cluster import Cluster, dask_unavailable
from service.jobs.commands import Command
from service.jobs.messages import OutgrownError
from service.jobs.pool import SMALL_BYTES, Pool, Turn, no_workers
from service.jobs.worker import CrashError
from service.logs import request_id
from service.replies import Reply
from service.settings import Settings
from service.storage.database import Entry
from service.storage.jobs import LEASE_SECONDS, MOST_CRASHES, Attempt, queue_is_full
from service.storage.schema import jobs
from service.storage.store import Store

POLL_SECONDS = 0.25
_OUTAGES = ("catalog_unavailable", "store_unavailable", "save_interrupted", "dask_unavailable")
_LONGEST_PAUSE = 60

_log = logging.getLogger("covey")


class Runner:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.pool, self._settings, self._store = Pool(settings), settings, store
        self.cluster = Cluster(settings) if settings.dask_scheduler else None
        self._connecting: asyncio.Task[None] | None = None
        self._claiming: list[asyncio.Task[None]] = []
        # A lease must not wait for a thread behind uploads and downloads.
        threads = CapacityLimiter(8)
        self._ask = partial(to_thread.run_sync, limiter=threads)
        self._consult = partial(store.database.consult, threads=threads)
        self._running: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()

    async def start(self) -> None:
        if self.cluster:
            self._connecting = asyncio.create_task(self.cluster.stay_connected())
        await self.pool.start()
        # Small jobs have a line of their own, so that they do not wait behind large ones.
        lines = [{}] if self.cluster else [{"up_to": SMALL_BYTES}, {"over": SMALL_BYTES}]
        self._claiming = [asyncio.create_task(self._claim_forever(**line)) for line in lines]

    def stop_claiming(self) -> None:
        for line in self._claiming:
            line.cancel()

    async def stop(self, patience: float) -> None:
        """Jobs that are still running after `patience` seconds go back to the queue."""
        self.stop_claiming()
        if self._running:
            await asyncio.wait(self._running, timeout=patience)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        if self._connecting:
            self._connecting.cancel()
            await asyncio.wait([self._connecting])
        await self.pool.stop()

    def require_room(self) -> None:
        if self.pool.waiting >= self._settings.max_queued:
            raise queue_is_full(self._settings.max_queued)

    def require_workers(self) -> None:
        if self.pool.is_failing:
            raise no_workers()
        if self.cluster and not self.cluster.threads:
            raise dask_unavailable()

    def notify(self) -> None:
        """A job has changed here. Changes made elsewhere are found by polling."""
        self._changed.set()
        self._changed = asyncio.Event()

    def next_change(self, seconds: float = POLL_SECONDS) -> "asyncio.Task[None]":
        """Ask for it before reading the catalog, so that no change falls in between."""

        async def wait(changed: asyncio.Event) -> None:
            with suppress(TimeoutError):  # Python 3.11's `wait_for` can swallow a cancellation.
                async with asyncio.timeout(seconds):
                    await changed.wait()

        return asyncio.create_task(wait(self._changed))

    async def call(self, command: Command) -> Reply:
        """Nothing is stored for a caller who waits: if the service dies, they know to retry.

        With Dask, only small work runs here, and `OutgrownError` tells of any other.
        """
        self.require_room()
        memory, crashes = command.memory(), 0
        while True:
            if self.cluster and memory > SMALL_BYTES:
                raise OutgrownError(memory)
            turn = await self.pool.turn(memory)
            try:
                return await self.pool.run(turn, command) or Reply(b"")
            except OutgrownError as error:
                memory = error.needs
            except CrashError as error:
                if (crashes := crashes + 1) == MOST_CRASHES or error.may_have_saved:
                    raise
            finally:
                self.pool.leave(turn)

    async def _claim_forever(self, **sizes: int) -> None:
        while True:
            change = self.next_change()
            try:
                job = await self._consult(partial(self._store.jobs.next_free, **sizes))
                if job and await self._claim(job):
                    continue
            except Exception as error:
                if not isinstance(error, CoveyError):  # /readyz tells of an outage.
                    _log.exception("A job could not be claimed.")
            await change

    async def _claim(self, job: Entry) -> bool:
        if self.cluster and len(self._running) >= self.cluster.threads:
            return False
        turn, attempt = None if self.cluster else await self.pool.turn(job["memory"]), None
        try:
            attempt = await self._ask(self._store.jobs.claim, job)
        finally:
            if turn and attempt is None:
                self.pool.leave(turn)
        if attempt:
            self._running.add(task := asyncio.create_task(self._see_through(job, attempt, turn)))
            task.add_done_callback(self._running.discard)
        return attempt is not None

    async def _see_through(self, job: Entry, attempt: Attempt, turn: Turn | None) -> None:
        request_id.set(job["request_id"])
        book, settle = self._store.jobs, None
        try:
            await self._while_leased(attempt, self._run(attempt, turn))
        except asyncio.CancelledError:
            settle = partial(book.requeue, attempt)
        except OutgrownError as error:
            settle = partial(book.requeue, attempt, memory=error.needs)
        except Exception as error:
            cause = problem_of(error)
            if isinstance(error, CrashError) and job["crashes"] + 1 < MOST_CRASHES:
                settle = partial(book.requeue, attempt, crashes=job["crashes"] + 1)
            elif cause.code in _OUTAGES:
                settle = partial(book.requeue, attempt, min(attempt.number**2, _LONGEST_PAUSE))
            else:
                settle = partial(book.fail, attempt, cause)
            _log.info(
                "A job's attempt failed.", extra={"facts": {"job": job["id"], "code": cause.code}}
            )
        finally:
            if turn:
                self.pool.leave(turn)
        if settle:
            with suppress(CoveyError):  # Then its lease runs out, and it is tried again.
                await self._ask(settle)
        self.notify()

    async def _run(self, attempt: Attempt, turn: Turn | None) -> None:
        if turn:
            await self.pool.run(turn, attempt)
        elif self.cluster:
            await self.cluster.run(attempt)

    async def _while_leased(self, attempt: Attempt, work: Awaitable[Any]) -> None:
        """Stops the work once the job is cancelled, or another has taken it over."""
        task, renewed = asyncio.ensure_future(work), time.monotonic()
        job_id = attempt.job_id
        try:
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                with suppress(UnavailableError):
                    job = await self._consult(partial(self._store.catalog.get, jobs, job_id))
                    if job["status"] == "cancelled" or job["attempts"] != attempt.number:
                        return
                    if time.monotonic() > renewed + LEASE_SECONDS / 4:
                        await self._ask(self._store.jobs.renew, attempt)
                        renewed = time.monotonic()
            task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])
