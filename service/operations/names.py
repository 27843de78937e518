"""Renaming a model's clusters."""

from collections import Counter
from typing import Annotated

from pydantic import Field, StringConstraints

from core.errors import InvalidError, listed, quoted
from core.plain import Options
from service.answers import ModelAnswer
from service.operations.models import get_model
from service.storage.catalog import change, find
from service.storage.schema import models
from service.storage.store import Store

ClusterName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^\P{Cc}*$"),
]


class RenameRequest(Options):
    names: dict[str, ClusterName | None] = Field(
        description="By cluster id. Null brings back the name that the fit gave."
    )


def rename_clusters(store: Store, name: str, request: RenameRequest) -> ModelAnswer:
    stored = store.model(name)
    entry, clusters = stored.entry, stored.fitted.summary.clusters
    fitted = {str(cluster.id): cluster.name for cluster in clusters}
    if unknown := request.names.keys() - fitted.keys():
        detail = (
            f"`names` has {listed(sorted(unknown))}, and the clusters are {listed(fitted, 20)}."
        )
        raise InvalidError("unknown_cluster", f"{detail} Use their ids.")
    with store.database.writing() as connection:
        earlier = find(connection, models, entry["id"])["names"] or {}
        given = {cluster: text for cluster, text in (earlier | request.names).items() if text}
        for text, uses in Counter((fitted | given).values()).items():
            if uses > 1:
                detail = f"{uses} clusters would be named {quoted(text)}. Give each its own name."
                raise InvalidError("duplicate_name", detail)
        change(connection, models, entry["id"], names=given)
    store.term.end()
    return get_model(store, entry["id"])
