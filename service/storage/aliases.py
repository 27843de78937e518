"""Moving an alias, inside a transaction, and keeping its history."""

import sqlalchemy as sa

from core.errors import quoted
from service.errors import ConflictError, NotFoundError, PreconditionError
from service.storage.catalog import NAME, add, change, look_up
from service.storage.database import Entry, Paging, first_of, now
from service.storage.schema import alias_history, aliases, models

HISTORY = alias_history.select().where(alias_history.c.alias == NAME)
MOVES = Paging(HISTORY, alias_history.c.version)
_VERSION = HISTORY.where(alias_history.c.version == sa.bindparam("version"))


def expect(
    connection: sa.Connection, alias: str, if_match: str | None, if_none_match: str | None
) -> None:
    """An alias's entity tag is the id of its model."""
    if if_match is None and not if_none_match:
        return
    latest = _latest(connection, alias)

    def matches(tags: str) -> bool:
        named = {tag.strip().removeprefix("W/").strip('"') for tag in tags.split(",")}
        return latest is not None and not named.isdisjoint({"*", latest["model_id"]})

    if (if_match is not None and not matches(if_match)) or (
        if_none_match and matches(if_none_match)
    ):
        state = f"points at {quoted(latest['model_id'])}" if latest else "does not exist"
        detail = f"The alias {quoted(alias)} {state}, which the request's condition rules out."
        raise PreconditionError("precondition_failed", f"{detail} Read it again, then decide.")


def point(connection: sa.Connection, alias: str, model_id: str) -> bool:
    """Returns whether the alias existed."""
    latest = _latest(connection, alias)
    if latest is None or latest["model_id"] != model_id:
        _move(connection, alias, latest, model_id, "point", latest["version"] if latest else None)
    return latest is not None


def roll_back(connection: sa.Connection, alias: str) -> None:
    """Each rollback undoes one more move."""
    latest = _latest(connection, alias)
    if latest is None:
        raise NotFoundError("alias", alias)
    remedy = "Point it at the model that you want."
    earlier = first_of(connection, _VERSION, name=alias, version=latest["back"] or 0)
    if earlier is None:
        detail = f"The alias {quoted(alias)} has no earlier model to return to."
        raise ConflictError("no_earlier_model", f"{detail} {remedy}")
    if look_up(connection, models, earlier["model_id"]) is None:
        detail = f"The model before this one, {quoted(earlier['model_id'])}, has been deleted."
        raise ConflictError("no_earlier_model", f"{detail} {remedy}")
    _move(connection, alias, latest, earlier["model_id"], "rollback", earlier["back"])


def _latest(connection: sa.Connection, alias: str) -> Entry | None:
    return first_of(connection, MOVES.first, name=alias, limit=1)


def _move(
    connection: sa.Connection,
    alias: str,
    latest: Entry | None,
    model_id: str,
    action: str,
    back: int | None,
) -> None:
    at, version = now(), latest["version"] + 1 if latest else 1
    if latest:
        change(connection, aliases, alias, model_id=model_id, updated_at=at)
    else:
        add(connection, aliases, {"id": alias, "model_id": model_id, "updated_at": at})
    move = {"version": version, "model_id": model_id, "action": action, "at": at, "back": back}
    add(connection, alias_history, {"alias": alias, **move})
