"""Whole HTTP calls, beside the same call to FastAPI, pandas and scikit-learn."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl

from benchmarks.measure import SIZES, Row, blobs, count, duration, timed, times
from benchmarks.servers import Server, covey_server, plain_server
from benchmarks.timing import cost


def _frame(points: np.ndarray) -> pl.DataFrame:
    names = [
        f"{'abcdefghijklmnop'[at % 16] * 2}{'' if at < 16 else at}" for at in range(points.shape[1])
    ]
    return pl.DataFrame(points.astype(np.float64).round(5), names)


def numeric(rows: int, columns: int = 16, groups: int = 10) -> pl.DataFrame:
    return _frame(blobs(rows, columns, groups, 4, seed=7))


def mixed(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(7)
    levels = {"plan": ["basic", "plus", "pro"], "region": list("NESW"), "channel": ["web", "shop"]}
    return numeric(rows, 6).with_columns(
        pl.Series(name, random.choice(own, rows)) for name, own in levels.items()
    )


def text(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(7)
    words = np.array(["".join(random.choice(list("aeioubcdfgklmnprst"), 6)) for _ in range(3000)])
    picks = (random.zipf(1.3, (rows, 12)) + 300 * random.integers(10, size=(rows, 1))) % 3000
    return pl.DataFrame({"text": [" ".join(row) for row in words[picks]]})


TABLES: dict[str, Callable[[int], pl.DataFrame]] = {
    "x 16": numeric,
    "x 8": partial(numeric, columns=8, groups=6),
    "x 3": partial(numeric, columns=3, groups=6),
    "x 1000": partial(numeric, columns=1000),
    "mixed": mixed,
    "text": text,
    "x 8 skewed": lambda rows: _frame(np.exp(1.5 * blobs(rows, 8, 6, 4, seed=7))),
    "x 8 duplicated": lambda rows: numeric(300, 8).sample(rows, with_replacement=True, seed=7),
    "x 8 uniform": lambda rows: _frame(np.random.default_rng(7).random((rows, 8))),
}


class Case(NamedTuple):
    call: str
    rows: int
    table: str
    form: str = "CSV"
    options: dict[str, Any] = {"k": 10}

    @property
    def title(self) -> str:
        options = [
            f"{name}={value}" for name, value in self.options.items() if (name, value) != ("k", 10)
        ]
        return ", ".join(
            [
                f"`/{self.call}` {count(self.rows)} {self.table}",
                *[self.form] * (self.call not in _STORED),
                *options,
            ]
        )


_STORED = ("evaluate", "profile", "assignments")
_PLAIN_SECONDS = 60
WITH_K = ("minibatch_kmeans", "bisecting_kmeans", "gmm")
CASES = [
    Case("fit", 200, "x 3", options={"k": 4}),
    *(Case("fit", rows, "x 16") for rows in SIZES),
    Case("fit", 10**6, "x 16", "Parquet"),
    Case("fit", 20_000, "x 16", "JSON"),
    *(Case("fit", rows, "mixed") for rows in SIZES),
    *(Case("fit", rows, "text") for rows in SIZES),
    *(Case("fit", 200_000, f"x 8 {kind}") for kind in ("skewed", "duplicated", "uniform")),
    Case("fit", 5000, "x 1000"),
    Case("fit", 20_000, "x 8", options={"k": 1000}),
    *(Case("fit", 200_000, "x 8", options={"k": 10, "algorithm": name}) for name in WITH_K),
    Case("fit", 10_000, "x 8", options={"k": 10, "algorithm": "agglomerative"}),
    *(Case("fit", 20_000, "x 3", options={"algorithm": name}) for name in ("dbscan", "hdbscan")),
    *(Case("select-k", rows, "x 8", options={"k_max": 10}) for rows in (200, 20_000)),
    Case("predict", 200, "mixed", "JSON"),
    Case("predict", 100_000, "x 16", "JSON"),
    *(Case("predict", rows, "text") for rows in (20_000, 10**6)),
    *(Case("predict", 10**6, "x 16", form) for form in ("CSV", "Parquet")),
    *(Case("v2", rows, "x 16", "tensor") for rows in SIZES),
    *(
        Case(call, *table)
        for call in ("datasets", *_STORED)
        for table in ((200, "x 16"), (10**6, "x 16"), (20_000, "text"))
    ),
]


def tensor(points: np.ndarray) -> dict[str, Any]:
    return {"name": "x", "shape": points.shape, "datatype": "FP64", "data": points.ravel().tolist()}


@cache
def body(rows: int, table: str, form: str) -> bytes:
    frame, file = TABLES[table](rows), io.BytesIO()
    if form == "JSON":
        return orjson.dumps({"data": frame.to_dicts()})
    if form == "tensor":
        outputs = [{"name": "labels"}, {"name": "distances"}]
        return orjson.dumps({"inputs": [tensor(frame.to_numpy())], "outputs": outputs})
    (frame.write_csv if form == "CSV" else frame.write_parquet)(file)
    return file.getvalue()


def send(
    client: Server, method: str, path: str, options: dict[str, Any], content: bytes | None = None
) -> Any:
    chunks = content and (content[at : at + (1 << 20)] for at in range(0, len(content), 1 << 20))
    headers = {"content-length": str(len(content))} if content else {}
    return client.request(
        method, path, params=options, content=chunks, headers=headers
    ).raise_for_status()


@cache
def _model(client: Server, rows: int, table: str) -> str:
    return str(send(client, "POST", "/fit", {"k": 10}, body(rows, table, "CSV")).json()["model_id"])


def _call(client: Server, case: Case) -> Callable[[], Any]:
    call, rows, table, form, options = case
    if call in _STORED:
        model = _model(client, rows, table)
        if call == "evaluate":
            return partial(send, client, "POST", "/evaluate", {"model_id": model})
        return partial(send, client, "GET", f"/models/{model}/{call}", {})
    if call == "v2":
        path = f"/v2/models/{_model(client, min(rows, 20_000), table)}/infer"
        return partial(send, client, "POST", path, {}, body(rows, table, form))
    if call in ("predict", "datasets"):
        options = (
            {"model_id": _model(client, min(rows, 20_000), table)} if call == "predict" else {}
        )
    elif options.get("algorithm") == "dbscan":
        options = options | {"params.eps": 0.5, "params.min_samples": 5}
    return partial(send, client, "POST", f"/{call}", options, body(rows, table, form))


def whole_calls() -> Iterator[Row]:
    with covey_server() as covey, plain_server() as plain:
        for case in CASES:
            our_call, their_call = _call(covey, case), _call(plain, case)
            our_call()
            ours = cost(covey, our_call)
            if case.rows <= 200:
                their_call()
            theirs = cost(plain, their_call, _PLAIN_SECONDS)
            yield {
                "call": case.title,
                "Covey": ours.time,
                "plain way": theirs.time,
                "faster": theirs.ratio_to(ours),
                "peak MB": f"{ours.memory} / {theirs.memory}",
            }


def growth() -> Iterator[Row]:
    """Ten times the rows, and a fit that must choose k."""
    calls = {
        "`/fit`, k=10": ("/fit", {"k": 10}),
        "`/fit`, no options": ("/fit", {}),
        "`/datasets`": ("/datasets", {}),
    }
    with covey_server() as covey:
        calls["`/predict`"] = ("/predict", {"model_id": _model(covey, 20_000, "x 16")})
        for title, (path, options) in calls.items():
            small, large = (
                timed(
                    partial(send, covey, "POST", path, options, body(rows, "x 16", "CSV"))
                ).seconds
                for rows in (100_000, 10**6)
            )
            yield {
                "call": title,
                "100k x 16": duration(small),
                "1M x 16": duration(large),
                "ratio": times(large / small),
            }


def start() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as kernels:
        for kind in ("first", "later", "later"):
            with covey_server(NUMBA_CACHE_DIR=kernels) as covey:
                yield {"start": kind, "to ready": duration(covey.seconds_to_ready)}
