"""Life after the first fit: update, drift and compare."""

from fastapi import APIRouter, Request, Response

from service.answers import ModelAnswer
from service.operations import lifecycle
from service.routes.bodies import CUSTOMERS, table_body
from service.routes.context import Shared
from service.routes.models import ModelName

router = APIRouter(tags=["Lifecycle"])


@router.post(
    "/models/{model_id}/update",
    status_code=201,
    response_model=ModelAnswer,
    openapi_extra=table_body(lifecycle.UpdateRequest, {"data": CUSTOMERS[:4], "decay": 0.9}),
)
async def update(model_id: ModelName, request: Request, context: Shared) -> Response:
    """Make a new model that has learnt these rows too. It needs none of the old rows."""
    upload = await context.upload(request)
    return await context.answer(request, 201, lifecycle.update_model, model_id, upload)


@router.post(
    "/drift",
    response_model=lifecycle.DriftAnswer,
    openapi_extra=table_body(
        lifecycle.DriftRequest,
        {"model_id": "example", "data": CUSTOMERS},
        '{"model_id": "example"}',
    ),
)
async def drift(request: Request, context: Shared) -> Response:
    """Say whether new rows are unlike the fitted ones, and which columns are to blame."""
    return await context.answer(request, 200, lifecycle.drift, await context.upload(request))


@router.post(
    "/compare",
    response_model=lifecycle.CompareAnswer,
    openapi_extra=table_body(
        lifecycle.CompareRequest,
        {"model_ids": ["example", "example"]},
        '{"model_ids": ["example", "example"]}',
    ),
)
async def compare(request: Request, context: Shared) -> Response:
    """Match the clusters of two models, and say who moved. With no table, it uses stored rows."""
    return await context.answer(request, 200, lifecycle.compare, await context.upload(request))
