"""The versions of a name: the models that an alias has pointed at, by id or by number."""

from core.errors import listed, quoted
from service.errors import NotFoundError
from service.storage.aliases import HISTORY
from service.storage.schema import alias_history, models
from service.storage.store import Store, StoredModel


class VersionNotFoundError(NotFoundError):
    def __init__(self, name: str, version: str, known: list[str]) -> None:
        super().__init__("version", version)
        self.detail = f"{quoted(name)} has no version {quoted(version)}. It has {listed(known)}."


def versions_of(store: Store, name: str) -> dict[str, str]:
    """The id of each version that still exists, oldest first. A model is its own version 1."""
    current = store.model(name).entry["id"]
    if name == current:
        return {"1": current}
    moves = HISTORY.join(models, models.c.id == alias_history.c.model_id)
    entries = store.database.entries(moves.order_by(alias_history.c.version), name=name)
    return {str(entry["version"]): entry["model_id"] for entry in entries}


def model_at(store: Store, name: str, version: str) -> StoredModel:
    current = store.model(name)
    if version in ("", current.entry["id"]):
        return current
    known = versions_of(store, name)
    if version not in known and version not in known.values():
        raise VersionNotFoundError(name, version, list(known))
    return store.model(known.get(version, version))
