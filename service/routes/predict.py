"""Predict, and the short way to it."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from core.errors import CoveyError
from core.tables.records import is_json
from service import rows
from service.answers import Predictions
from service.decoding import decode
from service.operations import predictions
from service.requests import PredictRequest
from service.routes.bodies import table_body
from service.routes.context import context_of, header
from service.routes.problems import answer_error

router = APIRouter(tags=["Clustering"])

# Up to these sizes, handing a request to a thread costs more than answering it.
_INLINE_BYTES, _INLINE_ROWS = 4096, 32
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
    store, upload, accept = context.store, await context.upload(request), header(request, b"accept")
    if context.ready and len(upload.body) <= _INLINE_BYTES and is_json(upload.body):
        options, table = decoded = decode(upload, PredictRequest)
        if table is not None and table.n_rows <= _INLINE_ROWS:
            stored = store.leased_model(options.model_id) or await to_thread.run_sync(
                store.model, options.model_id
            )
            if stored.model.is_quick:
                reply = rows.rows_reply(predictions.predict(store, decoded, stored), accept)
                return Response(reply.content, 200, reply.headers, reply.media_type)
    return await context.answer(request, 200, predictions.predict_rows, upload, accept)


class PredictShortcut:
    """Takes `POST /predict` straight to its route. FastAPI's layers cost more than one row does."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/predict" or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await predict(request)
        except (CoveyError, ClientDisconnect) as error:
            response = await answer_error(request, error)
        except Exception as error:
            await (await answer_error(request, error))(scope, receive, send)
            raise
        return await response(scope, receive, send)
