"""How well k and the algorithm are chosen, on generated families and on public sets."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from benchmarks.measure import Row, blobs, duration, timed, times
from benchmarks.quality import point_set
from core.evaluation.select_k import SelectKOptions, select_k
from core.fitting import fit
from core.options import FitOptions
from core.tables.table import Table, table_of

Labelled = tuple[np.ndarray, np.ndarray]
_WITH_TRUE_K = "a1 a3 engytime hepta iris r15 s1 s3 unbalance wine".split()
_SEEDS = range(5)


def _table(points: np.ndarray) -> Table:
    return table_of(None, [pl.Series(c) for c in np.ascontiguousarray(points.T, float)], "npy")


def _groups(sizes: list[int], columns: int, apart: float, seed: int) -> Labelled:
    """Round groups of deviation 1, whose nearest centres are `apart`."""
    random = np.random.default_rng(seed)
    centres, side = [np.zeros(columns)], 1.5 * apart * len(sizes) ** (1 / columns)
    while len(centres) < len(sizes):
        centre = random.uniform(0, side, columns)
        if np.linalg.norm(centres - centre, axis=1).min() >= apart:
            centres.append(centre)
    truth = np.repeat(range(len(sizes)), sizes)
    return np.array(centres)[truth] + random.normal(size=(len(truth), columns)), truth


def _stretched(seed: int) -> Labelled:
    points, truth = _groups([400] * 4, 2, 7, seed)
    return points @ np.array([[1.0, 0.9], [0.0, 0.35]]), truth


def _noisy(seed: int) -> Labelled:
    points, truth = datasets.make_moons(2000, noise=0.06, random_state=seed)
    noise = np.random.default_rng(seed).uniform(points.min(0) - 0.3, points.max(0) + 0.3, (200, 2))
    return np.vstack([points, noise]), np.r_[truth, np.full(200, -1)]


_FAMILIES: dict[str, Callable[[int], Labelled]] = {
    "6 groups, apart": lambda seed: _groups([200] * 6, 2, 7, seed),
    "6 groups, overlapping": lambda seed: _groups([400] * 6, 2, 4, seed),
    "30 groups": lambda seed: _groups([120] * 30, 2, 6, seed),
    "sizes from 40 to 2,000": lambda seed: _groups([2000, 900, 200, 60, 40], 3, 9, seed),
    "8 groups in 30 dimensions": lambda seed: _groups([150] * 8, 30, 7, seed),
    "stretched groups": _stretched,
    "moons": lambda seed: datasets.make_moons(800, noise=0.07, random_state=seed),
    "moons in 10% noise": _noisy,
    "rings": lambda seed: datasets.make_circles(1000, noise=0.05, factor=0.5, random_state=seed),
}


def _automatic(table: Table, truth: np.ndarray) -> tuple[float, str, float]:
    started = time.perf_counter()
    model, assignment = fit(table, FitOptions(algorithm="auto"))
    score = adjusted_rand_score(truth[truth >= 0], assignment.labels[truth >= 0])
    return score, f"{model.summary.algorithm}, {model.summary.k}", time.perf_counter() - started


def generated_families() -> Iterator[Row]:
    for name, make in _FAMILIES.items():
        cases = [make(seed) for seed in _SEEDS]
        right = sum(
            select_k(_table(p), SelectKOptions()).recommended_k == t.max() + 1 for p, t in cases
        )
        scores = [_automatic(_table(points), truth)[0] for points, truth in cases]
        yield {
            "family, 5 seeds": name,
            "true k, by k-means": f"{right} of {len(cases)}",
            "mean ARI of `auto`": f"{np.mean(scores):.2f}",
            "worst": f"{min(scores):.2f}",
        }


def clouds() -> Iterator[Row]:
    for kind in ("uniform", "normal"):
        shapes = [(rows, columns) for rows in (100, 500, 3000) for columns in range(2, 21)]
        draws = (
            getattr(np.random.default_rng(seed), kind)(size=shape)
            for seed, shape in enumerate(shapes)
        )
        none = sum(
            select_k(_table(points), SelectKOptions(k_max=8)).structure == "none"
            for points in draws
        )
        yield {
            "cloud, 2 to 20 dimensions, 100 to 3,000 rows": kind,
            "answers `none`": f"{none} of {len(shapes)}",
        }


def select_k_speed() -> Iterator[Row]:
    points = blobs(20_000, 8, 5, 4)
    ours = timed(lambda: select_k(_table(points), SelectKOptions(k_max=10)), budget=2)
    peer = timed(
        lambda: [silhouette_score(points, KMeans(k).fit_predict(points)) for k in range(2, 11)],
        peer=True,
    )
    yield {
        "job": "k=2..10 on 20k x 8, exact silhouettes",
        "scikit-learn": duration(peer.seconds),
        "Covey": duration(ours.seconds),
        "faster by": times(peer.seconds / ours.seconds),
    }


def public_sets(data: Path) -> Iterator[Row]:
    scores = []
    for name, known in json.loads((data / "baselines.json").read_text()).items():
        table, truth = point_set(data, name)
        score, model, seconds = _automatic(table, truth - 1)
        advice = select_k(table, SelectKOptions()) if name in _WITH_TRUE_K else None
        scores.append(score)
        yield {
            "set": name,
            "true k": str(known["k"]),
            "`/select-k`": f"{advice.recommended_k}, {advice.structure}" if advice else "",
            "`auto`": model,
            "ARI": f"{score:.2f}",
            "time": duration(seconds),
        }
    yield {
        "set": "mean",
        "true k": "",
        "`/select-k`": "",
        "`auto`": "",
        "ARI": f"{np.mean(scores):.3f}",
        "time": "",
    }
