"""Immutable files, each checked against the SHA-256 that the catalog keeps for it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from obstore.store import LocalStore

from core.errors import quoted
from service.errors import DamagedError


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self._folder, self._store = folder, LocalStore(folder, mkdir=True)

    def put(self, key: str, content: bytes) -> str:
        """Write it whole or not at all, and to the disk itself. Returns its checksum."""
        self._store.put(key, content, use_multipart=False)
        # obstore renames a finished file into place, and does not sync it or its folder.
        for path in (
            (self._folder / key, self._folder) if os.name == "posix" else (self._folder / key,)
        ):
            handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
        return hashlib.sha256(content).hexdigest()

    def get(self, key: str, checksum: str) -> bytes:
        content = b""
        with suppress(FileNotFoundError):
            content = self._store.get(key).bytes().to_bytes()
        if hashlib.sha256(content).hexdigest() != checksum:
            detail = f"The stored file {quoted(key)} is missing or damaged."
            raise DamagedError(
                "damaged_artifact", f"{detail} Restore it from a backup, or send the table again."
            )
        return content

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)
