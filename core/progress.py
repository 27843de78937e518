"""How long work tells whoever started it how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[float, str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_span: ContextVar[tuple[float, float, str]] = ContextVar("span", default=(0.0, 1.0, "working"))


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str, start: float, stop: float) -> Iterator[None]:
    """What runs inside is this part of the enclosing stage."""
    low, high, _ = _span.get()
    token = _span.set((low + start * (high - low), low + stop * (high - low), name))
    try:
        advance(0)
        yield
        advance(1)
    finally:
        _span.reset(token)


def advance(share: float) -> None:
    """This share of the current stage is done."""
    if listener := _listener.get():
        low, high, name = _span.get()
        listener(low + share * (high - low), name)
