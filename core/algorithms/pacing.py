"""Progress from loops whose length is known, and from those that run until they settle."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from core.progress import advance

Item = TypeVar("Item")


def counting(items: Sequence[Item]) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        advance(done / len(items))
