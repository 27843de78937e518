"""Prometheus metrics. Serving processes count, also for their workers, and a scrape sums them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Labels

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600)


class Assigned(NamedTuple):
    model_id: str
    counts: Mapping[int, int]


_collected: ContextVar[list[Assigned] | None] = ContextVar("collected", default=None)


class _Meters:
    def __init__(self) -> None:
        # Whether its values are shared between processes is fixed when this is imported.
        from prometheus_client import CollectorRegistry, Counter, Histogram

        self.registry = CollectorRegistry()
        self.requests = Counter(
            "covey_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self.seconds = Histogram(
            "covey_request_seconds",
            "Time to answer.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        self.assignments = Counter(
            "covey_assignments", "Rows placed.", ["model_id", "cluster"], registry=self.registry
        )


_meters = cache(_Meters)


@cache
def _request_meters(method: str, route: str, status: int) -> tuple[Any, Any]:
    return _meters().requests.labels(method, route, status), _meters().seconds.labels(method, route)


@lru_cache(4096)
def _assignment_meter(model_id: str, cluster: int) -> Any:
    return _meters().assignments.labels(model_id, cluster)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, times = _request_meters(method, route, status)
    requests.inc()
    times.observe(seconds)


def count_assignments(model_id: str, labels: Labels) -> None:
    if len(labels) == 1:
        return count(Assigned(model_id, {labels.item(): 1}))
    sizes = np.bincount(labels + 1).tolist()
    return count(Assigned(model_id, {at - 1: size for at, size in enumerate(sizes) if size}))


def count(assigned: Assigned) -> None:
    if (collected := _collected.get()) is not None:
        collected.append(assigned)
        return
    for cluster, rows in assigned.counts.items():
        _assignment_meter(assigned.model_id, cluster).inc(rows)


@contextmanager
def collecting() -> Iterator[list[Assigned]]:
    """For a worker, which hands its counts to its serving process."""
    collected: list[Assigned] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def exposition(jobs: Mapping[str, int]) -> bytes:
    from prometheus_client import CollectorRegistry, generate_latest, multiprocess
    from prometheus_client.core import GaugeMetricFamily

    class Jobs:
        def collect(self) -> Iterator[GaugeMetricFamily]:
            family = GaugeMetricFamily("covey_jobs", "Jobs in the catalog.", labels=["status"])
            for status, number in jobs.items():
                family.add_metric([status], number)
            yield family

    registry = CollectorRegistry()
    registry.register(Jobs())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_meters().registry)
    return generate_latest(registry)
