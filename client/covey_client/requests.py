"""A call as data, so that one description serves both clients."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Generic, TypeVar
from urllib.parse import quote, urlencode

import httpx
from pydantic_core import from_json

from covey_client import tables
from covey_client.answers import Answer, Saved
from covey_client.bodies import Body, form

T_co = TypeVar("T_co", covariant=True)
Kind = TypeVar("Kind", bound=Answer)
Destination = str | os.PathLike[str] | IO[bytes]

_LONGEST_CONFIG = 1000  # Escaped, it must fit the request line of any proxy.
_ARROW = "application/vnd.apache.arrow"
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".parquet": "application/vnd.apache.parquet",
    ".arrow": f"{_ARROW}.file",
    ".feather": f"{_ARROW}.file",
    ".arrows": f"{_ARROW}.stream",
}


@dataclass(slots=True)
class Call(Generic[T_co]):
    method: str
    path: str
    parse: Callable[[httpx.Response], T_co]
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Body | None = None
    headers: dict[str, str] = field(default_factory=dict)
    heavy: bool = False
    """It can run as a job."""
    may_be_long: bool = False
    """Its table is large, or of unknown size."""
    repeatable: bool = True
    """Sending it twice does what sending it once does."""
    destination: Destination | None = None
    follow: Callable[[Any], "Call[T_co] | None"] | None = None
    """For a list in pages: takes a page's answer, and gives the call for the next."""

    @property
    def target(self) -> str:
        given = {name: value for name, value in self.query.items() if value is not None}
        return f"{self.path}?{urlencode(given, doseq=True)}" if given else self.path


def path(*steps: str) -> str:
    if any(step in ("", ".", "..") for step in steps):
        raise ValueError("A name or an id cannot be empty, or only dots.")
    return "".join(f"/{quote(step, safe='')}" for step in steps)


def answer(kind: type[Kind]) -> Callable[[httpx.Response], Kind]:
    # `model_validate_json` would hold a long answer in a tree of its own as well.
    return lambda response: kind.model_validate(from_json(response.content))


def json_body(fields: Mapping[str, Any]) -> Body:
    return Body("application/json", [tables.as_json(fields)])


def with_table(
    at: str,
    kind: type[Kind],
    table: tables.Table,
    options: Mapping[str, Any],
    creates: bool = False,
    quick_bytes: int = 1 << 20,
) -> Call[Kind]:
    fields, file = tables.encode(table)
    given = {name: value for name, value in options.items() if value is not None} | fields
    call = Call("POST", at, answer(kind), heavy=True)
    if key := given.pop("idempotency_key", os.urandom(16).hex() if creates else None):
        call.headers["Idempotency-Key"] = str(key)
    if file is None:
        call.body = json_body(given)
    elif len(config := tables.as_json(given)) > _LONGEST_CONFIG:
        call.body = form(config, file)
    else:
        call.body = Body("application/octet-stream", file)
        call.query = {"config": config} if given else {}
    call.may_be_long = call.body.size > quick_bytes or (file is None and "data" not in given)
    return call


def heavy_get(
    at: str, parse: Callable[[httpx.Response], T_co], query: Mapping[str, Any]
) -> Call[T_co]:
    return Call("GET", at, parse, query, heavy=True)


def delete(at: str) -> Call[None]:
    return Call("DELETE", at, lambda _: None, repeatable=False)


def listing(at: str, kind: type[Kind], limit: int | None) -> Call[list[Kind]]:
    items: list[Kind] = []

    def take(response: httpx.Response) -> list[Kind]:
        items.extend(map(kind.model_validate, response.json()["items"]))
        return items

    def page(cursor: str | None) -> Call[list[Kind]]:
        query = {
            "limit": 1000 if limit is None else min(1000, limit - len(items)),
            "cursor": cursor,
        }
        return Call("GET", at, take, query, follow=following)

    def following(response: httpx.Response) -> Call[list[Kind]] | None:
        cursor = response.json()["next"]
        return page(cursor) if cursor and len(items) != limit else None

    return page(None)


def media_type_for(output: Path) -> str:
    """It also checks that the folder exists, which is better learnt before the work than after."""
    if output.suffix.lower() not in _MEDIA_TYPES:
        raise ValueError(f"The name of the output must end in one of {', '.join(_MEDIA_TYPES)}.")
    output.parent.stat()
    return _MEDIA_TYPES[output.suffix.lower()]


def to_file(call: Call[Any], destination: Destination) -> Call[Saved]:
    """The call's rows go to a path, in the format of its suffix, or to an open file as CSV."""
    if isinstance(destination, str | os.PathLike):
        destination = Path(destination).expanduser()
        call.headers["Accept"] = media_type_for(destination)
    else:
        call.headers["Accept"] = _MEDIA_TYPES[".csv"]
    call.destination, call.parse = destination, _saved
    return call


def _saved(response: httpx.Response) -> Saved:
    codes = response.headers.get_list("covey-warnings", split_commas=True)
    return Saved(model_id=response.headers["covey-model-id"], warnings=codes)
