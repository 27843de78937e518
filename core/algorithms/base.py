"""What an algorithm is given, what it returns, and how it describes itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from core.arrays import Array, Floats, Form, Labels, weights_of
from core.assigners import AnyAssigner
from core.assigners.placed import Placed
from core.distance import Metric
from core.errors import Notice
from core.evaluation.partition import among
from core.plain import Options
from core.sparse import Rows, SparseRows, compared, some_of

Params = TypeVar("Params", bound=Options)


class Task(NamedTuple):
    points: Floats
    """Preprocessed, with at least k distinct rows."""
    weights: Floats
    """Positive, or `UNWEIGHTED`."""
    k: int
    """0 for an algorithm that takes none."""
    metric: Metric
    seed: int
    start: Floats | None = None
    """The caller's initial centres, preprocessed."""
    k_is_given: bool = True
    groups: Labels | None = None
    """Each row's place among the k clusters of an earlier model, or -1."""
    sparse: SparseRows | None = None
    """For an algorithm that takes them, the rows that `points` only approximate."""

    @property
    def rows(self) -> Rows:
        return compared(self.points, self.sparse)

    @property
    def unit_weights(self) -> Floats:
        """The weights, scaled to a mean of 1."""
        return self.weights / self.weights.mean() if len(self.weights) else self.weights

    def only(self, rows: Array) -> "Task":
        return self._replace(
            points=among(self.points, rows, self.metric),
            weights=weights_of(self.weights, rows),
            sparse=some_of(self.sparse, rows),
        )


class Terms(Protocol):
    """The caller's terms, in which an algorithm reports what is particular to it."""

    @property
    def ids(self) -> Labels:
        """The public id of each of the assigner's clusters."""

    def records(self, rows: Array) -> list[dict[str, Any]]:
        """These rows of the task, as the table has them."""

    def by_column(self, values: Floats) -> dict[str, float]:
        """One value for each dimension, summed by the column that it came from."""


@dataclass
class Fit:
    assigner: AnyAssigner
    n_iter: int = 1
    converged: bool = True
    placed: Placed | None = None
    """The task's rows, where the fit has already placed them."""
    reach: Floats | None = None
    """Each cluster's length past which a row is an outlier, where its members' do not tell."""
    resolved: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that were chosen from the data."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    details: Callable[[Terms], dict[str, Any]] | None = None
    notices: Sequence[Notice] = ()
    sizes: Array | None = None
    n_rows: int | None = None
    """Where the task was a sample: each cluster's rows in the whole table, and that table's."""


@dataclass(frozen=True)
class Algorithm(Generic[Params]):
    name: str
    params: type[Params]
    metrics: tuple[Metric, ...]
    fit: Callable[[Task, Params], Fit]
    takes_k: bool = True
    takes_weights: bool = True
    form: Form = "points"


AnyAlgorithm = Algorithm[Any]
