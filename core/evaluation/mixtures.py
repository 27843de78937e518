"""What Gaussian mixtures say: how many groups the rows hold, and whether those are round."""

from functools import cache

from core.algorithms.base import Fit, Task
from core.algorithms.gmm import GMM, GmmParams
from core.arrays import Labels
from core.distance import FLAT
from core.evaluation.criteria import round_clusters_bic
from core.evaluation.partition import Partition

PARAMS = {"tol": 1e-4, "n_init": 2}
_MOST_K, _MOST_HIDDEN = 9, 2
_ROWS_PER_NUMBER = 4
# Gains are in log likelihood for each row.
_CLEAR_GAIN, _GAIN_PER_COLUMN, _LEAD = 0.04, 0.02, 5.0
_SPENT = 0.1
_SURE = 0.85


class Mixtures:
    def __init__(self, task: Task) -> None:
        # BIC takes weights as counts, and only the rows themselves are evidence.
        self._task = task._replace(weights=task.unit_weights)
        self._fit = cache(self._fitted)

    def _fitted(self, k: int) -> Fit:
        return GMM.fit(self._task._replace(k=k), GmmParams.model_validate(PARAMS))

    def can_fit(self, k: int) -> bool:
        rows, columns = self._task.points.shape
        return self._task.metric in FLAT and rows >= _ROWS_PER_NUMBER * k * (columns**2 + 2)

    def labels(self, k: int) -> Labels:
        return self._fit(k).assigner.place(self._task.points).labels

    def _gain(self, k: int, more: int) -> float:
        """On new rows, as AIC estimates it."""
        saved = self._fit(k).metrics["aic"] - self._fit(more).metrics["aic"]
        return saved / (2 * len(self._task.points))

    def beat(self, labels: Labels) -> bool:
        """Whether groups of their own sizes and shapes fit clearly better than these round ones."""
        points = self._task.points
        partition = Partition.of_members(points, labels, "euclidean")
        bic = round_clusters_bic(partition.sizes, float(partition.gaps.sum()), points.shape[1])
        if bic is None or not self.can_fit(partition.k) or not self._is_sure(partition.k):
            return False
        return bic - self._fit(partition.k).metrics["bic"] > 2 * _GAIN_PER_COLUMN * points.size

    def suffice(self, k: int) -> bool:
        """Whether the rows are k Gaussians, in that twice as many fit them hardly better."""
        return self.can_fit(k) and self._gain(k, 2 * k) < _CLEAR_GAIN / 2

    def clear_k(self, above: int) -> int | None:
        """A number of Gaussians whose last gains far more than any further ones do.

        Past `above` known shapes, many more would only be tiles of those.
        """
        for k in range(above + 1, (above + _MOST_HIDDEN if above > 1 else _MOST_K) + 1):
            if not self.can_fit(k) or (k > above + 2 and self._gain(k - 3, k - 1) < _SPENT):
                break
            gain = self._gain(k - 1, k)
            if gain > max(_CLEAR_GAIN, _LEAD * self._gain(k, k + 1)) and self.suffice(k):
                return k if self._is_sure(k) else None
        return None

    def _is_sure(self, k: int) -> bool:
        """Whether every component gets rows, and most rows clearly belong to one."""
        found = self._fit(k)
        confidence = found.assigner.place(self._task.points).confidence
        return found.assigner.k == k and bool(confidence.mean() >= _SURE)
