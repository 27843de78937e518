"""What an operation hands back, in a form that can cross between processes."""

import io
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple

from pydantic import BaseModel

JSON = "application/json"


class Reply(NamedTuple):
    content: bytes
    media_type: str = JSON
    headers: Mapping[str, str] = {}
    file: IO[bytes] | None = None
    """Holds a large reply, and `content` is then empty."""

    def opened(self) -> IO[bytes]:
        return self.file or io.BytesIO(self.content)

    def chunks(self) -> Iterator[bytes]:
        if self.file is None:
            yield self.content
            return
        with self.file:
            self.file.seek(0)
            while chunk := self.file.read(1 << 20):
                yield chunk


def as_reply(result: BaseModel | Reply) -> Reply:
    return result if isinstance(result, Reply) else Reply(result.model_dump_json().encode())
