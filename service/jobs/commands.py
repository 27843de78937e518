"""A call to an operation, as data that can be stored and run in any process."""

import hashlib
import importlib
import inspect
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import IO, Any, NamedTuple

import orjson
from pydantic import BaseModel, TypeAdapter
from python_multipart.multipart import parse_options_header

from service.decoding import MEMORY_PER_BYTE, Upload
from service.replies import Reply, as_reply
from service.storage.database import Entry
from service.storage.store import Store

Operation = Callable[..., BaseModel | Reply]

_OPERATIONS = "service.operations."
_COMMAND, _BODY = "command.json", "body"


class Command(NamedTuple):
    operation: str
    arguments: list[Any]
    """As JSON, with null in the upload's place."""
    upload: Upload | None

    @classmethod
    def of(cls, operation: Operation, arguments: Sequence[Any]) -> "Command":
        name = f"{operation.__module__.removeprefix(_OPERATIONS)}.{operation.__name__}"
        plain = [
            kind and kind.dump_python(argument, mode="json", exclude_unset=True)
            for kind, argument in zip(_resolved(name)[1], arguments, strict=False)
        ]
        upload = next((given for given in arguments if isinstance(given, Upload)), None)
        return cls(name, plain, upload)

    @classmethod
    def load(cls, store: Store, stored: Entry) -> "Command":
        operation, arguments, about = orjson.loads(store.files.read(stored, _COMMAND))
        if about is None:
            return cls(operation, arguments, None)
        store.files.download(stored, _BODY, file := store.scratch())
        return cls(operation, arguments, Upload(b"", file=file, **about))

    def files(self) -> dict[str, bytes | IO[bytes]]:
        if self.upload is None:
            return {_COMMAND: orjson.dumps(list(self))}
        about = self.upload._asdict()
        body, file = about.pop("body"), about.pop("file")
        return {_COMMAND: orjson.dumps([*self[:-1], about]), _BODY: file or body}

    def run(self, store: Store) -> Reply:
        operation, kinds = _resolved(self.operation)
        arguments = [
            kind.validate_python(argument) if kind else self.upload
            for kind, argument in zip(kinds, self.arguments, strict=False)
        ]
        return as_reply(operation(store, *arguments))

    def memory(self) -> int:
        """A first estimate, in bytes."""
        if self.upload is None:
            return 0
        size, file = self.upload.size, self.upload.opened()
        if size > 18 and file.read(2) == b"\x1f\x8b":
            file.seek(size - 4)  # gzip ends with its unpacked size.
            size = max(size, min(struct.unpack("<I", file.read(4))[0], self.upload.max_bytes))
        return MEMORY_PER_BYTE * size

    def fingerprint(self) -> str:
        query = self.upload and self.upload.query
        digest = hashlib.sha256(orjson.dumps([self.operation, self.arguments, query]))
        for chunk in _without_boundary(self.upload) if self.upload else ():
            digest.update(chunk)
        return digest.hexdigest()


@cache
def _resolved(name: str) -> tuple[Operation, list[TypeAdapter[Any] | None]]:
    module, _, function = name.rpartition(".")
    operation = getattr(importlib.import_module(_OPERATIONS + module), function)
    _store, *parameters = inspect.signature(operation).parameters.values()
    kinds = [parameter.annotation for parameter in parameters]
    return operation, [None if kind is Upload else TypeAdapter(kind) for kind in kinds]


def _without_boundary(upload: Upload) -> Iterator[bytes]:
    """A client draws a new multipart boundary for each retry. One starts a line."""
    boundary = parse_options_header(upload.content_type)[1].get(b"boundary", b"")
    file = upload.opened()
    while chunk := file.read(1 << 20) + file.readline(1 << 20):
        yield chunk.replace(b"--" + boundary, b"--") if boundary else chunk
