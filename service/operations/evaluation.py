"""Scoring clusterings, and choosing k and eps."""

from core.evaluation.report import Evaluation, evaluate_labels, evaluate_model
from core.evaluation.select_eps import EpsAdvice, select_eps
from core.evaluation.select_k import KAdvice, select_k
from service.decoding import Upload, decode
from service.operations.datasets import table_for
from service.operations.models import decode_for_model, fitted_assignment, fitted_rows, scoped
from service.requests import EvaluateRequest, SelectEpsRequest, SelectKRequest
from service.storage.store import Store


def evaluate(store: Store, upload: Upload) -> Evaluation:
    options, table = decoded = decode_for_model(store, upload, EvaluateRequest)
    if options.model_id is None:
        return evaluate_labels(table_for(store, decoded), options)
    entry, model, _ = store.model(options.model_id)
    if table is not None or options.dataset_id is not None:
        return evaluate_model(model, table_for(store, decoded), options)
    return evaluate_model(
        model, fitted_rows(store, entry), options, fitted_assignment(store, entry).labels
    )


def advise_k(store: Store, upload: Upload) -> KAdvice:
    options, table, scope = scoped(store, decode(upload, SelectKRequest))
    return select_k(scope.rows_of(table)[0] if scope else table, options)


def advise_eps(store: Store, upload: Upload) -> EpsAdvice:
    decoded = decode(upload, SelectEpsRequest)
    return select_eps(table_for(store, decoded), decoded.options)
