"""The calls that the plain way has no counterpart for, at three sizes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import Row, duration, timed
from benchmarks.servers import Peak, Server, covey_server
from benchmarks.whole import body, send

_SIZES = {"200": 200, "20k": 20_000, "1M": 10**6}
_ALGORITHMS = ("kmedoids", "agglomerative", "subspace_kmeans", "dbscan", "hdbscan", "dbscan_kmeans")
_VIEWS = ("outliers", "projection", "plots/scatter", "report", "export")
_RFM = {name: name for name in ("customer", "date", "amount")}
Call = tuple[str, str, dict[str, Any], bytes | None]


def _orders(rows: int) -> bytes:
    random = np.random.default_rng(7)
    lines = {
        "customer": random.integers(rows // 8, size=rows),
        "date": np.datetime64("2024-01-01") + random.integers(365, size=rows),
        "amount": random.lognormal(3, 1, rows).round(2),
    }
    return pl.DataFrame(lines).write_csv().encode()


def _calls(covey: Server, rows: int) -> dict[str, Call]:
    table = body(rows, "x 8", "CSV")
    one, other = (send(covey, "POST", "/fit", {"k": k}, table).json()["model_id"] for k in (6, 7))
    orders = send(covey, "POST", "/datasets", {}, _orders(rows)).json()["dataset_id"]
    with_table = {
        "`/fit`, no options": ("/fit", {}),
        "`/fit`, `previous`": ("/fit", {"previous": one}),
        **{f"`/fit`, {name}": ("/fit", {"algorithm": name}) for name in (*_ALGORITHMS, "auto")},
        "`/predict`, CSV": ("/predict", {"model_id": one}),
        "`/select-k`": ("/select-k", {}),
        "`/select-eps`": ("/select-eps", {}),
        "`/update`": (f"/models/{one}/update", {}),
        "`/drift`": ("/drift", {"model_id": one}),
    }
    return {
        **{title: ("POST", *call, table) for title, call in with_table.items()},
        "`/compare`": ("POST", "/compare", {"model_ids": [one, other]}, None),
        "`/rfm`": ("POST", f"/datasets/{orders}/rfm", _RFM, None),
        **{f"`/{view}`": ("GET", f"/models/{one}/{view}", {}, None) for view in _VIEWS},
    }


def other_calls() -> Iterator[Row]:
    found: dict[str, Row] = {}
    with covey_server() as covey:
        for size, rows in _SIZES.items():
            for title, call in _calls(covey, rows).items():
                if rows < 10**6:
                    send(covey, *call)
                with Peak(covey.family()) as peak:
                    seconds = timed(partial(send, covey, *call), budget=0.3).seconds
                found.setdefault(title, {"call": title})[f"{size} x 8"] = duration(seconds)
                if rows == 10**6:
                    found[title]["peak MB"] = f"{peak.megabytes:,}"
    return iter(found.values())
