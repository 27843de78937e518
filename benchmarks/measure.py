"""Timing, generated data, and the tables that are printed."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

from core.kernels.pool import thread_count
from core.tables.table import Table, table_of

Row = dict[str, str]
SIZES = (200, 20_000, 10**6)


class Timed(NamedTuple):
    seconds: float
    result: Any


def timed(work: Callable[[], Any], peer: bool = False, budget: float = 1.0) -> Timed:
    """The median of as many runs as fit in `budget` seconds, or one. Peers get BLAS threads."""
    time.sleep(0.2)  # The last library's threads spin for a while.
    times: list[float] = []
    with threadpool_limits(thread_count() if peer else 1, "blas"):
        while sum(times) < budget or (sum(times) < 3 * budget and len(times) < 3):
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
    return Timed(statistics.median(times), result)


def standardised(points: np.ndarray) -> np.ndarray:
    return ((points - points.mean(axis=0)) / points.std(axis=0)).astype(np.float32)


def blobs(rows: int, columns: int, centres: int, spread: float, seed: int = 0) -> np.ndarray:
    points, _ = make_blobs(rows, columns, centers=centres, cluster_std=spread, random_state=seed)
    return standardised(points)


def as_table(points: np.ndarray) -> Table:
    return table_of(None, [pl.Series(c) for c in np.ascontiguousarray(points.T, float)], "npy")


def count(rows: int) -> str:
    if rows >= 10**6:
        return f"{rows // 10**6}M"
    return f"{rows // 1000}k" if rows >= 1000 else str(rows)


def shape(points: np.ndarray) -> str:
    return f"{count(len(points))} x {points.shape[1]}"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def above(value: float, reference: float) -> str:
    return f"{round(100 * (value / reference - 1), 3) + 0:+.3f}%"


def print_table(rows: Iterable[Row]) -> None:
    for number, row in enumerate(rows):
        if not number:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(row.values()) + " |", flush=True)
