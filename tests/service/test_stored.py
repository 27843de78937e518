"""A data folder as each format wrote it."""

import json
import shutil

import pytest

from tests.support import ROOT, running_server


@pytest.mark.parametrize(
    "stored", sorted(ROOT.glob("tests/stored/format-*")), ids=lambda path: path.name
)
def test_it_opens_whole_and_predicts_as_it_did(stored, tmp_path):
    with running_server(shutil.copytree(stored / "data", tmp_path / "data")) as (client, _):
        (dataset,) = client.get("/datasets").json()["items"]
        for alias, expected in json.loads((stored / "expected.json").read_text()).items():
            found = client.post(
                "/predict", json={"model_id": alias, "dataset_id": dataset["dataset_id"]}
            ).json()
            assert expected == {
                "labels": "".join(str(label) if label >= 0 else "-" for label in found["labels"]),
                "first_name": found["names"][0],
                "distance": pytest.approx(sum(filter(None, found["distances"])), abs=1e-4),
            }, alias
        for model in client.get("/models").json()["items"]:
            path = f"/models/{model['model_id']}"
            assert client.get(f"{path}/profile").json()["n_rows"] == model["n_rows"]
            if model["rows_stored"]:
                rows = client.get(f"{path}/assignments?keep_columns=spend").json()
                assert len(rows["labels"]) == len(rows["columns"]["spend"]) == model["n_rows"]
        assert client.post("/aliases/live/rollback").is_success
