"""The other calls on five tables. A cell has Covey's time, the plain way's, and the ratio."""

from collections.abc import Iterator
from functools import partial
from typing import Any, get_args

import httpx
import numpy as np
import polars as pl

from benchmarks.measure import SIZES, Row, count
from benchmarks.servers import Server, covey_server, plain_server
from benchmarks.timing import cost
from benchmarks.whole import body, send
from core.charts.kinds import Kind

_ALGORITHMS = ("kmedoids", "agglomerative", "dbscan", "hdbscan", "dbscan_kmeans")
_PLOTS = [kind for kind in get_args(Kind) if kind != "map"]
_VIEWS = ("outliers", "projection", *(f"plots/{kind}" for kind in _PLOTS), "report")
_TABLES = (*((rows, "x 8") for rows in SIZES), (20_000, "mixed"), (5000, "text"))
_NOT_FOR = {"mixed": ("rfm",), "text": ("rfm", "distribution", "plots/map")}
_RFM = {name: name for name in ("customer", "date", "amount")}
_DENSITY_PARAMS = ("eps", "min_samples", "min_cluster_size")
Call = tuple[str, str, dict[str, Any], bytes | None]


def _orders(rows: int) -> bytes:
    random = np.random.default_rng(7)
    lines = {
        "customer": random.integers(rows // 8, size=rows),
        "date": np.datetime64("2024-01-01") + random.integers(365, size=rows),
        "amount": random.lognormal(3, 1, rows).round(2),
    }
    return pl.DataFrame(lines).write_csv().encode()


def _calls(server: Server, rows: int, kind: str, is_plain: bool = False) -> dict[str, Call]:
    table = body(rows, kind, "CSV")
    one, other = (send(server, "POST", "/fit", {"k": k}, table).json()["model_id"] for k in (6, 7))
    places = table.replace(b"aa,bb,", b"lat,lon,", 1)
    placed = send(server, "POST", "/fit", {"k": 6}, places).json()["model_id"]
    orders = send(server, "POST", "/datasets", {}, _orders(rows)).json()["dataset_id"]
    with_table = {
        "`/fit`, no options": ("/fit", {}),
        "`/fit`, `previous`": ("/fit", {"previous": one}),
        **{f"`/fit`, {name}": ("/fit", {"algorithm": name}) for name in (*_ALGORITHMS, "auto")},
        "`/fit`, subspace_kmeans, beside plain k-means": (
            "/fit",
            {"algorithm": "kmeans" if is_plain else "subspace_kmeans"},
        ),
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
        "`/plots/map`": ("GET", f"/models/{placed}/plots/map", {}, None),
        "`/projection`, umap": ("GET", f"/models/{one}/projection", {"method": "umap"}, None),
    }


def _density(fit: httpx.Response) -> dict[str, float]:
    """The plain way is given the `eps` and sizes that Covey chose, and pays nothing for them."""
    chosen = fit.json()["config"]["params"]
    return {f"params.{name}": chosen[name] for name in _DENSITY_PARAMS if name in chosen}


def other_calls(tables: tuple[tuple[int, str], ...] = _TABLES, limit: float = 20) -> Iterator[Row]:
    """The plain way is cut off after `limit` seconds, or twice Covey's time if that is longer."""
    with covey_server() as covey, plain_server("plain_others") as plain:
        calls = {one: (_calls(covey, *one), _calls(plain, *one, True)) for one in tables}
        for title in calls[tables[0]][0]:
            row, peaks, compiles = {"call": title}, {}, "umap" in title
            for (rows, kind), (our_calls, their_calls) in calls.items():
                heading = f"{count(rows)} {kind}"
                if any(name in title for name in _NOT_FOR.get(kind, ())):
                    row[heading] = ""
                    continue
                our_call = partial(send, covey, *our_calls[title])
                if rows < 10**6 or compiles:
                    our_call()
                ours = cost(covey, our_call)
                method, path, options, content = their_calls[title]
                if "dbscan" in title:
                    options = options | _density(ours.answer)
                their_call = partial(send, plain, method, path, options, content)
                if rows <= 200 or compiles:
                    their_call()
                theirs = cost(plain, their_call, max(limit, 2 * ours.seconds))
                row[heading], peaks[rows] = ours.beside(theirs), f"{ours.memory} / {theirs.memory}"
            yield row | {"peak MB, most rows": peaks.get(max(rows for rows, _ in tables), "")}
