"""The ASGI application."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from core.kernels.pool import set_thread_count
from core.warmup import is_compiled, warm_up
from service import VERSION
from service.routes import (
    aliases,
    bodies,
    clustering,
    datasets,
    exchange,
    inference,
    lifecycle,
    models,
    page,
    predict,
    probes,
    problems,
    segments,
)
from service.routes.context import Context
from service.settings import Settings
from service.storage.store import Store

_log = logging.getLogger("covey")


def create_app() -> ASGIApp:
    return predict.PredictShortcut(create_api())


def create_api() -> FastAPI:
    api = FastAPIOffline(
        title="Covey",
        version=VERSION,
        description="Send a table, get segments, and place new rows. Try `POST /fit` first.",
        lifespan=_lifespan,
        redoc_url=None,
        responses=problems.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        swagger_ui_parameters={
            "tryItOutEnabled": True,
            "validatorUrl": None,
            "defaultModelsExpandDepth": 0,
        },
    )
    for module in (
        clustering,
        predict,
        exchange,
        models,
        segments,
        lifecycle,
        datasets,
        aliases,
        inference,
        probes,
        page,
    ):
        api.include_router(module.router)
    problems.install(api)
    generate = api.openapi

    def with_request_schemas() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"] = bodies.schemas() | document["components"]["schemas"]
        return document

    api.openapi = with_request_schemas  # type: ignore[method-assign]
    return api


@asynccontextmanager
async def _lifespan(_api: FastAPI) -> AsyncIterator[dict[str, Context]]:
    settings = Settings()
    if settings.threads:
        set_thread_count(settings.threads)
    context = Context(settings, Store(settings.data_dir, settings.model_cache_bytes))
    preparing = asyncio.get_running_loop().run_in_executor(None, _prepare, context)
    yield {"context": context}
    await preparing
    context.store.catalog.engine.dispose()


def _prepare(context: Context) -> None:
    started = time.monotonic()
    if not is_compiled():
        _log.info(
            "First start: compiling the kernels for this CPU, once. It takes about 30 seconds."
        )
    try:
        warm_up()
    except Exception:
        _log.exception("The kernels could not be prepared.")
        return
    # What exists by now lives as long as the process, so the collector need not walk it again.
    gc.freeze()
    context.ready = True
    settings = context.settings
    _log.info(
        "Ready after %.1f s: http://%s:%d/docs",
        time.monotonic() - started,
        settings.host,
        settings.port,
    )
