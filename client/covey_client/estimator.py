"""Covey as a scikit-learn clusterer. It follows that library's rules without needing it."""

import atexit
import copy
import dataclasses
import functools
import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from covey_client.answers import Model
from covey_client.clients import Client
from covey_client.errors import CoveyError
from covey_client.tables import Table


class NotFittedError(CoveyError, ValueError, AttributeError):
    """`fit` has not been called."""


@dataclasses.dataclass(eq=False, repr=False)
class CoveyClusterer:
    """Fits and predicts on a Covey service. `options` holds any other option of a fit.

    A fit sets `model_`, `model_id_`, `labels_`, `n_clusters_` and `inertia_`.
    """

    k: int | Literal["auto"] = "auto"
    _: dataclasses.KW_ONLY
    algorithm: str = "kmeans"
    metric: str = "auto"
    params: Mapping[str, Any] | None = None
    preprocessing: str | Mapping[str, Any] = "auto"
    features: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    seed: int = 0
    options: Mapping[str, Any] | None = None
    url: str | None = None
    api_key: str | None = None

    def fit(self, X: Table, y: object = None) -> Self:  # noqa: N803
        given = self.get_params()
        given |= given.pop("options") or {}
        del given["url"], given["api_key"]
        model = self._client.fit(X, **given)
        if model.config.get("store_rows", True):
            placed = self._client.assignments(model, fields=["labels"])
        else:
            placed = self._client.predict(model, X, fields=["labels"])
        self.model_, self.model_id_, self.labels_ = model, model.model_id, _array(placed.labels)
        self.n_clusters_, self.inertia_ = model.k, model.metrics.get("inertia")
        return self

    def fit_predict(self, X: Table, y: object = None) -> Any:  # noqa: N803
        return self.fit(X).labels_

    def predict(self, X: Table) -> Any:  # noqa: N803
        return _array(self._client.predict(self._fitted, X, fields=["labels"]).labels)

    def score(self, X: Table, y: object = None) -> float:  # noqa: N803
        """The silhouette of these rows in the model's clusters, or NaN where it is undefined."""
        scored = self._client.evaluate(self._fitted, X, metrics=["silhouette"])
        silhouette = scored.metrics["silhouette"]
        return float("nan") if silhouette is None else silhouette

    @property
    def cluster_centers_(self) -> Any:
        """(clusters, used columns): the members' means, in the table's own units."""
        used = [column.name for column in self._fitted.columns if column.used]
        centres = [[c.center.get(name) for name in used] for c in self._fitted.clusters]
        numeric = all(type(value) is float for centre in centres for value in centre)
        return _array(centres, None if numeric else object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(self.get_params())}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={'...' if field.name == 'api_key' else repr(value)}"
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) is not field.default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no key, unless it takes a fresh clone to a worker process."""
        is_on_its_way = "_is_clone" in vars(self) and "model_" not in vars(self)
        return vars(self) | ({} if is_on_its_way else {"api_key": None})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __sklearn_clone__(self) -> Self:
        twin = type(self)(**copy.deepcopy(self.get_params()))
        vars(twin)["_is_clone"] = True
        return twin

    def __sklearn_tags__(self) -> Any:
        utils = importlib.import_module("sklearn.utils")
        takes = utils.InputTags(allow_nan=True, categorical=True, string=True, sparse=True)
        return utils.Tags("clusterer", utils.TargetTags(required=False), input_tags=takes)

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError("This CoveyClusterer is not fitted yet. Call `fit` first.")
        return self.model_

    @property
    def _client(self) -> Client:
        url, key = os.environ.get("COVEY_URL"), os.environ.get("COVEY_API_KEY")
        return _shared_client(self.url or url, self.api_key or key, os.getpid())


@functools.cache
def _shared_client(url: str | None, api_key: str | None, _process: int) -> Client:
    """Connections stay out of the estimator, so that it can be cloned, pickled and forked."""
    client = Client(url, api_key)
    atexit.register(client.close)
    return client


def _array(values: list[Any], dtype: type | None = None) -> Any:
    try:
        return importlib.import_module("numpy").array(values, dtype)
    except ImportError:
        return values
