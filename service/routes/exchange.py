"""Exporting and importing models."""

from typing import Any

from fastapi import APIRouter, Request, Response

from core.plain import Options, parse_options
from service.answers import ModelAnswer
from service.operations import exchange
from service.routes.bodies import AS_JOB
from service.routes.context import Shared
from service.routes.models import ModelName

router = APIRouter(prefix="/models", tags=["Models"])

_FILE = {"type": "string", "format": "binary", "description": "An export in the `covey` format."}
_FORM = {"type": "object", "required": ["file"], "properties": {"file": _FILE}}
_IMPORT: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"multipart/form-data": {"schema": _FORM}, exchange.BINARY: {"schema": _FILE}},
    }
}


def _with_query(kind: type[Options]) -> dict[str, Any]:
    """FastAPI's own query models would refuse `async`, and name no near option for a slip."""
    fields = kind.model_json_schema()["properties"].items()
    own = [{"name": name, "in": "query", "schema": schema} for name, schema in fields]
    return AS_JOB | {"parameters": [*own, *AS_JOB["parameters"]]}


@router.get(
    "/{model_id}/export",
    response_class=Response,
    responses={200: {"content": {exchange.BINARY: {}, exchange.SQL: {}}}},
    openapi_extra=_with_query(exchange.ExportOptions),
)
async def export_model(model_id: ModelName, request: Request, context: Shared) -> Response:
    """The model as a file: `covey` for another server, or `sql` or `onnx` to run without one."""
    given = {name: value for name, value in request.query_params.items() if name != "async"}
    options = parse_options(exchange.ExportOptions, given)
    return await context.answer(request, 200, exchange.export_model, model_id, options)


@router.post(
    "/import",
    status_code=201,
    response_model=ModelAnswer,
    openapi_extra=_with_query(exchange.ImportOptions) | _IMPORT,
)
async def import_model(request: Request, context: Shared) -> Response:
    """Store a model that was exported in the `covey` format. The file cannot run code."""
    return await context.answer(request, 201, exchange.import_model, await context.upload(request))
