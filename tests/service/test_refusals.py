import json

import pytest

from tests.support import SHOPPERS


def with_cell(value):
    return [SHOPPERS[0] | {"spend": value}, *SHOPPERS[1:]]


def check(answer, status, code, *mentions):
    problem = answer.json()
    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.status_code, problem["status"], problem["code"]) == (status, status, code), (
        problem
    )
    assert problem.keys() == {"type", "title", "status", "code", "detail"}
    assert all(mention in problem["detail"] for mention in mentions), problem["detail"]


@pytest.mark.parametrize(
    ("change", "code", "mentions"),
    [
        ({"data": []}, "too_few_rows", ["0 rows"]),
        ({"data": SHOPPERS[:1]}, "too_few_rows", ["1 row"]),
        ({"data": None}, "missing_table", ["dataset_id"]),
        ({"data": "a,b"}, "invalid_table", ["records"]),
        ({"data": [[1, 2], [3]]}, "ragged_row", ["row 2"]),
        ({"data": [[1, 2], [3, 4]], "columns": ["a", "a"]}, "duplicate_column", ["'a'"]),
        ({"data": [{"a": 1}] * 5}, "no_features", ["constant"]),
        ({"data": with_cell(1e200)}, "value_too_large", ["spend", "row 1"]),
        ({"data": with_cell(float("inf"))}, "value_too_large", ["spend"]),
        ({"data": with_cell(10**400)}, "value_too_large", ["spend"]),
        ({"data": with_cell(-1), "weight_column": "spend"}, "invalid_weight", ["negative"]),
        ({"dataset_id": "d"}, "conflicting_options", ["more than one table"]),
        ({"k": 9}, "k_too_large", ["9", "8"]),
        ({"k": 0}, "invalid_option", ["'k'"]),
        ({"k": True}, "invalid_option", ["'k'"]),
        ({"k": 2.5}, "invalid_option", ["'k'"]),
        ({"algoritm": "kmeans"}, "unknown_option", ["algoritm", "'algorithm'"]),
        ({"algorithm": "k-means"}, "unknown_algorithm", ["'kmeans'"]),
        ({"params": {"ninit": 3}}, "unknown_option", ["'n_init'"]),
        ({"params": {"n_init": 0}}, "invalid_option", ["params.n_init"]),
        ({"params": {"init": [[1, 2]]}}, "invalid_option", ["params.init"]),
        ({"params": {"init": [[1], [2]]}}, "invalid_option", ["params.init", "visits"]),
        ({"preprocessing": {"scale": "z"}}, "invalid_option", ["preprocessing.scale", "robust"]),
        ({"preprocessing": {"scal": "none"}}, "unknown_option", ["'scale'"]),
        ({"preprocessing": {"pca": 5}}, "invalid_option", ["pca"]),
        ({"preprocessing": {"text": {"model": "../x"}}}, "invalid_option", ["all-MiniLM-L6-v2"]),
        ({"features": ["spnd"]}, "unknown_column", ["spnd", "'spend'"]),
        ({"features": ["spend"], "ignore": ["spend"]}, "conflicting_options", ["spend"]),
        ({"metric": "haversine"}, "invalid_value", ["latitude"]),
        ({"read": {"header": 10**30}}, "invalid_option", ["read.header"]),
        ({"algorithm": "dbscan"}, "conflicting_options", ["`k`", "dbscan"]),
        ({"metric": "gower"}, "invalid_metric", ["kmedoids"]),
        ({"algorithm": "kmedoids", "metric": "precomputed"}, "invalid_table", ["square"]),
        (
            {
                "data": {"a": [1, 5.4, 5.5, 5.6, 9], "w": [1, 0, 0, 0, 1]},
                "weight_column": "w",
                "preprocessing": {"outliers": {"action": "exclude", "threshold": 0.3}},
            },
            "too_few_rows",
            ["threshold"],
        ),
        ({"alias": "a/b"}, "invalid_option", ["alias"]),
    ],
    ids=str,
)
def test_a_bad_fit_is_refused_and_stores_nothing(api, change, code, mentions):
    before = api.get("/models?limit=1").json()
    check(
        api.post("/fit", content=json.dumps({"data": SHOPPERS, "k": 2} | change)),
        422,
        code,
        *mentions,
    )
    assert api.get("/models?limit=1").json() == before


@pytest.mark.parametrize(
    ("data", "code", "mentions"),
    [
        ([{"spend": 5}], "missing_column", ["visits"]),
        ([{"spend": 5, "vistis": 1}], "missing_column", ["vistis"]),
        ([[1, 2, 3]], "missing_column", ["spend"]),
        (with_cell("pending"), "invalid_value", ["spend", "pending"]),
        (with_cell([1]), "invalid_value", ["spend"]),
        (with_cell(float("-inf")), "value_too_large", ["spend"]),
        ([], "too_few_rows", ["row"]),
    ],
    ids=str,
)
def test_bad_rows_at_predict(api, data, code, mentions):
    model_id = api.post("/fit", json={"data": SHOPPERS, "k": 2}).json()["model_id"]
    check(
        api.post("/predict", content=json.dumps({"model_id": model_id, "data": data})),
        422,
        code,
        *mentions,
    )


@pytest.mark.parametrize("path", ["/fit", "/predict", "/evaluate", "/select-k", "/datasets"])
def test_bodies_that_cannot_be_parsed(api, path):
    check(api.post(path, content='{"data": [{"a": 1}, {"a'), 400, "invalid_json", "JSON")
    check(api.post(path, content='{"data":' + "[" * 5000 + "]" * 5000 + "}"), 400, "invalid_json")
    cut = {"content": '--b\r\nContent-Disposition: form-data; name="file"\r\n\r\na,b\r\n1,2\r\n3,'}
    check(
        api.post(path, **cut, headers={"content-type": "multipart/form-data; boundary=b"}),
        400,
        "invalid_multipart",
    )


def test_the_frameworks_own_errors_have_the_same_shape(api):
    check(api.get("/nowhere"), 404, "not_found", "/docs")
    check(api.get("/predict"), 405, "method_not_allowed")
    check(api.get("/models?limit=0"), 422, "invalid_option", "limit")
    check(api.get("/models/gone"), 404, "model_not_found", "gone")
    check(api.post("/predict", json={"data": SHOPPERS}), 422, "invalid_option", "model_id")


def test_evaluate_needs_clusters_from_one_place(api):
    check(api.post("/evaluate", json={"data": SHOPPERS}), 422, "missing_option", "labels")
    check(
        api.post("/evaluate", json={"data": SHOPPERS, "labels": [0, 1]}),
        422,
        "invalid_option",
        "8 rows",
    )
    model_id = api.post("/fit", json={"data": SHOPPERS, "k": 2}).json()["model_id"]
    both = {"model_id": model_id, "preprocessing": "none"}
    check(api.post("/evaluate", json=both), 422, "conflicting_options", "preprocessing")
