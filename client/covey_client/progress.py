"""A progress bar on one line of a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[float, str], None]
"""Takes the share that is done, and the name of the stage."""
Progress = bool | Listener | None

_BAR, _STAGE = 24, 36


@contextmanager
def listening(progress: Progress) -> Iterator[Listener]:
    if callable(progress):
        yield progress
        return
    drawn = 0

    def draw(share: float, stage: str) -> None:
        nonlocal drawn
        if is_wanted(progress):
            words = "".join(filter(str.isprintable, stage))[:_STAGE]
            line = f"[{'#' * round(share * _BAR):{_BAR}}] {share:4.0%} {words}"
            print(f"\r{line:{drawn}}", end="", file=sys.stderr, flush=True)
            drawn = len(line)

    try:
        yield draw
    finally:
        if drawn:
            print(f"\r{'':{drawn}}\r", end="", file=sys.stderr, flush=True)


def is_wanted(progress: Progress) -> bool:
    """With None, there is a bar wherever someone is watching."""
    if progress is not None:
        return bool(progress)
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
