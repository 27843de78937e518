"""Stable names for models."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response

from core.plain import Name, Options
from service.answers import AliasAnswer, Page
from service.operations import aliases
from service.requests import Alias
from service.routes.bodies import json_body
from service.routes.context import Cursor, Limit, Shared, options_in

router = APIRouter(prefix="/aliases", tags=["Aliases"])

_NAME = Path(openapi_examples={"live": {"value": "live"}})
AliasName = Annotated[str, _NAME]


class AliasRequest(Options):
    model_id: Name


async def _condition(
    if_match: Annotated[
        str | None, Header(description="Only if the alias still has this `ETag`: its model's id.")
    ] = None,
    if_none_match: Annotated[str | None, Header(description="`*`: only if it is new.")] = None,
) -> aliases.Condition:
    return aliases.Condition(if_match, if_none_match)


Condition = Annotated[aliases.Condition, Depends(_condition)]


def _tagged(response: Response, alias: AliasAnswer) -> AliasAnswer:
    response.headers["ETag"] = f'"{alias.model_id}"'
    return alias


@router.put("/{name}", openapi_extra=json_body(AliasRequest, {"model_id": "example"}))
async def point_alias(
    name: Annotated[Alias, _NAME],
    condition: Condition,
    request: Request,
    response: Response,
    context: Shared,
) -> AliasAnswer:
    """Point a name at a model. Once this answers, no worker uses the model that it named before."""
    model = (await options_in(request, AliasRequest)).model_id
    alias = await to_thread.run_sync(aliases.point_alias, context.store, name, model, condition)
    return _tagged(response, alias)


@router.get("")
async def list_aliases(
    context: Shared, limit: Limit = 100, cursor: Cursor = None
) -> Page[AliasAnswer]:
    return await context.look_up(aliases.list_aliases, limit, cursor)


@router.get("/{name}")
async def get_alias(name: AliasName, response: Response, context: Shared) -> AliasAnswer:
    return _tagged(response, await context.look_up(aliases.get_alias, name))


@router.get("/{name}/history")
async def get_alias_history(
    name: AliasName,
    context: Shared,
    limit: Limit = 100,
    cursor: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Page[aliases.AliasMove]:
    """Every model that it has pointed at, the newest first."""
    return await context.look_up(aliases.alias_moves, name, limit, cursor)


@router.post("/{name}/rollback")
async def roll_back_alias(
    name: AliasName, condition: Condition, response: Response, context: Shared
) -> AliasAnswer:
    """Return to the model before this one. Each further call goes back one more."""
    return _tagged(
        response, await to_thread.run_sync(aliases.roll_back_alias, context.store, name, condition)
    )


@router.delete("/{name}", status_code=204)
async def delete_alias(name: AliasName, condition: Condition, context: Shared) -> None:
    """Delete the name and its history. Its model stays."""
    await to_thread.run_sync(aliases.delete_alias, context.store, name, condition)
