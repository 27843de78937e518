"""Storing tables, and finding the table that a request means."""

from functools import partial
from typing import Any

import orjson

from core.errors import InvalidError
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.rfm import RfmOptions, customers_from_orders
from core.summary import summarise_columns
from core.tables.table import ReadOptions, Table
from service.answers import DatasetAnswer, DatasetItem, Page
from service.decoding import Decoded, Upload, decode, no_table
from service.requests import TableRequest
from service.storage import formats
from service.storage.catalog import Entry
from service.storage.schema import datasets
from service.storage.store import ROWS, SUMMARY, Store

_FIXED_AT_UPLOAD = ("encoding", "delimiter", "header", "sheet")


def table_for(store: Store, decoded: Decoded[Any]) -> Table:
    options, table = decoded
    if table is not None:
        return table
    if options.dataset_id is None:
        raise no_table()
    return _stored_table(store, options.dataset_id, options.read)


def _stored_table(store: Store, dataset_id: str, read: ReadOptions) -> Table:
    table = formats.load_table(store.read(datasets, store.catalog.get(datasets, dataset_id), ROWS))
    overrides = read.model_dump(exclude_defaults=True)
    for name in overrides.keys() & _FIXED_AT_UPLOAD:
        if overrides[name] not in (getattr(table.options, name), table.detected.get(name)):
            detail = (
                f"`read.{name}` applies when a file is uploaded. Send the file to /datasets again "
                "with it."
            )
            raise InvalidError("conflicting_options", detail)
    table.options = table.options.model_copy(update=overrides)
    return table


def create_dataset(store: Store, upload: Upload) -> DatasetAnswer:
    return _save(store, table_for(store, decode(upload, TableRequest)), None)


def create_rfm(store: Store, dataset_id: str, options: RfmOptions) -> DatasetAnswer:
    return _save(
        store, *customers_from_orders(_stored_table(store, dataset_id, options.read), options)
    )


def _save(store: Store, table: Table, rfm: dict[str, Any] | None) -> DatasetAnswer:
    if not table.n_rows:
        raise InvalidError("too_few_rows", "The table has no rows of data. Send at least 1 row.")
    selection = survey(table, ColumnOptions())
    summary = {
        "columns": [column.model_dump() for column in summarise_columns(selection, {})],
        "read": table.detected,
        "rfm": rfm,
        "warnings": [notice.model_dump() for notice in selection.notices],
    }
    files = {ROWS: partial(formats.dump_table, table), SUMMARY: partial(orjson.dumps, summary)}
    entry = store.save(datasets, {"n_rows": table.n_rows, "n_columns": len(table.columns)}, files)
    return _answer(entry, summary)


def get_dataset(store: Store, dataset_id: str) -> DatasetAnswer:
    entry = store.catalog.get(datasets, dataset_id)
    return _answer(entry, orjson.loads(store.read(datasets, entry, SUMMARY)))


def list_datasets(store: Store, limit: int, cursor: str | None) -> Page[DatasetItem]:
    entries, following = store.catalog.page(datasets, limit, cursor)
    return Page(
        items=[DatasetItem(dataset_id=entry["id"], **entry) for entry in entries], next=following
    )


def delete_dataset(store: Store, dataset_id: str) -> None:
    store.delete(datasets, dataset_id)


def _answer(entry: Entry, summary: dict[str, Any]) -> DatasetAnswer:
    return DatasetAnswer(dataset_id=entry["id"], **entry, **summary)
