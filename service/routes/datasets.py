"""Stored tables."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Request, Response

from core.rfm import RfmOptions
from service.answers import DatasetAnswer, DatasetItem, Page
from service.operations import datasets
from service.requests import DatasetRequest
from service.routes.bodies import AS_JOB, json_body, table_body
from service.routes.context import Cursor, Limit, Shared, options_in

router = APIRouter(prefix="/datasets", tags=["Datasets"])

DatasetId = Annotated[str, Path(description="The `dataset_id` that `POST /datasets` gave.")]
_ORDER_LINES = {
    "columns": ["customer", "order", "date", "amount"],
    "data": [
        ["A1", "O-1", "2024-03-01", 120.0],
        ["A1", "O-2", "2024-05-20", 80.5],
        ["B1", "O-3", "2024-01-15", 35.0],
        ["C1", "O-4", "2024-05-28", 410.0],
        ["C1", "R-4", "2024-05-30", -60.0],
    ],
}


@router.post(
    "",
    status_code=201,
    response_model=DatasetAnswer,
    openapi_extra=table_body(DatasetRequest, _ORDER_LINES),
)
async def create_dataset(request: Request, context: Shared) -> Response:
    """Store a table for later calls, and see how it is read."""
    return await context.answer(
        request, 201, datasets.create_dataset, await context.upload(request)
    )


@router.get("")
async def list_datasets(
    context: Shared, limit: Limit = 100, cursor: Cursor = None
) -> Page[DatasetItem]:
    """The newest first."""
    return await context.look_up(datasets.list_datasets, limit, cursor)


@router.get("/{dataset_id}")
async def get_dataset(dataset_id: DatasetId, context: Shared) -> DatasetAnswer:
    return await to_thread.run_sync(datasets.get_dataset, context.store, dataset_id)


@router.post(
    "/{dataset_id}/rfm",
    status_code=201,
    response_model=DatasetAnswer,
    openapi_extra=json_body(
        RfmOptions, {name: name for name in ("customer", "order", "date", "amount")}
    )
    | AS_JOB,
)
async def create_rfm(dataset_id: DatasetId, request: Request, context: Shared) -> Response:
    """Turn order lines into a new dataset with one row for each customer."""
    return await context.answer(
        request, 201, datasets.create_rfm, dataset_id, await options_in(request, RfmOptions)
    )


@router.delete("/{dataset_id}", status_code=204)
async def delete_dataset(dataset_id: DatasetId, context: Shared) -> None:
    """Delete a dataset. Models that were fitted on it stay."""
    await to_thread.run_sync(datasets.delete_dataset, context.store, dataset_id)
