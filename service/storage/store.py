"""Saving and finding models and datasets: files first, then the catalog entry that lists them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any

import sqlalchemy as sa

from core.blocks.sampling import MOST_SAMPLED_ROWS
from core.budget import reserve_for_table
from core.errors import listed, quoted
from service.errors import ConflictError, DamagedError, NotFoundError
from service.settings import Settings
from service.storage.aliases import point
from service.storage.artifacts import BucketArtifacts, LocalArtifacts
from service.storage.catalog import Catalog, add, aliases_of, find, remove
from service.storage.database import Database, Entry, now
from service.storage.files import Draft, Files
from service.storage.frames import ARROW, FLOATS, PARQUET, Frame, read_arrow, read_parquet
from service.storage.jobs import Attempt, Jobs, note_made, unlist_results
from service.storage.loaded import LoadedModels, Term
from service.storage.loaded import StoredModel as StoredModel
from service.storage.schema import aliases, datasets, jobs, models, unlisted
from service.storage.sizing import Sizing

MODEL, SUMMARY = "model.joblib", "summary.json"
ROWS, ASSIGNMENTS = "rows", "assignments"
SKETCHED_ROWS, SKETCHED_ASSIGNMENTS = "rows.sketch", "assignments.sketch"
BLOCKS, CENSUS = "blocks.json", "census.json"

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Store:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.folder, url = settings, settings.data_dir, settings.store_url
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database = Database(self.folder, settings.database_url)
        artifacts = (
            BucketArtifacts(url, self.scratch) if url else LocalArtifacts(self.folder / "artifacts")
        )
        self.catalog, self.files = Catalog(self.database), Files(self.database, artifacts)
        self.jobs = Jobs(self.database, self.files)
        self.term = Term(None if settings.database_url else self.folder / "catalog.term")
        self._loaded = LoadedModels(settings.model_cache_bytes, self.term)
        self.sizing = Sizing(
            min(settings.block_bytes, settings.memory_share // 32), settings.memory_share
        )
        self.before_listing: Callable[[], None] = lambda: None
        self.attempt: Attempt | None = None
        self.spread: Spread | None = None
        """Maps over blocks on other machines."""
        self.seen: set[str] = set()
        """The models and datasets that the attempt's result tells of."""

    @classmethod
    def of(cls, settings: Settings) -> "Store":
        """With its catalog brought up to date."""
        store = cls(settings)
        store.database.migrate()
        return store

    def __reduce__(self) -> tuple[Any, ...]:
        return process_store, (self._settings.model_dump_json(),)

    def during(self, attempt: Attempt, spread: Spread | None = None) -> "Store":
        """This store, for a job that saves at most once however often it is tried."""
        fenced = object.__new__(Store)
        vars(fenced).update(vars(self), attempt=attempt, spread=spread, seen=set())
        return fenced

    def check(self) -> None:
        self.catalog.page(aliases, 1, None)
        self.files.artifacts.check()

    def scratch(self) -> IO[bytes]:
        """A private file with no name, so that not even a crash leaves it behind."""
        return tempfile.TemporaryFile(dir=self.folder)

    def list_draft(self, table: sa.Table, draft: Draft, facts: Entry, alias: str | None) -> Entry:
        if self.attempt and (made := self.catalog.get(jobs, self.attempt.job_id)["made"]):
            self.seen = {made}
            return self.catalog.get(table, made) | {"is_earlier": True}
        entry = {**draft.entry, **facts, "created_at": now()}
        if self.attempt is None:
            self.before_listing()
        with draft.listing() as connection:
            if self.attempt:
                note_made(connection, self.attempt, draft.id)
                self.seen = {draft.id}
            add(connection, table, entry)
            moved = alias is not None and point(connection, alias, draft.id)
        if moved:
            self.term.end()
        return entry

    def read(self, entry: Entry, part: str) -> bytes:
        self._note(entry)
        with self.unless_deleted(entry["id"]):
            return self.files.read(entry, part)

    def frame(self, entry: Entry, part: str) -> Frame:
        if part == ROWS:
            width = entry.get("n_columns") or len(self.model(entry["id"]).model.summary.columns)
            rows = MOST_SAMPLED_ROWS if BLOCKS in entry["checksums"] else entry["n_rows"]
            reserve_for_table(min(rows, entry["n_rows"]), width)
        if part + ARROW in entry["checksums"]:
            return read_arrow(self.read(entry, part + ARROW))
        self._note(entry)
        beside = part + FLOATS
        with self.unless_deleted(entry["id"]):
            floats = self.files.mapped(entry, beside) if beside in entry["checksums"] else None
            return read_parquet(self.files.opened(entry, part + PARQUET), floats)

    @contextmanager
    def unless_deleted(self, folder: str) -> Iterator[None]:
        """A file that is gone because its model or dataset was deleted meanwhile is not damaged."""
        try:
            yield
        except DamagedError:
            if folder.startswith(("m_", "d_")):
                self.catalog.get(models if folder.startswith("m_") else datasets, folder)
            raise

    def erase_if_abandoned(self, folder: str) -> None:
        """For a task that may outlive its job, and so write after the job's files were deleted."""
        known = sa.union(
            *(sa.select(table.c.id).where(table.c.id == folder) for table in (models, unlisted))
        )
        if not self.database.entries(known):
            self.files.erase(folder)

    def delete(self, table: sa.Table, name: str) -> None:
        with self.files.unlisting() as (connection, folders):
            found = find(connection, table, name)["id"]
            if table is models and (names := aliases_of(connection, found)):
                detail = f"The model {quoted(found)} is in use as {listed(names)}."
                raise ConflictError("model_aliased", f"{detail} Move or delete that alias first.")
            remove(connection, table, found)
            folders += [found, *unlist_results(connection, found)]
        if table is models:
            self.term.end()
            self._loaded.drop(found)

    def expire(self, table: sa.Table, seconds: float) -> None:
        old = sa.select(table.c.id).where(
            table.c.created_at < now(seconds), table.c.id.not_in(sa.select(aliases.c.model_id))
        )
        for entry in self.database.entries(old.limit(100)):
            with suppress(NotFoundError, ConflictError):
                self.delete(table, entry["id"])

    def leased_model(self, name: str) -> StoredModel | None:
        return self._loaded.leased(name)

    def model(self, name: str) -> StoredModel:
        stored = self._loaded.load(
            name,
            lambda name: self.catalog.get(models, name),
            lambda entry: self.read(entry, MODEL),
        )
        self._note(stored.entry)
        return stored

    def _note(self, entry: Entry) -> None:
        if self.attempt:
            self.seen.add(entry["id"])


@cache
def process_store(settings: str) -> Store:
    """One for all the tasks that a process is sent."""
    return Store(Settings.model_validate_json(settings))
