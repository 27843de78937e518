"""What each command does. They see only a client, so they work alike here and on a server."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from covey_client import Client
from covey_client.answers import Saved
from covey_client.requests import media_type_for

from service.commands import terminal, views


class UsageError(Exception):
    """The arguments do not go together."""


class Outcome(NamedTuple):
    answer: Any
    """For `--json`."""
    show: Callable[[], None]


@contextmanager
def as_misuse() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(str(error)) from None


def _table(name: str | None) -> Any:
    return sys.stdin.buffer if name == "-" else name


def _check_output(arguments: Namespace) -> None:
    """Before the work, not after it."""
    output, table = arguments.output, arguments.table
    with as_misuse():
        media_type_for(output)
    if table != "-" and output.exists() and output.samefile(table):
        raise UsageError("The output would replace the table. Give it another name.")


def fit(client: Client, arguments: Namespace) -> Outcome:
    options, output = dict(arguments.options), arguments.output
    kept = options.pop("keep_columns", [])
    if output:
        _check_output(arguments)
        if options.get("store_rows") is False:
            raise UsageError("--output needs the stored rows. Fit, and then use `covey predict`.")
    elif kept:
        raise UsageError("--keep-columns goes with --output.")
    model = client.fit(_table(arguments.table), **options)
    if output:
        try:
            _report_file(client.assignments_to(output, model, keep_columns=kept), output)
        except Exception:
            terminal.note(
                f"The model is stored, as {model.model_id}, but its rows were not written."
            )
            raise
    return Outcome(model, partial(views.model, model))


def predict(client: Client, arguments: Namespace) -> Outcome:
    model, table, output = arguments.model, _table(arguments.table), arguments.output
    if not output and (arguments.json or sys.stdout.isatty()):
        placed = client.predict(model, table, **arguments.options)
        return Outcome(placed, partial(views.predictions, placed))
    if output:
        _check_output(arguments)
    saved = client.predict_to(output or sys.stdout.buffer, model, table, **arguments.options)
    return Outcome(saved, partial(_report_file, saved, output))


def _report_file(saved: Saved, output: Path | None) -> None:
    if saved.warnings:
        terminal.warning(
            f"{', '.join(saved.warnings)}. With --json and no --output, each is explained."
        )
    if output:
        terminal.note(f"Wrote {output}")


def select_k(client: Client, arguments: Namespace) -> Outcome:
    advice = client.select_k(_table(arguments.table), **arguments.options)
    return Outcome(advice, partial(views.k_advice, advice))


def evaluate(client: Client, arguments: Namespace) -> Outcome:
    model, table, options = arguments.model, arguments.table, arguments.options
    if table is None and options.keys() & {"label_column", "labels"}:
        model, table = None, model
    if model is None and table is None:
        raise UsageError("Name a model, or a table with --label-column.")
    scored = client.evaluate(model, _table(table), **options)
    return Outcome(scored, partial(views.evaluation, scored))


def drift(client: Client, arguments: Namespace) -> Outcome:
    found = client.drift(arguments.model, _table(arguments.table), **arguments.options)
    return Outcome(found, partial(views.drift, found))


def report(client: Client, arguments: Namespace) -> Outcome:
    name = re.sub(r"[^\w.-]", "_", arguments.model)
    output = arguments.output or Path(f"{name}-report.html")
    output.parent.stat()
    output.write_text(client.report(arguments.model, include_rows=arguments.include_rows), "utf-8")
    return Outcome({"path": str(output)}, partial(terminal.say, f"Wrote {output}"))


def models(client: Client, arguments: Namespace) -> Outcome:
    if arguments.model is not None:
        model = client.get_model(arguments.model)
        if not arguments.delete:
            return Outcome(model, partial(views.model, model))
        client.delete_model(model)
        return Outcome(
            {"deleted": model.model_id}, partial(terminal.say, f"Deleted {model.model_id}")
        )
    if arguments.delete:
        raise UsageError("Name the model to delete.")
    if arguments.limit is not None and arguments.limit < 1:
        raise UsageError("--limit must be at least 1.")
    names: dict[str, list[str]] = {}
    for alias in client.list_aliases():
        names.setdefault(alias.model_id, []).append(alias.name)
    items = [
        item.model_dump() | {"aliases": names.get(item.model_id, [])}
        for item in client.list_models(arguments.limit)
    ]
    return Outcome({"items": items}, partial(views.models, items))


def alias(client: Client, arguments: Namespace) -> Outcome:
    name = arguments.name
    if arguments.delete:
        client.delete_alias(name)
        return Outcome({"deleted": name}, partial(terminal.say, f"Deleted the alias {name}"))
    if arguments.rollback:
        moved = client.rollback_alias(name)
    elif arguments.model:
        moved = client.set_alias(name, arguments.model)
    else:
        moves = client.alias_history(name)
        return Outcome({"items": moves}, partial(views.alias_history, moves))
    return Outcome(moved, partial(terminal.say, f"{name} points at {moved.model_id}"))
