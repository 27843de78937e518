"""How good the answers are, on public data."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from benchmarks.measure import Row, above
from core.assembly import Fitted
from core.fitting import fit
from core.options import FitOptions
from core.preprocessing.sources import Findings
from core.tables.reader import read_table
from core.tables.table import Table

# The least of Bagirov (2008), Fritzke (2020) and a run of the `bkmeans` package.
_LOWEST_KNOWN = [
    ("iris", 3, 78.851),
    ("iris", 10, 25.834),
    ("u1060", 20, 7.9179e8),
    ("u1060", 50, 2.5551e8),
    ("u1060", 100, 9.8768e7),
    ("a3", 50, 2.8939e10),
    ("birch1", 100, 9.2775e13),
    ("birch3", 100, 3.7277e13),
]
_CUSTOMER_TABLES = [
    *("Mall_Customers.csv", "Wholesale customers data.csv", "CC GENERAL.csv"),
    *("marketing_campaign.csv", "bank.csv", "german.csv", "clientes_es_latin1.csv"),
    "bankloan_zh.xls",
]
_SEEDS, _RESAMPLES = range(10), 30


def _fit(table: Table, **options: Any) -> Fitted:
    return fit(table, FitOptions(**options))


def point_set(data: Path, name: str) -> tuple[Table, np.ndarray]:
    table = read_table((data / "benchmarks" / f"{name}.csv.gz").read_bytes())
    truth = table.columns.pop("label", None)
    return table, np.asarray([] if truth is None else truth).astype(int)


def known_optima(data: Path) -> Iterator[Row]:
    for name, k, lowest in _LOWEST_KNOWN:
        table, _ = point_set(data, name)
        fits = [_fit(table, k=k, preprocessing="none", seed=seed) for seed in _SEEDS]
        inertias = [found.model.summary.metrics["inertia"] for found in fits]
        peer = KMeans(k, n_init=10, random_state=0).fit(table.frame().cast(float).to_numpy())
        yield {
            "set": f"{name}, k={k}",
            "Covey, mean of 10 seeds": above(np.mean(inertias), lowest),
            "worst seed": above(max(inertias), lowest),
            "scikit-learn, `n_init=10`": above(peer.inertia_, lowest),
        }


def customer_segments(data: Path) -> Iterator[Row]:
    for name in _CUSTOMER_TABLES:
        table = read_table((data / "tables" / name).read_bytes())
        model, assignment = _fit(table)
        random, agreements = np.random.default_rng(1), []
        for _ in range(_RESAMPLES):
            rows = random.integers(table.n_rows, size=table.n_rows)
            resample = Table({n: table.series(n).gather(rows) for n in table.columns}, table.n_rows)
            other, _ = _fit(resample, k=model.summary.k, features=model.plan.names)
            agreements.append(
                adjusted_rand_score(assignment.labels, other.predict(table, Findings()).labels)
            )
        flags = [
            table.series(c.name).cast(str).fill_null("")
            for c in model.summary.columns
            if c.distinct == 2
        ]
        likeness = max((adjusted_rand_score(flag, assignment.labels) for flag in flags), default=0)
        yield {
            "table": name,
            "k": str(model.summary.k),
            "smallest": f"{model.summary.clusters[-1].share:.0%}",
            "bootstrap ARI": f"{np.mean(agreements):.2f}",
            "ARI with the closest flag": f"{abs(likeness):.2f}",
        }


def point_sets(data: Path) -> Iterator[Row]:
    scores: dict[str, list[float]] = {}
    for name, known in json.loads((data / "baselines.json").read_text()).items():
        table, truth = point_set(data, name)
        fits = [_fit(table, k=known["k"], preprocessing=steps) for steps in ("auto", {})]
        scores[name] = [
            adjusted_rand_score(truth[truth > 0], f.assignment.labels[truth > 0]) for f in fits
        ]
    rows = {name: pair for name, pair in scores.items() if abs(pair[0] - pair[1]) >= 0.005}
    for name, (auto, plain) in (
        rows | {f"mean of all {len(scores)}": np.mean(list(scores.values()), 0)}
    ).items():
        yield {"set": name, "ARI, `auto`": f"{auto:.3f}", "ARI, z-scores": f"{plain:.3f}"}


def topics(data: Path) -> Iterator[Row]:
    table = read_table((data / "tables" / "banking77_test.csv").read_bytes())
    for name, steps in {"default": "auto", "embeddings": {"text": "all-MiniLM-L6-v2"}}.items():
        fits = [_fit(table, k=77, preprocessing=steps, seed=seed) for seed in range(3)]
        scores = [
            normalized_mutual_info_score(table.series("category"), f.assignment.labels)
            for f in fits
        ]
        yield {"BANKING77, k=77": name, "NMI, 3 seeds": f"{min(scores):.3f} to {max(scores):.3f}"}
