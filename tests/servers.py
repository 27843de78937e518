"""Real servers for tests, each on loopback and in a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import lacking


def _postgres_programs():
    """Debian keeps them off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    initdb = next(filter(None, found), None) or lacking("PostgreSQL")
    return Path(initdb).resolve().parent


@contextmanager
def running_postgres():
    """Yields the URL of an empty database."""
    programs = _postgres_programs()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="covey-postgres-") as folder:
        owner = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
            owner["user"] = "postgres"
        layout = ["-U", "covey", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([programs / "initdb", "-D", folder, *layout], check=True, **owner)
        listening = ["-h", "127.0.0.1", "-p", port]
        settings = ["-k", "", "-F", "-c", "log_min_messages=panic"]
        server = subprocess.Popen(
            [programs / "postgres", "-D", folder, *listening, *settings], **owner
        )
        try:
            deadline = time.monotonic() + 60
            while subprocess.run(
                [programs / "pg_isready", "-q", *listening], check=False
            ).returncode:
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield f"postgresql://covey@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGINT)  # Its fast shutdown, which waits for no client.
            server.wait()


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as url:
        yield url
