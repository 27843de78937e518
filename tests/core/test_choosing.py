import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score

from benchmarks.families import FAMILIES
from core.algorithms.base import Task
from core.algorithms.hierarchy import cut, genie
from core.algorithms.registry import ALGORITHMS
from core.arrays import UNWEIGHTED
from core.errors import InvalidError
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.evaluation.select_eps import SelectEpsOptions, select_eps
from core.evaluation.select_k import SelectKOptions, select_k
from core.evaluation.shapes import Shapes
from core.evaluation.silhouette import shared_silhouettes
from core.neighbours import index_of
from core.progress import reporting_to
from tests.support import CUSTOMERS, fitted, groups, predicted, table, warning_codes

MOONS = make_moons(600, noise=0.06, random_state=1)


@given(st.integers(3, 40), st.sampled_from([0.0, 0.1, 0.3, 0.7, 1.0]), st.integers(0, 999))
def test_genie_follows_its_definition(n, threshold, seed):
    points = np.random.default_rng(seed).lognormal(size=(n, 2))
    edges = index_of(points, "euclidean").spanning_tree(UNWEIGHTED)
    linkage, labels = genie(*edges, threshold), np.arange(n)
    left = sorted(zip(edges[2], edges[0], edges[1], strict=True))
    for k in range(n - 1, 0, -1):
        tally = np.bincount(labels)
        sizes = tally[tally > 0]
        uneven = np.abs(sizes[:, None] - sizes).sum() / 2 > threshold * k * n
        edge = next(e for e in left if not uneven or sizes.min() in tally[labels[list(e[1:])]])
        left.remove(edge)
        labels[labels == labels[edge[1]]] = labels[edge[2]]
        assert adjusted_rand_score(labels, cut(linkage, k)[0]) == 1


def test_shared_silhouettes_equal_separate_ones():
    points, truth = groups([200, 100, 60], spread=4)
    labellings = [
        truth,
        np.arange(360) % 5 * 2,
        np.where(points[:, 0] > np.median(points[:, 0]), truth, -1),
        0 * truth,
    ]
    expected = [silhouette_score(points[own >= 0], own[own >= 0]) for own in labellings[:3]]
    found = shared_silhouettes(points, [own.astype(np.int32) for own in labellings], "euclidean")
    assert found == [*(pytest.approx(score, abs=1e-5) for score in expected), None]


@pytest.mark.parametrize("algorithm", ["kmeans", "gmm"])
def test_every_method_finds_plain_groups(algorithm):
    methods = [
        "elbow",
        "silhouette",
        "calinski_harabasz",
        "davies_bouldin",
        "gap",
        "bic",
        "stability",
    ]
    points = np.eye(4)[np.arange(400) % 4] * 12 + np.random.default_rng(0).normal(size=(400, 4))
    advice = select_k(
        table(points), SelectKOptions(algorithm=algorithm, k_min=1, k_max=8, methods=methods)
    )
    assert advice.votes == dict.fromkeys(methods, 4)


def test_k_follows_shapes_for_a_linkage_that_does():
    model, found = fitted(MOONS[0], algorithm="agglomerative", params={"linkage": "genie"})
    assert (model.summary.k, adjusted_rand_score(MOONS[1], found.labels)) == (2, 1)


@pytest.mark.parametrize("way", ["bootstrap", "seeds"])
def test_real_groups_are_stable_and_cuts_of_a_cloud_are_not(way):
    def judged(points, **options):
        model, found = fitted(points, **options)
        return evaluate_model(model, table(points), EvaluateOptions(stability=way), found.labels)

    real = judged(groups([200, 100, 60])[0], k=3)
    assert (real.stability["verdict"], [c.stability for c in real.clusters]) == (
        "stable",
        [1, 1, 1],
    )
    cloud = judged(np.random.default_rng(0).normal(size=(400, 8)), k=7, params={"n_init": 1})
    assert cloud.stability["verdict"] == "unstable"


def test_select_eps_separates_moons_and_never_wins_by_noise():
    advice = select_eps(table(MOONS[0]), SelectEpsOptions())
    params = {"eps": advice.recommended_eps, "min_samples": advice.recommended_min_samples}
    assert (
        adjusted_rand_score(
            MOONS[1], fitted(MOONS[0], algorithm="dbscan", params=params).assignment.labels
        )
        > 0.95
    )
    assert advice.k_distances == sorted(advice.k_distances)
    assert all((row["dbcv"] or 0) <= 1 - row["noise_share"] for row in advice.scores)


@pytest.mark.parametrize(
    ("labelled", "algorithms"),
    [
        (groups([150] * 5), {"kmeans"}),
        (MOONS, {"agglomerative", "hdbscan"}),
        (make_circles(800, noise=0.04, factor=0.4, random_state=0), {"agglomerative", "hdbscan"}),
    ],
    ids=["groups", "moons", "rings"],
)
@pytest.mark.parametrize("k_is_given", [False, True])
def test_auto_suits_the_algorithm_to_the_shape_and_its_config_refits(
    labelled, algorithms, k_is_given
):
    points, truth = labelled
    model, found = fitted(
        points, algorithm="auto", k=int(truth.max()) + 1 if k_is_given else "auto"
    )
    assert model.summary.algorithm in algorithms
    assert model.summary.details["choice"]["reason"]
    assert adjusted_rand_score(truth, found.labels) > 0.95
    assert (
        fitted(points, **model.summary.config).assignment.labels.tolist() == found.labels.tolist()
    )


def test_auto_gives_customers_segments_and_a_cloud_a_warning():
    summary = fitted(CUSTOMERS.read_bytes(), algorithm="auto").model.summary
    assert (summary.k, summary.n_noise) == (4, 0)
    model, _ = fitted(np.random.default_rng(0).random((900, 2)), algorithm="auto")
    assert (model.summary.algorithm, "no_structure" in warning_codes(model)) == ("kmeans", True)


@pytest.mark.parametrize(
    ("family", "algorithm"),
    [
        ("4 sheared groups", "gmm"),
        ("30 groups", "kmeans"),
        ("stripes", "agglomerative"),
        ("chain links", "agglomerative"),
        ("3 spirals", "agglomerative"),
        ("moons in 15% noise", "hdbscan"),
        ("8 groups in 30 dimensions", "kmeans"),
    ],
)
def test_auto_finds_each_kind_of_group(family, algorithm):
    points, truth = FAMILIES[family](np.random.default_rng(101))
    model, found = fitted(points, algorithm="auto")
    assert (model.summary.algorithm, model.summary.k) == (algorithm, truth.max() + 1)
    assert adjusted_rand_score(truth[truth >= 0], found.labels[truth >= 0]) > 0.95


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({"lat": 40 + MOONS[0][:, 0], "lon": MOONS[0][:, 1]}, {}),
        ({"a": MOONS[0][:, 0], "b": MOONS[0][:, 1], "w": 1 + MOONS[1]}, {"weight_column": "w"}),
        ({"a": MOONS[0][:, 0] + 1.7e9, "b": MOONS[0][:, 1]}, {"preprocessing": "none"}),
    ],
    ids=["places", "weights", "offset"],
)
def test_auto_follows_shapes_in_any_space(data, options):
    data = {name: values.tolist() for name, values in data.items()}
    assert adjusted_rand_score(MOONS[1], fitted(data, algorithm="auto", **options)[1].labels) > 0.95


@pytest.mark.parametrize("metric", ["manhattan", "gower", "precomputed"])
def test_auto_takes_medoids_where_there_are_no_means(metric):
    points, truth = groups([60, 50, 40])
    data = cdist(points, points) if metric == "precomputed" else points
    model, found = fitted(data, algorithm="auto", metric=metric)
    assert (model.summary.algorithm, adjusted_rand_score(truth, found.labels)) == ("kmedoids", 1)


def test_auto_takes_no_stripes_of_whole_numbers_for_shapes():
    random = np.random.default_rng(0)
    points = np.c_[random.integers(15, size=3000), random.normal(size=3000)]
    assert fitted(points, algorithm="auto").model.summary.algorithm in ("kmeans", "gmm")


def test_peaks_on_a_sample_place_every_row_and_keep_repeats_together():
    points, truth = make_moons(12_000, noise=0.08, random_state=0)
    points = points.round(2)
    params = {"linkage": "peaks", "n_neighbors": 32}
    model, found = fitted(points, algorithm="agglomerative", k=2, params=params)
    assert adjusted_rand_score(truth, found.labels) > 0.99
    assert predicted(model, points)[0].labels.tolist() == found.labels.tolist()
    assert "sampled" in warning_codes(model)
    with pytest.raises(InvalidError, match="needs means"):
        fitted(points[:50], algorithm="agglomerative", k=2, params=params, metric="manhattan")


@pytest.mark.parametrize("name", [name for name, one in ALGORITHMS.items() if one.takes_k])
def test_each_algorithm_gets_the_k_that_is_advised_for_it(name):
    points, _ = groups([60, 50, 40])
    advice = select_k(table(points), SelectKOptions(algorithm=name, k_max=5))
    assert advice.recommended_k == fitted(points, algorithm=name).model.summary.k == 3


def test_size_limits_bound_the_k_that_is_chosen():
    points, _ = groups([60, 50, 40])
    for params, allowed in [({"size_max": 35}, range(5, 151)), ({"size_min": 70}, [2])]:
        advice = select_k(table(points), SelectKOptions(params=params))
        assert all(row["k"] in allowed for row in advice.scores)
        assert advice.recommended_k == fitted(points, params=params).model.summary.k


def test_pieces_of_a_line_are_not_taken_for_groups():
    points, _ = FAMILIES["3 thin rings"](np.random.default_rng(0))
    assert fitted(points).model.summary.k <= 10


@pytest.mark.parametrize("weighted", [False, True])
def test_each_eps_is_scored_as_dbscan_fits_it(weighted):
    data = {"a": MOONS[0][:, 0].tolist(), "b": MOONS[0][:, 1].tolist(), "w": [1, 2.5] * 300}
    options = {"weight_column": "w"} if weighted else {"ignore": ["w"]}
    for row in select_eps(table(data), SelectEpsOptions(min_samples=6, **options)).scores:
        params = {"eps": row["eps"], "min_samples": 6}
        summary = fitted(data, algorithm="dbscan", params=params, **options).model.summary
        assert (row["k"], row["noise_share"], row["silhouette"]) == pytest.approx(
            (summary.k, summary.n_noise / 600, summary.metrics["silhouette"]), abs=1e-5
        )


def test_an_eps_from_a_sample_suits_all_the_rows():
    points, truth = make_moons(150_000, noise=0.07, random_state=0)
    advice = select_eps(table(points), SelectEpsOptions())
    params = {"eps": advice.recommended_eps, "min_samples": advice.recommended_min_samples}
    labels = fitted(points, algorithm="dbscan", params=params).assignment.labels
    assert [notice.code for notice in advice.warnings] == ["sampled"]
    assert adjusted_rand_score(truth, labels) > 0.95


def test_select_eps_says_when_nothing_is_dense():
    advice = select_eps(table(np.random.default_rng(0).random((1500, 2))), SelectEpsOptions())
    assert [notice.code for notice in advice.warnings] == ["no_structure"]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithms_progress_only_rises(name):
    algorithm, shares = ALGORITHMS[name], []
    points, _ = groups([1500] * 3, spread=5)
    task = Task(points, UNWEIGHTED, 4 * algorithm.takes_k, "euclidean", 0, k_is_given=False)
    with reporting_to(lambda share, _: shares.append(round(share, 9))):
        algorithm.fit(task, algorithm.params())
    assert shares == sorted(shares)
    assert 0 < shares[-1] <= 1


@pytest.mark.parametrize("name", ["gmm", "kmedoids", "subspace_kmeans"])
def test_a_warm_start_keeps_its_order(name):
    points, truth = groups([80] * 4, 3)
    algorithm = ALGORITHMS[name]
    start = np.array([points[truth == group].mean(axis=0) for group in range(4)])
    found = algorithm.fit(Task(points, UNWEIGHTED, 4, "euclidean", 0, start), algorithm.params())
    assert found.assigner.place(points).labels.tolist() == truth.tolist()


ROWS = 600
KINDS = np.arange(ROWS) % 3


def as_table(columns):
    return table({name: values.tolist() for name, values in columns.items()})


def levels(codes):
    return np.array(["red", "green", "blue", "grey"])[codes]


def mostly(random, share):
    return levels(np.where(random.random(ROWS) < share, KINDS, random.integers(3, size=ROWS)))


def ratings(random, count, top=5):
    return {f"q{at}": random.integers(1, top + 1, ROWS) for at in range(count)}


def dummies(codes):
    return {f"is_{name}": 1 * (codes == at) for at, name in enumerate(["north", "south", "west"])}


def city_and_region(codes):
    return {"city": levels(codes), "region": levels(codes // 2)}


BESIDE_GROUPS = {
    "a flag": lambda r: {"member": r.integers(2, size=ROWS)},
    "categories": lambda r: {n: levels(r.integers(m, size=ROWS)) for n, m in [("a", 2), ("b", 3)]},
    "a related category": lambda r: {"plan": mostly(r, 0.4)},
    "dummies": lambda r: dummies(r.integers(3, size=ROWS)),
    "nested categories": lambda r: city_and_region(r.integers(4, size=ROWS)),
    "a count": lambda r: {"children": r.integers(3, size=ROWS)},
}
WITHOUT_GROUPS = {
    "ages": lambda r: {"age": r.integers(18, 70, ROWS)},
    "half stars": lambda r: {"stars": r.integers(2, 11, ROWS) / 2},
    "two ratings": lambda r: {"price": r.integers(1, 6, ROWS), "speed": r.integers(1, 6, ROWS)},
    "a survey": lambda r: ratings(r, 3),
    "yes or no": lambda r: ratings(r, 5, top=2),
    "counts": lambda r: {"orders": r.poisson(1, ROWS), "visits": r.poisson(6, ROWS)},
    "categories": BESIDE_GROUPS["categories"],
}


@pytest.mark.parametrize(
    ("beside", "steps"),
    [*((name, "auto") for name in BESIDE_GROUPS), ("a flag", {}), ("categories", {"pca": 0.95})],
)
def test_a_coarse_column_does_not_multiply_the_groups(beside, steps):
    random = np.random.default_rng(0)
    columns = {
        "age": 25 + 15 * KINDS + random.integers(8, size=ROWS),
        "spend": random.normal(np.array([300, 2000, 1100])[KINDS], 90),
        "visits": 6 * KINDS + random.integers(1, 5, ROWS),
    }
    _, found = fitted(as_table(columns | BESIDE_GROUPS[beside](random)), preprocessing=steps)
    assert adjusted_rand_score(KINDS, found.labels) == 1


@pytest.mark.parametrize("algorithm", ["kmeans", "auto"])
@pytest.mark.parametrize("name", WITHOUT_GROUPS)
def test_whole_numbers_and_levels_are_no_groups(name, algorithm):
    model, _ = fitted(as_table(WITHOUT_GROUPS[name](np.random.default_rng(0))), algorithm=algorithm)
    assert (model.summary.algorithm, model.summary.k <= 8) == ("kmeans", True)
    assert {"no_structure", "k_at_cap"} & set(warning_codes(model)) == {"no_structure"}


def test_ratings_and_categories_that_go_together_are_groups():
    random = np.random.default_rng(0)
    tastes = np.array([[1.5, 4.5], [4.5, 4.5], [3, 1.5]])[KINDS]
    price, speed = np.clip(random.normal(tastes, 0.5).round(), 1, 5).T
    answers = {name: mostly(random, 0.85) for name in ("car", "coat", "door")}
    for columns in ({"price": price, "speed": speed}, answers):
        model, found = fitted(as_table(columns))
        assert (model.summary.k, "no_structure" in warning_codes(model)) == (3, False)
        assert adjusted_rand_score(KINDS, found.labels) > 0.85


def test_shapes_bear_repeated_rows_that_nothing_links_to():
    assert Shapes(np.repeat(np.arange(4.0), 100)[:, None]).by_gaps() is None


def test_copies_of_a_record_are_no_cluster():
    random = np.random.default_rng(0)
    records = np.tile([[0, 0], [12, 0], [6, 10]], (10, 1)) + random.normal(size=(30, 2))
    assert fitted(np.repeat(records, 20, axis=0)).model.summary.k == 3


def test_the_gaps_between_days_are_no_groups():
    spend = np.random.default_rng(0).normal(np.repeat([20, 110], 150), 2)
    data = {"spend": spend.tolist(), "seen": [f"2024-02-{10 + row % 9}" for row in range(300)]}
    assert fitted(data, features=["spend", "seen"]).model.summary.k == 2


@pytest.mark.parametrize("noise", ["normal", "uniform"])
@pytest.mark.parametrize("rows", [200, 1000])
def test_a_column_of_noise_does_not_slice_two_groups(noise, rows):
    random, truth = np.random.default_rng(0), np.arange(rows) % 2
    columns = {"spend": random.normal(100 + 10 * truth), "age": getattr(random, noise)(size=rows)}
    assert adjusted_rand_score(truth, fitted(as_table(columns)).assignment.labels) == 1


@pytest.mark.parametrize(("k", "noises", "seed"), [(3, 2, 2), (4, 1, 0)])
def test_even_tiles_of_noise_are_no_groups(k, noises, seed):
    random = np.random.default_rng(seed)
    spend = 10 * random.integers(k, size=1200) + random.normal(size=1200)
    assert fitted(np.c_[spend, random.random((1200, noises))]).model.summary.k <= 10


@pytest.mark.parametrize(("noise", "apart", "seed"), [("normal", 12, 0), ("random", 6, 2)])
def test_a_poor_try_at_one_more_cluster_makes_no_bend(noise, apart, seed):
    random = np.random.default_rng([2, 300, apart, seed])
    truth = random.integers(2, size=300)
    columns = {"spend": 100 + apart * truth + random.normal(size=300)}
    for name in ("age", "tenure", "height", "score"):
        columns[name] = 40 + 5 * getattr(random, noise)(size=300)
    assert fitted(as_table(columns)).model.summary.k <= 10
