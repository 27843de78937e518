"""Files that appear and vanish with the catalog entry that lists them, whenever a crash comes.

A folder is noted as unlisted before its first byte is written, and again as its entry is removed.
The sweep deletes only what is so noted, and never guesses from what the catalog lacks.
"""

import hashlib
import io
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from operator import call
from typing import IO, Any, cast

import sqlalchemy as sa
import xxhash

from core.arrays import Array
from core.errors import CoveyError, UnavailableError, quoted
from core.kernels.pool import run_each
from service.errors import DamagedError
from service.storage.artifacts import CHUNK_BYTES, Artifacts
from service.storage.database import Database, Entry
from service.storage.frames import Frame, Writing
from service.storage.schema import unlisted

_WRITING_SECONDS = 12.0
_DOOMED = 0.0
_LARGE_BYTES = 1 << 26
# By the length of their digits. Only a model gets SHA-256, which takes longer than reading a table.
_DIGESTS: dict[int, Callable[..., Any]] = {64: hashlib.sha256, 32: xxhash.xxh3_128}

# Building a statement takes longer than running it.
_IS_FOLDER, _IS_ALIVE = unlisted.c.id == sa.bindparam("folder"), unlisted.c.expires > _DOOMED
_NOTE, _FORGET = unlisted.insert(), unlisted.delete().where(_IS_FOLDER)
_FORGET_IF_ALIVE = _FORGET.where(_IS_ALIVE)
_PROLONG = unlisted.update().where(_IS_FOLDER, _IS_ALIVE)

_log = logging.getLogger("covey")


class Draft:
    """A folder that is being written."""

    def __init__(self, database: Database, files: "Files", folder: str) -> None:
        self._database, self._files = database, files
        self.id = folder
        self.checksums: dict[str, str] = {}
        self.may_be_listed = False
        self._aside, self._open = ThreadPoolExecutor(1, "covey-saving"), ExitStack()
        self._coming: dict[str, Future[str]] = {}

    @property
    def entry(self) -> Entry:
        """Once all its files are stored."""
        self.checksums |= {name: saved.result() for name, saved in self._coming.items()}
        return {"id": self.id, "checksums": self.checksums}

    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        self.checksums[name] = self._files.put(self.id, name, content)

    def put_aside(self, part: str, frame: Frame) -> None:
        """Store it while the work goes on."""
        for name, writing in frame.files(part).items():
            self._write_aside(name, writing)

    def _write_aside(self, name: str, writing: Writing) -> None:
        def written() -> IO[bytes]:
            file = self._open.enter_context(
                self._files.artifacts.begin(self.id, name, writing.size)
            )
            writing.into(file)
            return file

        # The memory that encoding takes should not add to that of the work.
        early = written() if writing.is_encoded and writing.size > _LARGE_BYTES else None
        self._coming[name] = self._aside.submit(
            lambda: self._files.finish(self.id, name, early or written())
        )

    def close(self) -> None:
        self._aside.shutdown(cancel_futures=True)
        with suppress(OSError):  # What a file still buffers was never going to be listed.
            self._open.close()

    @contextmanager
    def listing(self) -> Iterator[sa.Connection]:
        """The transaction that lists it."""
        with self._database.writing() as connection:
            if not connection.execute(_FORGET_IF_ALIVE, {"folder": self.id}).rowcount:
                raise UnavailableError("save_interrupted", "The save stalled. Try again.")
            yield connection
            self.may_be_listed = True


class Files:
    def __init__(self, database: Database, artifacts: Artifacts) -> None:
        self._database, self.artifacts = database, artifacts

    @contextmanager
    def draft(self, folder: str) -> Iterator[Draft]:
        draft, ended = Draft(self._database, self, folder), threading.Event()
        with self._database.writing() as connection:
            connection.execute(_FORGET, {"folder": folder})
            connection.execute(_NOTE, {"id": folder, "expires": _expiry()})
        threading.Thread(target=self._keep_alive, args=[draft.id, ended], daemon=True).start()
        try:
            yield draft
        finally:
            draft.close()
            ended.set()
            # After a commit that failed only the catalog knows, so that is left to the sweep.
            if not draft.may_be_listed:
                self.erase(draft.id)

    def _keep_alive(self, folder: str, ended: threading.Event) -> None:
        while not ended.wait(_WRITING_SECONDS / 6):
            with suppress(CoveyError), self._database.writing(durable=False) as connection:
                connection.execute(_PROLONG, {"folder": folder, "expires": _expiry()})

    def put(self, folder: str, name: str, content: bytes | IO[bytes]) -> str:
        """Returns its checksum."""
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        store = partial(self.artifacts.put, folder, name, file, size)
        return _checksum_during(store, name, content, size)

    def finish(self, folder: str, name: str, file: IO[bytes]) -> str:
        """`put`, for a file that the artifacts began."""
        size = file.seek(0, os.SEEK_END)
        store = partial(self.artifacts.finish, folder, name, file)
        return _checksum_during(store, name, file, size)

    def copy(self, folder: str, name: str, to_folder: str, to_name: str) -> None:
        try:
            self.artifacts.copy(folder, name, to_folder, to_name)
        except FileNotFoundError:
            raise _damaged(folder, name) from None

    def read(self, entry: Entry, name: str) -> bytes:
        with self._unchecked(entry, name) as file:
            content = file.read()
        _verify(entry, name, _digest_for(entry, name)(content).hexdigest())
        return content

    def _unchecked(self, entry: Entry, name: str) -> IO[bytes]:
        try:
            return self.artifacts.opened(entry["id"], name)
        except FileNotFoundError:
            raise _damaged(entry["id"], name) from None

    def opened(self, entry: Entry, name: str) -> IO[bytes]:
        """Once all of it has been checked."""
        file: Any = self._unchecked(entry, name)
        with ExitStack() as unless_sound:
            unless_sound.enter_context(file)
            digest = hashlib.file_digest(file, _digest_for(entry, name))
            _verify(entry, name, digest.hexdigest())
            unless_sound.pop_all()
        file.seek(0)
        return cast(IO[bytes], file)

    def mapped(self, entry: Entry, name: str) -> Array:
        """Its bytes, once they have been checked."""
        try:
            content = self.artifacts.mapped(entry["id"], name)
        except (FileNotFoundError, ValueError):  # An empty file cannot be mapped.
            raise _damaged(entry["id"], name) from None
        _verify(entry, name, _digest_for(entry, name)(content.data).hexdigest())
        return content

    def download(self, entry: Entry, name: str, into: IO[bytes]) -> None:
        digest = _digest_for(entry, name)()
        with suppress(FileNotFoundError):
            for chunk in self.artifacts.chunks(entry["id"], name):
                digest.update(chunk)
                into.write(chunk)
        into.flush()
        _verify(entry, name, digest.hexdigest())

    @contextmanager
    def unlisting(self, new: Draft | None = None) -> Iterator[tuple[sa.Connection, list[str]]]:
        """A transaction, and a list for the folders that it stops listing. Those are deleted."""
        folders: list[str] = []
        with new.listing() if new else self._database.writing() as connection:
            yield connection, folders
            for folder in folders:
                connection.execute(_NOTE, {"id": folder, "expires": _DOOMED})
        for folder in folders:
            self.erase(folder)

    def erase(self, folder: str) -> None:
        """Delete an unlisted folder, or else leave it to the sweep."""
        try:
            self.artifacts.delete(folder)
            with self._database.writing(durable=False) as connection:
                connection.execute(_FORGET, {"folder": folder})
        except (CoveyError, OSError):
            _log.warning("A folder is left for the next sweep.", extra={"facts": {"id": folder}})

    def sweep(self) -> None:
        expired = unlisted.c.expires < time.time()
        if not self._database.entries(unlisted.select().where(expired).limit(1)):
            return
        with self._database.writing() as connection:
            dooming = unlisted.update().where(expired).values(expires=_DOOMED)
            folders = list(connection.scalars(dooming.returning(unlisted.c.id)))
        for folder in folders:
            self.erase(folder)


def _expiry() -> float:
    return time.time() + _WRITING_SECONDS


def _checksum_during(
    store: Callable[[], None], name: str, content: bytes | IO[bytes], size: int
) -> str:
    steps: list[Callable[[], Any]] = [store, partial(_checksum, name, content, size)]
    return str(run_each(call, steps, size)[1])


def _checksum(name: str, content: bytes | IO[bytes], size: int) -> str:
    """It leaves a file's position alone, for whoever reads it meanwhile."""
    digest = hashlib.sha256() if name.endswith(".joblib") else xxhash.xxh3_128()
    if isinstance(content, bytes):
        digest.update(content)
    else:
        for start in range(0, size, CHUNK_BYTES):
            digest.update(os.pread(content.fileno(), CHUNK_BYTES, start))
    return digest.hexdigest()


def _digest_for(entry: Entry, name: str) -> Callable[..., Any]:
    return _DIGESTS[len(entry["checksums"][name])]


def _verify(entry: Entry, name: str, checksum: str) -> None:
    if checksum != entry["checksums"][name]:
        raise _damaged(entry["id"], name)


def _damaged(folder: str, name: str) -> DamagedError:
    detail = f"The file {quoted(name)} of {quoted(folder)} is missing or damaged."
    return DamagedError(
        "damaged_artifact", f"{detail} Restore it from a backup, or send the table again."
    )
