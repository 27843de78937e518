"""A table in blocks, wherever those lie and whoever maps over them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from core.arrays import UNWEIGHTED, Floats, unless_all, weights_of
from core.model import Assignment
from core.preprocessing.plan import Encoded, Plan
from core.preprocessing.sources import Findings
from core.preprocessing.weights import read_weights
from core.tables.table import Table

Result = TypeVar("Result")

_MOST_CELLS = 1 << 23


class Blocks(Protocol):
    """A task must pickle, and gives the same result wherever it runs. Results come in order."""

    @property
    def sizes(self) -> Sequence[int]: ...

    def first(self) -> Table: ...

    def map(self, task: Callable[[Table], Result]) -> Iterator[Result]: ...

    def label(self, task: Callable[[Table], tuple[Assignment, Result]]) -> Iterator[Result]:
        """`map`, which also keeps each block's assignment."""


def slices(block: Table, width: int) -> Iterator[Table]:
    """Categories and texts can make a block's points far larger than its cells."""
    step = max(1, _MOST_CELLS // width)
    return iter([block]) if 0 < block.n_rows <= step else block.parts(step)


class Encoder(NamedTuple):
    """From a block of the table that is being fitted to its points."""

    plan: Plan
    weight_column: str | None

    def encoded(self, block: Table, spare: int = 0) -> Iterator[tuple[Table, Encoded, Floats]]:
        """`spare` is how many more numbers the caller makes of each row."""
        headers, column = {name: name for name in self.plan.names}, self.weight_column
        for part in slices(block, len(self.plan.shares) + spare):
            weights = UNWEIGHTED if column is None else read_weights(part, column, some=False)
            yield part, self.plan.apply(part, headers, Findings(lenient=True)), weights

    def counted(self, block: Table) -> Iterator[tuple[Floats, Floats]]:
        """The points that shape the clusters, and their weights."""
        for _, (points, kept, *_), weights in self.encoded(block):
            rows = kept & (weights > 0) if len(weights) else kept
            if rows.any():
                some = unless_all(rows)
                yield points[some], weights_of(weights, some)


def ones_unless(weights: Floats, rows: int) -> Floats:
    return weights if len(weights) else np.ones(rows)
