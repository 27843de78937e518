"""Every algorithm. Validation and the invariant tests derive from this list."""

from core.algorithms.agglomerative import AGGLOMERATIVE
from core.algorithms.base import AnyAlgorithm
from core.algorithms.bisecting_kmeans import BISECTING_KMEANS
from core.algorithms.dbscan import DBSCAN
from core.algorithms.dbscan_kmeans import DBSCAN_KMEANS
from core.algorithms.gmm import GMM
from core.algorithms.hdbscan import HDBSCAN
from core.algorithms.kmeans import KMEANS
from core.algorithms.kmedoids import KMEDOIDS
from core.algorithms.minibatch_kmeans import MINIBATCH_KMEANS
from core.algorithms.subspace_kmeans import SUBSPACE_KMEANS
from core.errors import InvalidError, listed, quoted, suggestion
from core.options import FitOptions
from core.plain import Options, parse_options

_ALL: list[AnyAlgorithm] = [
    KMEANS,
    MINIBATCH_KMEANS,
    BISECTING_KMEANS,
    KMEDOIDS,
    GMM,
    AGGLOMERATIVE,
    DBSCAN,
    HDBSCAN,
    DBSCAN_KMEANS,
    SUBSPACE_KMEANS,
]
ALGORITHMS = {algorithm.name: algorithm for algorithm in _ALL}


def resolve(options: FitOptions) -> tuple[AnyAlgorithm, Options]:
    """The algorithm and its parameters, once the other options are known to suit it."""
    name = quoted(options.algorithm)
    if options.algorithm == "auto":
        raise InvalidError(
            "conflicting_options", "The algorithm 'auto' is for /fit, and takes no `params`."
        )
    if options.algorithm not in ALGORITHMS:
        raise InvalidError(
            "unknown_algorithm",
            f"There is no algorithm {name}. {suggestion(options.algorithm, [*ALGORITHMS, 'auto'])}",
        )
    algorithm = ALGORITHMS[options.algorithm]
    if options.k != "auto" and not algorithm.takes_k:
        detail = f"{name} finds the number of clusters itself, so it takes no `k`."
        raise InvalidError("conflicting_options", f"{detail} Leave it out, or use 'dbscan_kmeans'.")
    if options.weight_column is not None and not algorithm.takes_weights:
        raise InvalidError(
            "conflicting_options",
            f"{name} takes no `weight_column`. Leave it out, or use 'dbscan'.",
        )
    if options.metric not in ("auto", *algorithm.metrics):
        able = listed(other.name for other in _ALL if options.metric in other.metrics)
        detail = (
            f"{name} cannot use the metric {quoted(options.metric)}; it takes "
            f"{listed(algorithm.metrics)}."
        )
        raise InvalidError("invalid_metric", f"{detail} That metric works with {able}.")
    return algorithm, parse_options(algorithm.params, options.params, "params.")
