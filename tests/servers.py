"""Real servers for tests, each on loopback and in a folder of its own."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg

from tests.support import eventually, free_port, lacking, program


class Daemon:
    """A server that a test can stop and start again."""

    def __init__(self, command, is_up, **popen):
        self._command, self._is_up = [*map(str, command)], is_up
        self._popen = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | popen

    def __enter__(self):
        self.process = subprocess.Popen(self._command, **self._popen)
        try:
            eventually(lambda: self.process.poll() is not None or self._is_up(), 120)
            assert self.process.poll() is None, self._command
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    stop_signal = signal.SIGKILL

    @contextmanager
    def down(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()


@contextmanager
def running_postgres():
    # Debian keeps its programs off the PATH.
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    programs = Path(next(filter(None, found), None) or lacking("PostgreSQL")).resolve().parent
    port = free_port()
    url = f"postgresql://covey@127.0.0.1:{port}/postgres"

    def is_up():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="covey-postgres-") as folder:
        owner = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
            owner["user"] = "postgres"
        layout = ["-U", "covey", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([programs / "initdb", "-D", folder, *layout], check=True, **owner)
        command = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", ""]
        with Daemon(command, is_up, **owner) as server:
            server.url, server.stop_signal = url, signal.SIGQUIT  # As in a crash.
            yield server


@contextmanager
def running_s3():
    """SeaweedFS, with the bucket `covey`. `variables` are what a client needs."""
    from obstore.exceptions import BaseError
    from obstore.store import S3Store

    weed, secret = program("weed"), secrets.token_hex(8)
    ports = {
        f"-{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "covey",
        "AWS_SECRET_ACCESS_KEY": secret,
    }
    bucket = S3Store(
        "covey",
        config={"endpoint": endpoint, "access_key_id": "covey", "secret_access_key": secret},
        client_options={"allow_http": True, "timeout": "2s"},
        retry_config={"max_retries": 0},
    )

    def is_up():
        with suppress(BaseError, FileNotFoundError, httpx.TransportError):
            httpx.post(f"http://127.0.0.1:{ports['-filer.port']}/buckets/covey/")
            return bucket.put("up", b"up") and bucket.get("up").bytes()

    with tempfile.TemporaryDirectory(prefix="covey-s3-") as folder:
        command = [
            *(weed, "server", "-s3", f"-dir={folder}"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3.port.iceberg=0", "-volume.max=0", "-master.volumeSizeLimitMB=1024"),
            *("-master.raftHashicorp", "-master.electionTimeout=300ms"),
            *("-master.heartbeatInterval=100ms", "-volume.minFreeSpace=0"),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ]
        with Daemon(command, is_up, cwd=folder, env=os.environ | variables) as server:
            server.variables, server.bucket = variables, bucket
            yield server


def shared_storage(postgres, s3):
    """The variables of an empty database and an empty part of the bucket."""
    name = f"t{secrets.token_hex(6)}"
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return s3.variables | {
        "COVEY_DATABASE_URL": f"{postgres.url.rpartition('/')[0]}/{name}",
        "COVEY_STORE_URL": f"s3://covey/{name}",
    }


@contextmanager
def running_dask(variables, folder, *flags, workers=2):
    """Yields the scheduler, with its `address` and its `workers`."""
    from distributed import Client

    dask, port = Path(sys.executable).with_name("dask"), free_port()
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    # By default Dask calls on a dead worker for 30 seconds.
    impatient = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "4s"}
    popen = {"env": os.environ | variables | impatient, "cwd": folder}
    schedule = [dask, "scheduler", "--port", port, "--dashboard-address", "127.0.0.1:0", *local]
    work = [dask, "worker", address, "--nthreads", 1, "--no-nanny", *local, *flags]
    work += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(Daemon(schedule, lambda: True, **popen))
        scheduler.address = address
        scheduler.workers = [
            stack.enter_context(Daemon(work, lambda: True, **popen)) for _ in range(workers)
        ]
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=180)
        yield scheduler
