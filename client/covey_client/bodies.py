"""Request bodies that are read a piece at a time, and can be sent again."""

import asyncio
import io
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, NamedTuple

_CHUNK_BYTES = 1 << 20


class FilePart(NamedTuple):
    source: Path | IO[bytes]
    start: int
    size: int

    def chunks(self) -> Iterator[bytes]:
        source, left = self.source, self.size
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            file.seek(self.start)
            while left:
                chunk = file.read(min(left, _CHUNK_BYTES))
                if not chunk:
                    raise OSError("The file shrank while it was being sent.")
                left -= len(chunk)
                yield chunk


Part = bytes | memoryview | FilePart


def file_part(source: Path | IO[bytes] | IO[str]) -> Part:
    """A pipe can be read only once, so it is read whole."""
    if isinstance(source, Path):
        return (
            FilePart(source, 0, source.stat().st_size) if source.is_file() else source.read_bytes()
        )
    if isinstance(source.read(0), str) or not source.seekable():
        content = source.read()
        return content.encode() if isinstance(content, str) else content
    start = source.tell()
    return FilePart(source, start, source.seek(0, io.SEEK_END) - start)  # type: ignore[arg-type]


class Body(NamedTuple):
    content_type: str
    parts: list[Part]

    @property
    def size(self) -> int:
        return sum(part.size if isinstance(part, FilePart) else len(part) for part in self.parts)

    @property
    def is_small(self) -> bool:
        return self.size <= _CHUNK_BYTES

    def chunks(self) -> Iterator[bytes]:
        for part in self.parts:
            if isinstance(part, FilePart):
                yield from part.chunks()
            else:
                for start in range(0, len(part), _CHUNK_BYTES):
                    yield bytes(part[start : start + _CHUNK_BYTES])

    async def chunks_off_the_loop(self) -> AsyncIterator[bytes]:
        chunks = self.chunks()
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk


def form(config: bytes, file: list[Part]) -> Body:
    """httpx's own multipart cannot take a file in parts, and reads it on the event loop."""
    boundary = os.urandom(16).hex()
    opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
    parts: list[Part] = [
        f'{opening}"config"; filename="config"\r\n\r\n'.encode() + config,
        f'\r\n{opening}"file"; filename="table"\r\n\r\n'.encode(),
        *file,
        f"\r\n--{boundary}--\r\n".encode(),
    ]
    return Body(f"multipart/form-data; boundary={boundary}", parts)
