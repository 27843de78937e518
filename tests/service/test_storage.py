import io
import pickle
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import joblib
import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.decoding import Upload
from service.errors import DamagedError
from service.operations.models import fit_model
from service.storage import formats
from service.storage.schema import metadata, models
from service.storage.store import Store
from tests.support import CUSTOMERS, SHOPPERS, fitted, running_server


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path, 1 << 20)
    store.database.migrate()
    yield store
    store.database.engine.dispose()


def test_a_model_outlives_a_killed_server_and_deleting_leaves_no_file(tmp_path):
    content = CUSTOMERS.read_bytes()
    with running_server(tmp_path) as (client, process):
        model = client.post("/fit?alias=live", content=content).json()
        before = client.post("/predict?model_id=live", content=content).json()
        process.kill()
    with running_server(tmp_path, "--max-body-bytes", "100000") as (client, _):
        assert client.get("/models/live").json() == model
        assert client.post("/predict?model_id=live", content=content).json() == before
        assert client.post("/fit", content=content * 20).json()["status"] == 413
        assert client.post("/fit", content=iter([content] * 20)).json()["status"] == 413
        next(tmp_path.glob("artifacts/*/assignments.parquet")).write_bytes(b"")
        assert client.get("/models/live/assignments").json()["code"] == "damaged_artifact"
        client.delete("/aliases/live")
        client.delete(f"/models/{model['model_id']}")
    assert not list((tmp_path / "artifacts").iterdir())


def test_once_an_alias_has_moved_no_worker_answers_from_the_old_model(tmp_path):
    with running_server(tmp_path, "--workers", "2") as (client, _):

        def used(_):
            body = {"model_id": "live", "data": SHOPPERS[:1]}
            return client.post("/predict", json=body, headers={"connection": "close"}).json()[
                "model_id"
            ]

        with ThreadPoolExecutor(4) as callers:
            for _ in range(4):
                newest = client.post(
                    "/fit", json={"data": SHOPPERS, "k": 2, "alias": "live"}
                ).json()
                assert set(callers.map(used, range(24))) == {newest["model_id"]}


def test_probes_answer_while_a_fit_runs(api):
    np.save(file := io.BytesIO(), np.random.default_rng(0).random((100_000, 8)))
    options = {"k": 30, "params.n_init": 8, "store_rows": False}
    fit = threading.Thread(
        target=httpx.post,
        args=[api.base_url.join("/fit")],
        kwargs={"content": file.getvalue(), "params": options, "timeout": 120},
    )
    fit.start()
    answers = []
    while fit.is_alive():
        answers.append(api.get("/healthz").elapsed.total_seconds())
    # Were the fit on the event loop, one probe would wait for nearly all of it.
    assert max(answers) < sum(answers) / 2


def test_a_save_that_fails_leaves_nothing(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as database:
        database.execute(
            "CREATE TRIGGER no BEFORE INSERT ON aliases BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    with pytest.raises(Exception, match="no"):
        fit_model(store, Upload(CUSTOMERS.read_bytes(), "", "k=3&alias=live", 1 << 20))
    assert store.catalog.page(models, 10, None) == ([], None)
    assert not list((tmp_path / "artifacts").iterdir())


def test_the_migrations_build_the_schema(store):
    with store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def stored_parts():
    return joblib.load(io.BytesIO(formats.dump_model(fitted(SHOPPERS, k=2).model)))


def test_a_model_file_is_joblib_of_builtins():
    assert {name: type(part) for name, part in stored_parts().items()} == {
        "format": int,
        "meta": str,
        "arrays": bytes,
    }


def test_a_model_file_cannot_name_code_or_come_from_a_newer_format():
    with pytest.raises(DamagedError, match="names the code"):
        formats.load_model(pickle.dumps(stored_parts() | {"meta": print}))
    with pytest.raises(DamagedError, match="newer"):
        formats.load_model(pickle.dumps(stored_parts() | {"format": 99}))


def test_every_array_of_a_model_is_checked_for_shape():
    parts = stored_parts()
    arrays = dict(np.load(io.BytesIO(parts["arrays"])))
    for name, array in arrays.items():
        np.savez(packed := io.BytesIO(), **arrays | {name: array[..., :-1]})
        with pytest.raises(DamagedError):
            formats.load_model(pickle.dumps(parts | {"arrays": packed.getvalue()}))
