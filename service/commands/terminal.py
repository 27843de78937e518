"""All that a command prints for people. Users' text is never markup, and never a control code."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from io import TextIOWrapper
from typing import Any

from covey_client.progress import Listener
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

# Control codes, the marks that reorder a line or break it, and bytes that are not text.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_CELL = 200
_PIPED_WIDTH = 1000


class Figure(str):
    """A number that is already written out."""


@cache
def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, width=None if stream.isatty() else _PIPED_WIDTH)


def width() -> int:
    return _console().width


def _plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text), style)


def say(text: str = "", style: str = "") -> None:
    _console().print(_plain(text, style), soft_wrap=True)


def note(text: str) -> None:
    _console(True).print(_plain(text), soft_wrap=True)


def warning(text: str) -> None:
    _console(True).print(Text.assemble(("warning: ", "yellow"), _plain(text)), soft_wrap=True)


def error(text: str) -> None:
    _console(True).print(Text.assemble(("error: ", "bold red"), _plain(text)), soft_wrap=True)


def written(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        if 9999.5 <= abs(value) < 1e15:
            return f"{value:,.0f}"
        return f"{value:.4g}" if abs(value) >= 10 else f"{value:.3g}"
    text = ", ".join(map(written, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]], marked: int | None = None) -> None:
    """Text wraps where the terminal is narrow, and numbers stay whole."""
    if not (rows := list(rows)):
        return
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, header in enumerate(headers):
        cells = [row[place] for row in rows if row[place] is not None]
        numeric = all(type(cell) in (int, float, Figure) for cell in cells)
        drawn.add_column(
            _plain(header),
            justify="right" if numeric else "left",
            overflow="fold",
            min_width=max(map(len, map(written, cells)), default=1) if numeric else None,
        )
    for place, row in enumerate(rows):
        style = "bold green" if place == marked else None
        drawn.add_row(*(_plain(written(cell)) for cell in row), style=style)
    say()
    _console().print(drawn)


@contextmanager
def progress() -> Iterator[Listener]:
    bar = Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=_console(True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task("", total=None)
    with bar:
        yield lambda share, stage: bar.update(
            task, total=1, completed=share, description=_plain(stage).plain
        )
