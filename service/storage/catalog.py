"""Finding what exists. A model or dataset counts as stored only once it is listed here."""

from typing import Any

import sqlalchemy as sa

from service.errors import NotFoundError
from service.storage.database import Database, Paging, first_of
from service.storage.database import Entry as Entry
from service.storage.schema import aliases, datasets, jobs, metadata, models

ID_PATTERN = "[md]_[0-9a-f]{24}"

_KINDS = {models: "model", datasets: "dataset", aliases: "alias", jobs: "job"}
# Building a statement takes longer than running it.
NAME = sa.bindparam("name", type_=sa.String)
_ALIASED = sa.select(aliases.c.model_id).where(aliases.c.id == NAME).scalar_subquery()
_ALIASES = sa.select(aliases.c.id).where(aliases.c.model_id == NAME).order_by(aliases.c.id)
_LOOKUPS = {
    table: table.select().where(
        table.c.id == (sa.func.coalesce(_ALIASED, NAME) if table is models else NAME)
    )
    for table in _KINDS
}
_PAGES = {table: Paging(table.select(), table.c.id, table is aliases) for table in _KINDS}
_ADDITIONS = {table: table.insert() for table in metadata.tables.values()}
_CHANGES = {table: table.update().where(table.c.id == NAME) for table in _KINDS}
_REMOVALS = {table: table.delete().where(table.c.id == NAME) for table in _KINDS}


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, table: sa.Table, name: str) -> Entry:
        with self._database.reading() as connection:
            return find(connection, table, name)

    def page(
        self, table: sa.Table, limit: int, cursor: str | None
    ) -> tuple[list[Entry], str | None]:
        """The newest first, or aliases by name."""
        return self._database.page(_PAGES[table], limit, cursor)

    def aliases_of(self, model_id: str) -> list[str]:
        with self._database.reading() as connection:
            return aliases_of(connection, model_id)


def look_up(connection: sa.Connection, table: sa.Table, name: str) -> Entry | None:
    """A model is found by its id or an alias."""
    return first_of(connection, _LOOKUPS[table], name=name)


def find(connection: sa.Connection, table: sa.Table, name: str) -> Entry:
    if entry := look_up(connection, table, name):
        return entry
    raise NotFoundError(_KINDS[table], name)


def add(connection: sa.Connection, table: sa.Table, entry: Entry) -> None:
    connection.execute(_ADDITIONS[table], entry)


def change(connection: sa.Connection, table: sa.Table, name: str, **changes: Any) -> None:
    connection.execute(_CHANGES[table], {"name": name, **changes})


def remove(connection: sa.Connection, table: sa.Table, name: str) -> None:
    connection.execute(_REMOVALS[table], {"name": name})


def aliases_of(connection: sa.Connection, model_id: str) -> list[str]:
    return list(connection.scalars(_ALIASES, {"name": model_id}))
