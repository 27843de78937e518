"""Whatever holds a table, the service gets the same one."""

import datetime
import decimal
import io
import tracemalloc

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from covey_client import Client, tables
from scipy import sparse

from core.tables.reader import read_table
from tests.support import CUSTOMERS, groups

FRAME = pl.read_csv(CUSTOMERS)
POINTS = groups([30, 20, 10], columns=3)[0]
HOLDERS = {
    "text path": lambda: str(CUSTOMERS),
    "bytes": CUSTOMERS.read_bytes,
    "binary file": lambda: io.BytesIO(CUSTOMERS.read_bytes()),
    "text file": lambda: io.StringIO(CUSTOMERS.read_text()),
    "records": FRAME.to_dicts,
    "generator": lambda: FRAME.iter_rows(named=True),
    "columns": lambda: {series.name: series.to_numpy() for series in FRAME},
    "polars": lambda: FRAME,
    "lazy polars": FRAME.lazy,
    "pyarrow": FRAME.to_arrow,
    "pandas": lambda: pd.read_csv(CUSTOMERS),
    "pandas with an index": lambda: pd.read_csv(CUSTOMERS, index_col="customer_id"),
    "structured array": lambda: FRAME.to_numpy(structured=True),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_same_predictions(client, model, holder):
    placed, fitted = client.predict(model, HOLDERS[holder]()), client.assignments(model)
    assert (placed.ids, placed.labels) == (fitted.ids, fitted.labels)
    assert placed.distances == pytest.approx(fitted.distances, abs=1e-5)


def test_one_row_in_each_form(client, model):
    frame = pd.read_csv(CUSTOMERS)
    rows = [FRAME.row(1, named=True), FRAME[1], frame.iloc[1], frame.iloc[[1]], frame.values[1:2]]
    expected = client.assignments(model).labels[1]
    assert [client.predict(model, row).labels for row in rows] == [[expected]] * len(rows)


@pytest.mark.parametrize("holder", [pl.DataFrame.clone, pl.DataFrame.to_arrow])
def test_a_nested_column_has_the_same_names_in_few_rows_as_in_many(client, holder):
    frame = FRAME.select(habits=pl.struct("total_amount", "recency_days"))
    model = client.fit(holder(frame), k=3)
    assert [column.name for column in model.columns] == [
        "habits.total_amount",
        "habits.recency_days",
    ]
    assert client.predict(model, holder(frame[:3])).labels == client.assignments(model).labels[:3]


def test_arrays_of_any_layout(client):
    model = client.fit(POINTS, k=3)
    expected = client.predict(model, POINTS.tolist()).distances
    for array in [
        np.asfortranarray(POINTS),
        np.repeat(POINTS, 2, axis=1)[:, ::2],
        POINTS.astype(">f8"),
        POINTS.astype(object),
        pd.DataFrame(POINTS),
        sparse.csr_matrix(POINTS),
    ]:
        assert client.predict(model, array).distances == expected
    masked = np.ma.masked_greater(POINTS, POINTS.max() - 1e-9)
    assert [notice.code for notice in client.predict(model, masked).warnings] == ["imputed"]


AWKWARD = pd.DataFrame(
    {
        "größe 寸": pd.array([1.5, None, 3.25], "Float64"),
        "count": pd.array([1, None, 3], "Int64"),
        "plan": pd.Categorical(["gold", None, "東京"]),
        "when": pd.to_datetime(["2024-01-01 01:00", None, "2024-01-03 01:00"]).tz_localize("CET"),
        "wait": pd.to_timedelta([12, None, 36], "h"),
        "account": [2**62 + 1, 2**62 + 2, 2**62 + 3],
    }
)


@pytest.mark.parametrize("form", ["few rows", "binary", "records"])
def test_gaps_times_and_large_ids_keep_their_meaning(client, form):
    frame = AWKWARD if form == "few rows" else pd.concat([AWKWARD] * 20)
    assert (tables.encode(frame).file is None) == (form == "few rows")
    dataset = client.create_dataset(frame.to_dict("records") if form == "records" else frame)
    columns = {column.name: column for column in dataset.columns}
    assert [column.missing for column in dataset.columns] == [len(frame) // 3] * 5 + [0]
    assert (columns["größe 寸"].mean, columns["wait"].mean) == (2.375, 1)
    assert (columns["when"].type, columns["when"].min) == ("date", "2024-01-01")
    model = client.fit(dataset, k=2, features=["größe 寸"])
    kept = client.assignments(model, keep_columns=["account", "plan"]).columns
    assert kept["account"][:3] == AWKWARD["account"].tolist()
    assert kept["plan"][:3] == ["gold", None, "東京"]


def test_values_that_json_lacks():
    cells = [decimal.Decimal("1.250"), datetime.date(2024, 2, 1), np.float32(0.5), np.int8(3)]
    cells += [np.datetime64("2024-02-01", "ns"), pd.NA, pd.NaT]
    assert tables.as_json(cells) == b'[1.25,"2024-02-01",0.5,3,"2024-02-01T00:00:00",null,null]'


def test_what_is_no_table_is_refused_before_it_is_sent(client):
    with pytest.raises(FileNotFoundError):
        client.fit("absent.csv")
    with pytest.raises(TypeError, match="not a table"):
        client.fit(7)
    with pytest.raises(ValueError, match="named 'a'"):
        client.fit(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_a_wide_frame_and_numpys_own_utf8_names_are_read():
    wide = pd.DataFrame(np.eye(40, 900), columns=[f"a rather long name {n}" for n in range(900)])
    assert list(read_table(b"".join(tables.encode(wide).file)).columns) == list(wide)
    file = io.BytesIO()
    np.lib.format.write_array(file, np.zeros(2, [("寸", "f4")]), (3, 0))
    assert list(read_table(file.getvalue()).columns) == ["寸"]


def test_long_options_travel_beside_a_file(client):
    points, labels = groups([20_000, 15_000])
    scored = client.evaluate(table=points, labels=labels, true_labels=1 - labels, metrics=["ari"])
    assert scored.metrics == {"ari": 1}


def test_a_path_is_not_read_whole(tmp_path):
    class Counting(httpx.BaseTransport):
        def handle_request(self, request):
            assert sum(map(len, request.stream)) == int(request.headers["content-length"]) == size
            return httpx.Response(200, json={"model_id": "m", "warnings": []})

    size = 64 << 20
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(size)
    with Client(transport=Counting()) as client:
        tracemalloc.start()
        client.predict("m", file.name)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < size / 8


def test_rows_come_back_as_frames_and_files(client, model, tmp_path):
    placed = client.predict(model, CUSTOMERS, keep_columns=["total_amount"])
    assert placed.to_pandas()["label"].tolist() == placed.to_polars()["label"].to_list()
    for name, read in [
        ("a.csv", pl.read_csv),
        ("a.parquet", pl.read_parquet),
        ("a.arrow", pl.read_ipc),
    ]:
        saved = client.predict_to(tmp_path / name, model, FRAME, keep_columns=["total_amount"])
        assert saved.model_id == model.model_id
        assert read(tmp_path / name).columns == list(placed.to_columns())
        assert read(tmp_path / name)["label"].to_list() == placed.labels
