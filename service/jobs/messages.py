"""What passes between a serving process and its workers. A large body goes as an open file."""

import os
import pickle
import socket
from typing import IO, Any, NamedTuple

from service.errors import Problem
from service.jobs.commands import Command
from service.metrics import Assigned
from service.replies import Reply
from service.storage.jobs import Attempt

# Up to this size a message fits the socket's buffer, so sending it never waits.
MOST_MESSAGE_BYTES = 1 << 17
SAVING = "saving"
"""A worker says this before it lists what it made, after which a retry could make it twice."""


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


Message = tuple[Any, IO[bytes] | None]


class Channel:
    """One end of a socket. The two ends take turns, so it holds one message at a time."""

    def __init__(self, end: socket.socket) -> None:
        self.end, self._received = end, bytearray()
        self._handles: list[int] = []

    def send(self, message: Any, file: IO[bytes] | None = None) -> None:
        content = pickle.dumps(message)
        content = len(content).to_bytes(8) + content
        if file:
            file.flush()
            content = content[socket.send_fds(self.end, [content], [file.fileno()]) :]
        if content:
            self.end.sendall(content)

    def read_some(self) -> Message | None:
        """The message, once it is whole. An event loop must never wait for the rest."""
        content, handles, _, _ = socket.recv_fds(self.end, 2 * MOST_MESSAGE_BYTES, 1)
        if not content:
            raise EOFError
        self._received += content
        self._handles += handles
        if len(self._received) < 8 + int.from_bytes(self._received[:8]):
            return None
        message, self._received = pickle.loads(self._received[8:]), bytearray()
        return message, os.fdopen(self._handles.pop(), "rb") if self._handles else None

    def receive(self) -> Message:
        while not (message := self.read_some()):
            pass
        return message
