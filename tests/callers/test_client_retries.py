"""Failures on the way to a real server, and jobs that take a while."""

import asyncio
import io
import time

import covey_client
import httpx
import numpy as np
import pytest
from covey_client import AsyncClient, Client

from tests.support import CUSTOMERS, SHOPPERS

SLOW = {
    "table": np.random.default_rng(0).normal(size=(20_000, 20)),
    "algorithm": "gmm",
    "k": 30,
    "params": {"n_init": 100},
}


class Flaky(httpx.HTTPTransport):
    """Plays its faults, one for each request. A read error comes once the server has answered."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.requests = list(faults), []

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        if isinstance(fault, httpx.ReadError):
            super().handle_request(request).read()
        if fault:
            raise fault
        return super().handle_request(request)


def busy(status, retry_after):
    problem = {"code": "queue_full", "detail": "Later."}
    return httpx.Response(status, json=problem, headers={"Retry-After": retry_after})


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


def test_a_lost_answer_makes_no_second_model(client, url, pauses):
    before = len(client.list_models())
    flaky = Flaky(httpx.ConnectError("down"), httpx.ReadError("lost"), httpx.Response(502))
    with Client(url, transport=flaky) as retrying, CUSTOMERS.open("rb") as file:
        assert retrying.fit(file, k=2).n_rows == 400
    assert len({request.headers["idempotency-key"] for request in flaky.requests[:4]}) == 1
    assert len(client.list_models()) == before + 1


@pytest.mark.parametrize(("megabytes", "may_be_a_job"), [(2, False), (5, True)])
def test_only_a_long_predict_may_become_a_job(url, model, megabytes, may_be_a_job):
    header, _, rows = CUSTOMERS.read_bytes().partition(b"\n")
    copies, watched = (megabytes << 20) // len(rows), Flaky()
    with Client(url, transport=watched) as client:
        placed = client.predict(model, io.BytesIO(header + b"\n" + rows * copies))
    assert placed.labels == placed.labels[:400] * copies
    assert ("prefer" in watched.requests[0].headers) == may_be_a_job


def test_a_predict_has_no_key_and_heeds_retry_after(url, model, pauses):
    flaky = Flaky(busy(429, "7"), busy(503, "Thu, 01 Jan 1970 00:00:00 GMT"), httpx.ReadError(""))
    with Client(url, "key\n", transport=flaky) as client:
        assert len(client.predict(model, CUSTOMERS).labels) == 400
    assert [int(pause) for pause in pauses[:2]] == [7, 0]
    assert not {"idempotency-key", "prefer"} & flaky.requests[0].headers.keys()
    assert flaky.requests[0].headers["authorization"] == "Bearer key"


@pytest.mark.parametrize(
    ("faults", "error", "attempts"),
    [
        ([busy(503, "1")] * 9, covey_client.BusyError, 4),
        ([busy(429, "3600")], covey_client.BusyError, 1),
        ([busy(500, "1")], covey_client.ServerError, 1),
        ([busy(401, "1")], covey_client.AccessError, 1),
        ([httpx.ConnectError("down")] * 9, covey_client.UnreachableError, 4),
        ([httpx.ReadTimeout("")], covey_client.UnreachableError, 1),
    ],
)
def test_retries_end(url, pauses, faults, error, attempts):
    with Client(url, transport=(flaky := Flaky(*faults))) as client, pytest.raises(error):
        client.health()
    assert len(flaky.requests) == attempts


def test_a_rollback_that_may_have_happened_is_not_repeated(client, url):
    fitted = [client.fit(SHOPPERS, k=2, alias="once") for _ in range(3)]
    with (
        Client(url, transport=Flaky(httpx.ReadError("lost"))) as retrying,
        pytest.raises(covey_client.UnreachableError),
    ):
        retrying.rollback_alias("once")
    assert client.get_alias("once").model_id == fitted[1].model_id


def test_ctrl_c_cancels_a_call_that_became_a_job(client, url):
    def interrupt(share, stage):
        raise KeyboardInterrupt

    with Client(url, progress=interrupt) as impatient, pytest.raises(KeyboardInterrupt):
        impatient.fit(**SLOW)
    assert client.list_jobs(1)[0].status == "cancelled"


def test_a_timeout_leaves_the_job_and_a_cancelled_task_does_not(client, url, capsys):
    async def main():
        async with AsyncClient(url, progress=True) as covey:
            job = await covey.submit(covey.fit, **SLOW)
            with pytest.raises(covey_client.JobTimeoutError):
                await covey.wait(job, timeout=0.2)
            assert (await covey.get_job(job.job_id)).status in ("queued", "running")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(covey.wait(job), 0.1)
            return job

    with pytest.raises(covey_client.JobCancelledError):
        client.wait(asyncio.run(main()))
    drawn = capsys.readouterr().err
    assert drawn.startswith("\r[")
    assert drawn.endswith(" \r")
