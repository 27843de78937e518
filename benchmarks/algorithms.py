"""The other algorithms. Every library gets the same float64 rows, and labels them all."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dbscan
import fast_hdbscan
import fastcluster
import kmedoids
import numpy as np
from scipy.cluster.hierarchy import fcluster
from scipy.sparse import csr_array
from sklearn import cluster, metrics, mixture
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearnex.cluster import DBSCAN as INTEL_DBSCAN

from benchmarks.measure import Row, Timed, above, blobs, duration, shape, timed, times
from benchmarks.whole import text
from core.algorithms.base import Fit, Task
from core.algorithms.registry import ALGORITHMS
from core.arrays import UNWEIGHTED
from core.sparse import SparseRows

_CONSTRAINED = """
import sys, time, numpy
from k_means_constrained import KMeansConstrained
points, started = numpy.load(sys.argv[1]), time.perf_counter()
model = KMeansConstrained(10, size_min=1800, size_max=2200, random_state=0).fit(points)
print(time.perf_counter() - started, *model.labels_)
"""


def _rows(*recipe: float) -> np.ndarray:
    return blobs(*recipe).astype(np.float64)


def _covey(name: str, points: np.ndarray, k: int = 0, **params: Any) -> Timed:
    algorithm = ALGORITHMS[name]

    def run() -> Fit:
        found = algorithm.fit(
            Task(points, UNWEIGHTED, k, "euclidean", 0), algorithm.params(**params)
        )
        found.placed = found.placed or found.assigner.place(points)
        return found

    run()  # It may have kernels to compile.
    return timed(run, budget=0.5)


def _peer(work: Callable[[], Any]) -> Timed:
    return timed(work, peer=True, budget=0.5)


def _row(job: str, ours: Timed, name: str, peer: Timed, quality: str) -> Row:
    return {
        "job": job,
        "Covey": duration(ours.seconds),
        "peer": f"{name}, {duration(peer.seconds)}",
        "faster by": times(peer.seconds / ours.seconds),
        "beside the peer": quality,
    }


def _inertia(points: np.ndarray, ours: Timed, labels: np.ndarray) -> str:
    def within(found: np.ndarray) -> float:
        return sum(
            points[found == j].var(axis=0).sum() * (found == j).sum() for j in np.unique(found)
        )

    return f"inertia {above(within(ours.result.placed.labels), within(labels))}"


def _agreement(ours: Timed, labels: np.ndarray) -> str:
    return f"ARI {metrics.adjusted_rand_score(labels, ours.result.placed.labels):.3f}"


def _kmeans_family() -> Iterator[Row]:
    points = _rows(1_000_000, 16, 10, 8)
    for name, kind in (
        ("minibatch_kmeans", cluster.MiniBatchKMeans),
        ("bisecting_kmeans", cluster.BisectingKMeans),
    ):
        ours, peer = _covey(name, points, 10), _peer(partial(kind(10, random_state=0).fit, points))
        yield _row(
            f"`{name}`, {shape(points)}",
            ours,
            "scikit-learn",
            peer,
            _inertia(points, ours, peer.result.labels_),
        )


def _bounded() -> Iterator[Row]:
    if python := os.environ.get("CONSTRAINED_PYTHON"):
        points = _rows(20_000, 8, 7, 4)
        ours = _covey("kmeans", points, 10, size_min=1800, size_max=2200)
        with tempfile.TemporaryDirectory() as folder:
            np.save(file := Path(folder) / "rows.npy", points)
            seconds, *labels = subprocess.check_output([python, "-c", _CONSTRAINED, file]).split()
        quality = _inertia(points, ours, np.array(labels).astype(int))
        yield _row(
            f"size limits, {shape(points)}",
            ours,
            "k-means-constrained",
            Timed(float(seconds), None),
            quality,
        )


def _medoids() -> Iterator[Row]:
    points = _rows(10_000, 8, 10, 4)
    ours = _covey("kmedoids", points, 10)
    peer = _peer(lambda: kmedoids.fasterpam(metrics.pairwise_distances(points), 10, random_state=0))
    yield _row(
        f"`kmedoids`, {shape(points)}",
        ours,
        "kmedoids",
        peer,
        f"loss {above(ours.result.metrics['loss'], peer.result.loss)}",
    )


def _mixtures() -> Iterator[Row]:
    points = _rows(200_000, 8, 5, 4)
    for kind in ("full", "diag"):
        ours = _covey("gmm", points, 5, covariance_type=kind)
        peer = _peer(
            partial(mixture.GaussianMixture(5, covariance_type=kind, random_state=0).fit, points)
        )
        gain = ours.result.metrics["log_likelihood"] - peer.result.score(points)
        yield _row(
            f"`gmm`, {kind}, {shape(points)}",
            ours,
            "scikit-learn",
            peer,
            f"log likelihood {round(gain, 5) + 0:+.5f}",
        )


def _linkages() -> Iterator[Row]:
    points = _rows(15_000, 8, 5, 4)
    for method in ("ward", "average", "complete", "single"):
        ours = _covey("agglomerative", points, 5, linkage=method)
        job = f"`agglomerative`, {method}, {shape(points)}"
        peer = _peer(
            partial(cluster.AgglomerativeClustering(5, linkage=method).fit_predict, points)
        )
        yield _row(job, ours, "scikit-learn", peer, _agreement(ours, peer.result))
        ways = [fastcluster.linkage] + [fastcluster.linkage_vector] * (method in ("ward", "single"))
        peer = min(
            (_peer(partial(way, points, method)) for way in ways), key=lambda one: one.seconds
        )
        yield _row(
            job, ours, "fastcluster", peer, _agreement(ours, fcluster(peer.result, 5, "maxclust"))
        )


def _densities() -> Iterator[Row]:
    for points, eps in ((_rows(1_000_000, 2, 10, 0.5), 0.01), (_rows(50_000, 8, 5, 2), 0.6)):
        ours = _covey("dbscan", points, eps=eps, min_samples=10)
        peers = {
            "dbscan": _peer(lambda p=points, e=eps: dbscan.DBSCAN(p, eps=e, min_samples=10)[0])
        }
        if len(points) < 1_000_000:  # intelex compares every pair.
            peers["intelex"] = _peer(
                partial(INTEL_DBSCAN(eps=eps, min_samples=10).fit_predict, points)
            )
        name = min(peers, key=lambda one: peers[one].seconds)
        yield _row(
            f"`dbscan`, {shape(points)}",
            ours,
            name,
            peers[name],
            _agreement(ours, peers[name].result),
        )
    points, model = _rows(30_000, 8, 5, 2), fast_hdbscan.HDBSCAN(min_cluster_size=50, min_samples=9)
    model.fit(points[:2000])
    # fast_hdbscan does not count a row among its own neighbours.
    ours = _covey("hdbscan", points, min_cluster_size=50, min_samples=10)
    peer = _peer(partial(model.fit_predict, points))
    yield _row(
        f"`hdbscan`, {shape(points)}", ours, "fast_hdbscan", peer, _agreement(ours, peer.result)
    )


def _sparse() -> Iterator[Row]:
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    matrix = csr_array(grams.fit_transform(text(20_000)["text"]))
    task = Task(np.empty((20_000, 0)), UNWEIGHTED, 0, "cosine", 0, sparse=SparseRows.of(matrix))
    run = partial(ALGORITHMS["dbscan"].fit, task, ALGORITHMS["dbscan"].params(eps=0.3))
    run()
    ours, model = timed(run), cluster.DBSCAN(0.3, metric="cosine", n_jobs=-1)
    peer = _peer(partial(model.fit_predict, matrix))
    job = "`dbscan`, sparse cosine, 20k texts"
    yield _row(job, ours, "scikit-learn", peer, _agreement(ours, peer.result))


def against_peers() -> Iterator[Row]:
    for family in (_kmeans_family, _medoids, _mixtures, _linkages, _densities, _sparse, _bounded):
        yield from family()
