"""Fitting a model and storing it, with its rows."""

from core.blocks.fitting import fit_blocks, is_split
from core.fitting import fit
from core.lifecycle.inheritance import Previous
from core.progress import stage
from core.segments.fitted import FittedRows
from service.answers import ModelAnswer
from service.decoding import Decoded, Upload, decode_or_cut
from service.operations.models import finish_model, following, scoped, stored_assignment
from service.operations.tables import blocks_if_large, if_large, whole
from service.requests import FitRequest
from service.storage import frames
from service.storage.blocks import Block, StoredBlocks, copy_blocks, dump_blocks
from service.storage.database import new_id
from service.storage.store import (
    ASSIGNMENTS,
    BLOCKS,
    CENSUS,
    ROWS,
    SKETCHED_ASSIGNMENTS,
    SKETCHED_ROWS,
    Store,
)

# Fewer rows load soon enough, and more clusters need a larger sample.
_SKETCHED_PAST, _SKETCHED_K = 250_000, 500


def fit_model(store: Store, upload: Upload) -> ModelAnswer:
    with stage("reading", 0, 0.1):
        decoded, pieces = decode_or_cut(
            upload, FitRequest, lambda given: given.read, if_large(store)
        )
    options, previous = _with_previous(store, decoded.options)
    with blocks_if_large(store, decoded, pieces) as blocks:
        if blocks is None:
            return _fit_whole(store, Decoded(options, decoded.table), previous)
        options, first = following(store, options, blocks.first())
        blocks.read_with(first.options)
        if not is_split(options) and store.sizing.fits(sum(blocks.sizes), len(first.columns)):
            return _fit_whole(store, Decoded(options, whole(store, blocks)), previous)
        with stage("fitting", 0.3 if pieces else 0.1, 1):
            return _fit_in_blocks(store, blocks, options, previous)


def _with_previous(store: Store, options: FitRequest) -> tuple[FitRequest, Previous | None]:
    if options.previous is None:
        return options, None
    entry, earlier, *_ = store.model(options.previous)
    members = stored_assignment(store, entry) if earlier.id_column else None
    return options.model_copy(update={"previous": entry["id"]}), Previous(
        entry["id"], earlier, members
    )


def _fit_whole(
    store: Store, decoded: Decoded[FitRequest], previous: Previous | None
) -> ModelAnswer:
    options, table, scope = scoped(store, decoded)
    with store.files.draft(new_id("m")) as draft:
        if options.store_rows:
            table.compact()
            draft.put_aside(ROWS, frames.of_table(table))
        with stage("fitting", 0.1, 0.9):
            model, assignment = fit(table, options, scope, previous)
        if options.store_rows:
            draft.put_aside(ASSIGNMENTS, frames.of_assignment(assignment))
        is_long = table.n_rows > _SKETCHED_PAST and model.summary.k <= _SKETCHED_K
        if options.store_rows and is_long and not model.scope:
            rows, labels = FittedRows(model, table, assignment).sketch()
            draft.put_aside(SKETCHED_ROWS, frames.of_table(rows))
            draft.put_aside(SKETCHED_ASSIGNMENTS, frames.of_assignment(labels))
        with stage("saving", 0.9, 1):
            return finish_model(store, draft, model, options.alias)


def _fit_in_blocks(
    store: Store, blocks: StoredBlocks, options: FitRequest, previous: Previous | None
) -> ModelAnswer:
    with store.files.draft(new_id("m")) as draft:
        blocks.labelled_into = draft if options.store_rows else None
        # Who moved is told by joining all the ids, which a sample cannot do.
        model, census, view = fit_blocks(
            blocks, options, previous and previous._replace(assignment=None)
        )
        if options.store_rows:
            copies = zip(
                copy_blocks(store, blocks.folder, blocks.blocks, draft),
                blocks.labelled,
                strict=True,
            )
            draft.put(
                BLOCKS,
                dump_blocks([Block(own.n_rows, own.checksums | labels) for own, labels in copies]),
            )
            draft.put(CENSUS, census.model_dump_json().encode())
            draft.put_aside(ROWS, frames.of_table(view.table))
            draft.put_aside(ASSIGNMENTS, frames.of_assignment(view.assignment))
        return finish_model(store, draft, model, options.alias)
