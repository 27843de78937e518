"""Finding what exists. A model or dataset counts as stored only once it is listed here."""

import sqlalchemy as sa

from service.errors import NotFoundError
from service.storage.database import Database, storable
from service.storage.database import Entry as Entry
from service.storage.schema import aliases, datasets, jobs, models

ID_PATTERN = "[md]_[0-9a-f]{24}"

_KINDS = {models: "model", datasets: "dataset", aliases: "alias", jobs: "job"}
_NAME = sa.bindparam("name", type_=sa.String)
_ALIASED = sa.select(aliases.c.model_id).where(aliases.c.id == _NAME).scalar_subquery()
_LOOKUPS = {
    table: table.select().where(
        table.c.id == (sa.func.coalesce(_ALIASED, _NAME) if table is models else _NAME)
    )
    for table in _KINDS
}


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
        return self._database.page(table.select(), table.c.id, limit, cursor, table is aliases)

    def aliases_of(self, model_id: str) -> list[str]:
        with self._database.reading() as connection:
            return aliases_of(connection, model_id)


def find(connection: sa.Connection, table: sa.Table, name: str) -> Entry:
    """A model is found by its id or an alias."""
    row = connection.execute(_LOOKUPS[table], {"name": storable(name)}).mappings().first()
    if row is None:
        raise NotFoundError(_KINDS[table], name)
    return dict(row)


def aliases_of(connection: sa.Connection, model_id: str) -> list[str]:
    query = sa.select(aliases.c.id).where(aliases.c.model_id == model_id).order_by(aliases.c.id)
    return list(connection.scalars(query))
