"""The connection to the catalog: SQLite in the data folder, or PostgreSQL."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import orjson
import sqlalchemy as sa
from anyio import CapacityLimiter, to_thread

from core.errors import UnavailableError
from service.errors import DiskFullError
from service.storage.schema import REVISION

Entry = dict[str, Any]
Found = TypeVar("Found")

_WRITE_LOCK = 0x636F766579
_OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
)
_POSTGRESQL = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    # A pooler such as PgBouncer loses prepared statements.
    "prepare_threshold": None,
}


def new_id(prefix: str) -> str:
    """Ids sort by age, so one serves as a cursor."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def now(seconds_ago: float = 0) -> str:
    moment = datetime.fromtimestamp(max(0, time.time() - seconds_ago), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Paging:
    """A query in the order of `key`. Build it once, since that takes longer than running it."""

    def __init__(self, query: sa.Select[Any], key: sa.Column[Any], rising: bool = False) -> None:
        cursor, self.key = sa.bindparam("cursor", type_=key.type), key.name
        self.first = query.order_by(key if rising else key.desc()).limit(sa.bindparam("limit"))
        self.later = self.first.where(key > cursor if rising else key < cursor)


class Database:
    def __init__(self, folder: Path, url: str | None) -> None:
        self.is_embedded = not url
        self.engine = _postgresql(url) if url else _sqlite(folder / "catalog.db")

    def migrate(self) -> None:
        if self._revision() == REVISION:  # Importing Alembic would take a tenth of a start.
            return
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", "service.storage:migrations")
        with self.writing() as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")

    def _revision(self) -> str | None:
        with self.reading() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except _OUTAGES as error:
            cause = getattr(error, "orig", None)
            if {"SQLITE_FULL", "53100"} & {
                getattr(cause, name, None) for name in ("sqlite_errorname", "sqlstate")
            }:
                raise DiskFullError from error
            detail = "The catalog does not answer. Try again, and check the database if it lasts."
            raise UnavailableError("catalog_unavailable", detail) from error

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[sa.Connection]:
        """One writer at a time on either database, so what a transaction has read stays true.

        What is not `durable` may be undone by a power cut, which spares it the wait for the disk.
        """
        with self.reading() as connection:
            if self.is_embedded:
                if connection.info.get("durable") != durable:
                    level = "FULL" if durable else "NORMAL"
                    connection.exec_driver_sql(f"PRAGMA synchronous={level}")
                    connection.info["durable"] = durable
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(
                    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s';"
                    f" SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
                )
            yield connection
            connection.exec_driver_sql("COMMIT")

    async def consult(
        self, read: Callable[[], Found], threads: CapacityLimiter | None = None
    ) -> Found:
        """For work that only reads the catalog. SQLite answers sooner than a thread would start."""
        return read() if self.is_embedded else await to_thread.run_sync(read, limiter=threads)

    def entries(self, query: sa.Executable, **values: Any) -> list[Entry]:
        with self.reading() as connection:
            return entries_of(connection, query, **values)

    def page(
        self, paging: Paging, limit: int, cursor: Any, **values: Any
    ) -> tuple[list[Entry], str | None]:
        """The entries after `cursor`, and the cursor of the next page."""
        query = paging.later if cursor else paging.first
        found = self.entries(query, limit=limit + 1, cursor=cursor, **values)
        return found[:limit], str(found[limit - 1][paging.key]) if len(found) > limit else None


def entries_of(connection: sa.Connection, query: sa.Executable, **values: Any) -> list[Entry]:
    given = {name: _storable(v) if isinstance(v, str) else v for name, v in values.items()}
    result = connection.execute(query, given)
    names = list(map(str, result.keys()))
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def first_of(connection: sa.Connection, query: sa.Executable, **values: Any) -> Entry | None:
    return next(iter(entries_of(connection, query, **values)), None)


def _storable(text: str) -> str:
    """PostgreSQL's text cannot hold a zero byte, so no stored name has one."""
    return text.replace("\0", "\ufffd")


def _sqlite(path: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(
        url,
        connect_args={"timeout": 30, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
        json_deserializer=orjson.loads,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(url: str) -> sa.Engine:
    # A read is then one round trip, and `writing` opens its own transaction.
    return sa.create_engine(
        sa.make_url(url).set(drivername="postgresql+psycopg"),
        connect_args=_POSTGRESQL | {"autocommit": True},
        pool_pre_ping=True,
        pool_timeout=10,
        hide_parameters=True,
        json_deserializer=orjson.loads,
    )
