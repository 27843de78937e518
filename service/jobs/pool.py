"""Whose turn it is. Work starts in order, once a worker and its memory are free.

One express worker takes only small work, so that a small call never waits behind a large one.
"""

import asyncio
import logging
from dataclasses import dataclass

from core.errors import UnavailableError
from core.kernels.pool import thread_count
from service.jobs.commands import Command
from service.jobs.messages import Order
from service.jobs.worker import Worker
from service.logs import request_id
from service.replies import Reply
from service.settings import Settings
from service.storage.jobs import Attempt

SMALL_BYTES = 16 << 20
_START_SECONDS, _LONGEST_PAUSE = 300, 8

_log = logging.getLogger("covey")


def no_workers() -> UnavailableError:
    return UnavailableError("workers_unavailable", "Workers fail to start. The log has the cause.")


@dataclass(eq=False)
class Turn:
    memory: int
    worker: asyncio.Future[Worker]


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._free = self._memory = settings.memory_share
        # Each job uses every core, so more at once would only take more memory.
        self.size = settings.job_workers or max(2, thread_count() // (4 * settings.workers))
        self.size *= not settings.dask_scheduler
        self._idle: list[Worker] = []
        self._line: list[Turn] = []
        self._keepers: list[asyncio.Task[None]] = []
        self._started = asyncio.Event()
        self.is_failing = False
        """Whether the latest worker to start did not come up."""

    @property
    def waiting(self) -> int:
        return len(self._line)

    async def start(self) -> None:
        self._keepers.append(asyncio.create_task(self._keep_one(is_express=True)))
        await self._started.wait()
        self._keepers += [asyncio.create_task(self._keep_one(False)) for _ in range(self.size)]

    async def stop(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def turn(self, memory: int) -> Turn:
        """Waits for it. Hand it back with `leave`."""
        # What an estimate puts past the whole budget runs alone, and the cap has the last word.
        memory = min(max(memory, SMALL_BYTES), self._memory)
        self._line.append(turn := Turn(memory, asyncio.get_running_loop().create_future()))
        self._admit()
        try:
            await asyncio.shield(turn.worker)
        except BaseException:
            self.leave(turn)
            raise
        return turn

    def leave(self, turn: Turn) -> None:
        if not turn.worker.done():
            self._line.remove(turn)
        elif not turn.worker.exception():
            worker = turn.worker.result()
            self._free += 0 if worker.is_express else turn.memory
            self._idle.append(worker)
        self._admit()

    async def run(self, turn: Turn, work: Command | Attempt) -> Reply | None:
        worker = turn.worker.result()

        def may_grow(needs: int) -> bool:
            more = min(needs, self._memory) - turn.memory
            if worker.is_express or more > self._free:
                return False
            self._free, turn.memory = self._free - more, turn.memory + more
            return True

        return await worker.run(Order(work, turn.memory, request_id.get()), may_grow)

    def _admit(self) -> None:
        self._idle = [worker for worker in self._idle if not worker.ended.is_set()]
        is_first = True
        for turn in list(self._line):
            express = [w for w in self._idle if w.is_express and turn.memory <= SMALL_BYTES]
            fits = (is_first or turn.memory <= SMALL_BYTES) and turn.memory <= self._free
            able = express or [w for w in self._idle if fits and not w.is_express]
            if not able:
                is_first = False
                continue
            self._line.remove(turn)
            self._idle.remove(able[-1])
            self._free -= 0 if express else turn.memory
            turn.worker.set_result(able[-1])

    def _turn_away(self) -> None:
        while self._line:
            self._line.pop().worker.set_exception(no_workers())

    async def _keep_one(self, is_express: bool) -> None:
        pause = 0.5
        while True:
            worker = Worker(self._settings, is_express)
            try:
                async with asyncio.timeout(_START_SECONDS):
                    await worker.start()
                self.is_failing = False
                self._started.set()
                self._idle.append(worker)
                self._admit()
                await worker.ended.wait()
            except Exception:
                _log.exception("A worker could not start.")
                self.is_failing = True
                self._turn_away()
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
            finally:
                worker.kill()
