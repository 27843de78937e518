"""Two replicas on one PostgreSQL and one S3, and a Dask cluster behind them."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import polars as pl
import pytest

from tests.servers import running_dask, shared_storage
from tests.service.jobs import ENDLESS, SLOW, once, submit
from tests.support import SHOPPERS, eventually, groups, npy, running_server

SMALL, ROW = {"data": SHOPPERS, "k": 2}, {"data": SHOPPERS[:1]}
BLOCKS = ("--block-bytes", 1 << 19)


@pytest.fixture(scope="module")
def shared(postgres, s3):
    return shared_storage(postgres, s3)


@pytest.fixture(scope="module")
def replicas(shared, tmp_path_factory):
    """They start together on an empty database, so both come to migrate it."""
    with ExitStack() as stack, ThreadPoolExecutor() as starters:
        servers = [
            running_server(tmp_path_factory.mktemp("replica"), *BLOCKS, variables=shared)
            for _ in "ab"
        ]
        yield [server.client for server in starters.map(stack.enter_context, servers)]


def test_what_one_replica_does_holds_on_the_other_at_once(replicas):
    one, other = replicas
    keyed = {"json": SMALL | {"alias": "live"}, "headers": {"idempotency-key": "same"}}
    first = one.post("/fit", **keyed).json()["model_id"]
    assert other.post("/fit", **keyed).json()["model_id"] == first

    def predict(name):
        return other.post("/predict", json=ROW | {"model_id": name}).json()

    assert predict("live")["model_id"] == first
    one.patch("/models/live", json={"names": {"0": "Ours"}})
    assert predict("live")["names"] == ["Ours"]
    second = one.post("/fit", json=SMALL | {"alias": "live"}).json()["model_id"]
    assert (predict("live")["model_id"], predict(first)["labels"]) == (second, [0])
    one.delete(f"/models/{first}")
    assert predict(first)["code"] == "model_not_found"
    job = submit(one, ENDLESS)
    once(other, job, "running")
    other.delete(job)
    assert one.get(job).json()["status"] == "cancelled"


@pytest.mark.parametrize(
    ("part", "code"), [("postgres", "catalog_unavailable"), ("s3", "store_unavailable")]
)
def test_an_outage_is_503_and_loses_nothing(replicas, request, part, code):
    one, other = replicas
    model = one.post("/fit", json=SMALL).json()["model_id"]
    job = submit(one)
    with request.getfixturevalue(part).down():
        refusals = [
            one.post("/fit", json=SMALL),
            other.post("/predict", json=ROW | {"model_id": model}),
            one.get("/readyz"),
        ]
    assert {(answer.status_code, answer.json()["code"]) for answer in refusals} == {(503, code)}
    eventually(lambda: other.post("/predict", json=ROW | {"model_id": model}).is_success)
    once(other, job, "succeeded")
    assert one.get("/readyz").is_success


def test_another_replica_finishes_the_job_of_one_that_was_killed(postgres, s3, tmp_path):
    variables = shared_storage(postgres, s3)
    with running_server(tmp_path / "first", variables=variables) as (client, process):
        once(client, job := submit(client, SLOW | {"params.n_init": 40}), "running")
        process.kill()
    with running_server(tmp_path / "second", variables=variables) as (client, _):
        assert once(client, job, "succeeded")["attempts"] == 2


def test_dask_gives_the_local_answer_even_if_a_worker_dies(replicas, postgres, s3, tmp_path):
    content = npy(groups([100_000] * 4, columns=4, apart=3)[0])
    variables = shared_storage(postgres, s3)

    def labels(client, model):
        answer = client.get(
            f"/models/{model['model_id']}/assignments", headers={"accept": "application/parquet"}
        )
        return pl.read_parquet(io.BytesIO(answer.content))

    local = replicas[0].post("/fit?k=4", content=content).json()
    with (
        running_dask(variables, tmp_path) as dask,
        running_server(
            tmp_path / "data", *BLOCKS, "--dask-scheduler", dask.address, variables=variables
        ) as (client, _),
    ):
        dataset = client.post("/datasets", content=content).json()["dataset_id"]
        assert (
            client.post("/fit", json={"dataset_id": dataset, "ignore": "x9"}).json()["code"]
            == "unknown_column"
        )
        job = submit(client, {"dataset_id": dataset, "k": 4}, None)
        eventually(lambda: client.get(job).json()["progress"] > 0.1)
        dask.workers[0].process.kill()
        spread = once(client, job, "succeeded")["result"]
        assert (spread["clusters"], spread["metrics"]) == (local["clusters"], local["metrics"])
        assert labels(client, spread).equals(labels(replicas[0], local))
        dask.workers[1].process.kill()
        eventually(lambda: client.get("/readyz").status_code == 503)
        assert (
            client.post("/fit", json={"dataset_id": dataset}).json()["code"] == "dask_unavailable"
        )
        assert client.post("/fit", json=SMALL).is_success
