"""Each kind of awkward table gets its answer from every call and algorithm."""

import json

import pytest

from core.algorithms.registry import ALGORITHMS
from tests.support import SHOPPERS, codes

NAMES = ["spend", "visits"]
ROWS = [[shopper[name] for name in NAMES] for shopper in SHOPPERS]
LABELS = [0] * 5 + [1] * 3
PLANS = [row | {"plan": ["free", "paid"][at]} for row, at in zip(SHOPPERS, LABELS, strict=True)]
WITHOUT_K = ("dbscan", "hdbscan")
INCREMENTAL = ("kmeans", "minibatch_kmeans", "bisecting_kmeans", "gmm", "subspace_kmeans", "auto")


def with_spend(cell):
    return {"data": [SHOPPERS[0], SHOPPERS[1] | {"spend": cell}, *SHOPPERS[2:]]}


NEVER_USABLE = [
    (with_spend(float("inf")), "value_too_large", "spend"),
    (with_spend(-1e300), "value_too_large", "spend"),
    ({"columns": NAMES, "data": [*ROWS[:3], [7], *ROWS[4:]]}, "ragged_row", "4"),
    ({"columns": ["visits", "visits"], "data": ROWS}, "duplicate_column", "visits"),
    ({"data": []}, "too_few_rows", "row"),
    ({"data": SHOPPERS, "raed": {}}, "unknown_option", "read"),
    ('{"data": ' + "[" * 3000 + "]" * 3000 + "}", "invalid_json", "JSON"),
    ('{"data": [{"spend": 9, "vis', "invalid_json", "JSON"),
]
NOT_LEARNABLE = [
    ({"data": SHOPPERS[:1]}, "too_few_rows", "row"),
    ({"data": SHOPPERS[:1] * 8}, "no_features", "constant"),
    ({"data": SHOPPERS, "ignore": ["vists"]}, "unknown_column", "visits"),
]
NOT_PLACEABLE = [
    (with_spend("soon"), "invalid_value", "soon"),
    ({"data": [{"spend": row["spend"]} for row in SHOPPERS]}, "missing_column", "visits"),
]
LEARNABLE = [
    (with_spend(float("nan")), "imputed"),
    (with_spend("soon"), "unreadable_cells"),
    ({"data": [row | {"returns": None} for row in SHOPPERS]}, "empty_column"),
    ({"data": [row | {"spend": f"{row['spend']}.00"} for row in SHOPPERS]}, None),
]


@pytest.fixture(params=[*ALGORITHMS, "auto"])
def options(request):
    has_k = request.param not in WITHOUT_K
    return {"algorithm": request.param} | ({"k": 2} if has_k else {})


def post(api, path, table, options):
    content = table if isinstance(table, str) else json.dumps(table | options)
    answer = api.post(path, content=content, headers={"Content-Type": "application/json"})
    return answer.status_code, json.loads(answer.text, parse_constant=pytest.fail)


def fit(api, table, options):
    status, model = post(api, "/fit", table, options)
    assert status == 201, model
    return model


def calls_on(api, table, options):
    """Every call that places a table's rows, with the options that it needs."""
    model = fit(api, table, options)["model_id"]
    calls = {path: {"model_id": model} for path in ("/predict", "/evaluate", "/drift")}
    calls["/compare"] = {"model_ids": [model, model]}
    if options["algorithm"] in INCREMENTAL:
        calls[f"/models/{model}/update"] = {}
    return model, calls


def infer(api, model, rows):
    inputs = [
        {"name": name, "shape": [len(rows)], "data": [row[name] for row in rows]}
        | {"datatype": "BYTES" if any(isinstance(row[name], str) for row in rows) else "FP64"}
        for name in rows[0]
    ]
    return post(api, f"/v2/models/{model}/infer", {"inputs": inputs}, {})


def assert_refused(api, calls, cases):
    for path, options in calls.items():
        for table, code, word in cases:
            status, problem = post(api, path, table, options)
            assert (status // 100, problem.get("code")) == (4, code), path
            assert word in problem["detail"], path


def test_calls_without_a_model_refuse_what_cannot_be_used(api):
    assert_refused(api, {"/datasets": {}}, NEVER_USABLE)
    for case in NEVER_USABLE + NOT_LEARNABLE:
        labels = LABELS[: len(case[0]["data"])] if isinstance(case[0], dict) else LABELS
        calls = {"/select-k": {}, "/select-eps": {}, "/evaluate": {"labels": labels}}
        assert_refused(api, calls, [case])


def test_calls_without_a_model_warn_of_what_they_mend(api):
    for table, warning in LEARNABLE[:3]:
        for path, more in {
            "/select-k": {},
            "/select-eps": {},
            "/evaluate": {"labels": LABELS},
        }.items():
            assert warning in codes(post(api, path, table, more)[1]), path


def test_a_fit_refuses_what_cannot_be_used(api, options):
    assert_refused(api, {"/fit": options}, NEVER_USABLE[:5] + NOT_LEARNABLE)


def test_a_fit_mends_cells_and_finds_the_same_groups(api, options):
    for table, warning in LEARNABLE:
        model = fit(api, table, options)
        assert [cluster["size"] for cluster in model["clusters"]] == [5, 3]
        assert model["columns"][0]["type"] == "number"
        assert warning in codes(model) if warning else not codes(model)


def test_a_model_refuses_rows_that_it_cannot_place(api, options):
    model, calls = calls_on(api, {"data": SHOPPERS}, options)
    assert_refused(api, calls, NEVER_USABLE[1:5] + NOT_PLACEABLE)
    for table, _, word in NEVER_USABLE[:2] + NOT_PLACEABLE:
        status, refusal = infer(api, model, table["data"])
        assert status == 422
        assert word in refusal["error"]


def test_a_model_places_odd_rows_and_says_so(api, options):
    logged = options | {"preprocessing": {"log": ["spend"]}}
    model, calls = calls_on(api, {"data": PLANS}, logged)
    odd = [{"spend": None}, {"spend": -25}, {"plan": "student"}]
    rows = [dict(reversed(row.items())) | {"note": "x"} for row in PLANS]
    rows += [rows[0] | change for change in odd]
    warned = {"imputed", "negative_under_log", "unseen_category"}
    answers = {path: post(api, path, {"data": rows}, more)[1] for path, more in calls.items()}
    for path, answer in answers.items():
        assert warned <= codes(answer), path
    inferred = infer(api, model, rows)[1]
    assert warned <= inferred["parameters"].keys()
    assert answers["/predict"]["labels"][:8] == inferred["outputs"][0]["data"][:8] == LABELS
