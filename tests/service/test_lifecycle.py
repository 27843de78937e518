import gzip
import io
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import onnx
import polars as pl
import pytest

from tests.core.populations import sample
from tests.support import codes

IDS = {"customer": [f"C{at}" for at in range(300)]}
FIRST, TRUTH = sample([120, 100, 80], 0)
GAPS, GAPS_TRUTH = sample([60, 0, 140, 0, 100], 1)


def posted(api, path, status=200, **body):
    answer = api.post(path, json=body)
    assert answer.status_code == status, answer.text
    return answer.json()


@pytest.fixture(scope="module")
def first(api):
    name = posted(api, "/fit", 201, data=FIRST | IDS, k=3, alias="life")["model_id"]
    assert api.patch("/models/life", json={"names": {"2": "Champions"}}).is_success
    return name


@pytest.fixture(scope="module")
def second(api, first):
    return posted(api, "/fit", 201, data=GAPS | IDS, previous="life", algorithm="gmm")


def test_a_refit_keeps_ids_and_renames_and_says_who_moved(api, first, second):
    assert [cluster["id"] for cluster in second["clusters"]] == [0, 2, 3]
    assert second["clusters"][1]["name"] == "Champions"
    assert second["config"]["previous"] == first
    assert second["lineage"] == {
        "parent": first,
        "relation": "previous",
        "next_id": 4,
        "retired": [1],
    }
    members = second["migration"]["members"]
    assert members["same_id"] == np.mean(TRUTH == GAPS_TRUTH)
    assert api.get(f"/models/{second['model_id']}").json() == second
    again = posted(api, "/fit", 201, data=GAPS | IDS, **second["config"])
    assert again["clusters"] == second["clusters"]
    compared = posted(api, "/compare", model_ids=["life", second["model_id"]])
    assert compared["members"] == members
    assert compared["moves"] == second["migration"]["moves"]


def test_every_call_answers_by_id_when_ids_have_gaps(api, second):
    name, labels = second["model_id"], np.minimum(GAPS_TRUTH, 3).tolist()
    assert api.get(f"/models/{name}/assignments").json()["labels"] == labels
    found = posted(api, "/predict", model_id=name, data=GAPS, explain=True)
    assert found["labels"] == labels
    csv = api.get(f"/models/{name}/assignments", headers={"accept": "text/csv"}).content
    assert (pl.read_csv(io.BytesIO(csv))["probability_3"].round() == (GAPS_TRUTH == 4)).all()
    for answer in (
        posted(api, "/evaluate", model_id=name),
        api.get(f"/models/{name}/profile").json(),
    ):
        assert [(c["id"], c["size"]) for c in answer["clusters"]] == [(0, 60), (2, 140), (3, 100)]
    inner = {"within": {"model_id": name, "clusters": [3]}, "k": 2}
    assert posted(api, "/fit", 201, **inner)["n_noise"] == 200
    refused = posted(api, "/fit", 422, within={"model_id": name, "clusters": [1]})
    assert "'0', '2', '3'" in refused["detail"]


def test_an_update_is_a_new_model_with_its_parent(api, first):
    csv = pl.DataFrame(sample([10, 20, 30], 2)[0]).write_csv()
    answer = api.post("/models/life/update?decay=0.5&alias=learnt", content=csv)
    model = answer.json()
    assert (answer.status_code, model["aliases"]) == (201, ["learnt"])
    assert (model["lineage"]["parent"], model["lineage"]["relation"]) == (first, "update")
    assert [(c["size"], c["name"]) for c in model["clusters"]][2] == (110, "Champions")
    assert api.get("/models/life").json()["n_rows"] == 300
    assert api.get("/models/learnt/assignments").json()["code"] == "rows_unavailable"
    assert posted(api, "/compare", model_ids=["life", "learnt"])["same_id"] == 1
    assert posted(api, "/compare", 409, model_ids=["learnt"] * 2)["code"] == "rows_unavailable"


def test_drift_names_the_column(api, first):
    data = sample([120, 100, 80], 3)[0]
    assert not posted(api, "/drift", model_id="life", data=data)["drifted"]
    found = posted(api, "/drift", model_id="life", data=data | {"days": [None] * 300})
    assert (found["model_id"], found["drifted"], found["drifted_columns"]) == (
        first,
        True,
        ["days"],
    )


def test_an_export_imports_as_the_same_model(api, first):
    exported = api.get("/models/life/export")
    assert exported.headers["content-disposition"] == f'attachment; filename="{first}.covey"'
    expected = posted(api, "/predict", model_id="life", data=GAPS)
    for way in (
        {"content": exported.content},
        {"content": gzip.compress(exported.content)},
        {"files": {"file": exported.content}},
    ):
        assert api.post("/models/import?alias=copy", **way).status_code == 201
        found = posted(api, "/predict", model_id="copy", data=GAPS)
        assert found | {"model_id": first} == expected != found
    refused = api.post("/models/import", content=exported.content[:-100])
    assert (refused.status_code, refused.json()["code"]) == (400, "invalid_model")


def test_sql_and_onnx_are_served(api, first):
    query = api.get("/models/life/export?format=sql&table=main.t&column=spend").text
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 20 AS spend, 60 AS visits, 50 AS days")
        found = connection.execute(f"SELECT covey_spend, covey_spend_name FROM ({query})")
        assert found.fetchall() == [(2, "Champions")]
    graph = onnx.load_from_string(api.get("/models/life/export?format=onnx").content)
    assert [one.name for one in graph.graph.input] == list(FIRST)


@pytest.mark.parametrize(
    "options",
    [{"algorithm": "dbscan"}, {"algorithm": "kmedoids"}, {"preprocessing": {"outliers": "dbscan"}}],
)
def test_a_model_that_holds_rows_leaves_only_with_consent(api, options):
    model = posted(api, "/fit", 201, data=FIRST, store_rows=False, **options)
    assert "rows_in_model" in codes(model)
    within = {"model_id": model["model_id"], "clusters": [0]}
    for name in (
        within["model_id"],
        posted(api, "/fit", 201, data=FIRST, k=2, within=within)["model_id"],
    ):
        assert api.get(f"/models/{name}/export").json()["code"] == "holds_rows"
        assert api.get(f"/models/{name}/export?include_rows=true").status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        ("/fit", {"data": FIRST, "previous": "nobody"}, "model_not_found"),
        ("/fit", {"data": {"other": [1, 5, 2, 9.5]}, "previous": "life"}, "nothing_shared"),
        ("/models/life/update", {"data": {"spend": [1]}}, "missing_column"),
        ("/models/life/update", {"data": FIRST, "decay": 2}, "invalid_option"),
        ("/models/life/update", {}, "missing_table"),
        ("/drift", {"model_id": "life", "data": {name: [] for name in FIRST}}, "too_few_rows"),
        ("/drift", {"model_id": "life", "data": [dict.fromkeys(FIRST, "many")]}, "invalid_value"),
        ("/compare", {"model_ids": ["life"]}, "invalid_option"),
        ("/models/import", {"model": 1}, "invalid_model"),
        ("/models/life/export?format=pmml", None, "invalid_option"),
        ("/models/life/export?format=sql&table=a..b", None, "invalid_option"),
        ("/models/life/export?tabel=t", None, "unknown_option"),
    ],
)
def test_bad_requests_are_refused(api, first, path, body, code):
    answer = api.get(path) if body is None else api.post(path, json=body)
    assert (answer.status_code // 100, answer.json()["code"]) == (4, code)


EXTRAS = {"w": [1 + at % 3 for at in range(300)], "shop": [at % 4 for at in range(300)]}
RECIPE = {
    "ignore": ["days"],
    "column_types": {"shop": "category"},
    "feature_weights": {"shop": 0.1},
    "id_column": "customer",
    "weight_column": "w",
    "preprocessing": {"log": ["visits"], "scale": "robust"},
    "metric": "mahalanobis",
    "seed": 7,
}


def config_of(api, data=FIRST | IDS | EXTRAS, **options):
    return posted(api, "/fit", 201, data=data, **options)["config"]


@pytest.fixture(scope="module")
def recipe(api):
    own = {"algorithm": "gmm", "params": {"covariance_type": "diag"}}
    return config_of(api, k=3, alias="recipe", **RECIPE | own)


def test_unsent_options_carry_down_a_line_of_refits_and_into_a_subdivision(api, recipe):
    for _ in range(2):
        assert config_of(api, previous="recipe", alias="recipe") | {"previous": None} == recipe
    inner = config_of(api, None, k=2, within={"model_id": "recipe", "clusters": [0]})
    assert all(inner[name] == recipe[name] for name in RECIPE)
    assert inner["algorithm"] == "kmeans"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ({"ignore": [], "weight_column": None}, {"metric": "mahalanobis"}),
        ({"features": ["Days", "spend", "visits"]}, {"ignore": []}),
        ({"algorithm": "kmeans"}, {"weight_column": "w"}),
        ({"algorithm": "hdbscan"}, {"weight_column": None, "ignore": ["days", "w"]}),
        ({"metric": "cosine"}, {"algorithm": "kmeans"}),
    ],
)
def test_what_is_sent_wins_and_what_it_rules_out_is_dropped(api, recipe, sent, expected):
    config = config_of(api, previous="recipe", **sent)
    assert config == config | sent | expected


def test_options_for_lost_columns_are_dropped(api, recipe):
    model = posted(api, "/fit", 201, data={"spend": FIRST["spend"]}, previous="recipe")
    config = model["config"]
    assert not any(config[name] for name in list(RECIPE)[:5])
    assert (config["preprocessing"]["log"], config["preprocessing"]["scale"]) == ([], "robust")
    assert {"columns_changed", "weights_dropped"} <= codes(model)


def test_what_the_rows_decided_is_decided_again(api):
    def dated(data, month):
        return data | {"seen": [f"2024-{month}-{10 + at % 9}" for at in range(300)]}

    options = {"algorithm": "dbscan", "params": {"min_samples": 7}, "features": ["spend", "seen"]}
    old = config_of(api, dated(FIRST, "01"), alias="dense", as_of="2024-01-31", **options)
    new = config_of(api, dated(GAPS, "02"), previous="dense")
    assert (new["algorithm"], new["as_of"]) == ("dbscan", "2024-02-18")
    assert new["params"]["min_samples"] == 7
    assert new["params"]["eps"] != old["params"]["eps"]
    assert config_of(api, dated(GAPS, "02"), previous="dense", k=3)["algorithm"] == "kmeans"
    advice = partial(posted, api, "/select-k", data=dated(GAPS, "02"))
    assert advice(previous="dense") == advice(features=options["features"]) != advice()
    inner = config_of(api, None, k=2, within={"model_id": "dense", "clusters": [0]})
    assert inner["as_of"] == "2024-01-31"


def test_missing_markers_carry_over(api):
    data = FIRST | {"days": [-999, *FIRST["days"][1:]]}
    config_of(api, data, k=3, read={"missing": [-999]}, alias="marked")
    assert posted(api, "/fit", 201, data=data, previous="marked")["columns"][2]["missing"] == 1


def test_select_k_takes_a_fits_options_and_moves_no_alias(api):
    assert posted(api, "/select-k", data=FIRST, alias="unmoved")["recommended_k"] == 3
    assert api.get("/aliases/unmoved").status_code == 404
