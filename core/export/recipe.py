"""What both exports compute, or the reason why a model has no such form."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.assigners.centres import NearestCentre, SplitTree
from core.errors import InvalidError, quoted
from core.kernels.encoding import UNSEEN, Step
from core.model import Model
from core.preprocessing.plan import Plan
from core.preprocessing.sources import CategorySource, NumberSource
from core.tables import missing, numbers
from core.tables.levels import BLANK
from core.tables.table import Decimal, ReadOptions, as_series

_MOST_DIMENSIONS = 1500
_MOST_NUMBERS = 200_000
_MOST_LEAVES = 500


class Number(NamedTuple):
    name: str
    step: Step
    markers: list[float]
    """The values that count as missing."""
    blanks: list[str]
    """The texts that the fit could not read, and took as missing."""
    decimal: Decimal | None
    unit: str | None


class Category(NamedTuple):
    name: str
    slots: dict[str, int]
    """By key."""
    values: Floats
    """(slots + 1, slots): the dimensions of each slot, and last those of an unseen level."""
    fill: int
    """The row of `values` for a missing cell."""
    blanks: list[str]

    @property
    def unseen(self) -> int:
        return len(self.values) - 1


class Recipe(NamedTuple):
    model: Model
    columns: list[Number | Category]
    assigner: NearestCentre | SplitTree
    stated: set[str]
    """What the fit was told is a missing cell, stripped and in lower case."""

    @classmethod
    def of(cls, model: Model) -> "Recipe":
        if reason := _obstacle(model):
            remedy = "Export it with `format=covey`, or call /predict."
            detail = f"SQL and ONNX are for centre models on numbers and categories, and {reason}."
            raise InvalidError("not_exportable", f"{detail} {remedy}")
        assert isinstance(model.assigner, NearestCentre | SplitTree)
        stated = missing.stated(ReadOptions(missing=model.missing))
        return cls(model, _columns(model.plan, stated), model.assigner, stated)

    @property
    def fills_gaps(self) -> bool:
        return self.model.plan.gaps == "fill"


def _obstacle(model: Model) -> str | None:
    plan, assigner = model.plan, model.assigner
    if not isinstance(assigner, NearestCentre | SplitTree):
        return f"this {quoted(model.summary.algorithm)} model does not place rows by centres alone"
    for source in plan.sources:
        if source.kind not in ("number", "category"):
            return f"{quoted(source.names[0])} is a {source.kind}"
        if not source.names[0] or "\0" in source.names[0]:
            return "a column's name is empty or holds a null character"
    size = assigner.centres.size + (plan.projection.axes.size if plan.projection else 0)
    cases = [
        (model.scope, "this one was fitted `within` another"),
        (plan.dense_region, "this one finds outliers by DBSCAN's rule"),
        (
            len(plan.shares) > _MOST_DIMENSIONS or size > _MOST_NUMBERS,
            f"this one is over {_MOST_DIMENSIONS:,} dimensions or {_MOST_NUMBERS:,} numbers",
        ),
        (
            isinstance(assigner, SplitTree) and assigner.k > _MOST_LEAVES,
            f"this tree has over {_MOST_LEAVES} clusters",
        ),
    ]
    return next((reason for applies, reason in cases if applies), None)


def _columns(plan: Plan, stated: set[str]) -> list[Number | Category]:
    written = numbers.read_written(as_series(sorted(stated)), ".") if stated else None
    markers = [] if written is None else list(filter(isfinite, written.drop_nulls()))
    columns: list[Number | Category] = []
    starts = np.cumsum([0, *np.maximum(plan.levels, 1)])
    for source, row, start in zip(plan.sources, plan.steps.tolist(), starts, strict=False):
        step = Step(*row)
        if isinstance(source, NumberSource):
            codes = [source.missing_code] if source.missing_code else []
            columns.append(
                Number(
                    source.name, step, markers + codes, source.blanks, source.decimal, source.unit
                )
            )
            continue
        assert isinstance(source, CategorySource)
        slots = dict(source.slot_of)
        values = np.vstack([np.eye(source.slots), plan.shares[start : start + source.slots]])
        fill = slots.pop(BLANK, source.slots if step.fill == UNSEEN else int(step.fill))
        # A level such as NA, for North America, wins over the usual markers.
        blanks = sorted((missing.ANYWHERE | stated) - (set() if stated else slots.keys() - {""}))
        columns.append(Category(source.name, slots, values * step.scale, fill, blanks))
    return columns
