"""Saving and finding models and datasets: files first, then the catalog entry that lists them."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from cachetools import LRUCache

from core.model import Model
from service.settings import Settings
from service.storage import formats
from service.storage.artifacts import Artifacts
from service.storage.catalog import Catalog, Entry, new_id, now
from service.storage.schema import aliases, datasets, models

MODEL, ROWS, ASSIGNMENTS, SUMMARY = "joblib", "rows.parquet", "assignments.parquet", "json"
# A worker trusts a name for this long without asking the catalog. Whatever changes a name's
# meaning waits as long before it answers, so by then no worker holds the old meaning.
LEASE_SECONDS = 0.1


class StoredModel(NamedTuple):
    entry: Entry
    model: Model
    size: int


@dataclass(slots=True)
class _Lease:
    stored: StoredModel
    ends: float
    renewing: bool = False


class Store:
    def __init__(self, folder: Path, cache_bytes: int) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.catalog = Catalog(folder / "catalog.db")
        self._artifacts = Artifacts(folder / "artifacts")
        self._cache: LRUCache[str, StoredModel] = LRUCache(
            cache_bytes, lambda stored: min(stored.size, cache_bytes)
        )
        self._leases: dict[str, _Lease] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, settings: Settings) -> "Store":
        return cls(settings.data_dir, settings.model_cache_bytes)

    def save(
        self,
        table: sa.Table,
        facts: Entry,
        files: Mapping[str, Callable[[], bytes]],
        alias: str | None = None,
    ) -> Entry:
        entry = {"id": new_id("d" if table is datasets else "m"), "created_at": now(), **facts}
        try:
            entry["checksums"] = {
                part: self._artifacts.put(f"{entry['id']}.{part}", dump())
                for part, dump in files.items()
            }
            moved = self.catalog.add(table, entry, alias)
        except BaseException:
            for part in files:
                self._artifacts.delete(f"{entry['id']}.{part}")
            raise
        if moved:
            self._outlast_leases()
        return entry

    def read(self, table: sa.Table, entry: Entry, part: str) -> bytes:
        try:
            return self._artifacts.get(f"{entry['id']}.{part}", entry["checksums"][part])
        except Exception:
            self.catalog.get(table, entry["id"])  # If it was deleted meanwhile, say that instead.
            raise

    def point(self, alias: str, model: str) -> None:
        if self.catalog.point(alias, model):
            self._outlast_leases()

    def delete(self, table: sa.Table, name: str) -> None:
        entry = self.catalog.remove(table, name)
        for part in entry.get("checksums", ()):
            self._artifacts.delete(f"{entry['id']}.{part}")
        if table in (models, aliases):
            self._outlast_leases()
        with self._lock:
            self._cache.pop(entry["id"], None)

    def leased_model(self, name: str) -> StoredModel | None:
        """The model, if that takes no waiting. Halfway through a lease, one caller renews it."""
        lease = self._leases.get(name)
        left = lease.ends - time.monotonic() if lease else 0.0
        if lease is None or left <= 0:
            return None
        if left < LEASE_SECONDS / 2 and not lease.renewing:
            lease.renewing = True
            return None
        return lease.stored

    def model(self, name: str) -> StoredModel:
        ends = time.monotonic() + LEASE_SECONDS
        entry = self.catalog.get(models, name)
        with self._lock:
            stored = self._cache.get(entry["id"])
        if stored is None:
            content = self.read(models, entry, MODEL)
            stored = StoredModel(entry, formats.load_model(content), len(content))
        with self._lock:
            self._cache[entry["id"]] = stored
            self._leases = {
                n: lease for n, lease in self._leases.items() if lease.ends > ends - LEASE_SECONDS
            }
            self._leases[name] = _Lease(stored, ends)
        return stored

    def _outlast_leases(self) -> None:
        time.sleep(LEASE_SECONDS)
