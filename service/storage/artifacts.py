"""Where files are kept: a local folder, or an S3 bucket. Each id has a folder of its own."""

import io
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Protocol

import numpy as np

from core.arrays import Array
from core.errors import UnavailableError
from service.errors import DiskFullError

CHUNK_BYTES = 1 << 20
# Left free, so that the catalog can still record a deletion.
_SPARE_BYTES, _SPARE_SHARE = 1 << 26, 0.05


class Artifacts(Protocol):
    def put(self, folder: str, name: str, content: IO[bytes], size: int) -> None:
        """Returns once the content would outlast a power cut."""

    def begin(self, folder: str, name: str, size: int) -> IO[bytes]:
        """A file to write about `size` bytes to, which `finish` then stores as `put` would."""

    def finish(self, folder: str, name: str, file: IO[bytes]) -> None: ...

    def opened(self, folder: str, name: str) -> IO[bytes]:
        """Raises `FileNotFoundError`, as `mapped` and `chunks` do."""

    def mapped(self, folder: str, name: str) -> Array:
        """Its bytes, read-only."""

    def chunks(self, folder: str, name: str) -> Iterator[bytes]: ...

    def copy(self, folder: str, name: str, to_folder: str, to_name: str) -> None: ...

    def delete(self, folder: str) -> None: ...

    def check(self) -> None:
        """Raises unless the store can be reached."""


class LocalArtifacts:
    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, exist_ok=True)
        self._root = root

    def put(self, folder: str, name: str, content: IO[bytes], size: int) -> None:
        with self.begin(folder, name, size) as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)
            self.finish(folder, name, file)

    def begin(self, folder: str, name: str, size: int) -> IO[bytes]:
        disk = shutil.disk_usage(self._root)
        if disk.free - size < min(_SPARE_BYTES, _SPARE_SHARE * disk.total):
            raise DiskFullError
        return (self._made(folder) / name).open("w+b")

    def finish(self, folder: str, name: str, file: IO[bytes]) -> None:
        file.flush()
        os.fsync(file.fileno())
        _sync_folder(self._root / folder)

    def copy(self, folder: str, name: str, to_folder: str, to_name: str) -> None:
        """Files never change, so a link is as good as a copy."""
        source, path = self._root / folder / name, self._made(to_folder)
        try:
            os.link(source, path / to_name)
        except OSError:  # Not every file system has links.
            with source.open("rb") as content:
                self.put(to_folder, to_name, content, source.stat().st_size)
        _sync_folder(path)

    def _made(self, folder: str) -> Path:
        path = self._root / folder
        if not path.exists():
            path.mkdir(mode=0o700, exist_ok=True)
            _sync_folder(self._root)
        return path

    def opened(self, folder: str, name: str) -> IO[bytes]:
        """polars maps a real file into memory, which saves copying it."""
        return (self._root / folder / name).open("rb")

    def mapped(self, folder: str, name: str) -> Array:
        return np.asarray(np.memmap(self._root / folder / name, np.uint8, "r"))

    def chunks(self, folder: str, name: str) -> Iterator[bytes]:
        with self.opened(folder, name) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def delete(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def check(self) -> None:
        if not os.access(self._root, os.W_OK | os.X_OK):
            raise UnavailableError(
                "store_unavailable", "The data folder is gone or read-only. Check its disk."
            )


def _sync_folder(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


class BucketArtifacts:
    """The endpoint and the credentials come from the usual `AWS_*` variables."""

    def __init__(self, url: str, scratch: Callable[[], IO[bytes]]) -> None:
        from obstore.store import from_url

        self._scratch = scratch
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        self._bucket = from_url(
            url,
            client_options={
                "allow_http": endpoint.startswith("http:"),
                "connect_timeout": timedelta(seconds=3),
                "timeout": timedelta(minutes=10),
            },
            # The default retries for three minutes, and a caller should hear of an outage at once.
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
        )

    def put(self, folder: str, name: str, content: IO[bytes], size: int) -> None:
        with _reaching():
            self._bucket.put(f"{folder}/{name}", content, max_concurrency=4)

    def begin(self, folder: str, name: str, size: int) -> IO[bytes]:
        return self._scratch()

    def finish(self, folder: str, name: str, file: IO[bytes]) -> None:
        size = file.tell()
        file.seek(0)
        self.put(folder, name, file, size)

    def copy(self, folder: str, name: str, to_folder: str, to_name: str) -> None:
        with _reaching():
            self._bucket.copy(f"{folder}/{name}", f"{to_folder}/{to_name}")

    def opened(self, folder: str, name: str) -> IO[bytes]:
        return io.BytesIO(self._whole(folder, name))

    def mapped(self, folder: str, name: str) -> Array:
        return np.frombuffer(self._whole(folder, name), np.uint8)

    def _whole(self, folder: str, name: str) -> bytes:
        with _reaching():
            return self._bucket.get(f"{folder}/{name}").bytes().to_bytes()

    def chunks(self, folder: str, name: str) -> Iterator[bytes]:
        with _reaching():
            yield from map(bytes, self._bucket.get(f"{folder}/{name}").stream(CHUNK_BYTES))

    def delete(self, folder: str) -> None:
        with _reaching():
            if paths := [found["path"] for found in self._bucket.list(folder).collect()]:
                self._bucket.delete(paths)

    def check(self) -> None:
        with _reaching():
            self._bucket.list("probe").collect()


@contextmanager
def _reaching() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except BaseError as error:
        detail = "The object store does not answer. Try again, and check its bucket if it lasts."
        raise UnavailableError("store_unavailable", detail) from error
