"""A worker process, as its serving process sees it."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from anyio import to_thread

from core.errors import TooLargeError
from service import metrics
from service.errors import FailedError, RelayedError, out_of_memory
from service.jobs.commands import Command
from service.jobs.forking import PROCESSES
from service.jobs.inside import serve_orders
from service.jobs.messages import SAVING, Channel, Message, Order, Outcome, OutgrownError
from service.replies import Reply
from service.settings import Settings


class CrashError(FailedError):
    def __init__(self, exit_code: int | None, may_have_saved: bool) -> None:
        is_signal = exit_code is not None and exit_code < 0
        how = f"was ended by {signal.Signals(-(exit_code or 0)).name}" if is_signal else "stopped"
        when = "as it saved, so look in /models or /datasets" if may_have_saved else "on each try"
        remedy = "SIGKILL usually means that memory ran out: lower COVEY_JOB_MEMORY_BYTES."
        super().__init__("worker_crashed", f"The worker process {how} {when}. {remedy}")
        self.may_have_saved = may_have_saved


def out_of_time(seconds: float) -> TooLargeError:
    detail = f"The work ran past the limit of {seconds:g} seconds. Send fewer rows, or raise"
    return TooLargeError("time_limit", f"{detail} COVEY_JOB_SECONDS.")


class Worker:
    def __init__(self, settings: Settings, is_express: bool) -> None:
        self.is_express, self.ended = is_express, asyncio.Event()
        self._seconds, self._loop = settings.job_seconds, asyncio.get_running_loop()
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._is_saving = False
        near_end, self._far_end = socket.socketpair()
        self._channel = Channel(near_end)
        # Large work yields the CPU to predictions and small calls.
        arguments = (self._far_end, settings, 0 if is_express else 10)
        self._process = PROCESSES.Process(target=serve_orders, args=arguments, name="covey-worker")

    async def start(self) -> None:
        with self._far_end:
            await to_thread.run_sync(self._process.start)
        self._loop.add_reader(self._channel.end.fileno(), self._read)
        self._channel.end.setblocking(True)  # uvloop has just turned that off.
        await self._next_message()

    def kill(self) -> None:
        if self.ended.is_set():
            return
        self.ended.set()
        self._loop.remove_reader(self._channel.end.fileno())
        self._channel.end.close()
        self._inbox.put_nowait((None, None))
        if self._process.pid:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)

    async def run(self, order: Order, may_grow: Callable[[int], bool]) -> Reply | None:
        """If the caller stops waiting, the process is killed: nothing else stops a kernel."""
        try:
            async with asyncio.timeout(self._seconds):
                outcome = await self._converse(order, may_grow)
        except BaseException as error:
            self.kill()
            raise out_of_time(self._seconds) if isinstance(error, TimeoutError) else error from None
        for assigned in outcome.assigned:
            metrics.count(assigned)
        if outcome.needs:
            raise OutgrownError(outcome.needs)
        if outcome.problem:
            if outcome.problem.code == "memory_limit":
                self.kill()
            raise RelayedError(outcome.problem)
        return outcome.reply

    async def _converse(self, order: Order, may_grow: Callable[[int], bool]) -> Outcome:
        work, body, self._is_saving = order.work, None, False
        if isinstance(work, Command) and work.upload:
            body = work.upload.file
            work = work._replace(upload=work.upload._replace(file=None))
        self._send(order._replace(work=work), body)
        while True:
            message, file = await self._next_message()
            if isinstance(message, Outcome):
                return message._replace(reply=message.reply and message.reply._replace(file=file))
            self._is_saving |= message == SAVING
            self._send(message == SAVING or may_grow(message))

    def _send(self, message: Any, file: IO[bytes] | None = None) -> None:
        with suppress(OSError):  # The next read tells of its end.
            self._channel.send(message, file)

    def _read(self) -> None:
        try:
            if message := self._channel.read_some():
                self._inbox.put_nowait(message)
        except (EOFError, OSError):
            self.kill()

    async def _next_message(self) -> Message:
        message, file = await self._inbox.get()
        if message is not None:
            return message, file
        await to_thread.run_sync(self._process.join, 5)
        # Rust and C++ abort where an allocation fails.
        aborted = self._process.exitcode == -signal.SIGABRT
        raise out_of_memory() if aborted else CrashError(self._process.exitcode, self._is_saving)
