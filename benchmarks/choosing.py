"""How well k and the algorithm are chosen, on generated families and on public sets."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from benchmarks.families import FAMILIES
from benchmarks.measure import Row, as_table, blobs, duration, timed, times
from benchmarks.quality import point_set
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.evaluation.select_k import SelectKOptions, select_k
from core.fitting import fit
from core.options import FitOptions
from core.tables.table import Table

_WITH_TRUE_K = "a1 a3 engytime hepta iris r15 s1 s3 unbalance wine".split()
# The rules were developed on other seeds.
_SEEDS = range(10, 13)


def _automatic(table: Table, truth: np.ndarray) -> tuple[float, str, float]:
    started = time.perf_counter()
    model, assignment = fit(table, FitOptions(algorithm="auto"))
    score = adjusted_rand_score(truth[truth >= 0], assignment.labels[truth >= 0])
    return score, f"{model.summary.algorithm}, {model.summary.k}", time.perf_counter() - started


def generated_families() -> Iterator[Row]:
    means = []
    for name, make in FAMILIES.items():
        cases = [make(np.random.default_rng(seed)) for seed in _SEEDS]
        tables = [(as_table(points), truth) for points, truth in cases]
        right = sum(fit(t, FitOptions()).model.summary.k == y.max() + 1 for t, y in tables)
        scores = [_automatic(table, truth)[0] for table, truth in tables]
        means.append(np.mean(scores))
        yield {
            f"family, {len(_SEEDS)} seeds": name,
            "true k, by k-means": f"{right} of {len(cases)}",
            "mean ARI of `auto`": f"{means[-1]:.2f}",
            "worst": f"{min(scores):.2f}",
        }
    yield {"family": "mean", "true k": "", "ARI": f"{np.mean(means):.3f}", "worst": ""}


def clouds() -> Iterator[Row]:
    for kind in ("uniform", "normal"):
        shapes = [(rows, columns) for rows in (100, 500, 3000) for columns in range(2, 21)]
        draws = (
            getattr(np.random.default_rng(seed), kind)(size=shape)
            for seed, shape in enumerate(shapes)
        )
        none = sum(
            select_k(as_table(points), SelectKOptions(k_max=8)).structure == "none"
            for points in draws
        )
        yield {
            "cloud, 2 to 20 dimensions, 100 to 3,000 rows": kind,
            "answers `none`": f"{none} of {len(shapes)}",
        }


def select_k_speed() -> Iterator[Row]:
    points = blobs(20_000, 8, 5, 4)
    ours = timed(lambda: select_k(as_table(points), SelectKOptions(k_max=10)), budget=2)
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


def beside_the_fit() -> Iterator[Row]:
    """What choosing and scoring add to a fit of a large table."""
    cloud = np.random.default_rng(0).normal(size=(10**6, 16))
    yield _beside_the_fit("8 groups", as_table(blobs(10**6, 16, 8, 2)))
    yield _beside_the_fit("40 groups", as_table(blobs(10**6, 16, 40, 2)))
    yield _beside_the_fit("one cloud", as_table(cloud))


def _beside_the_fit(name: str, table: Table) -> Row:
    chosen = timed(lambda: fit(table, FitOptions()))
    model, assignment = chosen.result
    given = timed(lambda: fit(table, FitOptions(k=model.summary.k))).seconds
    scored = timed(lambda: evaluate_model(model, table, EvaluateOptions(), assignment.labels))
    automatic = timed(lambda: fit(table, FitOptions(algorithm="auto")))
    return {
        "1M x 16": name,
        "fit, k given": duration(given),
        "fit, no options": times(chosen.seconds / given),
        "`/evaluate`": times(scored.seconds / given),
        "`auto`": times(automatic.seconds / given),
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
