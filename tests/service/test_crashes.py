import os
import random
import signal
import threading
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.service.jobs import (
    CLOUD,
    ENDLESS,
    SLOW,
    busy_worker,
    is_gone,
    once,
    stored_folders,
    submit,
    workers,
)
from tests.support import CUSTOMERS, eventually, running_server

KILLS = int(os.environ.get("KILLS", 2))


def keep_saving(url, path, saved, jobs):
    content = CUSTOMERS.read_bytes()
    with suppress(httpx.TransportError), httpx.Client(base_url=url, timeout=60) as client:
        while True:
            answer = client.post(path, content=content)
            if answer.status_code == 201:
                saved.add(next(iter(answer.json().values())))
            elif answer.status_code == 202:
                jobs.add(answer.headers["location"])
                time.sleep(0.2)


def listed(client, kind):
    found, cursor = set(), ""
    while cursor is not None:
        page = client.get(f"/{kind}s", params={"limit": 1000, "cursor": cursor}).json()
        found, cursor = found | {item[f"{kind}_id"] for item in page["items"]}, page["next"]
    return found


def test_kills_at_random_moments_lose_nothing_and_leave_nothing(tmp_path, storage, request):
    """`KILLS=200` makes it the long form."""
    chance, saved, jobs = random.Random(0), set(), set()
    for _ in range(KILLS):
        with running_server(tmp_path, variables=storage) as (client, process):
            family = psutil.Process(process.pid).children(recursive=True)
            callers = [
                threading.Thread(target=keep_saving, args=[client.base_url, path, saved, jobs])
                for path in ("/fit?k=3", "/datasets", "/fit?k=2&async=true")
            ]
            count = len(saved)
            for caller in callers:
                caller.start()
            eventually(lambda count=count: len(saved) > count)
            time.sleep(chance.uniform(0, 0.4))
            process.kill()
            for caller in callers:
                caller.join()
            eventually(lambda family=family: all(map(is_gone, family)))
    with running_server(tmp_path, variables=storage) as (client, _):
        results = [once(client, job, "succeeded")["result"]["model_id"] for job in jobs]
        for job in listed(client, "job"):
            once(client, f"/jobs/{job}", "succeeded")
        models, datasets = listed(client, "model"), listed(client, "dataset")
        assert saved | set(results) <= models | datasets
        in_two = sum(client.get(f"/models/{model}").json()["k"] == 2 for model in models)
        assert in_two == len(listed(client, "job")), "each job stores one model"
        for model in models:
            rows = client.get(f"/models/{model}/assignments?keep_columns=avg_basket").json()
            assert len(rows["labels"]) == 400
        for dataset in datasets:
            answer = client.post("/predict", json={"model_id": min(models), "dataset_id": dataset})
            assert len(answer.json()["labels"]) == 400
        for job in listed(client, "job"):
            client.delete(f"/jobs/{job}")
        eventually(lambda: stored_folders(tmp_path, storage, request) == models | datasets)


def test_sigterm_lets_work_finish_and_hands_back_what_cannot(tmp_path):
    with running_server(tmp_path, start_new_session=True) as (client, process):
        short = submit(client, SLOW | {"params.n_init": 30})
        once(client, short, "running")
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()
    with running_server(tmp_path, "--drain-seconds", 0) as (client, process):
        assert client.get(short).json().items() >= {"status": "succeeded", "attempts": 1}.items()
        long = submit(client, ENDLESS)
        worker = busy_worker(process)
    eventually(lambda: is_gone(worker))
    with running_server(tmp_path, "--job-seconds", 1) as (client, _):
        assert once(client, long, "failed", attempts=2)["error"]["code"] == "time_limit"


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs prlimit")
def test_a_write_that_the_disk_refuses_is_507_and_harms_nothing(tmp_path):
    with running_server(tmp_path) as (client, process):
        kept = client.post("/fit?k=3", content=CUSTOMERS.read_bytes()).json()["model_id"]
        eventually(lambda: len(workers(process)) == 3)
        for full in (workers(process), [psutil.Process(process.pid)]):
            for member in full:
                member.rlimit(psutil.RLIMIT_FSIZE, (1 << 20, psutil.RLIM_INFINITY))
            for path in ("/fit?k=3", "/datasets"):
                answer = client.post(path, content=CLOUD)
                assert (answer.status_code, answer.json()["code"]) == (507, "disk_full")
        assert [path.name for path in (tmp_path / "artifacts").iterdir()] == [kept]
        assert client.get(f"/models/{kept}/assignments").status_code == 200
        assert client.delete(f"/models/{kept}").status_code == 204


def test_callers_are_told_when_no_worker_can_start(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\ndel os.nice")
    variables = {"PYTHONPATH": str(tmp_path)}
    with running_server(tmp_path / "data", variables=variables, probe="/healthz") as (client, _):
        refusal = client.post("/fit", content=CUSTOMERS.read_bytes())
        assert (refusal.status_code, refusal.json()["code"]) == (503, "workers_unavailable")
        assert client.get("/readyz").json()["code"] == "workers_unavailable"
