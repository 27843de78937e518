"""What an operation hands back, in a form that can cross between processes."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

JSON = "application/json"


class Reply(NamedTuple):
    content: bytes
    media_type: str = JSON
    headers: Mapping[str, str] = {}


def as_reply(result: BaseModel | Reply) -> Reply:
    return result if isinstance(result, Reply) else Reply(result.model_dump_json().encode())
