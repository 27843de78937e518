import gzip
import io
import json

import numpy as np
import polars as pl
import pytest

from core.algorithms.registry import ALGORITHMS
from tests.support import CUSTOMERS, SHOPPERS, npy, workbook

CSV = pl.DataFrame(SHOPPERS).write_csv().encode()
LABELS = [0, 0, 0, 0, 0, 1, 1, 1]
FORM = {"content-type": "application/x-www-form-urlencoded"}


def fit(api, **body):
    answer = api.post("/fit", json={"data": SHOPPERS, "k": 2} | body)
    assert answer.status_code == 201, answer.text
    return answer.json()


def ways(api, options):
    rows = [list(row.values()) for row in SHOPPERS]
    dataset_id = api.post("/datasets", content=CSV).json()["dataset_id"]
    return [
        {"json": {"data": SHOPPERS, **options}},
        {"json": {"data": rows, "columns": ["spend", "visits"], **options}},
        {"json": {"data": pl.DataFrame(SHOPPERS).to_dict(as_series=False), **options}},
        {"json": {"dataset_id": dataset_id, **options}},
        {"content": json.dumps({"data": SHOPPERS, **options}), "headers": FORM},
        {"files": {"file": CSV}, "data": {"config": json.dumps(options)}},
        {"files": {"file": ("a.json", json.dumps(SHOPPERS))}, "data": options},
        {"content": CSV, "params": options, "headers": FORM},
        {"content": gzip.compress(CSV), "params": {"config": json.dumps(options)}},
        {"content": npy(np.array(rows)), "params": options},
    ]


def test_every_call_takes_a_table_in_every_way(api):
    model = fit(api)
    for way in ways(api, {"k": 2}):
        assert api.post("/fit", **way).json()["metrics"] == pytest.approx(model["metrics"])
    for way in ways(api, {"k_max": 4}):
        assert api.post("/select-k", **way).json()["recommended_k"] == 2
    for way in ways(api, {"model_id": model["model_id"]}):
        assert api.post("/predict", **way).json()["labels"] == LABELS
        scores = api.post("/evaluate", **way).json()["metrics"]
        assert scores["inertia"] == pytest.approx(model["metrics"]["inertia"])


def test_query_options_nest_and_repeat(api):
    query = "k=3&ignore=avg_basket&ignore=recency_days&params.n_init=4"
    query += "&preprocessing.scale=robust&read.header=1"
    config = api.post(f"/fit?{query}", content=CUSTOMERS.read_bytes()).json()["config"]
    assert (config["ignore"], config["params"]["n_init"]) == (["avg_basket", "recency_days"], 4)
    assert (config["preprocessing"]["scale"], config["read"]["header"]) == ("robust", 1)


def test_a_model_is_listed_fetched_refitted_and_deleted(api):
    content = CUSTOMERS.read_bytes()
    model = api.post("/fit", content=content).json()
    name, path = {"model_id": model["model_id"]}, f"/models/{model['model_id']}"
    assert api.get(path).json() == model
    assert api.get("/models?limit=1").json()["items"][0]["model_id"] == model["model_id"]
    assert (
        api.post("/predict", params=name, content=content).json()
        == api.get(f"{path}/assignments").json()
    )
    again = api.post("/fit", params={"config": json.dumps(model["config"])}, content=content).json()
    assert (again["clusters"], again["config"]) == (model["clusters"], model["config"])
    scores = api.post("/evaluate", json=name).json()["metrics"]
    assert {metric: scores[metric] for metric in model["metrics"]} == pytest.approx(
        model["metrics"]
    )
    assert api.delete(path).status_code == 204
    assert api.post("/predict", params=name, content=content).json()["code"] == "model_not_found"


def test_pages_cover_each_item_once(api):
    made = [api.post("/datasets", content=CSV).json()["dataset_id"] for _ in range(5)]
    seen, page = [], {"next": ""}
    while page["next"] is not None:
        page = api.get("/datasets", params={"limit": 2, "cursor": page["next"]}).json()
        seen += [item["dataset_id"] for item in page["items"]]
    assert (seen[:5], len(seen)) == (made[::-1], len(set(seen)))


def test_a_dataset_tells_how_it_was_read_and_can_be_read_otherwise(api):
    dataset = api.post("/datasets", content="Report\n^a.*$;b\n1,5;-999\n2,5;4\n9,5;6\n").json()
    path = f"/datasets/{dataset['dataset_id']}"
    assert (
        dataset["read"]["delimiter"],
        dataset["read"]["decimal"],
        dataset["read"]["header"],
    ) == (";", ",", 2)
    assert api.get(path).json() == dataset
    model = fit(api, data=None, dataset_id=dataset["dataset_id"], read={"missing": [-999]})
    assert [(c["name"], c["mean"]) for c in model["columns"]] == [("^a.*$", 4.5), ("b", 5)]
    assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)


def test_without_stored_rows_only_predict_works(api):
    name = fit(api, store_rows=False)["model_id"]
    for answer in (
        api.get(f"/models/{name}/assignments"),
        api.post("/evaluate", json={"model_id": name}),
    ):
        assert (answer.status_code, answer.json()["code"]) == (409, "rows_unavailable")
    assert (
        api.post("/predict", json={"model_id": name, "data": SHOPPERS}).json()["labels"] == LABELS
    )


def test_an_alias_follows_the_newest_model_and_guards_it(api):
    row = {"model_id": "shoppers", "data": SHOPPERS[:1]}
    first = fit(api, alias="shoppers")["model_id"]
    assert api.post("/predict", json=row).json()["model_id"] == first
    second = fit(api, alias="shoppers")["model_id"]
    assert api.post("/predict", json=row).json()["model_id"] == second
    assert api.delete(f"/models/{second}").status_code == 409
    assert api.put("/aliases/shoppers", json={"model_id": first}).json()["model_id"] == first
    assert api.delete("/aliases/shoppers").status_code == 204
    assert api.post("/predict", json=row).status_code == 404


def test_a_star_keeps_every_column_unless_one_has_that_name(api):
    name = fit(api)["model_id"]
    stored = api.get(f"/models/{name}/assignments?keep_columns=*").json()["columns"]
    assert stored == {column: [row[column] for row in SHOPPERS] for column in SHOPPERS[0]}
    path = f"/predict?model_id={name}&keep_columns=*"
    kept = api.post(path, content="zip,spend,visits\n02134,9.50,1\n").json()["columns"]
    assert kept == {"zip": ["02134"], "spend": ["9.50"], "visits": ["1"]}
    assert api.post(path, content="*,spend,visits\na,9,1\n").json()["columns"] == {"*": ["a"]}


def test_predict_echoes_ids_keeps_columns_and_skips_bad_rows(api):
    name = fit(
        api, data=[row | {"who": f"w{at}"} for at, row in enumerate(SHOPPERS)], id_column="who"
    )["model_id"]
    rows = [
        {"visits": 20, "spend": 190, "who": "007", "note": "x"},
        {"spend": "soon", "visits": None, "who": "b"},
    ]
    body = {
        "model_id": name,
        "data": rows,
        "on_error": "skip",
        "keep_columns": ["note"],
        "fields": ["ids", "labels", "distances"],
    }
    answer = api.post("/predict", json=body).json()
    assert (answer["ids"], answer["labels"], answer["distances"][1]) == (
        ["007", "b"],
        [1, -1],
        None,
    )
    assert (answer["columns"], "names" in answer) == ({"note": ["x", None]}, False)
    assert [(error["index"], error["code"]) for error in answer["errors"]] == [(1, "invalid_value")]


@pytest.mark.parametrize(
    ("accept", "read", "note"),
    [
        ("text/csv", pl.read_csv, "'=1+1"),
        ("application/json;q=0.5, application/vnd.apache.parquet", pl.read_parquet, "=1+1"),
        ("application/vnd.apache.arrow.stream", pl.read_ipc_stream, "=1+1"),
    ],
)
def test_rows_come_in_other_formats_and_text_stays_text(api, accept, read, note):
    body = {
        "model_id": fit(api)["model_id"],
        "data": [SHOPPERS[-1] | {"note": "=1+1"}],
        "keep_columns": ["note"],
    }
    frame = read(io.BytesIO(api.post("/predict", json=body, headers={"accept": accept}).content))
    assert frame.select("note", "label").rows() == [(note, 1)]


ORDERS = """who,invoice,day,units,price
17850.0,A1,2024-01-05 09:00,2,10
17850.0,A1,2024-01-05 09:00,1,5
17850.0,A2,2024-02-20 18:00,3,10
17850.0,C3,2024-02-28 10:00,-1,10
00042,A4,2024-01-31 12:00,1,99
00042,A5,2024-03-09 12:00,1,500
,A6,2024-02-01 12:00,5,1
555,C7,2024-02-02 12:00,-1,8
"""


def test_rfm_nets_returns_and_reports_what_it_left_out(api):
    orders = api.post("/datasets", content=ORDERS).json()["dataset_id"]
    names = {
        "customer": "who",
        "order": "invoice",
        "date": "day",
        "quantity": "units",
        "price": "price",
    }
    made = api.post(f"/datasets/{orders}/rfm", json=names, params={"as_of": "2024-03-01"}).json()
    left_out = ("lines_without_customer", "lines_after_as_of", "customers_without_purchase")
    assert [made["rfm"][count] for count in left_out] == [1, 1, 1]
    model = fit(api, data=None, dataset_id=made["dataset_id"])
    assert api.get(f"/models/{model['model_id']}/assignments").json()["ids"] == ["17850", "00042"]
    assert [cluster["center"] for cluster in model["clusters"]] == [
        {"recency_days": 10, "purchase_count": 2, "total_amount": 45, "avg_basket": 22.5},
        {"recency_days": 30, "purchase_count": 1, "total_amount": 99, "avg_basket": 99},
    ]
    assert (
        "both `quantity` and `price`"
        in api.post(f"/datasets/{orders}/rfm", json=names | {"amount": "price"}).text
    )


def test_dbscan_finds_the_high_value_group_and_kmeans_subdivides_it(api):
    random = np.random.default_rng(0)
    kinds = [((100, 3), 300), ((800, 30), 40), ((900, 36), 30)]
    rows = np.vstack([*(random.normal(at, (15, 0.7), (n, 2)) for at, n in kinds), [[100, 38]]])
    table = {
        "data": rows.tolist(),
        "columns": ["amount", "count"],
        "preprocessing": {"scale": "minmax"},
    }
    density = {"params": {"eps": 0.15, "min_samples": 10}}
    parent = fit(api, **table, **density, algorithm="dbscan", k="auto")
    assert ([c["size"] for c in parent["clusters"]], parent["n_noise"]) == ([300, 70], 1)
    roles = api.get(f"/models/{parent['model_id']}/assignments").json()["roles"]
    assert (roles[0], roles[-1]) == ("core", "noise")
    child = fit(api, data=None, within={"model_id": parent["model_id"], "clusters": [1]})
    api.delete(f"/models/{parent['model_id']}")
    labels = api.post(
        "/predict", json={"model_id": child["model_id"], "data": table["data"]}
    ).json()["labels"]
    assert labels == api.get(f"/models/{child['model_id']}/assignments").json()["labels"]
    assert labels == [-1] * 300 + [0] * 40 + [1] * 30 + [-1]
    at_once = fit(api, **table, **density, algorithm="dbscan_kmeans", k=3)
    assert ([c["size"] for c in at_once["clusters"]], at_once["details"]) == (
        [300, 40, 30],
        {"dense_groups": [[0], [1, 2]]},
    )


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_answers_every_call(api, name):
    content, options = CUSTOMERS.read_bytes(), {"algorithm": name}
    model = {
        "model_id": api.post("/fit", params=options, content=content)
        .raise_for_status()
        .json()["model_id"]
    }
    for accept in ({}, {"accept": "text/csv"}):
        stored = api.get(
            f"/models/{model['model_id']}/assignments", headers=accept
        ).raise_for_status()
        assert (
            api.post("/predict", params=model, content=content, headers=accept).text == stored.text
        )
    scored = api.post("/evaluate", json=model | {"stability": "bootstrap"}).json()
    assert scored["metrics"]["silhouette"] > 0.4
    assert scored["stability"]["ari"] > 0.5
    advice = api.post("/select-k", params=options | {"k_max": 5}, content=content)
    assert advice.status_code == (200 if ALGORITHMS[name].takes_k else 422)


@pytest.mark.parametrize(
    ("content", "read"),
    [
        ("a,b\n1,2\n2,1\n-999,9\n9,9\n8,8\n9,8\n", {"missing": [-999]}),
        ("a,b\n1,2\n2,1\n12K,9\n9,9\n8,8\n9,8\n", {}),
        ("name,36,38\nA,1,2\nB,2,3\nC,9,9\nD,8,8\n", {"header": 1}),
        ("p,q\ny,v\nx,u\ny,u\n", {"header": False}),
        (
            workbook({"old": [["a"], [5], [1], [7]], "new": [["a"], [1], [2], [9]]}),
            {"sheet": "new"},
        ),
    ],
    ids=["missing", "word", "header", "no header", "sheet"],
)
def test_predict_reads_the_fitted_file_as_the_fit_did(api, content, read):
    config = {"config": json.dumps({"k": 2, "read": read})}
    name = api.post("/fit", params=config, content=content).json()["model_id"]
    found = api.post("/predict", params={"model_id": name}, content=content).json()
    stored = api.get(f"/models/{name}/assignments").json()
    assert (found["labels"], found["distances"]) == (stored["labels"], stored["distances"])
