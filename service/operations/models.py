"""Fitting, finding and deleting models."""

from collections.abc import Callable
from typing import TypeVar

from core.blocks.sampling import sampled_notice
from core.errors import InvalidError, listed
from core.lifecycle.carried_options import carried_over
from core.model import Assignment, Model, Scope
from core.tables.table import ReadOptions, Table
from service.answers import ModelAnswer, ModelItem, Page
from service.decoding import Decoded
from service.errors import ConflictError
from service.operations.tables import stored_blocks, table_for, whole
from service.requests import EvaluateRequest, FitRequest, PredictRequest, SelectKRequest
from service.storage import formats, frames
from service.storage.catalog import Entry
from service.storage.database import new_id
from service.storage.files import Draft
from service.storage.schema import models
from service.storage.store import ASSIGNMENTS, BLOCKS, MODEL, ROWS, Store

Request = TypeVar("Request", FitRequest, SelectKRequest)


def save_model(store: Store, model: Model, alias: str | None) -> ModelAnswer:
    with store.files.draft(new_id("m")) as draft:
        return finish_model(store, draft, model, alias)


def finish_model(store: Store, draft: Draft, model: Model, alias: str | None) -> ModelAnswer:
    """An earlier attempt of the same job may have stored the model, and then that one counts."""
    draft.put(MODEL, formats.dump_model(model))
    facts = model.summary.model_dump(include={"algorithm", "k", "n_rows"})
    entry = store.list_draft(models, draft, facts, alias)
    stored = store.model(entry["id"]).model if entry.get("is_earlier") else model
    return _answer(entry, stored, [alias] if alias else [])


def reading_for_model(store: Store) -> Callable[[PredictRequest | EvaluateRequest], ReadOptions]:
    """A file for a model is read with what the model knows of the fitted one."""

    def reading(options: PredictRequest | EvaluateRequest) -> ReadOptions:
        if options.model_id is None:
            return options.read
        kept = options.keep_columns if isinstance(options, PredictRequest) else None
        return store.model(options.model_id).model.expecting(options.read, kept or ())

    return reading


def scoped(
    store: Store, decoded: Decoded[Request], may_sample: bool = False
) -> tuple[Request, Table, Scope | None]:
    """The options with those that carry over, the table, and what `within` names.

    With no table, it is the parent's own.
    """
    options, table = decoded.options, decoded.table
    if options.within is None:
        options, table = following(store, options, table_for(store, decoded, may_sample))
        return options, table, None
    entry, parent, *_ = store.model(options.within.model_id)
    if unknown := set(options.within.clusters) - parent.names.keys():
        detail = (
            f"`within.clusters` names {listed(sorted(unknown))}, and the model's "
            f"{parent.summary.k} clusters are {listed(c.id for c in parent.summary.clusters)}."
        )
        raise InvalidError("invalid_option", f"{detail} Use their ids.")
    sent = table is not None or options.dataset_id is not None
    within = options.within.model_copy(update={"model_id": entry["id"]})
    table = table_for(store, decoded, may_sample) if sent else all_fitted_rows(store, entry)
    options, table = following(store, options.model_copy(update={"within": within}), table)
    return options, table, Scope(parent=parent, clusters=within.clusters)


def following(store: Store, options: Request, table: Table) -> tuple[Request, Table]:
    """Both, with what carries over from the model that `previous` names, or else `within`."""
    name = options.previous or (options.within.model_id if options.within else None)
    if name is None:
        return options, table
    earlier = store.model(name).model
    carried = carried_over(options, earlier, table, isinstance(options, SelectKRequest))
    return carried, table if carried.read == options.read else earlier.with_own_markers(table)


def get_model(store: Store, name: str) -> ModelAnswer:
    entry, model, *_ = store.model(name)
    return _answer(entry, model, store.catalog.aliases_of(entry["id"]))


def list_models(store: Store, limit: int, cursor: str | None) -> Page[ModelItem]:
    entries, following = store.catalog.page(models, limit, cursor)
    items = [ModelItem(model_id=e["id"], rows_stored=frames.holds(e, ROWS), **e) for e in entries]
    return Page(items=items, next=following)


def delete_model(store: Store, name: str) -> None:
    store.delete(models, name)


def fitted_rows(store: Store, entry: Entry) -> Table:
    """Of a fit in blocks, a sample that says so."""
    table = frames.as_table(_record(store, entry, ROWS))
    if BLOCKS in entry["checksums"]:
        table.notices = [sampled_notice(table.n_rows, entry["n_rows"])]
    return table


def all_fitted_rows(store: Store, entry: Entry) -> Table:
    in_blocks = BLOCKS in entry["checksums"]
    return whole(store, stored_blocks(store, entry)) if in_blocks else fitted_rows(store, entry)


def fitted_assignment(store: Store, entry: Entry) -> Assignment:
    return frames.as_assignment(_record(store, entry, ASSIGNMENTS))


def stored_assignment(store: Store, entry: Entry) -> Assignment | None:
    """Of all its rows, if those are stored and are not too many to hold."""
    is_whole = frames.holds(entry, ASSIGNMENTS) and BLOCKS not in entry["checksums"]
    return fitted_assignment(store, entry) if is_whole else None


def _record(store: Store, entry: Entry, part: str) -> frames.Frame:
    if not frames.holds(entry, part):
        detail = (
            "The model has no stored rows: it was fitted with `store_rows` off, updated or "
            "imported. Send the table to /predict or /evaluate."
        )
        raise ConflictError("rows_unavailable", detail)
    return store.frame(entry, part)


def _answer(entry: Entry, model: Model, aliases: list[str]) -> ModelAnswer:
    return ModelAnswer(
        model_id=entry["id"], created_at=entry["created_at"], aliases=aliases, **dict(model.summary)
    )
