"""How work says what memory it is about to need, so that it can be made to wait its turn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The cells as read, as numbers and as points, and what a fit keeps for each row.
_BYTES_PER_CELL, _BYTES_PER_ROW = 32, 160

_keeper: ContextVar[Callable[[int], None] | None] = ContextVar("keeper", default=None)


@contextmanager
def asking(keeper: Callable[[int], None]) -> Iterator[None]:
    token = _keeper.set(keeper)
    try:
        yield
    finally:
        _keeper.reset(token)


def reserve(size: float) -> None:
    """The work as a whole needs about this many bytes. The keeper raises if it may not go on."""
    if keeper := _keeper.get():
        keeper(int(size))


def memory_for_table(rows: int, columns: int) -> int:
    return rows * (_BYTES_PER_CELL * columns + _BYTES_PER_ROW)


def reserve_for_table(rows: int, columns: int) -> None:
    reserve(memory_for_table(rows, columns))
