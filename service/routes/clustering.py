"""Fit, evaluate, select-k and select-eps."""

from fastapi import APIRouter, Request, Response

from core.evaluation.report import Evaluation
from core.evaluation.select_eps import EpsAdvice
from core.evaluation.select_k import KAdvice
from service.answers import ModelAnswer
from service.operations import evaluation, fitting
from service.requests import EvaluateRequest, FitRequest, SelectEpsRequest, SelectKRequest
from service.routes.bodies import CUSTOMERS, table_body
from service.routes.context import Shared

router = APIRouter(tags=["Clustering"])


@router.post(
    "/fit",
    status_code=201,
    response_model=ModelAnswer,
    openapi_extra=table_body(
        FitRequest, {"data": CUSTOMERS, "k": 3, "alias": "example"}, '{"alias": "example"}'
    ),
)
async def fit(request: Request, context: Shared) -> Response:
    """Cluster a table and store the model. Only the table is required.

    The example names its model `example`, which the other calls' examples use.
    """
    return await context.answer(request, 201, fitting.fit_model, await context.upload(request))


@router.post(
    "/evaluate",
    response_model=Evaluation,
    openapi_extra=table_body(EvaluateRequest, {"model_id": "example"}, '{"model_id": "example"}'),
)
async def evaluate(request: Request, context: Shared) -> Response:
    """Score a model on its fitted rows or on a table, or score labels that were made elsewhere."""
    return await context.answer(request, 200, evaluation.evaluate, await context.upload(request))


@router.post(
    "/select-k",
    response_model=KAdvice,
    openapi_extra=table_body(SelectKRequest, {"data": CUSTOMERS, "k_max": 5}),
)
async def select_k(request: Request, context: Shared) -> Response:
    """Compare numbers of clusters, and recommend one."""
    return await context.answer(request, 200, evaluation.advise_k, await context.upload(request))


@router.post(
    "/select-eps",
    response_model=EpsAdvice,
    openapi_extra=table_body(SelectEpsRequest, {"data": CUSTOMERS, "min_samples": [2, 3]}),
)
async def select_eps(request: Request, context: Shared) -> Response:
    """Compare DBSCAN's settings, and recommend `eps` and `min_samples`."""
    return await context.answer(request, 200, evaluation.advise_eps, await context.upload(request))
