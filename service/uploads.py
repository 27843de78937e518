"""A request as it arrived, in a form that can be handed to any worker."""

import io
import os
from typing import IO, NamedTuple


class Upload(NamedTuple):
    body: bytes
    content_type: str
    query: str
    max_bytes: int
    file: IO[bytes] | None = None
    """Holds a large body, and `body` is then empty."""
    may_read_datasets: bool = True

    @property
    def size(self) -> int:
        return len(self.body) if self.file is None else os.fstat(self.file.fileno()).st_size

    def opened(self) -> IO[bytes]:
        if self.file is None:
            return io.BytesIO(self.body)
        self.file.seek(0)
        return self.file

    def content(self) -> bytes:
        return self.body if self.file is None else self.opened().read()

    def close(self) -> None:
        if self.file:
            self.file.close()
