"""The `covey` command."""

import argparse
import json
import os
import sys
from copy import deepcopy

import uvicorn
from pydantic import ValidationError
from uvicorn.config import LOGGING_CONFIG

from service import VERSION
from service.commands import add_commands
from service.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser("covey", description="A REST clustering service.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser(
        "serve", help="run the service", epilog="Each is also a COVEY_* variable."
    )
    for name, field in Settings.model_fields.items():
        default = "" if field.default is None else f" ({field.default})"
        action = argparse.BooleanOptionalAction if field.annotation is bool else "store"
        serve.add_argument(
            f"--{name.replace('_', '-')}", action=action, help=f"{field.description}{default}"
        )
    commands.add_parser("openapi", help="print the OpenAPI document")
    add_commands(commands)
    arguments = parser.parse_args()
    if "run" in arguments:
        sys.exit(arguments.run(arguments))
    given = vars(arguments)
    if given.pop("command") == "openapi":
        return _print_openapi()
    # Workers are fresh processes, and read their settings from the environment.
    os.environ.update(
        {f"COVEY_{name.upper()}": str(value) for name, value in given.items() if value is not None}
    )
    try:
        settings = Settings()
    except ValidationError as error:
        parser.error("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    return _serve(settings)


def _print_openapi() -> None:
    from service.app import create_api

    print(json.dumps(create_api().openapi(), indent=1))


def _serve(settings: Settings) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(settings.data_dir, os.W_OK):
            raise PermissionError("it is read-only")
    except OSError as error:
        sys.exit(
            f"covey: cannot keep data in {settings.data_dir}: {error}. Choose a folder with "
            "--data-dir."
        )
    logs = deepcopy(LOGGING_CONFIG)
    logs["loggers"]["covey"] = logs["loggers"]["uvicorn"]
    print(f"Covey {VERSION} keeps its data in {settings.data_dir}", file=sys.stderr)
    uvicorn.run(
        "service.app:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_config=logs,
        access_log=settings.access_log,
        proxy_headers=False,
        server_header=False,
        ws="none",
        # Compiling can hold the interpreter for longer than uvicorn's default allows a worker.
        timeout_worker_healthcheck=60,
    )
