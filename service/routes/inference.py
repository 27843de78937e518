"""The Open Inference Protocol's REST calls."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import JSONResponse
from starlette.types import Scope

from core.errors import UnavailableError
from service import VERSION, protocol
from service.jobs.messages import OutgrownError
from service.operations import inference
from service.operations.versions import model_at
from service.routes import probes
from service.routes.bodies import json_body
from service.routes.context import Shared, context_of, header, wants_job
from service.routes.models import ModelName
from service.routes.predict import if_small
from service.routes.responses import response_for

_REFUSAL = {"model": protocol.InferenceError, "description": "The cause and the remedy."}
router = APIRouter(
    prefix="/v2", tags=["Open Inference Protocol"], responses={"4XX": _REFUSAL, "5XX": _REFUSAL}
)

Version = Annotated[
    str,
    Path(
        description="A model's id, or a number from the alias's history.",
        openapi_examples={"first": {"value": "1"}},
    ),
]

# As in /predict: a few rows are placed on the event loop, a small body on a thread.
_INLINE_ROWS, _THREAD_BYTES = 32, 1 << 15
_INFER = re.compile(r"/v2/models/(?P<model_id>[^/]+)(?:/versions/(?P<version>[^/]+))?/infer")
_JSON_LENGTH = protocol.JSON_LENGTH.lower().encode()
_EXAMPLE = {
    "inputs": [
        {"name": name, "shape": [1], "datatype": "FP64", "data": [value]}
        for name, value in [("total_amount", 1190), ("purchase_count", 12), ("recency_days", 8)]
    ]
}
_INFERENCE: dict[str, Any] = {
    "response_model": protocol.InferenceResponse,
    "openapi_extra": json_body(protocol.InferenceRequest, _EXAMPLE),
}


@router.get("")
@router.get("/", include_in_schema=False)
async def server_metadata() -> protocol.ServerMetadata:
    return protocol.ServerMetadata(name="covey", version=VERSION, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def server_live() -> protocol.ServerLive:
    return protocol.ServerLive(live=True)


@router.get("/health/ready", response_model=protocol.ServerReady)
def server_ready(context: Shared) -> protocol.ServerReady | Response:
    """As `/readyz`, but the protocol says no with a 4xx."""
    try:
        probes.readiness(context)
    except UnavailableError as error:
        return JSONResponse({"error": error.detail}, 400)
    return protocol.ServerReady(live=True, ready=True)


@router.get("/models/{model_id}")
def model_metadata(model_id: ModelName, context: Shared) -> protocol.ModelMetadata:
    return inference.describe(context.store, model_id, "")


@router.get("/models/{model_id}/versions/{version}")
def version_metadata(
    model_id: ModelName, version: Version, context: Shared
) -> protocol.ModelMetadata:
    return inference.describe(context.store, model_id, version)


@router.get("/models/{model_id}/ready")
def model_ready(model_id: ModelName, context: Shared) -> protocol.ModelReady:
    return version_ready(model_id, "", context)


@router.get("/models/{model_id}/versions/{version}/ready")
def version_ready(model_id: ModelName, version: Version, context: Shared) -> protocol.ModelReady:
    model_at(context.store, model_id, version)
    return protocol.ModelReady(name=model_id, ready=True)


@router.post("/models/{model_id}/infer", **_INFERENCE)
async def infer(model_id: ModelName, request: Request) -> Response:
    """Place rows, as `/predict` does. Tensors can be JSON, or binary."""
    return await _infer(request)


@router.post("/models/{model_id}/versions/{version}/infer", **_INFERENCE)
async def infer_version(model_id: ModelName, version: Version, request: Request) -> Response:
    return await _infer(request)


def shortcut(scope: Scope) -> Callable[[Request], Awaitable[Response]] | None:
    """What answers this POST without FastAPI's layers, if it is an inference."""
    found = _INFER.fullmatch(scope["path"])
    if found is None:
        return None
    scope["path_params"] = found.groupdict("")
    return _infer


async def _infer(request: Request) -> Response:
    name, version = request.path_params["model_id"], request.path_params.get("version", "")
    context = await context_of(request)
    store, upload = context.store, await context.upload(request)
    json_length, encoding = header(request, _JSON_LENGTH), header(request, b"content-encoding")
    if (
        context.is_warm
        and 0 < len(upload.body) <= _THREAD_BYTES
        and not (encoding or wants_job(request))
    ):
        stored = store.leased_model(name)
        if stored is None or version not in ("", stored.entry["id"]):
            stored = await to_thread.run_sync(model_at, store, name, version)
        asked, inputs = inference.parse(upload.body, json_length)
        table = inference.table_for(stored.model, inputs)
        respond = partial(inference.respond, store, name, stored, asked, table)
        if table.n_rows <= _INLINE_ROWS and stored.model.is_quick and not asked.wants_reasons:
            return response_for(respond())
        with suppress(OutgrownError):
            return response_for(await if_small(respond))
    return await context.answer(
        request, 200, inference.infer, upload, name, version, json_length, encoding
    )
