"""Predict. A few rows are placed in the serving process, and more in a worker."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from core.budget import asking
from core.tables.reader import is_packed
from core.tables.records import is_json
from service import rows
from service.answers import Predictions
from service.decoding import Upload, decode, decode_json
from service.jobs.messages import OutgrownError
from service.jobs.pool import SMALL_BYTES
from service.operations import predictions
from service.replies import Reply
from service.requests import PredictRequest
from service.routes.bodies import table_body
from service.routes.context import context_of, header, wants_job
from service.routes.responses import response_for
from service.storage.store import Store

router = APIRouter(tags=["Clustering"])

# Up to these sizes, handing a request to a thread costs more than answering it.
_INLINE_BYTES, _INLINE_ROWS = 4096, 32
_THREAD_BYTES = 1 << 15
_EXAMPLE = {
    "model_id": "example",
    "data": [{"customer": "N1", "total_amount": 1190.0, "purchase_count": 12, "recency_days": 8}],
}


@router.post(
    "/predict",
    response_model=Predictions,
    responses=rows.RESPONSES,
    openapi_extra=table_body(PredictRequest, _EXAMPLE, '{"model_id": "example"}'),
)
async def predict(request: Request) -> Response:
    """Place new rows in a model's clusters. `Accept` can ask for CSV, Parquet or Arrow."""
    context = await context_of(request)
    upload, accept = await context.upload(request), header(request, b"accept")
    is_light = upload.size <= _THREAD_BYTES and not is_packed(upload.body)
    if is_light and context.is_warm and not wants_job(request):
        store = context.store
        with suppress(OutgrownError):
            reply = await _inline(store, upload, accept)
            return response_for(
                reply or await if_small(partial(predictions.predict_rows, store, upload, accept))
            )
    return await context.answer(request, 200, predictions.predict_rows, upload, accept)


async def _inline(store: Store, upload: Upload, accept: str) -> Reply | None:
    if len(upload.body) > _INLINE_BYTES or not is_json(upload.body):
        return None
    options, table = decoded = (decode if upload.query else decode_json)(upload, PredictRequest)
    if table is None or table.n_rows > _INLINE_ROWS:
        return None
    name = options.model_id
    stored = store.leased_model(name) or await to_thread.run_sync(store.model, name)
    if not stored.model.is_quick:
        return None
    return rows.rows_reply(predictions.predict(store, decoded, stored), accept)


async def if_small(work: Callable[[], Reply]) -> Reply:
    """Run it on a thread here. It raises `OutgrownError` if it turns out to need a worker."""

    def refuse_more(needs: int) -> None:
        if needs > SMALL_BYTES:
            raise OutgrownError(needs)

    with asking(refuse_more):
        return await to_thread.run_sync(work)
