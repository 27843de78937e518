"""Scoring clusterings, and choosing k and eps. On a large table, each works on a sample."""

from core.evaluation.report import Evaluation, evaluate_labels, evaluate_model
from core.evaluation.select_eps import EpsAdvice, select_eps
from core.evaluation.select_k import KAdvice, select_k
from service.decoding import Upload, decode
from service.operations.models import fitted_assignment, fitted_rows, reading_for_model, scoped
from service.operations.tables import decode_or_sample, table_for
from service.requests import EvaluateRequest, SelectEpsRequest, SelectKRequest
from service.storage.store import Store


def evaluate(store: Store, upload: Upload) -> Evaluation:
    options, table = decoded = decode(upload, EvaluateRequest, reading_for_model(store))
    may_sample = options.labels is None and options.true_labels is None
    if options.model_id is None:
        return evaluate_labels(table_for(store, decoded, may_sample), options)
    entry, model, *_ = store.model(options.model_id)
    if table is not None or options.dataset_id is not None:
        return evaluate_model(model, table_for(store, decoded, may_sample), options)
    rows, labels = fitted_rows(store, entry), fitted_assignment(store, entry).labels
    if rows.places is not None and len(known := options.true_labels or []) == entry["n_rows"]:
        options = options.model_copy(update={"true_labels": [known[at] for at in rows.places]})
    return evaluate_model(model, rows, options, labels)


def advise_k(store: Store, upload: Upload) -> KAdvice:
    options, table, scope = scoped(store, decode_or_sample(store, upload, SelectKRequest), True)
    return select_k(scope.rows_of(table)[0] if scope else table, options)


def advise_eps(store: Store, upload: Upload) -> EpsAdvice:
    decoded = decode(upload, SelectEpsRequest)
    return select_eps(table_for(store, decoded, may_sample=True), decoded.options)
