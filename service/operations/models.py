"""Fitting, finding and deleting models."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from core.errors import InvalidError, listed
from core.fitting import fit
from core.lifecycle.inheritance import Previous
from core.model import Assignment, Model, Scope
from core.progress import stage
from core.tables.table import ReadOptions, Table
from service.answers import ModelAnswer, ModelItem, Page
from service.decoding import Decoded, Upload, decode
from service.errors import ConflictError
from service.operations.datasets import table_for
from service.requests import EvaluateRequest, FitRequest, PredictRequest, SelectKRequest
from service.storage import formats
from service.storage.catalog import Entry
from service.storage.schema import models
from service.storage.store import ASSIGNMENTS, MODEL, ROWS, Store

Request = TypeVar("Request", FitRequest, SelectKRequest)
ModelRequest = TypeVar("ModelRequest", PredictRequest, EvaluateRequest)


def fit_model(store: Store, upload: Upload) -> ModelAnswer:
    decoded = decode(upload, FitRequest)
    options, table, scope = scoped(store, decoded)
    previous = None
    if options.previous is not None:
        entry, earlier, _ = store.model(options.previous)
        members = stored_assignment(store, entry) if earlier.id_column else None
        previous = Previous(entry["id"], earlier, members)
        options = options.model_copy(update={"previous": entry["id"]})
    with stage("fitting", 0.1, 0.9):
        model, assignment = fit(table, options, scope, previous)
    record = {
        ROWS: partial(formats.dump_table, table),
        ASSIGNMENTS: partial(formats.dump_assignment, assignment),
    }
    return save_model(store, model, options.alias, record if options.store_rows else {})


def save_model(
    store: Store, model: Model, alias: str | None, record: Mapping[str, Callable[[], bytes]] = {}
) -> ModelAnswer:
    """`record` is the fitted rows and their assignments, where they are kept."""
    facts = model.summary.model_dump(include={"algorithm", "k", "n_rows"})
    entry = store.save(models, facts, {MODEL: partial(formats.dump_model, model), **record}, alias)
    return _answer(entry, model, [alias] if alias else [])


def decode_for_model(
    store: Store, upload: Upload, kind: type[ModelRequest]
) -> Decoded[ModelRequest]:
    """A file for a model is read with what the model knows of the fitted one."""

    def reading(options: ModelRequest) -> ReadOptions:
        name = options.model_id
        return options.read if name is None else store.model(name).model.expecting(options.read)

    return decode(upload, kind, reading)


def scoped(store: Store, decoded: Decoded[Request]) -> tuple[Request, Table, Scope | None]:
    """The options, the table and what `within` names. With no table, it is the parent's own."""
    options, table = decoded
    if options.within is None:
        return options, table_for(store, decoded), None
    entry, parent, _ = store.model(options.within.model_id)
    if unknown := set(options.within.clusters) - parent.names.keys():
        detail = (
            f"`within.clusters` names {listed(sorted(unknown))}, and the model's "
            f"{parent.summary.k} clusters are {listed(c.id for c in parent.summary.clusters)}."
        )
        raise InvalidError("invalid_option", f"{detail} Use their ids.")
    sent = table is not None or options.dataset_id is not None
    within = options.within.model_copy(update={"model_id": entry["id"]})
    return (
        options.model_copy(update={"within": within}),
        table_for(store, decoded) if sent else fitted_rows(store, entry),
        Scope(parent=parent, clusters=within.clusters),
    )


def get_model(store: Store, name: str) -> ModelAnswer:
    entry, model, _ = store.model(name)
    return _answer(entry, model, store.catalog.aliases_of(entry["id"]))


def list_models(store: Store, limit: int, cursor: str | None) -> Page[ModelItem]:
    entries, following = store.catalog.page(models, limit, cursor)
    items = [ModelItem(model_id=e["id"], rows_stored=ROWS in e["checksums"], **e) for e in entries]
    return Page(items=items, next=following)


def delete_model(store: Store, name: str) -> None:
    store.delete(models, name)


def fitted_rows(store: Store, entry: Entry) -> Table:
    return formats.load_table(_record(store, entry, ROWS))


def fitted_assignment(store: Store, entry: Entry) -> Assignment:
    return formats.load_assignment(_record(store, entry, ASSIGNMENTS))


def stored_assignment(store: Store, entry: Entry) -> Assignment | None:
    return fitted_assignment(store, entry) if ASSIGNMENTS in entry["checksums"] else None


def _record(store: Store, entry: Entry, part: str) -> bytes:
    if part not in entry["checksums"]:
        detail = (
            "The model has no stored rows: it was fitted with `store_rows` off, updated or "
            "imported. Send the table to /predict or /evaluate."
        )
        raise ConflictError("rows_unavailable", detail)
    return store.read(models, entry, part)


def _answer(entry: Entry, model: Model, aliases: list[str]) -> ModelAnswer:
    return ModelAnswer(
        model_id=entry["id"], created_at=entry["created_at"], aliases=aliases, **dict(model.summary)
    )
