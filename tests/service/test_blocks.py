"""A server with tiny blocks gives what one that holds the table in memory does."""

import gzip
import io

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.support import codes, groups, npy, running_server

ROWS = 270_000
PARQUET = {"accept": "application/vnd.apache.parquet"}


@pytest.fixture(scope="module")
def small_blocks(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("data"), "--block-bytes", 1 << 20) as server:
        yield server.client


@pytest.fixture(scope="module")
def customers():
    """Sorted by kind, with a row number, a long tail, gaps, a late rare level and a late word."""
    random = np.random.default_rng(1)
    kind = np.sort(random.choice(3, ROWS, p=[0.2, 0.5, 0.3]))
    plan = np.array(["basic", "plus", "pro"])[np.where(random.random(ROWS) < 0.7, kind, 0)]
    frame = pl.DataFrame(
        {
            "line": np.arange(1, ROWS + 1),
            "spend": random.lognormal(3 + 1.5 * kind, 0.4).round(2),
            "visits": random.poisson(4 + 12 * (kind == 1)),
            "age": np.where(
                random.random(ROWS) < 0.01, np.nan, random.normal(30 + 9 * kind, 5)
            ).round(1),
            "plan": pl.Series(plan).scatter(ROWS - 77, "trial"),
            "note": pl.Series(np.where(kind == 2, 'said "hi",\nand left', "")),
        }
    ).fill_nan(None)
    return frame.with_columns(frame["visits"].cast(pl.String).scatter(ROWS - 5, "unknown?"))


def written(frame, kind):
    getattr(frame, f"write_{kind}")(file := io.BytesIO())
    return file.getvalue()


def fit(client, content, **options):
    answer = client.post("/fit", params=options, content=content)
    assert answer.status_code == 201, answer.text
    model = answer.json()
    rows = client.get(f"/models/{model['model_id']}/assignments", headers=PARQUET)
    return model, pl.read_parquet(rows.content)


@pytest.fixture(scope="module")
def both(api, small_blocks, customers):
    content = b"Customers of 2024\n\n" + written(customers, "csv")
    return [fit(client, content, k=3, ignore="note") for client in (api, small_blocks)]


def test_a_mixed_table_gets_the_same_model(both):
    (whole, expected), (split, found) = both
    assert "In a sample" in next(w["message"] for w in split["warnings"] if w["code"] == "imputed")
    assert (split["n_rows"], split["read"]) == (ROWS, whole["read"])
    for column, own in zip(whole["columns"], split["columns"], strict=True):
        assert own == column | {"mean": pytest.approx(column["mean"])}
    assert (found["label"] == expected["label"]).mean() > 0.9999
    assert found["id"].equals(expected["id"])
    assert split["metrics"]["inertia"] == pytest.approx(whole["metrics"]["inertia"], 1e-4)
    for cluster, own in zip(whole["clusters"], split["clusters"], strict=True):
        assert own["size"] == (found["label"] == own["id"]).sum()
        assert own["center"].pop("plan") == cluster["center"].pop("plan")
        assert own["center"] == pytest.approx(cluster["center"], 1e-3)


def test_its_profile_has_exact_figures_and_true_rows(small_blocks, customers, both):
    split, found = both[1]
    model = f"/models/{split['model_id']}"
    for cluster in small_blocks.get(f"{model}/profile").json()["clusters"]:
        own, spend = customers.filter(found["label"] == cluster["id"]), cluster["columns"]["spend"]
        exact = (
            own["spend"].sum(),
            own["spend"].max(),
            own["spend"].sum() / customers["spend"].sum(),
        )
        assert (spend["total"], spend["max"], spend["share_of_total"]) == pytest.approx(exact)
        assert spend["median"] == pytest.approx(own["spend"].median(), 0.02)
        levels = {level["value"]: level["count"] for level in cluster["columns"]["plan"]["levels"]}
        assert levels == dict(own["plan"].value_counts().rows())
        for member in cluster["typical"] + cluster["extreme"]:
            assert member["values"]["spend"] == customers["spend"][member["index"]]
    for path in ("outliers", "projection"):
        rows = small_blocks.get(f"{model}/{path}").json()
        assert rows["ids"] == found["id"].gather(rows["index"]).to_list()
    assert "sampled" in codes(
        small_blocks.post("/evaluate", json={"model_id": split["model_id"]}).json()
    )
    assert small_blocks.post(f"{model}/update", content=written(customers[:500], "csv")).is_success


@pytest.mark.parametrize(
    ("kind", "accept", "read"),
    [
        ("csv", "application/vnd.apache.parquet", pl.read_parquet),
        ("parquet", "text/csv", lambda content: pl.read_csv(content, infer_schema_length=None)),
        ("ipc", "application/vnd.apache.arrow.stream", pl.read_ipc_stream),
        ("ndjson", "application/vnd.apache.arrow.file", pl.read_ipc),
    ],
)
def test_batch_scoring_keeps_the_rows_and_tells_errors_by_row(
    small_blocks, customers, both, kind, accept, read
):
    split, found = both[1]
    rows = customers.with_columns(customers["visits"].clone().scatter(200_000, "a lot"))
    options = {"model_id": split["model_id"], "keep_columns": ["line", "note"], "on_error": "skip"}
    content = written(rows, kind)
    answer = small_blocks.post(
        "/predict", params=options, content=content, headers={"accept": accept}
    )
    scored = read(answer.content)
    assert scored["label"].to_list() == found["label"].clone().scatter(200_000, -1).to_list()
    assert scored["note"].fill_null("").equals(rows["note"])
    assert scored["error"].is_not_null().arg_true().to_list() == [200_000]
    assert "row 200001 " in scored["error"][200_000]


def test_a_long_json_answer_is_that_of_a_short_one(api, small_blocks):
    content = npy(groups([40_000] * 2)[0])
    answers = []
    for client in (api, small_blocks):
        model = client.post("/fit?k=2&algorithm=gmm", content=content).json()["model_id"]
        options = {"model_id": model, "keep_columns": "x1", "on_error": "skip"}
        answers.append(
            client.post("/predict", params=options, content=content).json() | {"model_id": ""}
        )
    assert answers[0] == answers[1]


def test_a_short_table_of_many_points_is_placed_in_parts(api):
    levels = np.random.default_rng(0).integers(100, size=(900, 4))
    frame = pl.DataFrame(levels, list("abcd")).select(
        pl.all().cast(pl.String).str.pad_start(4, "x")
    )
    model, fitted = fit(api, written(frame, "csv"), k=3, features=frame.columns)
    content = written(pl.concat([*[frame] * 100, frame.clear(1).fill_null("new")]), "csv")
    answer = api.post("/predict", params={"model_id": model["model_id"]}, content=content).json()
    assert answer["labels"][:-1] == 100 * fitted["label"].to_list()
    assert " to 90,001" in answer["warnings"][0]["message"]


def test_a_fault_late_in_a_file_is_named_by_its_own_line(small_blocks):
    lines = [b"a;b;c;d", *[b"1,5;2,5;3;4", b"7,5;1,5;3;9"] * 200_000]
    lines[300_000] = b"1;2"
    answer = small_blocks.post("/datasets", files={"file": gzip.compress(b"\r\n".join(lines), 1)})
    assert "line 300001 " in answer.json()["detail"]


@pytest.mark.parametrize("algorithm", ["kmeans", "minibatch_kmeans", "gmm"])
def test_overlapping_groups_sent_in_parts_settle_as_in_memory(api, small_blocks, algorithm):
    points = groups([ROWS // 3] * 3, columns=4, apart=2.5)[0] + 1e6
    weights = np.random.default_rng(0).integers(0, 4, ROWS)
    table = np.column_stack([points, weights])
    parts = [
        small_blocks.post("/datasets", content=npy(part)).json()["dataset_id"]
        for part in np.split(table, [1000, 250_000])
    ]
    dataset = small_blocks.post("/datasets", json={"parts": parts}).json()
    for part in parts:
        small_blocks.delete(f"/datasets/{part}")
    assert dataset["columns"][0]["mean"] == pytest.approx(points[:, 0].mean(), 1e-12)
    options = {
        "k": 3,
        "algorithm": algorithm,
        "weight_column": "x4",
        "preprocessing.scale": "standard",
    }
    whole, expected = fit(api, npy(table), **options)
    split, found = fit(small_blocks, None, dataset_id=dataset["dataset_id"], **options)
    assert adjusted_rand_score(expected["label"], found["label"]) > 0.99
    assert split["metrics"]["inertia"] == pytest.approx(whole["metrics"]["inertia"], 2e-3)


def test_a_few_far_rows_still_get_their_cluster(small_blocks):
    points = np.random.default_rng(0).normal(size=(2 * ROWS, 4))
    points[::2, 0] += 30
    points[np.arange(40) * 10_001, 1] += 500
    model, _ = fit(small_blocks, npy(points), k=3, preprocessing="none")
    assert model["clusters"][2]["size"] == 40


def test_an_algorithm_that_cannot_be_split_says_that_it_took_a_sample(tmp_path):
    points, truth = groups([150_000, 200_000, 100_000], columns=2)
    with running_server(tmp_path, "--job-memory-bytes", 90 << 20) as (client, _):
        model, found = fit(client, npy(points), algorithm="bisecting_kmeans", k=3)
        refused = client.post("/fit?k=3&params.size_min=10", content=npy(points))
    assert "fitted_on_sample" in codes(model)
    assert [cluster["size"] for cluster in model["clusters"]] == [200_000, 150_000, 100_000]
    assert adjusted_rand_score(truth, found["label"]) == 1
    assert refused.json()["code"] == "too_large"


def test_a_late_date_tells_the_order_of_those_in_earlier_pieces(small_blocks):
    days = np.datetime64("2024-03-01") + np.arange(ROWS) * 20 // ROWS
    frame = pl.DataFrame({"seen": days, "visits": np.arange(ROWS) % 7})
    model, _ = fit(small_blocks, written(frame[::100], "csv"), k=2, features=["seen", "visits"])
    american = written(frame.with_columns(pl.col("seen").dt.strftime("%m/%d/%Y")), "csv")
    dataset = small_blocks.post("/datasets", content=american).json()["dataset_id"]
    expected, *found = (
        small_blocks.post("/predict", params={"model_id": model["model_id"]} | more, content=sent)
        for sent, more in [
            (written(frame, "csv"), {}),
            (american, {}),
            (b"", {"dataset_id": dataset}),
        ]
    )
    for answer in found:
        np.testing.assert_array_equal(answer.json()["distances"], expected.json()["distances"])


def test_a_long_tables_charts_come_from_a_sketch_and_agree_with_all_rows(api, small_blocks, both):
    (model, rows), (in_blocks, _) = both
    path = f"/models/{model['model_id']}"
    few, many = (api.get(f"{path}/projection?limit={limit}").json() for limit in (5000, ROWS))
    assert few["sampled"]
    assert few["labels"] == rows["label"].gather(few["index"]).to_list()
    everyone = np.array(many["coordinates"])
    np.testing.assert_allclose(few["coordinates"], everyone[few["index"]], atol=1e-9)
    bars = api.get(f"{path}/plots/separation").json()["data"]["values"]
    exact = [column["separation"] for column in api.get(f"{path}/profile").json()["columns"]]
    assert [bar["separation"] for bar in bars] == pytest.approx(exact)
    for client, own in ((api, model), (small_blocks, in_blocks)):
        assert client.get(f"/models/{own['model_id']}/plots/silhouette").json()["height"] < 350


def test_a_long_tables_map_shows_each_row_where_it_is(api):
    random = np.random.default_rng(2)
    places = (random.normal(size=(ROWS, 2)) + 20 * random.integers(2, size=(ROWS, 1))).round(3)
    model, rows = fit(api, written(pl.DataFrame(places, ["lon", "lat"]), "csv"), k=2)
    path = f"/models/{model['model_id']}/plots/map"
    dots = api.get(path).json()["layer"][0]["data"]["values"]
    drawn = [int(dot["row"].removeprefix("Row ")) - 1 for dot in dots]
    np.testing.assert_allclose([[dot["x"], dot["y"]] for dot in dots], places[drawn], atol=1e-3)
    assert [dot["cluster"] for dot in dots] == rows["label"].gather(drawn).to_list()
    assert len(api.get(path, params={"format": "geojson"}).json()["features"]) > 99_000
