"""Every algorithm. Validation and the invariant tests derive from this list."""

from typing import Any

from core.algorithms.base import AnyAlgorithm
from core.algorithms.kmeans import KMEANS
from core.errors import InvalidError, quoted, suggestion
from core.plain import Options, parse_options

ALGORITHMS: dict[str, AnyAlgorithm] = {algorithm.name: algorithm for algorithm in (KMEANS,)}


def resolve(name: str, params: dict[str, Any]) -> tuple[AnyAlgorithm, Options]:
    if name not in ALGORITHMS:
        detail = f"There is no algorithm {quoted(name)}. {suggestion(name, ALGORITHMS)}"
        raise InvalidError("unknown_algorithm", detail)
    return ALGORITHMS[name], parse_options(ALGORITHMS[name].params, params, "params.")
