"""Life after the first fit: ids that last, updates, drift, and what the baseline costs a fit."""

import time
from collections.abc import Iterator
from cProfile import Profile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import make_blobs

from benchmarks.measure import Row, above, as_table, blobs, duration, shape
from core.assembly import Fitted
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.fitting import fit
from core.lifecycle.drift import DriftOptions, drift
from core.lifecycle.inheritance import Previous
from core.lifecycle.migration import Flows, shared_members
from core.lifecycle.placement import placement_of
from core.lifecycle.recording import UPDATABLE, baseline_of, memory_of
from core.lifecycle.update import UpdateOptions, update
from core.options import FitOptions
from core.rfm import RfmOptions, customers_from_orders
from core.tables.reader import read_table
from core.tables.table import Table, table_of

_ORDERS = {
    "online_retail_20k.csv": ["2010-12-05", "2010-12-07", "2010-12-09"],
    "online_retail_10k_semicolon.csv": ["2010-12-02", "2010-12-03", "2010-12-05"],
}


def _fit(table: Table, before: Fitted | None = None, **options: Any) -> Fitted:
    return fit(table, FitOptions(**options), previous=before and Previous("before", *before))


def fresh_samples() -> Iterator[Row]:
    """The share of a fresh sample that gets the id that the old model gives it."""
    for algorithm in ("kmeans", "gmm", "agglomerative", "hdbscan"):
        warm, cold = [], []
        for seed in range(5):
            # Two halves of one set would rank its equal groups in opposite orders of size.
            points, _ = make_blobs(200_000, 6, centers=6, random_state=seed)
            old, new = as_table(points[:2000]), as_table(points[2000:4000])
            options = {"algorithm": algorithm} | ({} if algorithm == "hdbscan" else {"k": 6})
            first = _fit(old, **options)
            again = _fit(new, first, **options)
            warm.append(again.model.summary.migration.same_id)
            cold.append(np.mean(_fit(new, **options).assignment.labels == again.assignment.labels))
        yield {
            "algorithm": algorithm,
            "with `previous`, worst of 5": f"{min(warm):.1%}",
            "without, mean": f"{np.mean(cold):.1%}",
        }


def retail_customers(data: Path) -> Iterator[Row]:
    """RFM on successive days: the customers of both fits who keep their id."""
    columns = {"customer": "CustomerID", "date": "InvoiceDate", "order": "InvoiceNo"}
    columns |= {"quantity": "Quantity", "price": "UnitPrice"}
    for name, days in _ORDERS.items():
        orders = read_table((data / "tables" / name).read_bytes())
        orders.options = orders.options.model_copy(update={"date_order": "dmy"})
        tables = [customers_from_orders(orders, RfmOptions(**columns, as_of=d)).table for d in days]
        for old, new in pairwise(tables):
            found = np.array([_kept(old, new, k) for k in (3, 4, 5, 6)])
            ways = ("ids by size", "matched afterwards", "`previous`")
            yield {"file": name, "customers": f"{old.n_rows} to {new.n_rows}"} | {
                f"{way}, k 3 to 6": f"{own.mean():.0%} ({own.min():.0%} to {own.max():.0%})"
                for way, own in zip(ways, found.T, strict=True)
            }


def _kept(old: Table, new: Table, k: int) -> tuple[float, float, float]:
    first = _fit(old, k=k)
    cold, warm = _fit(new, k=k).assignment, _fit(new, first, k=k).model.summary.migration
    then, now = shared_members(first.assignment, cold)
    before, after = first.assignment.labels[then], cold.labels[now]
    matches = Flows.between(before, after).matches()
    matched = np.array([matches.get(label, -1) for label in after.tolist()])
    return np.mean(before == after), np.mean(before == matched), warm.members.same_id


def ten_updates() -> Iterator[Row]:
    """Inertia on all the rows, above that of a fit on all of them. The worst of 3 seeds."""
    for algorithm in UPDATABLE:
        row = {"algorithm": algorithm}
        for name, spread, late in (("apart", 1, 0), ("overlapping", 5, 0), ("a late group", 1, 1)):
            ratios = [_after_updates(algorithm, spread, late, seed) for seed in range(3)]
            row[name] = above(max(ratios), 1)
        yield row


def _after_updates(algorithm: str, spread: float, late: int, seed: int) -> float:
    points, truth = make_blobs(11_000, 6, centers=8, cluster_std=spread, random_state=seed)
    points = points[np.argsort(truth < late, kind="stable")]
    options = {"algorithm": algorithm, "k": 8, "preprocessing": "none"}
    first, *batches = map(as_table, np.split(points, 11))
    model, whole = _fit(first, **options).model, as_table(points)
    for batch in batches:
        model = update("before", model, batch, UpdateOptions())
    own, refit = (
        evaluate_model(one, whole, EvaluateOptions(metrics="inertia")).metrics["inertia"]
        for one in (model, _fit(whole, **options).model)
    )
    return own / refit


def _customers(rows: int, seed: int, shift: float = 0.0) -> Table:
    """`shift` moves the log of the spend by that many standard deviations."""
    random = np.random.default_rng(seed)
    columns = {
        "spend": random.lognormal(5 + shift, 1, rows),
        "age": np.where(random.random(rows) < 0.05, np.nan, random.normal(45, 12, rows)),
        "visits": random.poisson(2, rows).astype(float),
        "plan": pl.Series(["Basic", "Plus", "Max"]).gather(
            random.choice(3, rows, p=[0.6, 0.39, 0.01])
        ),
    }
    return table_of(list(columns), [pl.Series(values) for values in columns.values()], "json")


def drift_alarms() -> Iterator[Row]:
    """Each run fits a fresh sample, and checks another."""
    sizes = [(200, 200, 200), (200, 10**6, 20), (5000, 200, 200), (5000, 5000, 100)]
    for fitted, rows, runs in [*sizes, (10**6, 200, 10), (10**6, 10**6, 10)]:
        alarms = np.zeros(3, int)
        for seed in range(runs):
            model = _fit(_customers(fitted, seed), k=4, store_rows=False).model
            for at, shift in enumerate((0, 0.2, 0.5)):
                new = _customers(rows, 1000 + seed, shift)
                alarms[at] += drift(model, new, DriftOptions()).drifted
        yield {"fitted rows": f"{fitted:,}", "new rows": f"{rows:,}"} | {
            name: f"{count} of {runs}"
            for name, count in zip(("false alarms", "0.2 sd", "0.5 sd"), alarms, strict=True)
        }


def recording_cost() -> Iterator[Row]:
    """The time that a fit spends on what drift and updates need."""
    recording = {work.__code__ for work in (baseline_of, memory_of, placement_of)}
    tables = {shape(p): as_table(p) for p in (blobs(10**4, 8, 8, 2), blobs(10**6, 16, 8, 2))}
    for name, table in (tables | {"1M customers": _customers(10**6, 0)}).items():
        _fit(table, k=8)
        with Profile(time.process_time) as profile:
            _fit(table, k=8)
        spent = {entry.code: entry.totaltime for entry in profile.getstats()}
        own, whole = sum(spent[code] for code in recording), spent[fit.__code__]
        yield {
            "table": name,
            "fit, CPU": duration(whole),
            "of which recording": f"{own / whole:.1%}",
        }
