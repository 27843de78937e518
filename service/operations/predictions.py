"""Placing new rows, and recalling where the fitted ones went."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

from core.arrays import Labels
from core.assigners.placed import ROLES
from core.blocks.base import slices
from core.budget import reserve_for_table
from core.errors import Notice
from core.model import Assignment
from core.preprocessing.sources import Findings
from core.progress import advance, stage
from core.segments.reasons import explain
from core.tables.date_orders import date_orders
from core.tables.pieces import Pieces
from core.tables.table import EVERY_COLUMN, DateOrder, Table
from service.decoding import Cutting, Decoded, Upload, decode_or_cut
from service.long_rows import long_reply
from service.metrics import count_assignments
from service.operations.models import fitted_assignment, fitted_rows, reading_for_model
from service.operations.tables import stored_blocks, table_for
from service.replies import Reply
from service.requests import PredictRequest
from service.rows import RowLists, rows_reply
from service.storage.blocks import on_threads
from service.storage.schema import datasets
from service.storage.store import BLOCKS, Store, StoredModel

# Texts and categories can make a short table into more points than this.
_MOST_NUMBERS = 1 << 25


def predict_rows(store: Store, upload: Upload, accept: str) -> Reply:
    """A long table is placed a piece at a time."""
    cutting = Cutting(store.sizing.block_bytes, store.sizing.has_several_blocks)
    decoded, pieces = decode_or_cut(upload, PredictRequest, reading_for_model(store), cutting)
    options, stored = decoded.options, store.model(decoded.options.model_id)
    place = partial(_placed_piece, stored, options)
    entry = store.catalog.get(datasets, options.dataset_id) if options.dataset_id else None
    unstated = [] if options.read.date_order else stored.model.plan.sources
    dates = {source.name: source.order for source in unstated if source.kind == "date"}
    if pieces:
        parts = on_threads(store, partial(place, date_orders(pieces, dates)), _paced(pieces))
    elif entry and BLOCKS in entry["checksums"]:
        blocks = stored_blocks(store, entry, options.read)
        parts = blocks.map(partial(place, date_orders(blocks.tables(), dates)))
    else:
        table, width = table_for(store, decoded), len(stored.model.plan.shares)
        if table.n_rows * width <= _MOST_NUMBERS:
            return rows_reply(predict(store, Decoded(options, table), stored), accept)
        parts = map(partial(place, {}), slices(table, width))
    with stage("placing the rows", 0, 0.9):
        return long_reply(_counted(chain.from_iterable(parts)), accept, store.scratch())


def predict(store: Store, decoded: Decoded[PredictRequest], stored: StoredModel) -> RowLists:
    answer, labels = _placed(stored, decoded.options, table_for(store, decoded))
    count_assignments(answer["model_id"], labels)
    return answer


def _placed(stored: StoredModel, options: PredictRequest, table: Table) -> tuple[RowLists, Labels]:
    assigner, width = stored.model.assigner, len(stored.model.plan.shares)
    if (more := width + assigner.k * (assigner.kind == "mixture")) > len(table.columns):
        reserve_for_table(table.n_rows, more)
    findings = Findings(options.on_error == "skip", list(table.notices))
    assignment = stored.model.predict(table, findings)
    answer = _lists(stored, assignment, options.fields, findings.notices)
    if options.explain or (options.fields and "reasons" in options.fields):
        answer["reasons"] = explain(stored.model, table, assignment)
    if options.keep_columns:
        answer["columns"] = kept_columns(table, options.keep_columns)
    if findings.skip_errors:
        answer["errors"] = [
            {
                "index": table.number(row) - 1,
                "row": table.number(row),
                "code": error.code,
                "detail": error.detail,
            }
            for row, error in sorted(findings.errors.items())
        ]
    return answer, assignment.labels


def _placed_piece(
    stored: StoredModel, options: PredictRequest, orders: dict[str, DateOrder], piece: Table
) -> list[tuple[RowLists, Labels]]:
    piece.evidence["date_orders"] = orders
    parts = slices(piece, len(stored.model.plan.shares))
    return [_placed_part(stored, options, part) for part in parts]


def _placed_part(
    stored: StoredModel, options: PredictRequest, piece: Table
) -> tuple[RowLists, Labels]:
    answer, labels = _placed(stored, options, piece)
    where = f"In rows {piece.number(0):,} to {piece.number(piece.n_rows - 1):,}, and maybe later"
    notices = [Notice(code=n.code, message=f"{where}: {n.message}") for n in answer["warnings"]]
    return answer | {"first": piece.number(0) - 1, "warnings": notices}, labels


def _paced(pieces: Pieces) -> Iterator[Table]:
    for piece in pieces:
        advance(min(1.0, piece.number(0) / pieces.rows))
        yield piece


def _counted(parts: Iterable[tuple[RowLists, Labels]]) -> Iterator[RowLists]:
    for answer, labels in parts:
        count_assignments(answer["model_id"], labels)
        yield answer


def assignments(
    store: Store, name: str, fields: list[str] | None, keep_columns: list[str] | None, accept: str
) -> Reply:
    stored = store.model(name)

    def recalled(assignment: Assignment, rows: Callable[[], Table]) -> RowLists:
        answer, rows = _lists(stored, assignment, fields, []), cache(rows)
        if fields and "reasons" in fields:
            answer["reasons"] = explain(stored.model, rows(), assignment)
        if keep_columns:
            answer["columns"] = kept_columns(rows(), keep_columns)
        return answer

    if BLOCKS in stored.entry["checksums"]:
        parts = stored_blocks(store, stored.entry).map_fitted(recalled)
        return long_reply(parts, accept, store.scratch())
    rows = partial(fitted_rows, store, stored.entry)
    return rows_reply(recalled(fitted_assignment(store, stored.entry), rows), accept)


def _lists(
    stored: StoredModel, assignment: Assignment, fields: Sequence[str] | None, notices: list[Notice]
) -> RowLists:
    has_names = not fields or "names" in fields
    lists = {
        "ids": assignment.ids,
        "labels": assignment.labels,
        "names": stored.model.names_of(assignment.labels) if has_names else None,
        "distances": assignment.distances,
        "confidence": assignment.confidence,
        "outlier": assignment.outlier,
    }
    if assignment.probabilities is not None:
        lists["probabilities"] = assignment.probabilities
    if assignment.roles is not None:
        lists["roles"] = [ROLES[role] for role in assignment.roles.tolist()]
    chosen = {name: values for name, values in lists.items() if name in fields} if fields else lists
    if "probabilities" in chosen:
        chosen["clusters"] = [cluster.id for cluster in stored.model.summary.clusters]
    return {"model_id": stored.entry["id"], **chosen, "warnings": notices}


def kept_columns(table: Table, names: list[str]) -> dict[str, Any]:
    if part := table.part:  # It holds a column of mixed JSON values as text.
        return {name: cells[part.rows] for name, cells in kept_columns(part.whole, names).items()}
    kept: dict[str, Any] = {}
    for name in names:
        if name == EVERY_COLUMN and name not in table.columns:
            kept |= table.columns
        else:
            kept[name] = table.columns[table.require(name, "keep_columns")]
    return kept
