"""Stable names for models."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from service.answers import AliasAnswer, Page
from service.storage import aliases as moves
from service.storage.catalog import find, remove
from service.storage.schema import aliases, models
from service.storage.store import Store


class Condition(NamedTuple):
    if_match: str | None = None
    if_none_match: str | None = None


class AliasMove(BaseModel):
    version: int
    model_id: str
    action: Literal["point", "rollback"]
    at: str


def point_alias(store: Store, name: str, model: str, condition: Condition) -> AliasAnswer:
    with store.database.writing() as connection:
        moves.expect(connection, name, *condition)
        existed = moves.point(connection, name, find(connection, models, model)["id"])
        entry = find(connection, aliases, name)
    if existed:
        store.term.end()
    return AliasAnswer(name=name, **entry)


def roll_back_alias(store: Store, name: str, condition: Condition) -> AliasAnswer:
    with store.database.writing() as connection:
        moves.expect(connection, name, *condition)
        moves.roll_back(connection, name)
        entry = find(connection, aliases, name)
    store.term.end()
    return AliasAnswer(name=name, **entry)


def delete_alias(store: Store, name: str, condition: Condition) -> None:
    with store.database.writing() as connection:
        find(connection, aliases, name)
        moves.expect(connection, name, *condition)
        remove(connection, aliases, name)
    store.term.end()


def get_alias(store: Store, name: str) -> AliasAnswer:
    return AliasAnswer(name=name, **store.catalog.get(aliases, name))


def list_aliases(store: Store, limit: int, cursor: str | None) -> Page[AliasAnswer]:
    entries, following = store.catalog.page(aliases, limit, cursor)
    return Page(items=[AliasAnswer(name=entry["id"], **entry) for entry in entries], next=following)


def alias_moves(store: Store, name: str, limit: int, cursor: int | None) -> Page[AliasMove]:
    store.catalog.get(aliases, name)
    entries, following = store.database.page(moves.MOVES, limit, cursor, name=name)
    return Page(items=[AliasMove(**entry) for entry in entries], next=following)
