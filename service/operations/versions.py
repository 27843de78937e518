"""The versions of a model's name."""

from core.errors import quoted
from service.errors import NotFoundError
from service.storage.store import Store, StoredModel


def versions_of(store: Store, name: str) -> list[str]:
    return [store.model(name).entry["id"]]


def model_at(store: Store, name: str, version: str) -> StoredModel:
    stored = store.model(name)
    if version in ("", "1", stored.entry["id"]):
        return stored
    raise NotFoundError("version", quoted(version))
