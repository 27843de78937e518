"""Stable names for models."""

from service.answers import AliasAnswer, Page
from service.storage.schema import aliases
from service.storage.store import Store


def point_alias(store: Store, name: str, model: str) -> AliasAnswer:
    store.point(name, model)
    return get_alias(store, name)


def get_alias(store: Store, name: str) -> AliasAnswer:
    return AliasAnswer(name=name, **store.catalog.get(aliases, name))


def list_aliases(store: Store, limit: int, cursor: str | None) -> Page[AliasAnswer]:
    entries, following = store.catalog.page(aliases, limit, cursor)
    return Page(items=[AliasAnswer(name=entry["id"], **entry) for entry in entries], next=following)


def delete_alias(store: Store, name: str) -> None:
    store.delete(aliases, name)
