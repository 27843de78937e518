"""What the client adds to a bare httpx call, and what /v2 adds to /predict."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import orjson
import pandas as pd
import polars as pl
from covey_client import Client

from benchmarks.measure import Row, blobs, duration
from benchmarks.servers import covey_server

_NAMES = list("abcdefgh")


def _beside(call: str, peer: str, runs: int, *both: Callable[[], Any]) -> Row:
    """Medians. The two take turns, so that a busy machine slows them alike."""
    seconds: list[list[float]] = [[], []]
    for _ in range(runs + 1):
        for work, taken in zip(both, seconds, strict=True):
            started = time.perf_counter()
            work()
            taken.append(time.perf_counter() - started)
    ours, theirs = (statistics.median(taken[1:]) for taken in seconds)
    return {
        "call": call,
        "time": duration(ours),
        "beside": peer,
        "its time": duration(theirs),
        "ratio": f"{ours / theirs:.2f}",
    }


def overheads() -> Iterator[Row]:
    points = blobs(200_000, 8, 5, 4).astype(float)
    frame = pd.DataFrame(points, columns=_NAMES)
    records = frame.head(200).to_dict("records")
    with covey_server() as http, Client(str(http.base_url)) as client:

        def post(path: str, body: Any) -> Any:
            return http.post(path, json=body).raise_for_status().json()

        model = client.fit(records, k=5).model_id
        one = {"model_id": model, "data": records[:1]}
        yield _beside(
            "client: predict 1 row",
            "httpx",
            1000,
            lambda: client.predict(model, records[:1]),
            lambda: post("/predict", one),
        )
        yield _beside(
            "client: fit 200 rows",
            "httpx",
            100,
            lambda: client.fit(records, k=5),
            lambda: post("/fit", {"data": records, "k": 5}),
        )
        tables = {"numpy": points, "pandas": frame, "polars": pl.DataFrame(points, _NAMES)}
        text = orjson.dumps({"k": 5, "data": frame.to_dict("list")})
        for name, table in tables.items():
            yield _beside(
                f"client: fit 200k x 8 from {name}",
                "httpx, with the JSON ready",
                3,
                lambda table=table: client.fit(table, k=5),
                lambda: http.post("/fit", content=text).raise_for_status(),
            )
        given = {"datatype": "FP64", "shape": [1]}
        forms = {
            "one tensor": [given | {"name": "rows", "shape": [1, 8], "data": points[0].tolist()}],
            "8 inputs": [given | {"name": name, "data": [v]} for name, v in records[0].items()],
        }
        for form, inputs in forms.items():
            yield _beside(
                f"/v2: 1 row as {form}",
                "/predict",
                1000,
                lambda inputs=inputs: post(f"/v2/models/{model}/infer", {"inputs": inputs}),
                lambda: post("/predict", one),
            )
