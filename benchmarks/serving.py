"""One-row predictions a second, from one worker, under wrk on loopback."""

import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.measure import Row, blobs, times

_FIT_PIPELINE = """
import sys, joblib, numpy
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
joblib.dump(make_pipeline(StandardScaler(), KMeans(5)).fit(numpy.load(sys.argv[1])), sys.argv[2])
"""


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def _server(command: list[Any], port: int, ready: str, **variables: str) -> Iterator[httpx.Client]:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, command)), env=os.environ | variables, stdout=quiet, stderr=quiet
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as client:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    if client.get(ready).is_success:
                        break
                time.sleep(0.2)
            client.get(ready).raise_for_status()
            yield client
    finally:
        process.terminate()
        process.wait()


@contextmanager
def covey_server() -> Iterator[httpx.Client]:
    port, covey = _free_port(), Path(sys.executable).with_name("covey")
    with (
        tempfile.TemporaryDirectory() as data,
        _server([covey, "serve", "--port", port, "--data-dir", data], port, "/readyz") as client,
    ):
        yield client


def _rate(client: httpx.Client, path: str, body: dict[str, Any], folder: Path) -> float:
    client.post(path, json=body).raise_for_status()
    script = folder / "post.lua"
    script.write_text(
        f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(body)}]==]\n'
        'wrk.headers["Content-Type"] = "application/json"\n'
    )
    command = ["wrk", "-t1", "-c16", "-d3s", "-s", str(script), str(client.base_url.join(path))]
    reports = [subprocess.check_output(command, text=True) for _ in range(3)]
    if any("Non-2xx" in report for report in reports):
        raise RuntimeError(f"Some requests failed:\n{reports}")
    return statistics.median(float(re.findall(r"Requests/sec:\s+(\S+)", r)[0]) for r in reports)


def _covey_rates(points: np.ndarray, folder: Path) -> dict[str, float]:
    numeric = [dict(zip("abcdefgh", row, strict=True)) for row in points.round(4).tolist()]
    plans, regions = ["basic", "plus", "pro"], ["North", "South", "East", "West"]
    mixed = [
        row | {"f": plans[at % 3], "g": regions[at % 4], "h": at % 5 == 0}
        for at, row in enumerate(numeric)
    ]
    dated = [row | {"e": f"2024-03-{1 + at % 28:02}"} for at, row in enumerate(mixed)]
    tables = {
        "8 numbers": numeric,
        "5 numbers, 3 categories": mixed,
        "4 numbers, 3 categories, a date": dated,
    }
    rates = {}
    with covey_server() as client:
        for name, rows in tables.items():
            model = client.post(
                "/fit", json={"data": rows, "k": 5, "features": list("abcdefgh")}
            ).json()
            body = {"model_id": model["model_id"], "data": rows[:1]}
            rates[f"Covey, {name}"] = _rate(client, "/predict", body, folder)
    return rates


def _pipeline(python: Path, folder: Path) -> str:
    """Fit it with the scikit-learn that will load it."""
    subprocess.run(
        [python, "-c", _FIT_PIPELINE, folder / "rows.npy", folder / "model.joblib"], check=True
    )
    return str(folder / "model.joblib")


def _plain_rate(row: list[float], folder: Path) -> float:
    port, pipeline = _free_port(), _pipeline(Path(sys.executable), folder)
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.plain_service:app",
        "--port",
        port,
        "--no-access-log",
    ]
    with _server(command, port, "/openapi.json", PIPELINE=pipeline, OMP_NUM_THREADS="1") as client:
        return _rate(client, "/predict", {"data": [row]}, folder)


def _mlserver_rate(program: Path, row: list[float], folder: Path) -> float:
    port, pipeline = _free_port(), _pipeline(program.with_name("python"), folder)
    model = {
        "name": "m",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": pipeline},
    }
    ports = {"http_port": port, "grpc_port": _free_port(), "metrics_endpoint": None}
    (folder / "model-settings.json").write_text(json.dumps(model))
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    folders = {"metrics_dir": str(folder / "metrics"), "environments_dir": str(folder / "envs")}
    (folder / "settings.json").write_text(json.dumps(settings | folders))
    tensor = {"name": "x", "shape": [1, len(row)], "datatype": "FP64", "data": row}
    with _server(
        [program, "start", folder], port, "/v2/models/m/ready", OMP_NUM_THREADS="1"
    ) as client:
        return _rate(client, "/v2/models/m/infer", {"inputs": [tensor]}, folder)


def one_row_predict() -> Iterator[Row]:
    points = blobs(5000, 8, 5, 4).astype(np.float64)
    with tempfile.TemporaryDirectory() as name:
        folder, row = Path(name), points[0].round(4).tolist()
        np.save(folder / "rows.npy", points)
        rates = _covey_rates(points, folder)
        rates["FastAPI and scikit-learn"] = _plain_rate(row, folder)
        if program := shutil.which(os.environ.get("MLSERVER", "mlserver")):
            rates["MLServer"] = _mlserver_rate(Path(program).absolute(), row, folder)
    ours = next(iter(rates.values()))
    for server, rate in rates.items():
        beside = (
            f"{rate / ours:.0%} of it"
            if server.startswith("Covey")
            else f"{times(ours / rate)} slower"
        )
        yield {"server": server, "requests a second": f"{rate:,.0f}", "beside the first": beside}
