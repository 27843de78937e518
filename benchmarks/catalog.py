"""The calls that touch no rows, with a hundred small models stored."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.measure import Row, duration, times
from benchmarks.servers import Peak, Server, covey_server, plain_server
from benchmarks.whole import body, send

_STORED, _RUNS, _POLL_SECONDS = 100, 50, 0.005
_KINDS = ("models", "datasets", "aliases", "jobs")


def _calls(server: Server, job_path: str) -> dict[str, Callable[[], Any]]:
    table, call = body(200, "x 8", "CSV"), partial(send, server)
    models = [call("POST", "/fit", {"k": 6}, table).json()["model_id"] for _ in range(_STORED)]
    datasets = [call("POST", "/datasets", {}, table).json()["dataset_id"] for _ in range(_STORED)]
    one, turns = f"/models/{models[0]}", itertools.cycle(models[:2])
    exported, counter = call("GET", f"{one}/export", {}).content, itertools.count()

    def fit_as_job() -> str:
        job = call("POST", job_path, {"k": 6, "async": "true"}, table).json()["job_id"]
        while call("GET", f"/jobs/{job}", {}).json()["status"] != "succeeded":
            time.sleep(_POLL_SECONDS)
        return job

    def get(path: str) -> Callable[[], Any]:
        return partial(call, "GET", path, {})

    jobs, names = [fit_as_job() for _ in range(_STORED)], [f"name{n}" for n in range(_STORED)]
    for name in names:
        call("PUT", f"/aliases/{name}", {"model_id": models[0]})
    call("PUT", "/aliases/live", {"model_id": models[1]})
    return {
        "`/healthz`, the least that a call costs": get("/healthz"),
        "`/readyz`": get("/readyz"),
        "`/metrics`": get("/metrics"),
        **{f"list 100 {kind}": get(f"/{kind}") for kind in _KINDS},
        "get a model": get(one),
        "get a model's `/v2` metadata": get(f"/v2{one}"),
        "get a dataset": get(f"/datasets/{datasets[0]}"),
        "get an alias": get("/aliases/live"),
        "get a job": get(f"/jobs/{jobs[0]}"),
        "get a job's result": get(f"/jobs/{jobs[0]}/result"),
        "get an ended job's events": get(f"/jobs/{jobs[0]}/events"),
        "rename a cluster": lambda: call(
            "PATCH", one, {}, b'{"names": {"0": "Name %d"}}' % next(counter)
        ),
        "move an alias": lambda: call("PUT", "/aliases/live", {"model_id": next(turns)}),
        "list its 51 moves": get("/aliases/live/history"),
        "roll it back": partial(call, "POST", "/aliases/live/rollback", {}),
        **{
            f"export, {form}": partial(call, "GET", f"{one}/export", {"format": form})
            for form in ("covey", "sql", "onnx")
        },
        "import": partial(call, "POST", "/models/import", {}, exported),
        "fit as a job, and poll": fit_as_job,
        "delete a model": lambda: call("DELETE", f"/models/{models.pop()}", {}),
        "delete a dataset": lambda: call("DELETE", f"/datasets/{datasets.pop()}", {}),
        "delete an alias": lambda: call("DELETE", f"/aliases/{names.pop()}", {}),
        "delete a job": lambda: call("DELETE", f"/jobs/{jobs.pop()}", {}),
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
            with Peak(covey.family()) as our_peak, Peak(plain.family()) as their_peak:
                ours, theirs = (_median_seconds(own[title]) for own in (our_calls, their_calls))
            yield {
                "call": title,
                "Covey": duration(ours),
                "plain way": duration(theirs),
                "faster": times(theirs / ours),
                "peak MB": f"{our_peak.megabytes} / {their_peak.megabytes}",
            }
