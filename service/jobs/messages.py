"""What passes between a serving process and its workers. A large body goes as an open file."""

import os
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any, NamedTuple

from service.errors import Problem
from service.jobs.commands import Command
from service.metrics import Assigned
from service.replies import Reply
from service.storage.jobs import Attempt

# Up to this size a message fits the socket's buffer, so sending it never waits.
MOST_MESSAGE_BYTES = 1 << 17


class Order(NamedTuple):
    work: Command | Attempt
    memory: int
    """What has been set aside for it. The worker asks for more with a bare number."""
    request_id: str | None


class Outcome(NamedTuple):
    reply: Reply | None = None
    problem: Problem | None = None
    needs: int = 0
    """The memory that it asked for in vain."""
    assigned: list[Assigned] = []


class OutgrownError(BaseException):
    """The work must wait for this much memory. No handler inside the work may swallow it."""

    def __init__(self, needs: int) -> None:
        super().__init__(needs)
        self.needs = needs


def send(pipe: Connection, message: Any, file: IO[bytes] | None = None) -> None:
    if file:
        file.flush()
    pipe.send((message, file is not None))
    if file:
        send_handle(pipe, file.fileno(), os.getpid())


def receive(pipe: Connection) -> tuple[Any, IO[bytes] | None]:
    message, has_file = pipe.recv()
    return message, os.fdopen(recv_handle(pipe), "rb") if has_file else None
