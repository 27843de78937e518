"""The calls that touch no rows, with a hundred small models stored."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.measure import Row, duration, times
from benchmarks.servers import Server, covey_server, plain_server
from benchmarks.whole import body, send

_STORED, _RUNS, _POLL_SECONDS = 100, 50, 0.005


def _calls(server: Server, job_path: str) -> dict[str, Callable[[], Any]]:
    table, call = body(200, "x 8", "CSV"), partial(send, server)
    models = [call("POST", "/fit", {"k": 6}, table).json()["model_id"] for _ in range(_STORED)]
    datasets = [call("POST", "/datasets", {}, table).json()["dataset_id"] for _ in range(_STORED)]
    one, turns = f"/models/{models[0]}", itertools.cycle(models[:2])
    exported, counter = call("GET", f"{one}/export", {}).content, itertools.count()

    def fit_as_job() -> None:
        job = call("POST", job_path, {"k": 6, "async": "true"}, table).json()["job_id"]
        while call("GET", f"/jobs/{job}", {}).json()["status"] != "succeeded":
            time.sleep(_POLL_SECONDS)

    return {
        "`/healthz`, the least that a call costs": partial(call, "GET", "/healthz", {}),
        "list 100 models": partial(call, "GET", "/models", {}),
        "list 100 datasets": partial(call, "GET", "/datasets", {}),
        "get a model": partial(call, "GET", one, {}),
        "rename a cluster": lambda: call(
            "PATCH", one, {}, b'{"names": {"0": "Name %d"}}' % next(counter)
        ),
        "move an alias": lambda: call("PUT", "/aliases/live", {"model_id": next(turns)}),
        "get an alias": partial(call, "GET", "/aliases/live", {}),
        **{
            f"export, {form}": partial(call, "GET", f"{one}/export", {"format": form})
            for form in ("covey", "sql", "onnx")
        },
        "import": partial(call, "POST", "/models/import", {}, exported),
        "fit as a job, and poll": fit_as_job,
        "delete a model": lambda: call("DELETE", f"/models/{models.pop()}", {}),
        "delete a dataset": lambda: call("DELETE", f"/datasets/{datasets.pop()}", {}),
    }


def _median_seconds(call: Callable[[], Any]) -> float:
    """Of a fixed number of runs, since each deletion uses something up."""
    marks = [time.perf_counter()]
    for _ in range(_RUNS):
        call()
        marks.append(time.perf_counter())
    return statistics.median(after - before for before, after in itertools.pairwise(marks))


def catalog_calls() -> Iterator[Row]:
    with covey_server() as covey, plain_server("plain_others") as plain:
        our_calls, their_calls = _calls(covey, "/fit"), _calls(plain, "/jobs")
        for title in our_calls:
            ours, theirs = _median_seconds(our_calls[title]), _median_seconds(their_calls[title])
            yield {
                "call": title,
                "Covey": duration(ours),
                "plain way": duration(theirs),
                "faster": times(theirs / ours),
            }
