"""Updating a model, checking new rows for drift, and comparing two models."""

from typing import Annotated

from pydantic import BaseModel, Field

from core.errors import InvalidError
from core.lifecycle import compare as comparing
from core.lifecycle import drift as drifting
from core.lifecycle.migration import member_moves
from core.lifecycle.update import UpdateOptions, update
from core.plain import Name, OneOrMore
from core.tables.table import ReadOptions, Table
from service.answers import ModelAnswer
from service.decoding import Upload, decode
from service.errors import ConflictError
from service.operations.models import fitted_rows, save_model, stored_assignment
from service.operations.tables import decode_or_sample, table_for
from service.requests import Alias, TableRequest
from service.storage import frames
from service.storage.store import ROWS, Store, StoredModel


class UpdateRequest(UpdateOptions, TableRequest):
    alias: Alias | None = Field(None, description="A name to point at the new model.")


class DriftRequest(drifting.DriftOptions, TableRequest):
    model_id: Name = Field(description="A model's id, or an alias.")


class CompareRequest(comparing.CompareOptions, TableRequest):
    model_ids: Annotated[list[Name], OneOrMore] = Field(
        min_length=2, max_length=2, description="The earlier model and the later, by id or alias."
    )


class _OneModel(BaseModel):
    model_id: str


class _TwoModels(BaseModel):
    model_ids: list[str]


class DriftAnswer(drifting.Drift, _OneModel):
    pass


class CompareAnswer(comparing.Comparison, _TwoModels):
    pass


def update_model(store: Store, name: str, upload: Upload) -> ModelAnswer:
    entry, model, *_ = store.model(name)
    decoded = decode(upload, UpdateRequest, lambda options: model.expecting(options.read))
    learnt = update(entry["id"], model, table_for(store, decoded), decoded.options)
    return save_model(store, learnt, decoded.options.alias)


def drift(store: Store, upload: Upload) -> DriftAnswer:
    decoded = decode_or_sample(
        store, upload, DriftRequest, lambda given: _reading(store, given.model_id, given)
    )
    entry, model, *_ = store.model(decoded.options.model_id)
    found = drifting.drift(model, table_for(store, decoded, may_sample=True), decoded.options)
    return DriftAnswer(model_id=entry["id"], **dict(found))


def compare(store: Store, upload: Upload) -> CompareAnswer:
    options, table = decoded = decode(
        upload, CompareRequest, lambda given: _reading(store, given.model_ids[1], given)
    )
    before, after = map(store.model, options.model_ids)
    ids = [before.entry["id"], after.entry["id"]]
    sent = table is not None or options.dataset_id is not None
    rows = table_for(store, decoded, may_sample=True) if sent else _own_rows(store, before, after)
    found = comparing.compare(before.model, after.model, rows, options, fitted=not sent)
    have_ids = None not in (before.model.id_column, after.model.id_column)
    if have_ids and not sent and (old := stored_assignment(store, before.entry)):
        new = stored_assignment(store, after.entry)
        found = found.changed(members=new and member_moves(old, new))
    return CompareAnswer(model_ids=ids, **dict(found))


def _reading(store: Store, name: str, options: TableRequest) -> ReadOptions:
    return store.model(name).model.expecting(options.read)


def _own_rows(store: Store, before: StoredModel, after: StoredModel) -> Table:
    """The fitted rows that both models can read: the later one's, if they will do."""
    holders = [one for one in (after, before) if frames.holds(one.entry, ROWS)]
    if not holders:
        detail = "Neither model has stored rows. Send a table to compare them on."
        raise ConflictError("rows_unavailable", detail)
    for holder in holders:
        table = fitted_rows(store, holder.entry)
        needed = {*before.model.plan.names, *after.model.plan.names}
        if not table.named or all(map(table.find, needed)):
            return table
    detail = "Neither model's stored rows have all the columns of the other."
    raise InvalidError("missing_column", f"{detail} Send a table that has the columns of both.")
