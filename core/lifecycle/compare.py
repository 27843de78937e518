"""Any two models on the same rows."""

from typing import Any

import numpy as np
from pydantic import Field

from core.arrays import NOISE
from core.errors import Notice
from core.lifecycle.migration import Flows, migration_of
from core.model import Assignment, Model
from core.plain import Options, Plain, Whole
from core.preprocessing.sources import Findings
from core.progress import stage
from core.summary import Migration
from core.tables.table import Table


class CompareOptions(Options):
    limit: Whole = Field(100, ge=0, le=1_000_000, description="The most rows to list in `moved`.")


class MovedRow(Plain):
    index: int
    id: int | str | None
    before: int
    after: int


class Comparison(Migration):
    moved: list[MovedRow] = Field(description="The first rows that are not in matched clusters.")
    warnings: list[Notice]


def compare(
    before: Model, after: Model, table: Table, options: CompareOptions, fitted: bool = False
) -> Comparison:
    """`fitted` says that these are the rows of a fit, whose unreadable cells count as missing."""
    findings = Findings(notices=[] if fitted else list(table.notices), lenient=fitted)
    with stage("placing", 0, 0.9):
        old, new = before.predict(table, findings), after.predict(table, findings)
    flows = Flows.between(old.labels, new.labels)
    old_ids, new_ids = ([c.id for c in model.summary.clusters] for model in (before, after))
    matches = flows.matches()
    return Comparison(
        **dict(migration_of(flows, matches, old_ids, new_ids)),
        moved=_moved(old, new, matches, options.limit),
        warnings=list(dict.fromkeys(findings.notices)),
    )


def _moved(old: Assignment, new: Assignment, matches: dict[int, int], limit: int) -> list[MovedRow]:
    partners = np.full(int(new.labels.max()) + 2, NOISE - 1)
    partners[[*matches, NOISE]] = [*matches.values(), NOISE]
    rows = np.flatnonzero(partners.take(new.labels) != old.labels)[:limit]
    ids: Any = old.ids if new.ids is None else new.ids
    moves = zip(rows.tolist(), old.labels[rows].tolist(), new.labels[rows].tolist(), strict=True)
    return [
        MovedRow(index=at, id=None if ids is None else ids[at], before=before, after=after)
        for at, before, after in moves
    ]
