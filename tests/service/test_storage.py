import io
import os
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from core.errors import UnavailableError
from core.tables.table import table_of
from service.decoding import Upload
from service.errors import DamagedError
from service.operations.fitting import fit_model
from service.settings import Settings
from service.storage import formats, frames, loaded
from service.storage.jobs import SupersededError
from service.storage.schema import REVISION, metadata, models, unlisted
from service.storage.store import ROWS, Store
from tests.support import CUSTOMERS, SHOPPERS, fitted, running_server


@pytest.fixture
def store(tmp_path):
    store = Store.of(Settings(data_dir=tmp_path))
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
        next(tmp_path.glob("artifacts/*/assignments.arrows")).write_bytes(b"")
        assert client.get("/models/live/assignments").json()["code"] == "damaged_artifact"
        client.delete("/aliases/live")
        client.delete(f"/models/{model['model_id']}")
    assert not list((tmp_path / "artifacts").iterdir())


def test_a_backup_of_a_running_service_restores_whole(tmp_path, storage):
    covey, content = Path(sys.executable).with_name("covey"), CUSTOMERS.read_bytes()

    def state(client):
        paths = ["/models", "/datasets", "/aliases/live/history", "/models/live/assignments"]
        return [client.get(path).json() for path in paths]

    with running_server(tmp_path / "old") as (client, _):
        dataset = client.post("/datasets", content=content).json()["dataset_id"]
        for k in (3, 4):
            client.post("/fit", json={"dataset_id": dataset, "k": k, "alias": "live"})
        client.patch("/models/live", json={"names": {"0": "Ours"}})
        before = state(client)
        subprocess.run(
            [covey, "backup", tmp_path / "copy", "--data-dir", tmp_path / "old"], check=True
        )
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "copy").rglob("*"))
    restore = [covey, "restore", tmp_path / "copy", "--data-dir", tmp_path / "new"]
    subprocess.run(restore, check=True, env=os.environ | storage)
    with running_server(tmp_path / "new", variables=storage) as (client, _):
        assert state(client) == before
        assert client.post("/aliases/live/rollback").is_success
        assert client.post("/predict", json={"model_id": "live", "dataset_id": dataset}).is_success


def test_the_sweep_takes_what_a_crash_left_and_nothing_else(store, tmp_path):
    (tmp_path / "artifacts" / "m_unknown").mkdir()
    with store.files.draft("m_slow") as slow, store.files.draft("m_dead") as dead:
        slow.put("part", b"a")
        dead.put("part", b"b")
        with store.database.writing() as connection:
            connection.execute(unlisted.update().where(unlisted.c.id == "m_dead"), {"expires": 1})
        store.files.sweep()
        assert {path.name for path in tmp_path.glob("artifacts/*")} == {"m_unknown", "m_slow"}
        with pytest.raises(UnavailableError), dead.listing():
            pass


def test_an_attempt_that_lost_its_job_stores_nothing_and_a_retry_stores_no_second_model(store):
    upload = Upload(CUSTOMERS.read_bytes(), "", "k=3", 1 << 20)
    facts = {"operation": "", "caller": "", "memory": 0, "idempotency_key": None}
    store.jobs.submit(facts, {}, 1)
    attempts = []
    for _ in range(3):
        attempts.append(store.jobs.claim(store.jobs.next_free()))
        if len(attempts) == 2:
            with pytest.raises(SupersededError):
                fit_model(store.during(attempts[0]), upload)
        if len(attempts) > 1:
            made = fit_model(store.during(attempts[-1]), upload).model_id
            assert [entry["id"] for entry in store.catalog.page(models, 9, None)[0]] == [made]
        store.jobs.requeue(attempts[-1], -1)


def test_one_changed_byte_of_stored_rows_is_found(store, tmp_path):
    made = fit_model(store, Upload(CUSTOMERS.read_bytes(), "", "k=3", 1 << 20)).model_id
    entry, rows = store.catalog.get(models, made), tmp_path / "artifacts" / made / "rows.arrows"
    content = bytearray(rows.read_bytes())
    content[len(content) // 2] ^= 1
    rows.write_bytes(content)
    with pytest.raises(DamagedError):
        store.frame(entry, ROWS)


def test_a_change_ends_the_leases_of_others_in_the_folder(store, tmp_path, monkeypatch):
    monkeypatch.setattr(loaded, "LEASE_SECONDS", 3600)
    other = Store(Settings(data_dir=tmp_path))
    made = fit_model(store, Upload(CUSTOMERS.read_bytes(), "", "k=3", 1 << 20)).model_id
    assert other.model(made) is other.leased_model(made)
    store.delete(models, made)
    assert other.leased_model(made) is None
    other.database.engine.dispose()


def test_a_save_that_fails_leaves_nothing(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as database:
        database.execute(
            "CREATE TRIGGER no BEFORE INSERT ON aliases BEGIN SELECT RAISE(ABORT, 'vetoed'); END"
        )
    with pytest.raises(Exception, match="vetoed"):
        fit_model(store, Upload(CUSTOMERS.read_bytes(), "", "k=3&alias=live", 1 << 20))
    assert store.catalog.page(models, 10, None) == ([], None)
    assert not list((tmp_path / "artifacts").iterdir())


def test_the_migrations_build_the_schema(store):
    with store.database.engine.connect() as connection:
        context = MigrationContext.configure(connection)
        assert (compare_metadata(context, metadata), context.get_current_revision()) == (
            [],
            REVISION,
        )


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


@pytest.mark.parametrize("others", [False, True])
def test_long_columns_of_floats_come_back_whole_and_checked(tmp_path, storage, others, monkeypatch):
    for name, value in storage.items():
        monkeypatch.setenv(name, value)
    store, values = Store.of(Settings(data_dir=tmp_path)), np.random.default_rng(0).random(70_000)
    columns = {"a": values, "b": np.where(values < 0.1, np.nan, -values)}
    if others:
        gaps = pl.Series(values).scatter(5, None)
        columns = {"gaps": gaps, "b": columns["b"], "word": values.astype(str), "a": values}
    whole = pl.DataFrame(columns)
    table = table_of(whole.columns, pl.concat([whole[:9], whole[9:]]).get_columns(), "arrow")
    with store.files.draft("x_floats") as draft:
        draft.put_aside(ROWS, frames.of_table(table))
        entry = draft.entry | {"n_rows": len(values), "n_columns": whole.width}
        assert frames.as_table(store.frame(entry, ROWS)).frame().equals(whole)
        for damaged in (b"", b"\x93NUMPY"):
            store.files.put(draft.id, "rows.npy", damaged)
            with pytest.raises(DamagedError, match=r"rows\.npy"):
                store.frame(entry, ROWS)
    store.database.engine.dispose()


@pytest.mark.parametrize(("rows", "name"), [(50, "rows.arrows"), (40_000, "rows.parquet")])
def test_every_kind_of_cell_comes_back_and_no_text_of_other_rows(store, tmp_path, rows, name):
    numbers = pl.int_range(2 * rows, eager=True)
    columns = {
        "whole": numbers.scatter(0, None),
        "float": numbers / 7,
        "flag": numbers % 3 == 0,
        "day": numbers.cast(pl.Date),
        "time": numbers.cast(pl.Datetime("ms", "Europe/Paris")),
        "vector": pl.Series([[0.5, 1.5], None] * rows),
        "line\nbreak": pl.Series(["kept, and\nlong enough to lie apart", "left out " * 3] * rows),
    }
    table = table_of(list(columns), list(columns.values()), "arrow").rows(np.arange(rows) * 2)
    with store.files.draft("x_cells") as draft:
        draft.put_aside(ROWS, frames.of_table(table))
        entry = draft.entry | {"n_rows": rows, "n_columns": len(columns)}
        back = frames.as_table(store.frame(entry, ROWS))
        assert b"left out" not in (tmp_path / "artifacts" / draft.id / name).read_bytes()
    assert back.frame().equals(table.frame())
    assert back.frame().schema == table.frame().schema
    assert back.number(rows - 1) == 2 * rows - 1


def test_long_texts_come_back_whole_and_in_order(store):
    numbers = pl.int_range(70_000, eager=True)
    texts = ("a note that is long enough to be prose, " + numbers.cast(pl.String)).scatter(5, None)
    table = table_of(["id", "note"], [numbers, texts], "arrow")
    with store.files.draft("x_texts") as draft:
        draft.put_aside(ROWS, frames.of_table(table))
        back = store.frame(draft.entry | {"n_rows": len(texts), "n_columns": 2}, ROWS)
    assert frames.as_table(back).frame().equals(table.frame())
