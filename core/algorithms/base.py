"""What an algorithm is given, what it returns, and how it describes itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from core.arrays import Floats
from core.assigners import Assigner
from core.distance import Metric
from core.plain import Options

Params = TypeVar("Params", bound=Options)


class Task(NamedTuple):
    points: Floats
    """Preprocessed, with at least k distinct rows."""
    weights: Floats
    """Positive, or `UNWEIGHTED`."""
    k: int
    metric: Metric
    seed: int
    start: Floats | None = None
    """The caller's initial centres, preprocessed."""


class Fit(NamedTuple):
    assigner: Assigner
    n_iter: int
    converged: bool


@dataclass(frozen=True)
class Algorithm(Generic[Params]):
    name: str
    params: type[Params]
    metrics: tuple[Metric, ...]
    fit: Callable[[Task, Params], Fit]


AnyAlgorithm = Algorithm[Any]
