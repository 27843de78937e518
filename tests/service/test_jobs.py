import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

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
)
from tests.support import CUSTOMERS, SHOPPERS, eventually, running_server

SMALL = {"data": SHOPPERS, "k": 2}


@pytest.fixture(scope="module")
def folder(storage, tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def server(storage, folder):
    with running_server(
        folder, "--job-workers", 1, "--max-queued", 2, variables=storage
    ) as running:
        yield running


@pytest.fixture
def client(server):
    return server.client


def newest_model(client):
    return client.get("/models?limit=1").json()["items"]


def test_a_job_reports_progress_and_gives_what_a_waiting_call_does(client):
    job = submit(client)
    lines = client.get(f"{job}/events").text.splitlines()
    events = [json.loads(line.removeprefix("data: ")) for line in lines if line]
    shares = [event["progress"] for event in events]
    assert shares == sorted(shares)
    assert any(0 < share < 1 for share in shares)
    assert (events[-1]["status"], shares[-1]) == ("succeeded", 1)
    result = client.get(job).json()["result"]
    assert result == client.get(f"{job}/result").json()
    assert result["clusters"] == client.post("/fit", params=SLOW, content=CLOUD).json()["clusters"]
    assert client.delete(job).status_code == 204
    assert client.get(job).json()["code"] == "job_not_found"


def test_a_result_that_is_not_json_is_downloaded(client):
    options = {"model_id": client.post("/fit?k=3", content=CLOUD).json()["model_id"]}
    as_csv = {"headers": {"accept": "text/csv"}}
    done = once(client, submit(client, options, path="/predict", **as_csv), "succeeded")
    expected = client.post("/predict", params=options, content=CLOUD, **as_csv)
    assert done["result"] is None
    assert client.get(done["result_url"]).content == expected.content


def test_a_refused_job_holds_the_problem(client):
    answer = client.post("/fit", json=SMALL | {"k": 50}, headers={"prefer": "respond-async"})
    job = answer.headers["location"]
    assert once(client, job, "failed")["error"]["code"] == "k_too_large"
    assert client.get(f"{job}/result").status_code == 422


def test_a_caller_may_wait_a_while_before_taking_a_job(client):
    before = client.get("/jobs").json()
    quick = client.post("/fit", json=SMALL, headers={"prefer": "respond-async, wait=60"})
    assert (quick.status_code, client.get("/jobs").json()) == (201, before)
    slow = client.post(
        "/fit", params=ENDLESS, content=CLOUD, headers={"prefer": "respond-async, wait=1"}
    )
    assert slow.status_code == 202
    client.delete(slow.headers["location"])


def test_cancelling_ends_the_work_and_stores_nothing(server, client):
    before, job = newest_model(client), submit(client, ENDLESS)
    once(client, job, "running")
    worker = busy_worker(server.process)
    assert client.delete(job).status_code == 204
    eventually(lambda: is_gone(worker), 10)
    assert (client.get(job).json()["status"], newest_model(client)) == ("cancelled", before)


@pytest.mark.parametrize("headers", [[], ["prefer: respond-async, wait=99"]], ids=["plain", "job"])
def test_the_work_ends_when_its_caller_leaves(server, client, headers):
    lines = [f"POST /fit?{urlencode(ENDLESS)} HTTP/1.1", "host: localhost", *headers]
    with socket.create_connection((client.base_url.host, client.base_url.port)) as caller:
        caller.sendall(
            "\r\n".join([*lines, f"content-length: {len(CLOUD)}", "\r\n"]).encode() + CLOUD
        )
        worker = busy_worker(server.process)
    eventually(lambda: is_gone(worker), 10)


def test_a_job_outlives_its_worker_unless_it_kills_each_one(server, client):
    job = submit(client, SLOW | {"params.n_init": 30})
    busy_worker(server.process).kill()
    assert once(client, job, "succeeded")["attempts"] == 2
    job = submit(client, ENDLESS)
    for attempt in (1, 2, 3):
        once(client, job, "running", attempts=attempt)
        busy_worker(server.process).kill()
    error = once(client, job, "failed")["error"]
    assert (error["code"], "SIGKILL" in error["detail"]) == ("worker_crashed", True)


def test_small_calls_pass_large_work_and_a_full_queue_says_when_to_return(client):
    jobs = [submit(client, ENDLESS | {"ignore": "x0"}, CLOUD)]
    once(client, jobs[0], "running")
    assert client.post("/fit", json=SMALL).status_code == 201
    assert (
        client.post("/fit", json=SMALL, headers={"idempotency-key": "passing"}).status_code == 201
    )
    jobs.append(submit(client, ENDLESS))
    once(client, submit(client, {"k": 2}, CUSTOMERS.read_bytes()), "succeeded")
    jobs.append(submit(client, ENDLESS))
    refused = client.post("/fit?async=true", content=CLOUD)
    assert (refused.status_code, refused.json()["code"]) == (429, "queue_full")
    assert int(refused.headers["retry-after"]) > 0
    for job in reversed(jobs):
        client.delete(job)


def test_a_repeated_key_gets_the_first_result(client):
    def fit(k=3, key="once"):
        files = {"file": CUSTOMERS.read_bytes()}  # Each call draws another boundary.
        return client.post("/fit", files=files, data={"k": k}, headers={"idempotency-key": key})

    with ThreadPoolExecutor(4) as callers:
        answers = [*callers.map(lambda _: fit(), range(4)), fit()]
    assert {(answer.status_code, answer.text) for answer in answers} == {(201, answers[0].text)}
    assert newest_model(client)[0]["model_id"] == answers[0].json()["model_id"]
    assert fit(k=4).json()["code"] == "idempotency_key_reused"
    assert fit(key="other").json()["model_id"] != answers[0].json()["model_id"]


def test_deleting_a_model_removes_its_rows_from_every_job(client, folder, storage, request):
    before = stored_folders(folder, storage, request)
    fit = submit(client, {"k": 3}, CUSTOMERS.read_bytes())
    model = f"/models/{once(client, fit, 'succeeded')['result']['model_id']}"
    rows = client.get(f"{model}/assignments?async=true&keep_columns=avg_basket").headers["location"]
    assert len(once(client, rows, "succeeded")["result"]["columns"]["avg_basket"]) == 400
    client.delete(model)
    eventually(lambda: stored_folders(folder, storage, request) <= before)
    assert client.get(f"{rows}/result").json()["code"] == "result_deleted"
