"""Stored models."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response

from service import rows
from service.answers import ModelAnswer, ModelItem, Page, Predictions
from service.operations import models, names, predictions
from service.requests import RowField
from service.routes.bodies import AS_JOB, json_body
from service.routes.context import Cursor, Limit, Shared, header, options_in

router = APIRouter(prefix="/models", tags=["Models"])

ModelName = Annotated[
    str,
    Path(
        description="A model's id, or an alias.", openapi_examples={"example": {"value": "example"}}
    ),
]
KeptColumns = Annotated[
    list[str] | None, Query(description="Fitted columns to include; `*` is all.")
]


@router.get("")
async def list_models(
    context: Shared, limit: Limit = 100, cursor: Cursor = None
) -> Page[ModelItem]:
    """The newest first."""
    return await context.look_up(models.list_models, limit, cursor)


@router.get("/{model_id}")
async def get_model(model_id: ModelName, context: Shared) -> ModelAnswer:
    return await to_thread.run_sync(models.get_model, context.store, model_id)


@router.patch(
    "/{model_id}", openapi_extra=json_body(names.RenameRequest, {"names": {"0": "Regulars"}})
)
async def rename_clusters(model_id: ModelName, request: Request, context: Shared) -> ModelAnswer:
    """Rename clusters. Once this answers, every call uses the new names."""
    given = await options_in(request, names.RenameRequest)
    return await to_thread.run_sync(names.rename_clusters, context.store, model_id, given)


@router.get(
    "/{model_id}/assignments",
    response_model=Predictions,
    responses=rows.RESPONSES,
    openapi_extra=AS_JOB,
)
async def get_assignments(
    model_id: ModelName,
    request: Request,
    context: Shared,
    fields: Annotated[
        list[RowField] | None, Query(description="Answer with just these lists.")
    ] = None,
    keep_columns: KeptColumns = None,
) -> Response:
    """The fitted rows in their order, in the shape of `/predict`."""
    accept = header(request, b"accept")
    return await context.answer(
        request, 200, predictions.assignments, model_id, fields, keep_columns, accept
    )


@router.delete("/{model_id}", status_code=204)
async def delete_model(model_id: ModelName, context: Shared) -> None:
    """Delete a model and its rows. One that an alias points at is refused."""
    await to_thread.run_sync(models.delete_model, context.store, model_id)
