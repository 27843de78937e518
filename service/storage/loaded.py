"""The models that this process holds in memory, and for how long it trusts their names."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from core.model import Model
from service.storage import formats
from service.storage.database import Entry

# A process trusts a name for this long without asking the catalog, unless the term changes.
LEASE_SECONDS = 0.1
_MARK_BYTES = 8


class Term:
    """Whatever changes a name's meaning ends the term before it answers, and so every lease.

    Processes that share a folder see a new mark in `file` at once. With none, it takes a wait.
    """

    def __init__(self, file: Path | None) -> None:
        self._handle = None if file is None else os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        if self._handle is not None:
            weakref.finalize(self, os.close, self._handle)

    def mark(self) -> bytes:
        return b"" if self._handle is None else os.pread(self._handle, _MARK_BYTES, 0)

    def end(self) -> None:
        if self._handle is not None:
            with suppress(OSError):  # On a full disk, waiting still works.
                os.pwrite(self._handle, os.urandom(_MARK_BYTES), 0)
                return
        time.sleep(LEASE_SECONDS)


class StoredModel(NamedTuple):
    entry: Entry
    model: Model
    """With the names that its users gave."""
    size: int
    fitted: Model
    """With the names that the fit gave."""


@dataclass(slots=True)
class _Lease:
    stored: StoredModel
    ends: float
    mark: bytes
    renewing: bool = False


class LoadedModels:
    def __init__(self, most_bytes: int, term: Term) -> None:
        self._cache: LRUCache[str, StoredModel] = LRUCache(
            most_bytes, lambda stored: min(stored.size, most_bytes)
        )
        self._leases: dict[str, _Lease] = {}
        self._lock, self._term = threading.Lock(), term

    def leased(self, name: str) -> StoredModel | None:
        """The model, if that takes no waiting. Halfway through a lease, one caller renews it."""
        lease, left = self._lease(name)
        if lease is None or left <= 0:
            return None
        if left < LEASE_SECONDS / 2 and not lease.renewing:
            lease.renewing = True
            return None
        return lease.stored

    def _lease(self, name: str) -> tuple[_Lease | None, float]:
        """With the seconds that it has left."""
        lease = self._leases.get(name)
        holds = lease is not None and lease.mark == self._term.mark()
        return lease, lease.ends - time.monotonic() if lease and holds else 0.0

    def load(
        self, name: str, find: Callable[[str], Entry], read: Callable[[Entry], bytes]
    ) -> StoredModel:
        lease, left = self._lease(name)
        if lease and left > LEASE_SECONDS / 2:
            return lease.stored
        ends, mark = time.monotonic() + LEASE_SECONDS, self._term.mark()
        entry = find(name)
        with self._lock:
            stored = self._cache.get(entry["id"])
        if stored is None:
            model = formats.load_model(content := read(entry))
            stored = StoredModel(entry | {"names": None}, model, len(content), model)
        if stored.entry["names"] != entry["names"]:
            names = {int(cluster): name for cluster, name in (entry["names"] or {}).items()}
            stored = stored._replace(entry=entry, model=stored.fitted.renamed(names))
        with self._lock:
            self._cache[entry["id"]] = stored
            self._leases = {
                n: lease for n, lease in self._leases.items() if lease.ends > ends - LEASE_SECONDS
            }
            self._leases[name] = _Lease(stored, ends, mark)
        return stored

    def drop(self, model_id: str) -> None:
        with self._lock:
            self._cache.pop(model_id, None)
