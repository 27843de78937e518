"""Placing new rows, and recalling where the fitted ones went."""

from collections.abc import Sequence
from typing import Any

from core.assigners.placed import ROLES
from core.errors import Notice
from core.model import Assignment
from core.preprocessing.sources import Findings
from core.segments.reasons import explain
from core.tables.table import Table
from service.decoding import Decoded, Upload
from service.metrics import count_assignments
from service.operations.datasets import table_for
from service.operations.models import decode_for_model, fitted_assignment, fitted_rows
from service.replies import Reply
from service.requests import PredictRequest
from service.rows import RowLists, rows_reply
from service.storage.store import Store, StoredModel


def predict_rows(store: Store, upload: Upload, accept: str) -> Reply:
    return rows_reply(predict(store, decode_for_model(store, upload, PredictRequest)), accept)


def predict(
    store: Store, decoded: Decoded[PredictRequest], stored: StoredModel | None = None
) -> RowLists:
    options = decoded.options
    stored = stored or store.model(options.model_id)
    table = table_for(store, decoded)
    findings = Findings(options.on_error == "skip", list(table.notices))
    assignment = stored.model.predict(table, findings)
    count_assignments(stored.entry["id"], assignment.labels)
    answer = _lists(stored, assignment, options.fields, findings.notices)
    if options.explain or (options.fields and "reasons" in options.fields):
        answer["reasons"] = explain(stored.model, table, assignment)
    if options.keep_columns:
        answer["columns"] = kept_columns(table, options.keep_columns)
    if findings.skip_errors:
        answer["errors"] = [
            {"index": row, "row": row + 1, "code": error.code, "detail": error.detail}
            for row, error in sorted(findings.errors.items())
        ]
    return answer


def assignments(
    store: Store, name: str, fields: list[str] | None, keep_columns: list[str] | None, accept: str
) -> Reply:
    stored = store.model(name)
    assignment = fitted_assignment(store, stored.entry)
    answer = _lists(stored, assignment, fields, [])
    if fields and "reasons" in fields:
        answer["reasons"] = explain(stored.model, fitted_rows(store, stored.entry), assignment)
    if keep_columns:
        answer["columns"] = kept_columns(fitted_rows(store, stored.entry), keep_columns)
    return rows_reply(answer, accept)


def _lists(
    stored: StoredModel, assignment: Assignment, fields: Sequence[str] | None, notices: list[Notice]
) -> RowLists:
    names = stored.model.names
    lists = {
        "ids": assignment.ids,
        "labels": assignment.labels,
        "names": None
        if fields and "names" not in fields
        else [names[label] for label in assignment.labels.tolist()],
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
    return {name: table.columns[table.require(name, "keep_columns")] for name in names}
