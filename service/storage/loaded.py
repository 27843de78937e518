"""The models that this process holds in memory, and for how long it trusts their names."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from core.model import Model
from service.storage import formats
from service.storage.database import Entry

# A process trusts a name for this long without asking the catalog. Whatever changes a name's
# meaning waits as long before it answers, so by then no process holds the old meaning.
LEASE_SECONDS = 0.1


class StoredModel(NamedTuple):
    entry: Entry
    model: Model
    """With the names that its users gave."""
    size: int


@dataclass(slots=True)
class _Lease:
    stored: StoredModel
    ends: float
    renewing: bool = False


class LoadedModels:
    def __init__(self, most_bytes: int) -> None:
        self._cache: LRUCache[str, StoredModel] = LRUCache(
            most_bytes, lambda stored: min(stored.size, most_bytes)
        )
        self._leases: dict[str, _Lease] = {}
        self._lock = threading.Lock()

    def leased(self, name: str) -> StoredModel | None:
        """The model, if that takes no waiting. Halfway through a lease, one caller renews it."""
        lease = self._leases.get(name)
        left = lease.ends - time.monotonic() if lease else 0.0
        if lease is None or left <= 0:
            return None
        if left < LEASE_SECONDS / 2 and not lease.renewing:
            lease.renewing = True
            return None
        return lease.stored

    def load(
        self, name: str, find: Callable[[str], Entry], read: Callable[[Entry], bytes]
    ) -> StoredModel:
        ends = time.monotonic() + LEASE_SECONDS
        entry = find(name)
        with self._lock:
            stored = self._cache.get(entry["id"])
        if stored is None or stored.entry["names"] != entry["names"]:
            content = read(entry)
            names = {int(cluster): name for cluster, name in (entry["names"] or {}).items()}
            stored = StoredModel(entry, formats.load_model(content).renamed(names), len(content))
        with self._lock:
            self._cache[entry["id"]] = stored
            self._leases = {
                n: lease for n, lease in self._leases.items() if lease.ends > ends - LEASE_SECONDS
            }
            self._leases[name] = _Lease(stored, ends)
        return stored

    def drop(self, model_id: str) -> None:
        with self._lock:
            self._cache.pop(model_id, None)


def outlast_leases() -> None:
    time.sleep(LEASE_SECONDS)
