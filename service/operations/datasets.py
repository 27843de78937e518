"""Storing tables."""

from typing import Any

import orjson

from core.algorithms.pacing import quiet
from core.blocks.surveying import survey_blocks
from core.errors import InvalidError, Notice
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.progress import advance, stage
from core.rfm import RfmOptions, customers_from_orders
from core.summary import ColumnSummary, summarise_columns
from core.tables.pieces import rows_in
from core.tables.table import DETECT, Table
from service.answers import DatasetAnswer, DatasetItem, Page
from service.decoding import Upload, decode_or_cut
from service.operations.tables import dataset_table, if_large, table_for
from service.requests import DatasetRequest
from service.storage.blocks import (
    Block,
    StoredBlocks,
    blocks_of,
    copy_blocks,
    dump_blocks,
    write_blocks,
)
from service.storage.catalog import Entry
from service.storage.database import new_id
from service.storage.files import Draft
from service.storage.frames import of_table
from service.storage.schema import datasets
from service.storage.store import BLOCKS, ROWS, SUMMARY, Store


def create_dataset(store: Store, upload: Upload) -> DatasetAnswer:
    decoded, pieces = decode_or_cut(
        upload, DatasetRequest, lambda given: given.read, if_large(store)
    )
    parts = decoded.options.parts
    if parts and (pieces or decoded.table or decoded.options.dataset_id):
        raise InvalidError(
            "conflicting_options", "`parts` takes the place of a table. Send one of them."
        )
    if not (pieces or parts):
        return _save(store, table_for(store, decoded), None)
    with store.files.draft(new_id("d")) as draft:
        with stage("reading", 0, 0.7):
            written = (
                write_blocks(store, draft, pieces, pieces.rows)
                if pieces
                else _joined(store, parts or [], draft)
            )
        blocks = StoredBlocks(store, draft.id, written)
        with stage("surveying", 0.7, 1):
            summary = _summary(*survey_blocks(blocks), blocks.first(), None)
        draft.put(BLOCKS, dump_blocks(written))
        return _finish(store, draft, summary, sum(blocks.sizes))


def _joined(store: Store, parts: list[str], draft: Draft) -> list[Block]:
    """A part that was stored whole is cut into blocks now."""
    blocks: list[Block] = []
    for done, name in enumerate(parts):
        entry = store.catalog.get(datasets, name)
        if BLOCKS in entry["checksums"]:
            blocks += copy_blocks(store, name, blocks_of(store, entry), draft, len(blocks))
        else:
            table = dataset_table(store, name, DETECT)
            step = rows_in(store.sizing.block_bytes, len(table.columns))
            cut = (table.rows(slice(at, at + step)) for at in range(0, table.n_rows, step))
            with quiet():
                blocks += write_blocks(store, draft, cut, table.n_rows, len(blocks))
        advance((done + 1) / len(parts))
    return blocks


def create_rfm(store: Store, dataset_id: str, options: RfmOptions) -> DatasetAnswer:
    orders = dataset_table(store, dataset_id, options.read)
    return _save(store, *customers_from_orders(orders, options))


def _save(store: Store, table: Table, rfm: dict[str, Any] | None) -> DatasetAnswer:
    if not table.n_rows:
        raise InvalidError("too_few_rows", "The table has no rows of data. Send at least 1 row.")
    with store.files.draft(new_id("d")) as draft:
        table.compact()
        draft.put_aside(ROWS, of_table(table))
        selection = survey(table, ColumnOptions())
        summary = _summary(summarise_columns(selection, {}), selection.notices, table, rfm)
        return _finish(store, draft, summary, table.n_rows)


def _finish(store: Store, draft: Draft, summary: dict[str, Any], rows: int) -> DatasetAnswer:
    draft.put(SUMMARY, orjson.dumps(summary))
    facts = {"n_rows": rows, "n_columns": len(summary["columns"])}
    return _answer(store.list_draft(datasets, draft, facts, None), summary)


def _summary(
    columns: list[ColumnSummary], notices: list[Notice], table: Table, rfm: dict[str, Any] | None
) -> dict[str, Any]:
    return {
        "columns": [column.model_dump() for column in columns],
        "read": table.detected,
        "rfm": rfm,
        "warnings": [notice.model_dump() for notice in notices],
    }


def get_dataset(store: Store, dataset_id: str) -> DatasetAnswer:
    entry = store.catalog.get(datasets, dataset_id)
    return _answer(entry, orjson.loads(store.read(entry, SUMMARY)))


def list_datasets(store: Store, limit: int, cursor: str | None) -> Page[DatasetItem]:
    entries, following = store.catalog.page(datasets, limit, cursor)
    return Page(
        items=[DatasetItem(dataset_id=entry["id"], **entry) for entry in entries], next=following
    )


def delete_dataset(store: Store, dataset_id: str) -> None:
    store.delete(datasets, dataset_id)


def _answer(entry: Entry, summary: dict[str, Any]) -> DatasetAnswer:
    return DatasetAnswer(dataset_id=entry["id"], **entry, **summary)
