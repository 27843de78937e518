"""What exists. An artifact counts as stored only once it is listed here."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from core.errors import listed, quoted
from service.errors import ConflictError, NotFoundError
from service.storage.schema import aliases, datasets, models

Entry = dict[str, Any]
ID_PATTERN = "[md]_[0-9a-f]{24}"
_KINDS = {models: "model", datasets: "dataset", aliases: "alias"}


def new_id(prefix: str) -> str:
    """Ids sort by age, so one serves as a cursor."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Catalog:
    def __init__(self, path: Path) -> None:
        url = sa.URL.create("sqlite", database=str(path))
        self.engine = sa.create_engine(
            url, connect_args={"timeout": 30, "isolation_level": None}, max_overflow=-1
        )
        sa.event.listen(self.engine, "connect", _configure)
        config = Config()
        config.set_main_option("script_location", "service.storage:migrations")
        with self._writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            # A transaction that reads first cannot wait for SQLite's write lock later.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def check(self) -> None:
        self.page(models, 1, None)

    def add(self, table: sa.Table, entry: Entry, alias: str | None = None) -> bool:
        """Returns whether the alias named another model before."""
        with self._writing() as connection:
            connection.execute(table.insert(), entry)
            return alias is not None and _point(connection, alias, entry["id"])

    def point(self, alias: str, model: str) -> bool:
        with self._writing() as connection:
            return _point(connection, alias, _get(connection, models, model)["id"])

    def get(self, table: sa.Table, name: str) -> Entry:
        """A model is found by its id or an alias."""
        with self.engine.connect() as connection:
            return _get(connection, table, name)

    def page(
        self, table: sa.Table, limit: int, cursor: str | None
    ) -> tuple[list[Entry], str | None]:
        """The newest first, or aliases by name, and the cursor of the next page."""
        key, by_name = table.c.id, table is aliases
        query = table.select().order_by(key if by_name else key.desc()).limit(limit + 1)
        if cursor:
            query = query.where(key > cursor if by_name else key < cursor)
        with self.engine.connect() as connection:
            entries = [dict(row) for row in connection.execute(query).mappings()]
        return entries[:limit], entries[limit - 1]["id"] if len(entries) > limit else None

    def aliases_of(self, model_id: str) -> list[str]:
        with self.engine.connect() as connection:
            return _aliases_of(connection, model_id)

    def remove(self, table: sa.Table, name: str) -> Entry:
        with self._writing() as connection:
            entry = _get(connection, table, name)
            if table is models and (names := _aliases_of(connection, entry["id"])):
                detail = f"The model {quoted(entry['id'])} is in use as {listed(names)}."
                raise ConflictError("model_aliased", f"{detail} Move or delete that alias first.")
            connection.execute(table.delete().where(table.c.id == entry["id"]))
            return entry


def _configure(connection: Any, _record: Any) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


_NAME = sa.bindparam("name", type_=sa.String)
_ALIASED = sa.select(aliases.c.model_id).where(aliases.c.id == _NAME).scalar_subquery()
_LOOKUPS = {
    table: table.select().where(
        table.c.id == (sa.func.coalesce(_ALIASED, _NAME) if table is models else _NAME)
    )
    for table in _KINDS
}


def _get(connection: sa.Connection, table: sa.Table, name: str) -> Entry:
    row = connection.execute(_LOOKUPS[table], {"name": name}).mappings().first()
    if row is None:
        raise NotFoundError(_KINDS[table], name)
    return dict(row)


def _aliases_of(connection: sa.Connection, model_id: str) -> list[str]:
    query = sa.select(aliases.c.id).where(aliases.c.model_id == model_id).order_by(aliases.c.id)
    return list(connection.scalars(query))


def _point(connection: sa.Connection, alias: str, model_id: str) -> bool:
    values = {"model_id": model_id, "updated_at": now()}
    moved = connection.execute(aliases.update().where(aliases.c.id == alias), values).rowcount
    if not moved:
        connection.execute(aliases.insert(), {"id": alias, **values})
    return bool(moved)
