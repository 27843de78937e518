"""Fitting, finding and deleting models."""

from functools import partial

from core.fitting import fit
from core.model import Assignment, Model
from core.tables.table import Table
from service.answers import ModelAnswer, ModelItem, Page
from service.decoding import Upload, decode
from service.errors import ConflictError
from service.operations.datasets import table_for
from service.requests import FitRequest
from service.storage import formats
from service.storage.catalog import Entry
from service.storage.schema import models
from service.storage.store import ASSIGNMENTS, MODEL, ROWS, Store


def fit_model(store: Store, upload: Upload) -> ModelAnswer:
    decoded = decode(upload, FitRequest)
    options, table = decoded.options, table_for(store, decoded)
    model, assignment = fit(table, options)
    files = {MODEL: partial(formats.dump_model, model)}
    if options.store_rows:
        files[ROWS] = partial(formats.dump_table, table)
        files[ASSIGNMENTS] = partial(formats.dump_assignment, assignment)
    facts = model.summary.model_dump(include={"algorithm", "k", "n_rows"})
    entry = store.save(models, facts, files, options.alias)
    return _answer(entry, model, [options.alias] if options.alias else [])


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


def _record(store: Store, entry: Entry, part: str) -> bytes:
    if part not in entry["checksums"]:
        detail = (
            "The model was fitted with `store_rows` off. Send the table to /predict or /evaluate."
        )
        raise ConflictError("rows_unavailable", detail)
    return store.read(models, entry, part)


def _answer(entry: Entry, model: Model, aliases: list[str]) -> ModelAnswer:
    return ModelAnswer(
        model_id=entry["id"], created_at=entry["created_at"], aliases=aliases, **dict(model.summary)
    )
