"""One-row predictions a second, from one worker, under wrk on loopback."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.measure import Row, blobs, times
from benchmarks.servers import covey_server, free_port, plain_server, server
from benchmarks.whole import tensor

_FIT_PIPELINE = """
import sys, joblib, numpy
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
joblib.dump(make_pipeline(StandardScaler(), KMeans(5)).fit(numpy.load(sys.argv[1])), sys.argv[2])
"""


def requests_a_second(client: httpx.Client, path: str, body: dict[str, Any]) -> float:
    client.post(path, json=body).raise_for_status()
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(body)}]==]\n')
        script.write('wrk.headers["Content-Type"] = "application/json"\n')
        script.flush()
        command = ["wrk", "-t1", "-c16", "-d2s", "-s", script.name, str(client.base_url.join(path))]
        reports = [subprocess.check_output(command, text=True) for _ in range(3)]
    if any("Non-2xx" in report for report in reports):
        raise RuntimeError(f"Some requests failed:\n{reports}")
    return statistics.median(float(re.findall(r"Requests/sec:\s+(\S+)", r)[0]) for r in reports)


def _covey_rates(points: np.ndarray) -> dict[str, float]:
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
            rates[f"Covey, {name}"] = requests_a_second(client, "/predict", body)
        path = f"/v2/models/{client.post('/fit?k=5', json=numeric).json()['model_id']}/infer"
        body = {"inputs": [tensor(points[:1].round(4))]}
        rates["Covey's `/v2`, 8 numbers"] = requests_a_second(client, path, body)
    return rates


def _pipeline(python: Path, folder: Path) -> str:
    """Fit it with the scikit-learn that will load it."""
    subprocess.run(
        [python, "-c", _FIT_PIPELINE, folder / "rows.npy", folder / "model.joblib"], check=True
    )
    return str(folder / "model.joblib")


def _plain_rate(row: list[float], folder: Path) -> float:
    with plain_server(
        PIPELINE=_pipeline(Path(sys.executable), folder), OMP_NUM_THREADS="1"
    ) as client:
        return requests_a_second(client, "/row", {"data": [row]})


def _mlserver_rate(program: Path, row: list[float], folder: Path) -> float:
    port, pipeline = free_port(), _pipeline(program.with_name("python"), folder)
    model = {
        "name": "m",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": pipeline},
    }
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    (folder / "model-settings.json").write_text(json.dumps(model))
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    folders = {"metrics_dir": str(folder / "metrics"), "environments_dir": str(folder / "envs")}
    (folder / "settings.json").write_text(json.dumps(settings | folders))
    body = {"inputs": [tensor(np.array([row]))]}
    with server(
        [program, "start", folder], port, "/v2/models/m/ready", OMP_NUM_THREADS="1"
    ) as client:
        return requests_a_second(client, "/v2/models/m/infer", body)


def one_row_predict() -> Iterator[Row]:
    points = blobs(5000, 8, 5, 4).astype(np.float64)
    with tempfile.TemporaryDirectory() as name:
        folder, row = Path(name), points[0].round(4).tolist()
        np.save(folder / "rows.npy", points)
        rates = _covey_rates(points)
        rates["FastAPI and scikit-learn"] = _plain_rate(row, folder)
        if program := shutil.which(os.environ.get("MLSERVER", "mlserver")):
            rates["MLServer"] = _mlserver_rate(Path(program).absolute(), row, folder)
    ours = next(iter(rates.values()))
    for name, rate in rates.items():
        beside = (
            f"{rate / ours:.0%} of it"
            if name.startswith("Covey")
            else f"{times(ours / rate)} slower"
        )
        yield {"server": name, "requests a second": f"{rate:,.0f}", "beside the first": beside}
