"""Copying what one store holds into another, while either is in use."""

from collections import Counter

import sqlalchemy as sa

from service.errors import DamagedError, NotFoundError
from service.storage.blocks import blocks_of
from service.storage.catalog import add
from service.storage.database import Entry, entries_of
from service.storage.schema import alias_history, aliases, datasets, models
from service.storage.store import BLOCKS, Store


def copy_store(source: Store, target: Store) -> Counter[str]:
    """Models, datasets, names and aliases, under their own ids. What `target` has, it keeps.

    Returns how many of each were copied. Run again, it goes on where it stopped.
    """
    with source.database.writing() as connection:  # The lock makes these one moment's state.
        listed = {
            table: entries_of(connection, table.select())
            for table in (datasets, models, aliases, alias_history)
        }
    copied: Counter[str] = Counter()
    for table in (datasets, models):
        present = _ids(target, table)
        for entry in listed[table]:
            if entry["id"] not in present:
                copied[table.name] += _copy_entry(source, target, table, entry)
    present, stored = _ids(target, aliases), _ids(target, models)
    for alias in listed[aliases]:
        if alias["id"] not in present and alias["model_id"] in stored:
            moves = [move for move in listed[alias_history] if move["alias"] == alias["id"]]
            with target.database.writing() as connection:
                add(connection, aliases, alias)
                connection.execute(alias_history.insert(), moves)
            copied[aliases.name] += 1
    return copied


def _ids(store: Store, table: sa.Table) -> set[str]:
    return {entry["id"] for entry in store.database.entries(sa.select(table.c.id))}


def _copy_entry(source: Store, target: Store, table: sa.Table, entry: Entry) -> bool:
    try:
        with target.files.draft(entry["id"]) as draft:
            checksums = dict(entry["checksums"])
            for block in blocks_of(source, entry) if BLOCKS in checksums else ():
                checksums |= block.checksums
            for name in checksums:
                with target.scratch() as file:
                    source.files.download(entry | {"checksums": checksums}, name, file)
                    draft.put(name, file)
            # The entry keeps its own checksums, of whichever kind they are.
            with draft.listing() as connection:
                add(connection, table, entry)
    except (DamagedError, NotFoundError):
        try:
            source.catalog.get(table, entry["id"])
        except NotFoundError:
            return False
        raise
    return True
