"""The service under more work than it has cores for."""

import io
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil

from benchmarks.measure import Row, duration
from benchmarks.servers import Footprint, Server, covey_server
from benchmarks.whole import body, numeric


def _latencies(
    url: httpx.URL, ended: threading.Event, pause: float, **request: object
) -> list[float]:
    found = []
    with httpx.Client(timeout=600) as client:
        while not ended.wait(pause):
            began = time.perf_counter()
            client.post(url, **request).raise_for_status()
            found.append(time.perf_counter() - began)
    return found


def _upload(url: httpx.URL, content: bytes) -> int:
    chunks = (content[at : at + (1 << 18)] for at in range(0, len(content), 1 << 18))
    return httpx.post(url, content=chunks, timeout=600).status_code


def _seconds_to_stop(covey: Server, content: bytes) -> float:
    job = covey.post("/fit?k=500&params.n_init=1000&async=true", content=content).json()["job_id"]
    time.sleep(2)
    worker = max(covey.family(), key=lambda member: member.cpu_percent(0.1))
    began = time.perf_counter()
    covey.delete(f"/jobs/{job}")
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.005)
    return time.perf_counter() - began


def under_load() -> Iterator[Row]:
    large, small, ended = body(590_000, "x 8", "CSV"), body(200, "x 8", "CSV"), threading.Event()
    np.save(dense := io.BytesIO(), np.random.default_rng(0).random((200_000, 2)))
    with covey_server() as covey, ThreadPoolExecutor(12) as callers:
        url, model = covey.base_url.join, covey.post("/fit?k=5", content=small).json()["model_id"]
        row = {"model_id": model, "data": numeric(10, 8).head(1).to_dicts()}
        time.sleep(1)
        with Footprint(covey) as footprint:
            predicts = callers.submit(_latencies, url("/predict"), ended, 0.004, json=row)
            fits = callers.submit(_latencies, url("/fit?k=5"), ended, 0.2, content=small)
            work = [(url("/fit?k=40&params.n_init=2"), large)] * 8
            work.append((url("/fit?algorithm=dbscan&params.eps=1000"), dense.getvalue()))
            statuses = list(callers.map(_upload, *zip(*work, strict=True)))
            ended.set()
        found = {
            f"of 8 fits of {len(large) // 10**6} MB and a DBSCAN, succeeded": str(
                statuses.count(201)
            ),
            "most memory, all processes together": f"{footprint.megabytes:,} MB",
            "one-row `/predict` meanwhile, p99": duration(
                float(np.quantile(predicts.result(), 0.99))
            ),
            "200-row `/fit` meanwhile, median": duration(statistics.median(fits.result())),
            "from a cancel to the worker's end": duration(_seconds_to_stop(covey, large)),
        }
    return ({"measure": name, "value": value} for name, value in found.items())
