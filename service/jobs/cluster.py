"""Running jobs on Dask, which places each task, and runs it again if its worker dies."""

import asyncio
import logging
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from core.errors import UnavailableError
from core.warmup import warm_up
from service import logs, metrics
from service.errors import FailedError, RelayedError, problem_of
from service.jobs.attempts import run_attempt
from service.jobs.messages import Outcome
from service.jobs.worker import out_of_time
from service.settings import Settings
from service.storage.blocks import in_order
from service.storage.jobs import Attempt
from service.storage.store import process_store

_TASKS_PER_THREAD = 3
_warm_up_once = cache(warm_up)

_log = logging.getLogger("covey")


def dask_unavailable() -> UnavailableError:
    detail = "The Dask scheduler does not answer, or has no workers. Try again, and check them."
    return UnavailableError("dask_unavailable", detail)


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self._client: Any = None
        self._settings = settings.model_copy(update={"api_keys": [], "predict_keys": []})
        self.threads = 0
        """How many tasks it can run at once. None can while the scheduler is away."""

    async def stay_connected(self) -> None:
        from distributed import Client

        while True:
            address = self._settings.dask_scheduler
            client = Client(address, asynchronous=True, timeout=3, set_as_default=False)
            try:
                self._client = await client
                while True:
                    async with asyncio.timeout(10):
                        self.threads = sum((await client.nthreads()).values())
                    await asyncio.sleep(0.5)
            except Exception as error:
                _log.warning("Dask does not answer: %s", type(error).__name__)
            finally:
                self.threads = 0
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), 2)
            await asyncio.sleep(1)

    async def run(self, attempt: Attempt) -> None:
        """A cancelled job stops at its next report of progress: Dask cannot stop a running task."""
        from distributed import KilledWorker

        order, key = pickle.dumps((self._settings, attempt, logs.request_id.get())), "covey-{}-{}"
        try:
            future = self._client.submit(_attempt, order, key=key.format(*attempt))
            async with asyncio.timeout(self._settings.job_seconds):
                outcome: Outcome = await future
        except TimeoutError:
            raise out_of_time(self._settings.job_seconds) from None
        except KilledWorker:
            raise _kills_workers() from None
        except Exception as error:
            raise dask_unavailable() from error
        for assigned in outcome.assigned:
            metrics.count(assigned)
        if outcome.problem:
            raise RelayedError(outcome.problem)


def _kills_workers() -> FailedError:
    detail = "Each Dask worker that took this job died. Check their memory limit and their logs."
    return FailedError("worker_crashed", detail)


def _attempt(order: bytes) -> Outcome:
    settings, attempt, request_id = pickle.loads(order)
    logs.request_id.set(request_id)
    try:
        _warm_up_once()
        if settings.database_url and settings.store_url:  # The data folder is only for scratch.
            settings.data_dir = Path(tempfile.gettempdir())
        with metrics.collecting() as assigned:
            run_attempt(process_store(settings.model_dump_json()), attempt, _spread)
        return Outcome(assigned=assigned)
    except BaseException as error:
        return Outcome(problem=problem_of(error))


def _spread(task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Map from inside a job, which meanwhile leaves its own thread to the tasks."""
    from distributed import KilledWorker, get_client, rejoin, secede

    client = get_client()
    ahead = _TASKS_PER_THREAD * max(2, sum(client.nthreads().values()))
    # As a task of its own it travels to each worker once, and Dask can make it again.
    shared = client.submit(pickle.loads, pickle.dumps(task), pure=False)
    futures = (client.submit(_block, shared, pickle.dumps(item), pure=False) for item in items)
    secede()
    try:
        yield from in_order(futures, ahead)
    except KilledWorker:
        raise _kills_workers() from None
    finally:
        rejoin()


def _block(task: Callable[[Any], Any], item: bytes) -> Any:
    _warm_up_once()
    return task(pickle.loads(item))
