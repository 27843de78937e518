"""The internal metrics of a partition, gathered."""

from core.arrays import Floats
from core.errors import Notice
from core.evaluation import internal
from core.evaluation.partition import Partition
from core.evaluation.silhouette import silhouette
from core.summary import Estimate

_CENTRE_METRICS = {
    "calinski_harabasz": (internal.calinski_harabasz, "every row lies at its cluster's centre"),
    "davies_bouldin": (internal.davies_bouldin, "two clusters have the same centre"),
}


class Scores:
    """Each metric's value, or the reason that it is undefined."""

    def __init__(self, partition: Partition, weights: Floats) -> None:
        self.partition, self.weights = partition, weights
        self.values: dict[str, float | None] = {}
        self.estimated: dict[str, Estimate] = {}
        self.by_cluster: list[float | None] = []
        self.notices: list[Notice] = []

    def add(self, names: list[str], exact: bool = False, seed: int = 0) -> "Scores":
        rows, k = len(self.partition.labels), self.partition.k
        for name in names:
            if not k:
                self._undefined(name, "every row is noise")
            elif self.partition.metric == "precomputed" and name != "silhouette":
                self._undefined(name, "precomputed distances have no centres")
            elif name == "inertia":
                self.values[name] = internal.inertia(self.partition, self.weights)
            elif not 1 < k < rows:
                self._undefined(
                    name, "there is only one cluster" if k == 1 else "each row is its own cluster"
                )
            elif name == "silhouette":
                self._add_silhouette(exact, seed)
            else:
                score, cause = _CENTRE_METRICS[name]
                self.values[name] = score(self.partition)
                if self.values[name] is None:
                    self._undefined(name, cause)
        return self

    def _add_silhouette(self, exact: bool, seed: int) -> None:
        mean, by_cluster, rows, margin = silhouette(self.partition, exact, seed)
        self.values["silhouette"], self.by_cluster = mean, by_cluster.tolist()
        if rows is not None and margin is not None:
            self.estimated["silhouette"] = Estimate(
                rows=rows, low=mean - margin, high=mean + margin
            )

    def _undefined(self, name: str, cause: str) -> None:
        self.values[name] = None
        self.notices.append(
            Notice(code="undefined_metric", message=f"`{name}` is undefined: {cause}.")
        )
