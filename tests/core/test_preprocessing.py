import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from core.errors import InvalidError, UnavailableError
from core.options import FitOptions
from core.space import space_of
from service.storage.formats import dump_model, load_model
from tests.support import fitted, groups, lacking, predicted, table, warning_codes

SKEWED = np.random.default_rng(0).lognormal(3, 1, (300, 3)) * [1, 10, 100]


def points_of(data, **options):
    return space_of(table(data), FitOptions(**options)).prepared.encoded.points


def steps_of(model):
    return {column.name: column.steps for column in model.summary.columns}


@pytest.mark.parametrize("impute", ["median", "mean"])
@pytest.mark.parametrize(
    ("scale", "scaler"),
    [
        ("standard", preprocessing.scale),
        ("minmax", preprocessing.minmax_scale),
        ("robust", preprocessing.robust_scale),
        ("none", np.asarray),
    ],
)
def test_steps_reproduce_the_textbook_recipe(impute, scale, scaler):
    data = SKEWED.copy()
    data[::7, 0] = np.nan
    expected = np.where(np.isnan(data), getattr(np, f"nan{impute}")(data, axis=0), data)
    expected[:, :2] = np.log1p(expected[:, :2])
    steps = {"impute": impute, "log": ["x0", "x1"], "scale": scale}
    np.testing.assert_allclose(points_of(data, preprocessing=steps), scaler(expected), atol=1e-10)


@pytest.mark.parametrize("wanted", [2, 0.6])
def test_pca_equals_scikit_learns(wanted):
    expected = PCA(wanted).fit_transform(preprocessing.scale(SKEWED))
    np.testing.assert_allclose(
        abs(points_of(SKEWED, preprocessing={"pca": wanted})), abs(expected), atol=1e-9
    )


def test_feature_weights_multiply_after_scaling():
    found = points_of(SKEWED, preprocessing={}, feature_weights={"x0": 3, "x2": 0})
    assert found.std(axis=0) == pytest.approx([3, 1])


def test_categories_are_one_hot_and_an_unseen_one_is_neutral():
    data = {"plan": ["a", "a", "b", "b"]}
    assert points_of(data, preprocessing={}).tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
    assignment, codes = predicted(fitted(data, k=2).model, {"plan": ["c"]})
    assert (assignment.confidence[0], codes) == (pytest.approx(0), ["unseen_category"])


def test_many_distinct_strings_never_become_as_many_columns():
    data = {"tag": [f"t{n}" for n in range(50_000)], "a": np.sin(range(50_000)).tolist()}
    assert points_of(data).shape[1] == 1
    assert points_of(data, column_types={"tag": "category"}).shape[1] == 101


def test_dropped_rows_keep_their_place():
    data = {"a": [1, 2, None, 10, 11, 12]}
    model, assignment = fitted(data, k=2, preprocessing={"impute": "drop"})
    for found in (assignment, predicted(model, data)[0]):
        assert found.labels.tolist() == [1, 1, -1, 0, 0, 0]
        assert np.isnan(found.distances).tolist() == [False, False, True, False, False, False]
    with pytest.raises(InvalidError, match="'a', row 3"):
        fitted(data, k=2, preprocessing={"impute": "error"})


@pytest.mark.parametrize("method", ["zscore", "iqr", "dbscan"])
def test_outliers_are_set_apart_or_clipped_at_fit_and_at_predict(method):
    points, truth = groups([150, 150], apart=8)
    points[0] += 90
    model, assignment = fitted(
        points, k=2, preprocessing={"outliers": {"method": method, "action": "exclude"}}
    )
    assert (assignment.labels[0], assignment.outlier[0]) == (-1, True)
    assert adjusted_rand_score(truth, assignment.labels) > 0.9
    assert (
        predicted(load_model(dump_model(model)), points)[0].labels.tolist()
        == assignment.labels.tolist()
    )
    model, assignment = fitted(points, k=2, preprocessing={"outliers": {"method": method}})
    assert adjusted_rand_score(truth, assignment.labels) > 0.9
    assert predicted(model, points[:1] + 1e6)[0].distances[0] < 10


def test_dates_are_days_before_a_date_that_the_model_keeps():
    data = {"last": ["2024-01-01", "2024-01-03", "2024-03-01", "2024-03-05", "2024-03-03"]}
    assert points_of(data, preprocessing="none", as_of="2024-03-11").ravel().tolist() == [
        70,
        68,
        10,
        6,
        8,
    ]
    model = fitted(data, k=2, preprocessing="none").model
    assert (model.summary.config["as_of"], model.summary.clusters[0].center) == (
        "2024-03-05",
        {"last": "2024-03-03"},
    )
    assert predicted(model, {"last": ["13 Mar 2024"]})[0].distances == pytest.approx([10])


def test_places_cluster_across_the_date_line_in_kilometres():
    data = {"Lat": [0, 0, 0, 0, 50, 51], "Lng": [179, -179, 179.5, -179.5, 8, 8]}
    model, assignment = fitted(data, k=2)
    assert (model.summary.config["metric"], assignment.labels.tolist()) == (
        "haversine",
        [0, 0, 0, 0, 1, 1],
    )
    assert abs(model.summary.clusters[0].center["Lng"]) == pytest.approx(180)
    assert assignment.distances[:3] == pytest.approx([111.195, 111.195, 55.598], abs=0.01)
    with pytest.raises(InvalidError, match="latitude from -90 to 90"):
        predicted(model, {"Lat": [120], "Lng": [0]})


def test_auto_logs_long_tails_and_reports_centres_in_original_units():
    data = {"spend": SKEWED[:, 0].tolist(), "age": np.linspace(18, 80, 300).tolist()}
    model, assignment = fitted(data, k=3)
    assert steps_of(model) == {"spend": ["log", "clip", "standard"], "age": ["clip", "standard"]}
    assert model.summary.clusters[0].center["spend"] == pytest.approx(
        SKEWED[assignment.labels == 0, 0].mean()
    )
    assert predicted(model, {"spend": [-40], "age": [30]})[1] == ["negative_under_log"]


def test_auto_gives_no_cluster_to_one_typing_slip():
    points, truth = groups([120, 80])
    points[0, 0] *= 1000
    found = fitted({"age": points[:, 0].tolist(), "score": points[:, 1].tolist()}).assignment
    assert adjusted_rand_score(truth, found.labels) > 0.95


def test_auto_keeps_small_distant_groups_and_a_shared_scale():
    random = np.random.default_rng(0)
    truth = np.repeat(range(5), [2000, 2000, 100, 100, 100])
    points = np.array([[2, 2], [6, 6], [40, 2], [55, 9], [70, 2]])[truth] + random.normal(
        0, 0.4, (4300, 2)
    )
    assert adjusted_rand_score(truth, fitted(points, k=5).assignment.labels) > 0.99
    pixels, digits = load_digits(return_X_y=True)
    assert adjusted_rand_score(digits, fitted(pixels, k=10).assignment.labels) > 0.64


def test_a_split_that_copies_a_flag_is_pointed_out():
    data = {"member": [True, False] * 30, "a": np.sin(range(60)).tolist()}
    assert "copies_column" in warning_codes(fitted(data, k=2, feature_weights={"member": 9}).model)


ENGLISH = [
    [
        "my card has not arrived yet",
        "when will my new card arrive",
        "still waiting for the card to arrive",
    ],
    [
        "what exchange rate do you use",
        "the exchange rate was wrong",
        "show me the exchange rates today",
    ],
]
CHINESE = [
    ["我的银行卡还没有寄到", "新的银行卡什么时候寄到", "银行卡一直没寄到家里"],
    ["今天美元汇率是多少", "美元汇率算错了", "请告诉我美元汇率"],
]


@pytest.mark.parametrize("analyzer", ["char", "word"])
@pytest.mark.parametrize(("topics", "new"), [(ENGLISH, "Exchange RATE?"), (CHINESE, "欧元汇率")])
def test_texts_cluster_by_topic(topics, new, analyzer):
    model, assignment = fitted(
        {"message": topics[0] + topics[1]}, k=2, preprocessing={"text": {"analyzer": analyzer}}
    )
    assert (model.summary.config["metric"], assignment.labels.tolist()) == (
        "cosine",
        [0, 0, 0, 1, 1, 1],
    )
    found, codes = predicted(load_model(dump_model(model)), {"message": [new, None]})
    assert (found.labels[0], codes) == (1, ["imputed"])


def test_embeddings_match_meaning_without_shared_words():
    try:
        model, _ = fitted(
            {"message": ENGLISH[0] + ENGLISH[1]}, k=2, preprocessing={"text": "all-MiniLM-L6-v2"}
        )
    except UnavailableError:
        lacking("the embedding model")
    found, _ = predicted(
        model, {"message": ["converting euros into dollars", "parcel delivery is late"]}
    )
    assert found.labels.tolist() == [1, 0]


def test_a_vector_column_keeps_its_geometry_and_its_length():
    points, truth = groups([30, 20], 5)
    model, assignment = fitted({"v": points.tolist()}, k=2)
    assert assignment.labels.tolist() == truth.tolist()
    assert model.summary.clusters[1].center["v"] == pytest.approx(points[truth == 1].mean(axis=0))
    with pytest.raises(InvalidError, match="2 numbers, not 5"):
        predicted(model, {"v": [[1, 2]]})


def test_a_wild_value_is_an_outlier_though_it_is_clipped():
    random = np.random.default_rng(0)
    rows = {
        f"v{at}_{name}": random.normal(50, 10, 500).tolist()
        for at, name in enumerate("abcdefghijklmnop")
    }
    model, _ = fitted(rows | {"plan": ["a", "b"] * 250}, k=2)
    usual = dict.fromkeys(rows, 50) | {"plan": "a"}
    assignment, _ = predicted(model, [usual, usual | {"v0_a": 666_666}])
    assert assignment.outlier.tolist() == [False, True]
