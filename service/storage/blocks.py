"""A stored table in blocks: writing them, and mapping over them on threads or on Dask."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import orjson

from core.budget import reserve
from core.kernels.pool import thread_count
from core.model import Assignment
from core.progress import advance
from core.tables.pieces import aligned
from core.tables.table import ReadOptions, Table
from service.storage import frames
from service.storage.database import Entry
from service.storage.files import Draft
from service.storage.store import BLOCKS, Store

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8
# A block as stored and as read, its points, and what a task makes of them.
_MEMORY_PER_BLOCK_BYTE = 6


class Block(NamedTuple):
    n_rows: int
    checksums: dict[str, str]
    """By file name: its rows, and then their assignment if they were fitted."""


def blocks_of(store: Store, entry: Entry) -> list[Block]:
    return [Block(*block) for block in orjson.loads(store.read(entry, BLOCKS))]


def dump_blocks(blocks: Sequence[Block]) -> bytes:
    return orjson.dumps([list(block) for block in blocks])


def write_blocks(
    store: Store, draft: Draft, tables: Iterable[Table], rows: int, first: int = 0
) -> list[Block]:
    """`rows` is about how many there are in all."""

    def write(numbered: tuple[int, Table]) -> Block:
        name, table = _name("rows", numbered[0]), numbered[1]
        return Block(
            table.n_rows,
            {name: store.files.put(draft.id, name, frames.of_table(table).as_parquet())},
        )

    blocks: list[Block] = []
    for block in on_threads(store, write, enumerate(tables, first)):
        blocks.append(block)
        advance(min(1.0, sum(block.n_rows for block in blocks) / rows))
    return blocks


def copy_blocks(
    store: Store, folder: str, blocks: Sequence[Block], draft: Draft, first: int = 0
) -> list[Block]:
    """Their rows alone. A local copy is a link, and one in S3 is made there."""

    def copy(numbered: tuple[int, Block]) -> Block:
        name = _name("rows", numbered[0])
        (old_name, checksum) = next(iter(numbered[1].checksums.items()))
        with store.unless_deleted(folder):
            store.files.copy(folder, old_name, draft.id, name)
        return Block(numbered[1].n_rows, {name: checksum})

    return list(on_threads(store, copy, enumerate(blocks, first)))


def on_threads(
    store: Store, task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """In order, and never far ahead of whoever takes the results."""
    each = _MEMORY_PER_BLOCK_BYTE * store.sizing.block_bytes
    threads = max(1, min(thread_count(), _MOST_THREADS, store.sizing.memory // each - 2))
    reserve((threads + 2) * each)
    pool: ThreadPoolExecutor = ThreadPoolExecutor(threads, "covey-blocks")
    try:
        yield from in_order((pool.submit(task, item) for item in items), threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) >= ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@dataclass
class _Reader:
    """All that a task needs to find a block, in any process."""

    store: Store
    folder: str
    options: ReadOptions
    names: list[str]

    def table(self, block: Block, start: int) -> Table:
        table = _loaded(self.store, self.folder, block)
        table.options, table.places = self.options, range(start, start + table.n_rows)
        return aligned(table, self.names)

    def assignment(self, block: Block) -> Assignment:
        return frames.as_assignment(_frame(self.store, self.folder, block, 1))


def _loaded(store: Store, folder: str, block: Block) -> Table:
    return frames.as_table(_frame(store, folder, block, 0))


def _frame(store: Store, folder: str, block: Block, place: int) -> frames.Frame:
    with store.unless_deleted(folder):
        entry = {"id": folder, "checksums": block.checksums}
        return frames.read_parquet(store.files.opened(entry, list(block.checksums)[place]))


class _Task(NamedTuple):
    number: int
    start: int
    block: Block


class StoredBlocks:
    """`core.blocks.base.Blocks`. Assignments go to the draft in `labelled_into`, if one is set."""

    def __init__(self, store: Store, folder: str, blocks: list[Block]) -> None:
        self.store, self.folder, self.blocks = store, folder, blocks
        reserve(2 * _MEMORY_PER_BLOCK_BYTE * store.sizing.block_bytes)
        self._first = _loaded(store, folder, blocks[0])
        # A key of JSON Lines can first come late, and every later block then has it.
        widest = (
            _loaded(store, folder, blocks[-1])
            if self._first.detected.get("format") == "json"
            else self._first
        )
        self._first = aligned(self._first, list(widest.columns))
        self._reader = _Reader(store, folder, self._first.options, list(widest.columns))
        self.labelled_into: Draft | None = None
        self.labelled: list[dict[str, str]] = []

    @property
    def sizes(self) -> list[int]:
        return [block.n_rows for block in self.blocks]

    def first(self) -> Table:
        return replace(self._first, options=self._reader.options)

    def read_with(self, options: ReadOptions) -> None:
        self._reader.options = options

    def map(self, task: Callable[[Table], Result]) -> Iterator[Result]:
        return self._each(partial(_on_rows, self._reader, task))

    def label(self, task: Callable[[Table], tuple[Assignment, Result]]) -> Iterator[Result]:
        folder = self.labelled_into.id if self.labelled_into else None
        for checksums, result in self._each(partial(_labelling, self._reader, task, folder)):
            self.labelled.append(checksums)
            yield result

    def map_fitted(
        self, task: Callable[[Assignment, Callable[[], Table]], Result]
    ) -> Iterator[Result]:
        """The rows are read only if the task calls for them."""
        return on_threads(self.store, partial(_on_fitted, self._reader, task), self._tasks())

    def tables(self) -> Iterator[Table]:
        return on_threads(
            self.store, lambda at: self._reader.table(at.block, at.start), self._tasks()
        )

    def _tasks(self) -> list[_Task]:
        starts = accumulate(self.sizes, initial=0)
        return [_Task(at, *rest) for at, rest in enumerate(zip(starts, self.blocks, strict=False))]

    def _each(self, task: Callable[[_Task], Result]) -> Iterator[Result]:
        spread = self.store.spread or partial(on_threads, self.store)
        for done, result in enumerate(spread(task, self._tasks()), 1):
            advance(done / len(self.blocks))
            yield result


def _on_rows(reader: _Reader, task: Callable[[Table], Result], at: _Task) -> Result:
    return task(reader.table(at.block, at.start))


def _on_fitted(
    reader: _Reader, task: Callable[[Assignment, Callable[[], Table]], Result], at: _Task
) -> Result:
    return task(reader.assignment(at.block), partial(reader.table, at.block, at.start))


def _labelling(
    reader: _Reader,
    task: Callable[[Table], tuple[Assignment, Result]],
    folder: str | None,
    at: _Task,
) -> tuple[dict[str, str], Result]:
    assignment, result = task(reader.table(at.block, at.start))
    if folder is None:
        return {}, result
    name = _name("assignments", at.number)
    checksum = reader.store.files.put(folder, name, frames.of_assignment(assignment).as_parquet())
    reader.store.erase_if_abandoned(folder)
    return {name: checksum}, result


def _name(kind: str, number: int) -> str:
    return f"{kind}.{number:05}.parquet"
