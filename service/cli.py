"""The `covey` command."""

import argparse
import json
import os
import sys
from pathlib import Path

from pydantic import ValidationError

from core.errors import CoveyError
from service import VERSION
from service.commands import add_commands
from service.settings import Settings

_STORAGE = ("data_dir", "database_url", "store_url")


def main() -> None:
    parser = argparse.ArgumentParser("covey", description="A REST clustering service.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser(
        "serve", help="run the service", epilog="Each is also a COVEY_* variable."
    )
    _add_settings(serve, *Settings.model_fields)
    serve.set_defaults(run=_serve)
    add_commands(commands)
    for name, purpose in [
        ("backup", "copy all that is stored into a new folder"),
        ("restore", "copy a backup or a data folder into the configured storage"),
    ]:
        copying = commands.add_parser(name, help=purpose)
        copying.add_argument("folder", type=Path)
        _add_settings(copying, *_STORAGE)
        copying.set_defaults(run=_copy)
    commands.add_parser("openapi", help="print the OpenAPI document").set_defaults(run=_openapi)
    arguments = parser.parse_args()
    try:
        sys.exit(arguments.run(arguments))
    except CoveyError as error:
        sys.exit(f"covey: {error}")


def _add_settings(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        field = Settings.model_fields[name]
        default = f" ({field.default})" if field.default else ""
        action = argparse.BooleanOptionalAction if field.annotation is bool else "store"
        text = f"{field.description}{default}".replace("%", "%%")
        parser.add_argument(f"--{name.replace('_', '-')}", action=action, help=text)


def _settings(arguments: argparse.Namespace) -> Settings:
    # Serving processes start afresh, and read their settings from the environment.
    for name in Settings.model_fields:
        if (value := getattr(arguments, name, None)) is not None:
            os.environ[f"COVEY_{name.upper()}"] = str(value)
    try:
        return Settings()
    except ValidationError as error:
        sys.exit("covey: " + "; ".join(f"{f['loc'][0]}: {f['msg']}" for f in error.errors()))


def _serve(arguments: argparse.Namespace) -> None:
    from service.serving import serve

    serve(_settings(arguments))


def _copy(arguments: argparse.Namespace) -> None:
    from service.storage.copying import copy_store
    from service.storage.store import Store

    is_backup, folder = arguments.command == "backup", arguments.folder
    if is_backup and folder.exists() and any(folder.iterdir()):
        sys.exit(f"covey: {folder} is not empty. Name a new folder for each backup.")
    if not is_backup and not (folder / "catalog.db").is_file():
        sys.exit(f"covey: {folder} holds no catalog.db. Name a backup or a data folder.")
    settings = _settings(arguments)
    os.umask(0o077)
    own = Store.of(settings)
    other = Store.of(Settings(data_dir=folder, database_url=None, store_url=None))
    copied = copy_store(own, other) if is_backup else copy_store(other, own)
    print(
        "Copied", ", ".join(f"{kind}: {copied[kind]}" for kind in ("models", "datasets", "aliases"))
    )


def _openapi(_arguments: argparse.Namespace) -> None:
    from service.app import create_api

    print(json.dumps(create_api().openapi(), indent=1))
