"""Finding the table that a request means: whole, as a sample, or in blocks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

from core.blocks.sampling import draw_sample, sampled_notice
from core.budget import reserve_for_table
from core.errors import InvalidError, TooLargeError
from core.progress import stage
from core.tables.pieces import Pieces, joined
from core.tables.table import ReadOptions, Table
from service.decoding import Cutting, Decoded, Request, Upload, decode_or_cut, no_table
from service.storage import frames
from service.storage.blocks import StoredBlocks, blocks_of, write_blocks
from service.storage.database import Entry, new_id
from service.storage.schema import datasets
from service.storage.store import BLOCKS, ROWS, Store

_FIXED_AT_UPLOAD = ("encoding", "delimiter", "header", "sheet")


def if_large(store: Store) -> Cutting:
    return Cutting(store.sizing.block_bytes, store.sizing.is_large)


def decode_or_sample(
    store: Store,
    upload: Upload,
    kind: type[Request],
    reading: Callable[[Request], ReadOptions] = attrgetter("read"),
) -> Decoded[Request]:
    decoded, pieces = decode_or_cut(upload, kind, reading, if_large(store))
    if pieces is None:
        return decoded
    with blocks_if_large(store, decoded, pieces) as blocks:
        return Decoded(decoded.options, sample_of(blocks) if blocks else None)


def table_for(store: Store, decoded: Decoded[Any], may_sample: bool = False) -> Table:
    options, table = decoded
    if table is not None:
        return table
    if options.dataset_id is None:
        raise no_table()
    return dataset_table(store, options.dataset_id, options.read, may_sample)


def dataset_table(
    store: Store, dataset_id: str, read: ReadOptions, may_sample: bool = False
) -> Table:
    entry = store.catalog.get(datasets, dataset_id)
    if BLOCKS not in entry["checksums"]:
        table = frames.as_table(store.frame(entry, ROWS))
        table.options = _overridden(table, read)
        return table
    blocks = stored_blocks(store, entry, read)
    if may_sample and store.sizing.is_large(entry["n_rows"], entry["n_columns"]):
        return sample_of(blocks)
    return whole(store, blocks)


def stored_blocks(store: Store, entry: Entry, read: ReadOptions | None = None) -> StoredBlocks:
    blocks = StoredBlocks(store, entry["id"], blocks_of(store, entry))
    if read:
        blocks.read_with(_overridden(blocks.first(), read))
    return blocks


@contextmanager
def blocks_if_large(
    store: Store, decoded: Decoded[Any], pieces: Pieces | None
) -> Iterator[StoredBlocks | None]:
    """An upload's blocks last only as long as this does."""
    options = decoded.options
    if pieces:
        with store.files.draft(new_id("b")) as draft:
            with stage("reading", 0, 0.3):
                blocks = write_blocks(store, draft, pieces, pieces.rows)
            yield StoredBlocks(store, draft.id, blocks)
        return
    entry = options.dataset_id and store.catalog.get(datasets, options.dataset_id)
    is_large = entry and store.sizing.is_large(entry["n_rows"], entry["n_columns"])
    in_blocks = is_large and BLOCKS in entry["checksums"]
    yield stored_blocks(store, entry, options.read) if in_blocks else None


def sample_of(blocks: StoredBlocks) -> Table:
    with stage("sampling", 0, 0.3):
        table = draw_sample(blocks, witnessed=False).table
    table.notices.append(sampled_notice(table.n_rows, sum(blocks.sizes)))
    return table


def whole(store: Store, blocks: StoredBlocks) -> Table:
    rows, columns = sum(blocks.sizes), len(blocks.first().columns)
    if not store.sizing.fits(rows, columns):
        detail = f"This call needs all {rows:,} rows in memory, and they are too many for that."
        raise TooLargeError(
            "too_large", f"{detail} Send fewer rows, or raise COVEY_JOB_MEMORY_BYTES."
        )
    reserve_for_table(rows, columns)
    return joined(list(blocks.tables()))


def _overridden(table: Table, read: ReadOptions) -> ReadOptions:
    overrides = read.model_dump(exclude_defaults=True)
    for name in overrides.keys() & _FIXED_AT_UPLOAD:
        if overrides[name] not in (getattr(table.options, name), table.detected.get(name)):
            detail = f"`read.{name}` applies when a file is uploaded."
            raise InvalidError(
                "conflicting_options", f"{detail} Send the file to /datasets again with it."
            )
    return table.options.model_copy(update=overrides)
