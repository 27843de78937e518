"""The k-means engine. Every library gets the same float32 rows and returns labels for them all."""

import io
from collections.abc import Callable, Iterator
from functools import partial

import faiss
import numpy as np
from sklearn import cluster, metrics
from sklearnex.cluster import KMeans as IntelKMeans

from benchmarks.measure import Row, above, blobs, duration, shape, standardised, timed, times
from benchmarks.servers import covey_server
from core.algorithms.centres.fitting import Search, kmeans
from core.algorithms.centres.lloyd import Rows
from core.evaluation.partition import Partition
from core.evaluation.silhouette import silhouette

Case = tuple[str, np.ndarray, int]
Clustering = tuple[np.ndarray, np.ndarray]
# A peer that needs this many times Covey's time is not tried on slower settings.
_GIVE_UP = 5


def _large() -> Iterator[Case]:
    yield "blobs", blobs(200_000, 4, 6, 4), 6
    yield "blobs", blobs(1_000_000, 16, 10, 8), 10
    yield "blobs", blobs(200_000, 32, 64, 10), 64
    yield "blobs", blobs(500_000, 8, 24, 3, seed=11), 24
    random = np.random.default_rng(11)
    yield "log-normal", standardised(random.lognormal(size=(300_000, 6))), 12
    yield "uniform", standardised(random.random((200_000, 8))), 20


def _all() -> Iterator[Case]:
    yield "blobs", blobs(5000, 8, 5, 4), 5
    yield from _large()
    yield "blobs", blobs(50_000, 384, 100, 20), 100


def _inertia(points: np.ndarray, found: Clustering) -> float:
    centres, labels = found
    return float(np.square(points - centres[labels], dtype=np.float64).sum())


def _covey(
    points: np.ndarray, k: int, start: np.ndarray | None = None, **params: float
) -> Clustering:
    found = kmeans(Rows(points), k, Search(**params), 0, start)
    return found.centres, found.labels


def _estimator(kind: type, points: np.ndarray, k: int, **params: object) -> Clustering:
    model = kind(k, random_state=0, **params).fit(points)
    return model.cluster_centers_, model.labels_


def _faiss(
    points: np.ndarray, k: int, start: np.ndarray | None = None, **params: int
) -> Clustering:
    model = faiss.Kmeans(points.shape[1], k, seed=0, min_points_per_centroid=1, **params)
    model.train(points, init_centroids=start)
    return model.centroids, model.index.search(points, 1)[1][:, 0]


def against_restarts() -> Iterator[Row]:
    with covey_server() as client:
        for name, points, k in _large():
            file = io.BytesIO()
            np.save(file, points)
            post = partial(client.post, f"/fit?k={k}&store_rows=false", content=file.getvalue())
            ours = timed(partial(_covey, points, k))
            call = timed(lambda post=post: post().raise_for_status())
            peer = timed(partial(_estimator, IntelKMeans, points, k, n_init=10), peer=True)
            yield {
                "data": f"{name} {shape(points)}, k={k}",
                "intelex, `n_init=10`": duration(peer.seconds),
                "Covey": duration(ours.seconds),
                "faster by": times(peer.seconds / ours.seconds),
                "inertia": above(_inertia(points, ours.result), _inertia(points, peer.result)),
                "HTTP call": duration(call.seconds),
                "call faster by": times(peer.seconds / call.seconds),
            }


def _ladders(points: np.ndarray, k: int) -> Iterator[dict[str, Callable[[], Clustering]]]:
    """Each peer's settings, from the cheapest."""
    for name, kind in (("intelex", IntelKMeans), ("scikit-learn", cluster.KMeans)):
        for init in ("random", "k-means++"):
            yield {
                f"{name}, {init}, `n_init={n}`": partial(
                    _estimator, kind, points, k, init=init, n_init=n
                )
                for n in (1, 2, 3, 5, 10)
            }
    yield {"scikit-learn, mini-batch": partial(_estimator, cluster.MiniBatchKMeans, points, k)}
    for most in (256, 1024, 4096, 16_384):
        yield {
            f"faiss, {most} rows a centre, {steps} steps, {redo} starts": partial(
                _faiss, points, k, niter=steps, nredo=redo, max_points_per_centroid=most
            )
            for steps, redo in ((10, 1), (25, 1), (25, 3), (25, 10))
        }


def against_the_fastest() -> Iterator[Row]:
    for name, points, k in _all():
        ours = timed(partial(_covey, points, k))
        good_enough = 1.001 * _inertia(points, ours.result)
        best, least = None, _GIVE_UP * ours.seconds
        for ladder in _ladders(points, k):
            for setting, fit in ladder.items():
                seconds, found = timed(fit, peer=True, budget=0.1)
                if seconds >= least:
                    break
                if _inertia(points, found) <= good_enough:
                    best, least = setting, seconds
                    break
        yield {
            "data": f"{name} {shape(points)}, k={k}",
            "Covey": duration(ours.seconds),
            "fastest peer within 0.1%": best or "none",
            "its time": duration(least) if best else f"over {duration(least)}",
            "faster by": times(least / ours.seconds) if best else f"over {_GIVE_UP}x",
        }


def lloyd_alone() -> Iterator[Row]:
    for name, points, k in _all():
        start = points[:k].copy()
        ours = timed(partial(_covey, points, k, start, tol=0))
        steps = kmeans(Rows(points), k, Search(tol=0), 0, start).n_iter
        same = {"init": start, "n_init": 1, "tol": 0}
        fits = {
            "intelex": partial(_estimator, IntelKMeans, points, k, **same),
            "scikit-learn": partial(_estimator, cluster.KMeans, points, k, **same),
            "scikit-learn, Elkan": partial(
                _estimator, cluster.KMeans, points, k, algorithm="elkan", **same
            ),
            "faiss": partial(
                _faiss, points, k, start, niter=steps, max_points_per_centroid=len(points)
            ),
        }
        peers = {peer: timed(fit, peer=True, budget=0.3) for peer, fit in fits.items()}
        fastest = min(peers, key=lambda peer: peers[peer].seconds)
        yield {
            "data": f"{name} {shape(points)}, k={k}",
            "steps": str(steps),
            "Covey": duration(ours.seconds),
            "fastest peer": f"{fastest}, {duration(peers[fastest].seconds)}",
            "faster by": times(peers[fastest].seconds / ours.seconds),
            "inertia": above(
                _inertia(points, ours.result), _inertia(points, peers[fastest].result)
            ),
        }


def exact_silhouette() -> Iterator[Row]:
    points = blobs(30_000, 8, 5, 4)
    labels, precise = _covey(points, 5)[1], points.astype(np.float64)
    ours = timed(lambda: silhouette(Partition(precise, labels, "euclidean"), exact=True).mean)
    peer = timed(partial(metrics.silhouette_score, points, labels), peer=True)
    yield {
        "data": shape(points),
        "scikit-learn": duration(peer.seconds),
        "Covey": duration(ours.seconds),
        "faster by": times(peer.seconds / ours.seconds),
        "difference": f"{abs(ours.result - peer.result):.0e}",
    }
