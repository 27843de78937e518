import gzip
import io
import json
import re
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from service import serving
from service.settings import Settings
from tests.service.jobs import once
from tests.support import ROOT, SHOPPERS, eventually, npy, running_server, workbook

FULL, PREDICT = ({"authorization": f"Bearer {key}"} for key in ("full-secret", "predict-secret"))
ROW = {"model_id": "live", "data": SHOPPERS[:1]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded")


@pytest.fixture(scope="module")
def guarded(folder):
    variables = {
        "COVEY_API_KEYS": "other, full-secret",
        "COVEY_PREDICT_KEYS": "predict-secret,hasty",
        "COVEY_JOB_MEMORY_BYTES": str(1 << 30),
        "COVEY_MAX_BODY_BYTES": str(1 << 24),
        "COVEY_ACCESS_LOG": "true",
    }
    with (
        (folder / "log").open("w") as log,
        running_server(folder / "data", "--workers", 2, variables=variables, stderr=log) as server,
    ):
        server.client.post("/fit", json={"data": SHOPPERS, "k": 2, "alias": "live"}, headers=FULL)
        yield server.client


def test_every_call_needs_a_key_and_a_predict_key_only_predicts(guarded):
    paths = json.loads((ROOT / "openapi" / "openapi.json").read_text())["paths"]
    for path, calls in paths.items():
        address = re.sub(r"{\w+}", "x", path)
        is_probe = "health" in path or path == "/readyz"
        for method in calls:
            for headers in (
                {},
                {"authorization": "Bearer wrong"},
                {"authorization": "full-secret"},
            ):
                status = guarded.request(method, address, headers=headers).status_code
                assert (status == 401) != is_probe, (method, path)
            is_refused = guarded.request(method, address, headers=PREDICT).status_code == 403
            assert is_refused != (is_probe or path.startswith(("/predict", "/v2", "/jobs"))), path
    assert guarded.post("/predict", json=ROW, headers=PREDICT).json()["labels"] == [0]
    assert [guarded.get(path).status_code for path in ("/docs", "/openapi.json")] == [200, 200]


def test_a_predict_key_reaches_no_stored_rows_and_no_job_of_another(guarded):
    dataset = guarded.post("/datasets", json={"data": SHOPPERS}, headers=FULL).json()["dataset_id"]
    stored = {"model_id": "live", "dataset_id": dataset, "keep_columns": ["spend"]}
    assert guarded.post("/predict", json=stored, headers=PREDICT).status_code == 403
    theirs = guarded.post("/predict?async=true", json=stored, headers=FULL).headers["location"]
    own = guarded.post("/predict?async=true", json=stored, headers=PREDICT).json()["job_id"]
    for method, path in [("GET", ""), ("GET", "/result"), ("GET", "/events"), ("DELETE", "")]:
        assert guarded.request(method, theirs + path, headers=PREDICT).status_code == 404
    assert [job["job_id"] for job in guarded.get("/jobs", headers=PREDICT).json()["items"]] == [own]
    error = eventually(lambda: guarded.get(f"/jobs/{own}", headers=PREDICT).json()["error"])
    assert error["status"] == 403


def test_without_keys_it_binds_only_to_loopback(tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "_prepare_folder", lambda _: pytest.fail("It went on to start."))
    with pytest.raises(SystemExit, match="--allow-unauthenticated"):
        serving.serve(Settings(host="0.0.0.0", data_dir=tmp_path))


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"host": "rebound.example"}, "foreign_host"),
        ({"host": "localhost.example:8000"}, "foreign_host"),
        ({"origin": "https://other.example"}, "foreign_origin"),
        ({"origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"origin": "null"}, "foreign_origin"),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, "foreign_origin"),
    ],
    ids=str,
)
def test_a_page_on_another_site_cannot_reach_it(api, headers, code):
    for method, path in [("POST", "/fit"), ("POST", "/predict"), ("GET", "/models")]:
        answer = api.request(method, path, json={"data": SHOPPERS}, headers=headers)
        assert (answer.status_code, answer.json()["code"]) == (403, code)


def test_its_own_page_and_links_to_it_pass(api):
    own = {"origin": "http://localhost:9", "host": "localhost:9"}
    assert api.post("/fit", json={"data": SHOPPERS}, headers=own).status_code == 201
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert api.get("/docs", headers=link).status_code == 200


def far_cell():
    """A few kilobytes that stand for 17 billion cells."""
    source, file = zipfile.ZipFile(io.BytesIO(workbook({"a": [[1], [2]]}))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as book:
        for name in source.namelist():
            moved = source.read(name).replace(b'<row r="2"', b'<row r="1048576"')
            book.writestr(name, moved.replace(b'r="A2"', b'r="XFD1048576"'))
    return file.getvalue()


def endless_parquet():
    pl.select(a=pl.repeat(None, 100_000_001, dtype=pl.Boolean)).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "status", "code"),
    [
        (lambda: b"a\n" * (1 << 23) + b"1", 413, "too_large"),
        (lambda: gzip.compress(b"1\n" * (1 << 24), 1), 413, "too_large"),
        (lambda: b"1," * 20_000 + b"1\n", 413, "too_many_columns"),
        (lambda: npy(np.zeros((2, 20_001), np.int8)), 413, "too_many_columns"),
        (endless_parquet, 413, "too_many_rows"),
        (far_cell, 400, "invalid_workbook"),
        (lambda: b"[" * 100_000, 400, "invalid_json"),
    ],
    ids=["body", "gzip", "csv columns", "npy columns", "rows", "workbook", "nesting"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(guarded, make, status, code):
    content = make()
    for path in ("/fit", "/predict?model_id=live"):
        answer = guarded.post(path, content=content, headers=FULL)
        assert (answer.status_code, answer.json()["code"]) == (status, code)


def test_a_caller_past_the_rate_is_told_when_to_return_and_old_things_expire(tmp_path):
    ages = ["--dataset-ttl-seconds", 0.1, "--model-ttl-seconds", 0.1, "--job-ttl-seconds", 1]
    with running_server(tmp_path, "--rate-limit", 40, *ages) as (client, _):
        kept = client.post("/fit?alias=live", json={"data": SHOPPERS}).json()["model_id"]
        client.post("/fit", json={"data": SHOPPERS})
        job = client.post("/datasets?async=true", json={"data": SHOPPERS}).headers["location"]
        once(client, job, "succeeded")
        eventually(lambda: client.get(job).status_code == 404)
        eventually(lambda: [path.name for path in tmp_path.glob("artifacts/*")] == [kept])
        answers = (client.post("/predict", json=ROW) for _ in range(5000))
        refused = next(answer for answer in answers if not answer.is_success)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert client.get("/healthz").is_success


def test_metrics_sum_over_processes(guarded):
    fit = guarded.post("/fit", json={"data": SHOPPERS, "k": 2}, headers=FULL).json()

    def predict(times):
        body = {"model_id": fit["model_id"], "data": SHOPPERS * times}
        guarded.post("/predict", json=body, headers=FULL | {"connection": "close"})

    with ThreadPoolExecutor(4) as callers:
        list(callers.map(predict, [1] * 40 + [1000]))
    families = text_string_to_metric_families(guarded.get("/metrics", headers=FULL).text)
    samples = [sample for family in families for sample in family.samples]
    placed = {
        sample.labels["cluster"]: sample.value
        for sample in samples
        if sample.name == "covey_assignments_total" and sample.labels["model_id"] == fit["model_id"]
    }
    assert placed == {"0": 5 * 1040, "1": 3 * 1040}
    routes = {sample.labels["route"] for sample in samples if "route" in sample.labels}
    assert {"/fit", "/predict"} <= routes


def test_the_log_is_json_with_ids_and_without_keys_or_rows(guarded, folder):
    bad = {"model_id": "live", "data": [{"spend": "a-private-cell", "visits": 1}]}
    headers = FULL | {"x-request-id": "trace-1"}
    answer = guarded.post("/predict?keep_columns=a-private-name", json=bad, headers=headers)
    assert (answer.status_code, answer.headers["x-request-id"]) == (422, "trace-1")
    text = eventually(lambda: "trace-1" in (text := (folder / "log").read_text()) and text)
    assert not re.search("secret|private", text)
    line = json.loads(next(line for line in text.splitlines() if "trace-1" in line))
    assert line.items() >= {"message": "POST /predict", "status": 422}.items()


def test_the_data_is_private(guarded, folder):
    for path in [folder / "data", *(folder / "data").rglob("*")]:
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
