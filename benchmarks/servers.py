"""Servers to measure, on loopback, and the memory that they take."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil


class Server(httpx.Client):
    process: psutil.Process
    seconds_to_ready: float
    start: Callable[[], None]

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def restart(self) -> None:
        """Nothing else stops a call that is under way. What it stored is kept."""
        self.process.kill()
        self.process.wait()
        self.start()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def started(command: list[Any], **variables: str) -> Iterator[psutil.Popen]:
    quiet = subprocess.DEVNULL
    process = psutil.Popen(
        list(map(str, command)), env=os.environ | variables, stdout=quiet, stderr=quiet
    )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait()


@contextmanager
def server(command: list[Any], port: int, ready: str, **variables: str) -> Iterator[Server]:
    with Server(base_url=f"http://127.0.0.1:{port}", timeout=3600) as client, ExitStack() as stack:

        def start() -> None:
            began = time.perf_counter()
            client.process = stack.enter_context(started(command, **variables))
            while time.perf_counter() < began + 180:
                with suppress(httpx.TransportError):
                    if client.get(ready).is_success:
                        break
                time.sleep(0.05)
            client.seconds_to_ready = time.perf_counter() - began
            client.get(ready).raise_for_status()

        client.start = start
        start()
        yield client


@contextmanager
def covey_server(**variables: str) -> Iterator[Server]:
    port, covey = free_port(), Path(sys.executable).with_name("covey")
    with tempfile.TemporaryDirectory() as data:
        variables = {"COVEY_DATA_DIR": data} | variables
        with server([covey, "serve", "--port", port], port, "/readyz", **variables) as client:
            time.sleep(2)  # Its other workers are still starting.
            yield client


@contextmanager
def plain_server(module: str = "plain_service", **variables: str) -> Iterator[Server]:
    port, uvicorn = free_port(), [sys.executable, "-m", "uvicorn", f"benchmarks.{module}:app"]
    with tempfile.TemporaryDirectory() as data:
        command = [*uvicorn, "--port", port, "--no-access-log"]
        with server(command, port, "/openapi.json", DATA=data, **variables) as client:
            yield client


class Peak:
    """The most that any one of the processes held meanwhile, as Linux itself records it."""

    def __init__(self, processes: list[psutil.Process]) -> None:
        self._folders, self.megabytes = [Path(f"/proc/{process.pid}") for process in processes], 0

    def __enter__(self) -> "Peak":
        for folder in self._folders:
            with suppress(OSError):
                (folder / "clear_refs").write_text("5")
        return self

    def __exit__(self, *_: object) -> None:
        self.note()

    def note(self) -> None:
        for folder in self._folders:
            with suppress(OSError, IndexError):
                kilobytes = (folder / "status").read_text().partition("VmHWM:")[2].split()[0]
                self.megabytes = max(self.megabytes, int(kilobytes) * 1024 // 10**6)


class Footprint:
    """The most that a server's processes held together, with shared pages counted once."""

    def __init__(self, client: Server) -> None:
        self._client, self._ended, self.megabytes = client, threading.Event(), 0
        self._watcher = threading.Thread(target=self._watch)

    def __enter__(self) -> "Footprint":
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._watcher.join()

    def _watch(self) -> None:
        while not self._ended.wait(0.1):
            with suppress(psutil.Error):
                held = sum(member.memory_full_info().pss for member in self._client.family())
                self.megabytes = max(self.megabytes, held // 10**6)
