import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import SHOPPERS, running_server


@pytest.fixture(scope="module")
def client(storage, tmp_path_factory):
    with running_server(
        tmp_path_factory.mktemp("data"), "--workers", 2, variables=storage
    ) as server:
        yield server.client


@pytest.fixture(scope="module")
def ids(client):
    return [client.post("/fit", json={"data": SHOPPERS, "k": 2}).json()["model_id"] for _ in "abc"]


def predicted(client, name):
    body = {"model_id": name, "data": SHOPPERS[:1]}
    return client.post("/predict", json=body, headers={"connection": "close"}).json()


def point(client, name, model_id, **headers):
    return client.put(f"/aliases/{name}", json={"model_id": model_id}, headers=headers)


def test_a_switch_under_load_drops_nothing_and_leaves_no_worker_behind(client, ids):
    point(client, "live", ids[2])
    ended = threading.Event()

    def load():
        while not ended.is_set():
            assert predicted(client, "live")["model_id"] in ids

    with ThreadPoolExecutor(6) as callers:
        loads = [callers.submit(load) for _ in range(2)]
        try:
            for model_id in ids:
                point(client, "live", model_id)
                answers = callers.map(lambda _: predicted(client, "live"), range(16))
                assert {answer["model_id"] for answer in answers} == {model_id}
        finally:
            ended.set()
    assert [load.exception() for load in loads] == [None, None]


def test_of_two_moves_from_one_state_only_one_succeeds(client, ids):
    tag = point(client, "guarded", ids[0], **{"if-none-match": "*"}).headers["etag"]
    assert point(client, "guarded", ids[1], **{"if-none-match": "*"}).status_code == 412
    with ThreadPoolExecutor(2) as callers:
        moves = callers.map(lambda to: point(client, "guarded", to, **{"if-match": tag}), ids[1:])
        assert sorted(move.status_code for move in moves) == [200, 412]
    assert client.delete("/aliases/guarded", headers={"if-match": tag}).status_code == 412
    assert point(client, "absent", ids[0], **{"if-match": "*"}).status_code == 412


def test_each_rollback_goes_one_further_back(client, ids):
    for model_id in [*ids, ids[2]]:
        point(client, "tried", model_id)
    for expected in (ids[1], ids[0]):
        assert client.post("/aliases/tried/rollback").json()["model_id"] == expected
        assert predicted(client, "tried")["model_id"] == expected
    assert client.post("/aliases/tried/rollback").json()["code"] == "no_earlier_model"
    first = client.get("/aliases/tried/history?limit=3").json()
    rest = client.get("/aliases/tried/history", params={"cursor": first["next"]}).json()
    assert [move["model_id"] for move in first["items"] + rest["items"]] == [*ids, ids[1], ids[0]]


def test_a_rollback_to_a_deleted_model_is_refused(client, ids):
    gone = client.post("/fit?alias=brief", json={"data": SHOPPERS}).json()["model_id"]
    point(client, "brief", ids[0])
    client.delete(f"/models/{gone}")
    assert gone in client.post("/aliases/brief/rollback").json()["detail"]
    assert client.get("/aliases/%00").status_code == 404


def test_new_names_reach_every_worker_and_can_be_undone(client, ids):
    def rename(**names):
        return client.patch(
            f"/models/{ids[0]}", json={"names": {n[1:]: v for n, v in names.items()}}
        )

    fitted = predicted(client, ids[0])["names"]
    assert rename(_0=" 常客 ", _1="Big").json()["clusters"][0]["name"] == "常客"
    assert {predicted(client, ids[0])["names"][0] for _ in range(8)} == {"常客"}
    assert client.get(f"/models/{ids[0]}/assignments").json()["names"][-1] == "Big"
    refusals = [rename(_1="常客"), rename(_7="x"), rename(_0=""), rename(_0="a\nb")]
    assert [answer.json()["code"] for answer in refusals] == [
        "duplicate_name",
        "unknown_cluster",
        "invalid_option",
        "invalid_option",
    ]
    rename(_0=None)
    assert predicted(client, ids[0])["names"] == fitted
