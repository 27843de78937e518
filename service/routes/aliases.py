"""Stable names for models."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Request

from core.plain import Name, Options
from service.answers import AliasAnswer, Page
from service.operations import aliases
from service.requests import Alias
from service.routes.bodies import json_body
from service.routes.context import Cursor, Limit, Shared, options_in

router = APIRouter(prefix="/aliases", tags=["Aliases"])

_NAME = Path(openapi_examples={"live": {"value": "live"}})


class AliasRequest(Options):
    model_id: Name


@router.put("/{name}", openapi_extra=json_body(AliasRequest, {"model_id": "example"}))
async def point_alias(
    name: Annotated[Alias, _NAME], request: Request, context: Shared
) -> AliasAnswer:
    """Point a name at a model. Once this answers, no worker uses the model that it named before."""
    target = await options_in(request, AliasRequest)
    return await to_thread.run_sync(aliases.point_alias, context.store, name, target.model_id)


@router.get("")
def list_aliases(context: Shared, limit: Limit = 100, cursor: Cursor = None) -> Page[AliasAnswer]:
    return aliases.list_aliases(context.store, limit, cursor)


@router.get("/{name}")
def get_alias(name: Annotated[str, _NAME], context: Shared) -> AliasAnswer:
    return aliases.get_alias(context.store, name)


@router.delete("/{name}", status_code=204)
def delete_alias(name: Annotated[str, _NAME], context: Shared) -> None:
    """Delete the name. Its model stays."""
    aliases.delete_alias(context.store, name)
