import csv
import io
from xml.etree import ElementTree

import polars as pl
import pytest
from PIL import Image

from tests.support import CUSTOMERS

CHAMPION = {"total_amount": 4100, "purchase_count": 30, "recency_days": 4, "avg_basket": 136.7}


def fit(api, content=None, **options):
    answer = api.post("/fit", content=content or CUSTOMERS.read_bytes(), params=options)
    assert answer.status_code == 201, answer.text
    return f"/models/{answer.json()['model_id']}"


@pytest.fixture(scope="module")
def model(api):
    return fit(api, k=4)


def test_the_profile_agrees_with_the_labelled_table(api, model):
    profile = api.get(f"{model}/profile").json()
    rows = pl.read_csv(CUSTOMERS).with_columns(
        label=pl.Series(api.get(f"{model}/assignments").json()["labels"])
    )
    assert [c["name"] for c in profile["clusters"]] == [
        "Loyal",
        "Lapsed",
        "Need attention",
        "Champions",
    ]
    for cluster in profile["clusters"]:
        amounts = rows.filter(label=cluster["id"])["total_amount"]
        stats = cluster["columns"]["total_amount"]
        share = amounts.sum() / rows["total_amount"].sum()
        assert (stats["mean"], stats["median"]) == pytest.approx((amounts.mean(), amounts.median()))
        assert stats["share_of_total"] == pytest.approx(share)
        assert f"{share:.0%} of total_amount" in cluster["summary"]
        for member in cluster["typical"] + cluster["extreme"]:
            row = rows.row(member["index"], named=True)
            assert (row["customer_id"], row["label"]) == (member["id"], cluster["id"])
            assert member["values"].items() <= row.items()


def test_a_cluster_has_one_colour_everywhere(api, model):
    profile = api.get(f"{model}/profile").json()
    colours = [cluster["color"] for cluster in profile["clusters"]]
    projection = api.get(f"{model}/projection?dims=3").json()
    assert [cluster["color"] for cluster in projection["clusters"]] == colours
    assert {len(point) for point in projection["coordinates"]} == {3}
    for kind in ("scatter", "sizes", "silhouette"):
        layers = api.get(f"{model}/plots/{kind}").json()["layer"]
        assert layers[0]["encoding"]["color"]["scale"]["range"] == colours
    picture = Image.open(io.BytesIO(api.get(f"{model}/plots/sizes?format=png").content))
    painted = {
        f"#{r:02x}{g:02x}{b:02x}" for _, (r, g, b) in picture.convert("RGB").getcolors(10**6)
    }
    assert painted >= set(colours)


def test_every_listed_plot_is_an_svg(api, model):
    kinds = api.get(f"{model}/profile").json()["plots"]
    assert len(kinds) == 10
    for kind in kinds:
        answer = api.get(f"{model}/plots/{kind}?format=svg")
        assert answer.headers["content-type"] == "image/svg+xml"
        assert ElementTree.fromstring(answer.content).get("viewBox")
        assert "NaN" not in answer.text


def test_explain_gives_a_reason_for_each_row_that_was_placed(api, model):
    body = {"model_id": model.split("/")[-1], "data": [CHAMPION, CHAMPION | {"avg_basket": "x"}]}
    body |= {"explain": True, "on_error": "skip"}
    answer = api.post("/predict", json=body).json()
    reason, failed = answer["reasons"]
    assert failed is None
    assert reason["text"].startswith("In “Champions” rather than")
    assert reason["next"] not in (None, answer["labels"][0])
    assert all(cause["value"] == CHAMPION[cause["column"]] for cause in reason["columns"])
    table = api.post("/predict", json=body, headers={"Accept": "text/csv"}).text
    assert [row["reason"] for row in csv.DictReader(io.StringIO(table))] == [reason["text"], ""]
    assert "reasons" not in api.post("/predict", json=body | {"explain": False}).json()


def test_outliers_come_in_pages_and_as_a_table(api, model):
    first = api.get(f"{model}/outliers?limit=6&keep_columns=customer_id").json()
    assert first["scores"] == sorted(first["scores"], reverse=True)
    assert first["columns"]["customer_id"] == first["ids"]
    later = api.get(f"{model}/outliers?limit=3&offset=3", headers={"Accept": "text/csv"})
    assert pl.read_csv(later.content)["id"].to_list() == first["ids"][3:]
    assert api.get(f"{model}/outliers?offset=400&keep_columns=customer_id").json()["index"] == []


def test_without_rows_there_are_centres_and_a_409_for_the_rest(api):
    model = fit(api, k=4, store_rows="false")
    profile, centres = api.get(f"{model}/profile").json(), api.get(model).json()["clusters"]
    assert profile["plots"] == ["profile", "sizes", "dendrogram"]
    for cluster, centre in zip(profile["clusters"], centres, strict=True):
        assert {name: own["mean"] for name, own in cluster["columns"].items()} == centre["center"]
        assert (cluster["rule"], cluster["typical"]) == (None, [])
    assert api.get(f"{model}/plots/profile?format=svg").status_code == 200
    for path in ("projection", "outliers", "plots/scatter", "plots/elbow"):
        answer = api.get(f"{model}/{path}")
        assert (answer.status_code, answer.json()["code"]) == (409, "rows_unavailable")


@pytest.mark.parametrize(
    ("path", "mentions"),
    [
        ("plots/pie", "scatter"),
        ("plots/map", "latitude"),
        ("plots/sizes?format=geojson", "map"),
        ("plots/scatter?columns=total_amount", "two columns"),
        ("plots/distribution?columns=total_amout", "total_amount"),
        ("profile?clusters=9", "'9'"),
        ("projection?dims=4", "dims"),
    ],
)
def test_a_wrong_wish_is_refused_with_the_remedy(api, model, path, mentions):
    answer = api.get(f"{model}/{path}")
    assert answer.status_code == 422
    assert mentions in answer.json()["detail"]


def test_the_report_shows_the_names_that_the_user_gave(api):
    model = fit(api, k=4, store_rows="false")
    api.patch(model, json={"names": {"0": "<b>Regulars"}}).raise_for_status()
    answer = api.get(f"{model}/report")
    assert answer.headers["content-type"].startswith("text/html")
    assert "<h3>&lt;b&gt;Regulars</h3>" in answer.text
    assert "0 · &lt;b&gt;Regulars</text>" in answer.text


@pytest.mark.parametrize(
    ("accept", "read"),
    [
        ("text/csv", pl.read_csv),
        ("application/vnd.apache.parquet", pl.read_parquet),
        ("application/vnd.apache.arrow.file", pl.read_ipc),
    ],
)
def test_a_projection_comes_as_a_table(api, model, accept, read):
    plain = api.get(f"{model}/projection?dims=3").json()
    rows = read(api.get(f"{model}/projection?dims=3", headers={"Accept": accept}).content)
    assert rows.columns == ["index", "id", "label", "name", "x", "y", "z"]
    assert rows["label"].to_list() == plain["labels"]
    assert rows.select("x", "y", "z").to_numpy().tolist() == plain["coordinates"]


@pytest.mark.parametrize(("zone", "hour"), [("-05:00", 21), ("+09:00", 2)])
@pytest.mark.parametrize("typed", [False, True])
def test_an_order_belongs_to_the_day_that_its_date_shows(api, zone, hour, typed):
    days = [f"2024-{day} {hour:02}:00:00 {zone}" for day in ("01-31", "01-30", "02-01")]
    lines, file = pl.DataFrame({"who": list("ABC"), "day": days, "sum": [5, 6, 7]}), io.BytesIO()
    if typed:
        place = {"-05:00": "America/New_York", "+09:00": "Asia/Tokyo"}[zone]
        lines = lines.with_columns(pl.col("day").str.to_datetime("%F %T %:z", time_zone=place))
    lines.write_parquet(file)
    orders = api.post("/datasets", content=file.getvalue()).json()["dataset_id"]
    names = {"customer": "who", "date": "day", "amount": "sum", "as_of": "2024-01-31"}
    made = api.post(f"/datasets/{orders}/rfm", json=names).json()
    recency = made["columns"][1]
    assert (made["n_rows"], recency["min"], recency["max"]) == (2, 0, 1)


def test_the_few_rows_within_a_long_table_are_all_drawn_though_they_are_noise(api):
    row = pl.int_range(260_000, eager=True)
    rows = pl.DataFrame(
        {"x": (row % 10_400 == 1).cast(int) * 100 + row % 7 / 8, "y": row * 7 % 1009 / 2}
    )
    body = rows.write_csv().encode()
    parent = fit(api, body, k=2, features="x", **{"preprocessing.scale": "none"}).split("/")[-1]
    options = {"algorithm": "dbscan", "params": {"eps": 1e-6}, "features": ["y"]}
    child = api.post("/fit", json=options | {"within": {"model_id": parent, "clusters": [1]}})
    model = f"/models/{child.json()['model_id']}"
    assert api.get(f"{model}/projection").json()["index"] == list(range(1, 260_000, 10_400))
    assert len(api.get(f"{model}/plots/scatter").json()["layer"][0]["data"]["values"]) == 25
