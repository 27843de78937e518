"""The ASGI application."""

from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from service import VERSION
from service.lifetime import lifespan
from service.routes import (
    aliases,
    bodies,
    clustering,
    datasets,
    exchange,
    inference,
    jobs,
    lifecycle,
    models,
    page,
    predict,
    probes,
    problems,
    segments,
)
from service.routes.front import Front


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
