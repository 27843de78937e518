"""The other calls on each kind of table: Covey's time, the plain way's, and their ratio."""

from collections.abc import Iterator
from functools import partial
from typing import Any, get_args

import httpx
import numpy as np
import polars as pl

from benchmarks.measure import SIZES, Row, count
from benchmarks.servers import Server, covey_server, plain_server
from benchmarks.timing import Cost, cost
from benchmarks.whole import WITH_K, body, send
from core.charts.kinds import Kind

_ALGORITHMS = ("kmedoids", "agglomerative", "dbscan", "hdbscan", "dbscan_kmeans")
_PLOTS = [kind for kind in get_args(Kind) if kind != "map"]
_ROW_VIEWS = ("assignments", "profile", "outliers", "projection")
_VIEWS = (*_ROW_VIEWS, *(f"plots/{kind}" for kind in _PLOTS), "report")
_TABLES = (*((rows, "x 8") for rows in SIZES), (20_000, "mixed"), (5000, "text"))
_MORE_TABLES = ((200, "mixed"), (200, "text"), (10**6, "mixed"), (10**6, "text"))
_PLAIN_SECONDS, _OWN_SECONDS = 20, 120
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
    places, placed = table.replace(b"aa,bb,", b"lat,lon,", 1), one
    if places != table:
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
        **{f"`/fit`, {name}, k=10": ("/fit", {"algorithm": name, "k": 10}) for name in WITH_K},
        "`/datasets`": ("/datasets", {}),
        "`/predict`, CSV": ("/predict", {"model_id": one}),
        "`/select-k`": ("/select-k", {}),
        "`/select-eps`": ("/select-eps", {}),
        "`/update`": (f"/models/{one}/update", {}),
        "`/drift`": ("/drift", {"model_id": one}),
    }
    return {
        **{title: ("POST", *call, table) for title, call in with_table.items()},
        "`/evaluate`": ("POST", "/evaluate", {"model_id": one}, None),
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


def _costs(covey: Server, plain: Server, title: str, rows: int, *calls: Call) -> tuple[Cost, Cost]:
    """The plain way gets at least twice Covey's time, or the same where Covey is cut off."""
    our_call, compiles = partial(send, covey, *calls[0]), "umap" in title
    if rows < 10**6 or compiles:
        our_call()
    ours = cost(covey, our_call, _OWN_SECONDS)
    method, path, options, content = calls[1]
    if "dbscan" in title and ours.answer:
        options = options | _density(ours.answer)
    their_call = partial(send, plain, method, path, options, content)
    if rows <= 200 or compiles:
        their_call()
    limit = max(_PLAIN_SECONDS, 2 * ours.seconds) if ours.answer else _OWN_SECONDS
    return ours, cost(plain, their_call, limit)


def other_calls(tables: tuple[tuple[int, str], ...] = _TABLES) -> Iterator[Row]:
    most = max(rows for rows, _ in tables)
    with covey_server() as covey, plain_server("plain_others") as plain:
        calls = {one: (_calls(covey, *one), _calls(plain, *one, True)) for one in tables}
        for title in calls[tables[0]][0]:
            row, peaks = {"call": title}, {}
            for (rows, kind), both in calls.items():
                cell = peak = ""
                if not any(name in title for name in _NOT_FOR.get(kind, ())):
                    ours, theirs = _costs(covey, plain, title, rows, *(own[title] for own in both))
                    cell = ours.beside(theirs)
                    # A worker that is cut off takes the record of its peak with it.
                    peak = f"{ours.memory} / {theirs.memory}" if ours.answer else ""
                row[f"{count(rows)} {kind}"] = cell
                if rows == most:
                    peaks[f"peak MB, {count(rows)} {kind}"] = peak
            if any(map(row.get, row.keys() - {"call"})):
                yield row | peaks


def on_more_tables() -> Iterator[Row]:
    return other_calls(_MORE_TABLES)
