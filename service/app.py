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
from service.lifetime import lifespan
from service.routes import jobs
from service.routes.front import Front
from service.settings import Settings
from service.storage.store import Store



def create_app() -> ASGIApp:
    return Front(create_api())


def create_api() -> FastAPI:
    api = FastAPIOffline(
        title="Covey",
        version=VERSION,
        description="Send a table, get segments, and place new rows. Try `POST /fit` first.",
        lifespan=lifespan,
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
        jobs,
        inference,
        probes,
        page,
    ):
        api.include_router(module.router)
    problems.install(api)
    generate = api.openapi

    def with_request_schemas() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        components["schemas"] = bodies.schemas() | components["schemas"]
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{}, {"key": []}]}

    api.openapi = with_request_schemas  # type: ignore[method-assign]
    return api
