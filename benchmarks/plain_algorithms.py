"""The plain way's estimators, and how it chooses among them. It samples where Covey does."""

from typing import Any

import kmedoids
import numpy as np
from sklearn import cluster, metrics
from sklearn.base import BaseEstimator
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestCentroid

SEARCH_ROWS, SCORED_ROWS = 5000, 3000


def sample(rows: Any, size: int) -> Any:
    if len(rows) <= size:
        return rows
    return rows.take(np.random.default_rng(0).choice(len(rows), size, replace=False), axis=0)


def jobs_for(points: np.ndarray) -> int:
    """All cores, unless starting their threads costs more than it saves."""
    return -1 if len(points) > 1000 else 1


def silhouette(points: np.ndarray, labels: np.ndarray, rows: int = SCORED_ROWS) -> float:
    if len(np.unique(labels)) < 2:
        return -1.0
    return metrics.silhouette_score(points, labels, sample_size=rows, random_state=0)


def kmeans(k: int) -> cluster.KMeans:
    return cluster.KMeans(k, n_init=10, random_state=0)


def silhouettes(points: np.ndarray, k_max: int = 10, rows: int = SCORED_ROWS) -> dict[int, float]:
    return {k: silhouette(points, kmeans(k).fit_predict(points), rows) for k in range(2, k_max + 1)}


def best_k(points: np.ndarray) -> int:
    scores = silhouettes(sample(points, SEARCH_ROWS))
    return max(scores, key=scores.get)


class _Estimator(BaseEstimator):
    def __init__(self, k: int, **params: float) -> None:
        self.k, self.params = k, params


class Medoids(_Estimator):
    def fit_predict(self, points: np.ndarray, y: None = None) -> np.ndarray:
        some = points if len(points) <= 15_000 else sample(points, SEARCH_ROWS)
        found = kmedoids.fasterpam(metrics.pairwise_distances(some), self.k, random_state=0)
        self.medoids_ = some[found.medoids]
        return metrics.pairwise_distances_argmin(points, self.medoids_)


class Ward(_Estimator):
    def fit_predict(self, points: np.ndarray, y: None = None) -> np.ndarray:
        some = points if len(points) <= 50_000 else sample(points, SEARCH_ROWS)
        labels = cluster.AgglomerativeClustering(self.k).fit_predict(some)
        return labels if some is points else NearestCentroid().fit(some, labels).predict(points)


class DbscanKMeans(_Estimator):
    def fit_predict(self, points: np.ndarray, y: None = None) -> np.ndarray:
        labels = cluster.DBSCAN(n_jobs=jobs_for(points), **self.params).fit_predict(points)
        dense, self.kmeans_ = labels >= 0, kmeans(self.k)
        labels[dense] = self.kmeans_.fit_predict(points[dense])
        return labels


class BestOfThree(_Estimator):
    def fit_predict(self, points: np.ndarray, y: None = None) -> np.ndarray:
        some = sample(points, SEARCH_ROWS)
        rivals = [ALGORITHMS[name](self.k) for name in ("kmeans", "gmm", "agglomerative")]
        self.best_ = max(rivals, key=lambda one: silhouette(some, one.fit_predict(some)))
        return self.best_.fit_predict(points)


ALGORITHMS = {
    "kmeans": kmeans,
    "minibatch_kmeans": lambda k: cluster.MiniBatchKMeans(k, n_init=10, random_state=0),
    "bisecting_kmeans": lambda k: cluster.BisectingKMeans(k, n_init=10, random_state=0),
    "kmedoids": Medoids,
    "gmm": lambda k: GaussianMixture(k, random_state=0),
    "agglomerative": Ward,
    "dbscan_kmeans": DbscanKMeans,
    "auto": BestOfThree,
}


def estimator(points: np.ndarray, name: str, k: int, params: dict[str, float]) -> Any:
    if name == "dbscan":
        return cluster.DBSCAN(n_jobs=jobs_for(points), **params)
    if name == "hdbscan":
        return cluster.HDBSCAN(copy=False, **params)
    return ALGORITHMS[name](k or best_k(points), **params)
