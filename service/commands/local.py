"""Stands in for a server: the client's requests go straight to the operations."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import httpx
from pydantic import BaseModel

from core.kernels.cache import COMPILED
from core.kernels.pool import set_thread_count
from core.plain import Name, Options, parse_options
from core.progress import Listener, reporting_to
from service.commands import terminal
from service.decoding import Upload
from service.operations import (
    aliases,
    evaluation,
    fitting,
    lifecycle,
    models,
    predictions,
    segments,
)
from service.replies import Reply, as_reply
from service.requests import Alias
from service.settings import Settings
from service.storage.store import Store

_SPOOLED_BYTES = 8 << 20
_ALWAYS = aliases.Condition()


class _Move(Options):
    alias: Alias
    model_id: Name


class LocalTransport(httpx.BaseTransport):
    def __init__(self, settings: Settings, listener: Listener) -> None:
        if settings.threads:
            set_thread_count(settings.threads)
        self._store, self._listener = Store.of(settings), listener
        self._max_bytes = settings.max_body_bytes

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        computes = request.method == "POST" and not request.url.path.startswith("/aliases/")
        if computes and not COMPILED.exists():
            terminal.note("First run: compiling the kernels for this CPU, once.")
        with reporting_to(self._listener), self._upload(request) as upload:
            reply = as_reply(self._operate(request, upload))
        headers = {"Content-Type": reply.media_type, **reply.headers}
        return httpx.Response(200, headers=headers, content=reply.chunks())

    def close(self) -> None:
        self._store.database.engine.dispose()

    @contextmanager
    def _upload(self, request: httpx.Request) -> Iterator[Upload]:
        kind, query = request.headers.get("content-type", ""), request.url.query.decode()
        if int(request.headers.get("content-length", 0)) < _SPOOLED_BYTES:
            yield Upload(request.read(), kind, query, self._max_bytes)
            return
        assert isinstance(request.stream, httpx.SyncByteStream)
        with tempfile.TemporaryFile() as file:
            file.writelines(request.stream)
            file.flush()
            yield Upload(b"", kind, query, self._max_bytes, file)

    def _operate(self, request: httpx.Request, upload: Upload) -> BaseModel | Reply:
        store, query, accept = self._store, request.url.params, request.headers["accept"]
        steps = request.url.raw_path.decode().partition("?")[0].split("/")[1:]
        match request.method, *map(unquote, steps):
            case "POST", "fit":
                return fitting.fit_model(store, upload)
            case "POST", "predict":
                return predictions.predict_rows(store, upload, accept)
            case "POST", "evaluate":
                return evaluation.evaluate(store, upload)
            case "POST", "select-k":
                return evaluation.advise_k(store, upload)
            case "POST", "drift":
                return lifecycle.drift(store, upload)
            case "PUT", "aliases", name:
                move = parse_options(_Move, {"alias": name, **json.loads(request.content)})
                return aliases.point_alias(store, move.alias, move.model_id, _ALWAYS)
            case "POST", "aliases", name, "rollback":
                return aliases.roll_back_alias(store, name, _ALWAYS)
            case "DELETE", "aliases", name:
                aliases.delete_alias(store, name, _ALWAYS)
                return Reply(b"")
            case "GET", "aliases", name, "history":
                cursor = int(query["cursor"]) if "cursor" in query else None
                return aliases.alias_moves(store, name, int(query["limit"]), cursor)
            case "GET", "aliases":
                return aliases.list_aliases(store, int(query["limit"]), query.get("cursor"))
            case "GET", "models":
                return models.list_models(store, int(query["limit"]), query.get("cursor"))
            case "GET", "models", name:
                return models.get_model(store, name)
            case "GET", "models", name, "assignments":
                kept = query.get_list("keep_columns")
                return predictions.assignments(store, name, None, kept, accept)
            case "GET", "models", name, "report":
                return segments.report(store, name, query["include_rows"] == "True")
            case "DELETE", "models", name:
                models.delete_model(store, name)
                return Reply(b"")
        raise LookupError(f"No command sends {request.method} {request.url.path}.")
