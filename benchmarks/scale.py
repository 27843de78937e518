"""Tables larger than memory, on one machine and on Dask, with PostgreSQL and S3 beside."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.measure import Row, above, duration, times
from benchmarks.servers import Peak, Server, covey_server, free_port, started
from benchmarks.serving import requests_a_second
from tests.servers import running_postgres, running_s3, shared_storage

_PART_ROWS, _K, _CAP = 2_500_000, 10, 1_500_000_000
# The cap is on what a job adds to a process, which holds about 300 MB before it.
_SETTINGS = {"COVEY_JOB_MEMORY_BYTES": str(1 << 30)}

_DASK_ML = """
import json, sys, time
import dask.dataframe as dd
from dask_ml.cluster import KMeans
from distributed import Client, wait
with Client(sys.argv[1]):
    began = time.perf_counter()
    points = dd.read_parquet(sys.argv[2]).to_dask_array(lengths=True).persist()
    model = KMeans(int(sys.argv[3]), max_iter=10, random_state=0).fit(points)
    wait(model.labels_.persist())
    seconds = time.perf_counter() - began
    # Its own `inertia_` can be a sum of distances that are not squared.
    inertia = (model.transform(points).min(axis=1) ** 2).sum().compute()
    print(json.dumps([seconds, float(inertia)]))
"""


def _part(number: int) -> np.ndarray:
    centres = np.random.default_rng(0).uniform(-10, 10, (_K, 16))
    random = np.random.default_rng(number + 1)
    return centres[random.integers(_K, size=_PART_ROWS)] + 4 * random.standard_normal(
        (_PART_ROWS, 16), np.float32
    )


def _parts(covey: Server, count: int) -> list[str]:
    def upload(number: int) -> str:
        np.save(file := io.BytesIO(), _part(number))
        file.seek(0)
        chunks = iter(lambda: file.read(1 << 20), b"")
        return str(covey.post("/datasets", content=chunks).raise_for_status().json()["dataset_id"])

    return [upload(number) for number in range(count)]


def _fit(
    covey: Server, dataset: str, others: list[psutil.Process], **options: object
) -> tuple[float, int, float]:
    with Peak(covey.family() + others) as peak:
        began = time.perf_counter()
        model = (
            covey.post("/fit", json={"dataset_id": dataset, "k": _K, **options})
            .raise_for_status()
            .json()
        )
        seconds = time.perf_counter() - began
    covey.delete(f"/models/{model['model_id']}")
    return seconds, peak.megabytes, model["metrics"]["inertia"]


@contextmanager
def _dask() -> Iterator[tuple[str, list[psutil.Process]]]:
    dask, port = Path(sys.executable).with_name("dask"), free_port()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    work = [
        dask,
        "worker",
        f"tcp://127.0.0.1:{port}",
        "--nthreads",
        1,
        "--memory-limit",
        _CAP,
        *local,
    ]
    with ExitStack() as stack:
        stack.enter_context(started([dask, "scheduler", "--port", port, *local]))
        nannies = [stack.enter_context(started(work, POLARS_MAX_THREADS="1")) for _ in range(2)]
        time.sleep(5)
        yield f"tcp://127.0.0.1:{port}", [child for nanny in nannies for child in nanny.children()]


def large_tables() -> Iterator[Row]:
    """The store is a local folder, which the Dask workers share. It takes 7 GB."""
    sizes = [int(count) for count in os.environ.get("MILLIONS", "5,50").split(",")]
    with tempfile.TemporaryDirectory() as folder:
        settings = _SETTINGS | {"COVEY_DATA_DIR": folder}
        with covey_server(**settings) as covey:
            parts = _parts(covey, max(sizes) * 10**6 // _PART_ROWS)
            datasets = {
                size: covey.post(
                    "/datasets", json={"parts": parts[: size * 10**6 // _PART_ROWS]}
                ).json()["dataset_id"]
                for size in sizes
            }
            _fit(covey, parts[0], [])
            for size, dataset in datasets.items():
                yield _row("one machine", size, *_fit(covey, dataset, []))
        with (
            _dask() as (address, workers),
            covey_server(**settings, COVEY_DASK_SCHEDULER=address) as covey,
        ):
            _fit(covey, parts[0], workers)
            for size, dataset in datasets.items():
                yield _row("Dask, 2 workers", size, *_fit(covey, dataset, workers))


def _row(where: str, millions: int, seconds: float, megabytes: int, inertia: float) -> Row:
    return {
        "where": where,
        "rows x 16": f"{millions}M",
        "fit and assign": duration(seconds),
        "largest process": f"{megabytes:,} MB",
        "inertia": f"{inertia:.9g}",
    }


def against_dask_ml() -> Iterator[Row]:
    """Both label the same 2.5M x 16 rows. At its default of 300 steps, dask-ml takes minutes."""
    with tempfile.TemporaryDirectory() as folder, _dask() as (address, workers):
        (files := Path(folder, "rows")).mkdir()
        for at, rows in enumerate(np.array_split(_part(0), 10)):
            pl.DataFrame(rows).write_parquet(files / f"{at}.parquet", compression="lz4")
        with covey_server(
            **_SETTINGS, COVEY_DATA_DIR=f"{folder}/data", COVEY_DASK_SCHEDULER=address
        ) as covey:
            dataset = covey.post("/datasets", json={"parts": _parts(covey, 1)}).json()["dataset_id"]
            ours = min(_fit(covey, dataset, workers, preprocessing="none") for _ in range(2))
        command = [sys.executable, "-c", _DASK_ML, address, str(files), str(_K)]
        seconds, inertia = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    yield {
        "Covey": duration(ours[0]),
        "dask-ml": duration(seconds),
        "faster": times(seconds / ours[0]),
        "Covey's inertia": above(ours[2], inertia),
    }


def shared_predict() -> Iterator[Row]:
    rows = np.random.default_rng(0).normal(size=(500, 8)).round(4).tolist()
    with running_postgres() as postgres, running_s3() as s3:
        rates = {}
        for name, variables in [
            ("embedded", {}),
            ("PostgreSQL and S3", shared_storage(postgres, s3)),
        ]:
            with covey_server(**variables) as covey:
                covey.post("/fit", json={"data": rows, "k": 5, "alias": "live"})
                rates[name] = requests_a_second(
                    covey, "/predict", {"model_id": "live", "data": rows[:1]}
                )
    for name, rate in rates.items():
        yield {
            "storage": name,
            "requests a second": f"{rate:,.0f}",
            "share": f"{rate / rates['embedded']:.0%}",
        }
