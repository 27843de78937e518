"""The parts of a rule: each tests one column, and can say how."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Mask
from core.segments.shapes import Condition
from core.segments.terms import containing
from core.segments.wording import cut, exact, joined
from core.tables.columns import Column
from core.tables.dates import as_iso


class Range(NamedTuple):
    column: Column
    low: float
    high: float

    def holds(self, rows: Array | slice) -> Mask:
        values = self.column.values[rows]
        return (values >= self.low) & (values <= self.high)

    def conditions(self) -> Iterator[Condition]:
        for op, end in ((">=", self.low), ("<=", self.high)):
            if np.isfinite(end):
                value = as_iso(end) if self.column.type == "date" else end
                yield Condition.model_validate(
                    {"column": self.column.name, "op": op, "value": value}
                )

    def text(self) -> str:
        name, spell = cut(self.column.name, 60), as_iso if self.column.type == "date" else exact
        if self.low == -np.inf and self.high == 0 and np.nanmin(self.column.values) == 0:
            return f"{name} = 0"
        if self.low == -np.inf:
            return f"{name} ≤ {spell(self.high)}"
        if self.high == np.inf:
            return f"{name} ≥ {spell(self.low)}"
        if self.low == self.high:
            return f"{name} = {spell(self.low)}"
        return f"{name} from {spell(self.low)} to {spell(self.high)}"


class Among(NamedTuple):
    column: Column
    codes: list[int]
    negated: bool

    def holds(self, rows: Array | slice) -> Mask:
        assert self.column.levels is not None
        allowed = np.full(len(self.column.levels.keys) + 1, self.negated)
        allowed[self.codes], allowed[-1] = not self.negated, False
        return np.asarray(allowed[self.column.levels.codes[rows]])

    def conditions(self) -> Iterator[Condition]:
        assert self.column.levels is not None
        levels = [self.column.levels.labels[code] for code in self.codes]
        yield Condition(
            column=self.column.name, op="not in" if self.negated else "in", value=levels
        )

    def text(self) -> str:
        levels = joined([cut(level) for level in next(self.conditions()).value], "or")
        return f"{cut(self.column.name, 60)} is {'not ' * self.negated}{levels}"


class Containing(NamedTuple):
    column: Column
    words: list[str]

    def holds(self, rows: Array | slice) -> Mask:
        assert self.column.texts is not None
        return containing(self.column.texts[rows], self.words)

    def conditions(self) -> Iterator[Condition]:
        yield Condition(column=self.column.name, op="contains", value=self.words)

    def text(self) -> str:
        words = joined([f"“{word}”" for word in self.words], "or")
        return f"{cut(self.column.name, 60)} contains {words}"
