import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics

from core.evaluation import external
from core.evaluation import silhouette as silhouettes
from core.evaluation.partition import Partition
from core.evaluation.report import EvaluateOptions, evaluate_labels
from core.evaluation.select_k import SelectKOptions, select_k
from tests.support import CUSTOMERS, fitted, groups, table


def evaluated(points, labels, **options):
    options = EvaluateOptions(labels=list(map(int, labels)), preprocessing="none", **options)
    return evaluate_labels(table(points), options)


def advice(data, **options):
    return select_k(table(data), SelectKOptions(**options))


@given(
    st.integers(12, 600),
    st.integers(2, 9),
    st.sampled_from(["euclidean", "cosine", "haversine"]),
    st.integers(0, 99),
)
def test_row_silhouettes_equal_brute_force(rows, columns, metric, seed):
    random = np.random.default_rng(seed)
    points, labels = random.normal(size=(rows, columns)), (np.arange(rows) % 3).astype(np.int32)
    labels[0] = 3
    if metric != "euclidean":
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    chords = cdist(points, points)
    distances = {
        "euclidean": chords,
        "cosine": chords**2,
        "haversine": np.arcsin(np.minimum(chords / 2, 1)),
    }
    expected = metrics.silhouette_samples(distances[metric], labels, metric="precomputed")
    found = silhouettes.row_scores(Partition(points, labels, metric), np.arange(rows))
    np.testing.assert_allclose(found, expected, atol=5e-5)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_metrics_equal_scikit_learns_and_leave_noise_out(offset):
    points, truth = groups([200, 100, 50], 3, spread=5)
    labels = np.where(np.arange(350) % 10, truth * 2, -1)
    found, kept = evaluated(points + offset, labels, true_labels=truth.tolist()), labels >= 0
    inside = points[kept], labels[kept]
    expected = {
        "inertia": sum(
            points[labels == j].var(axis=0).sum() * (labels == j).sum() for j in (0, 2, 4)
        ),
        "silhouette": metrics.silhouette_score(*inside),
        "calinski_harabasz": metrics.calinski_harabasz_score(*inside),
        "davies_bouldin": metrics.davies_bouldin_score(*inside),
        "ari": metrics.adjusted_rand_score(truth, labels),
        "ami": metrics.adjusted_mutual_info_score(truth, labels),
        "v_measure": metrics.v_measure_score(truth, labels),
    }
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert (found.n_noise, [cluster.id for cluster in found.clusters]) == (35, [0, 2, 4])
    assert found.contingency["counts"] == metrics.cluster.contingency_matrix(truth, labels).tolist()


@pytest.mark.parametrize(
    ("labels", "metric", "cause"),
    [
        ([0, 0, 0, 0], "silhouette", "only one cluster"),
        ([0, 0, -1, -1], "silhouette", "only one cluster"),
        ([0, 1, 2, 3], "calinski_harabasz", "its own cluster"),
        ([-1, -1, -1, -1], "inertia", "noise"),
        ([0, 1, 1, 0], "davies_bouldin", "same centre"),
    ],
)
def test_an_undefined_metric_is_null_with_its_reason(labels, metric, cause):
    found = evaluated(np.array([[0.0], [1], [3], [4]]), labels, metrics=[metric])
    assert found.metrics == {metric: None}
    assert cause in found.warnings[0].message


def test_the_sampled_silhouettes_interval_covers_the_exact_one(monkeypatch):
    points, labels = groups([3000, 1500, 100], spread=5)
    partition = Partition(points, labels.astype(np.int32), "euclidean")
    exact = silhouettes.silhouette(partition).mean
    monkeypatch.setattr(silhouettes, "EXACT_BUDGET", 0)
    monkeypatch.setattr(silhouettes, "_SAMPLED_BUDGET", 0)
    samples = [silhouettes.silhouette(partition, seed=seed) for seed in range(300)]
    assert (
        0.92 <= np.mean([abs(sample.mean - exact) <= sample.margin for sample in samples]) <= 0.98
    )


def test_the_textbook_recipe_finds_the_examples_four_kinds():
    numbers = ["total_amount", "purchase_count", "recency_days", "avg_basket"]
    steps = {"log": numbers, "scale": "standard"}
    found = advice(
        CUSTOMERS.read_bytes(), k_min=2, k_max=6, methods=["silhouette"], preprocessing=steps
    )
    assert (found.recommended_k, [row["k"] for row in found.scores]) == (4, [2, 3, 4, 5, 6])
    assert fitted(CUSTOMERS.read_bytes()).model.summary.k == 4


def test_scores_are_those_of_the_fit_and_the_elbow_votes():
    points, _ = groups([150] * 4, 4)
    found = advice(points, k_min=1, k_max=9)
    assert (found.votes["elbow"], found.votes["silhouette"]) == (4, 4)
    row = next(row for row in found.scores if row["k"] == 6)
    assert fitted(points, k=6).model.summary.metrics == pytest.approx(
        {m: row[m] for m in ("inertia", "silhouette")}, rel=1e-3
    )


@pytest.mark.parametrize(
    ("sizes", "columns"),
    [([200, 100], 2), ([900, 900, 40, 40, 40], 3), ([80] * 33, 2), ([100] * 14, 20)],
)
def test_finds_the_number_of_plain_groups(sizes, columns):
    assert fitted(groups(sizes, columns)[0]).model.summary.k == len(sizes)


@pytest.mark.parametrize("columns", [2, 5, 20])
@pytest.mark.parametrize("cloud", ["uniform", "normal"])
def test_one_cloud_has_no_structure(cloud, columns):
    found = advice(getattr(np.random.default_rng(3), cloud)(size=(600, columns)), k_min=1, k_max=8)
    assert (found.structure, found.recommended_k) == ("none", 1)


def test_a_customer_table_gets_a_few_fair_segments_and_no_copy_of_a_flag():
    random = np.random.default_rng(0)
    wealth = random.normal(size=1500)
    data = {
        "customer_id": list(range(1500)),
        "spend": np.exp(5 + wealth + random.normal(0, 0.4, 1500)).tolist(),
        "orders": random.poisson(np.exp(1 + wealth * 0.7)).tolist(),
        "age": random.integers(18, 80, 1500).tolist(),
        "complained": (random.random(1500) < 0.01).astype(int).tolist(),
        "gender": random.choice(["F", "M"], 1500).tolist(),
    }
    model, assignment = fitted(data)
    assert 3 <= model.summary.k <= 8
    assert model.summary.clusters[-1].share >= 0.05
    assert metrics.adjusted_rand_score(data["gender"], assignment.labels) < 0.1


@pytest.mark.parametrize(
    ("rows", "classes", "clusters"),
    [(1, 1, 1), (4, 4, 4), (9, 1, 3), (9, 3, 1), (12, 9, 2), (300, 4, 7), (20_000, 2, 30)],
)
def test_external_metrics_equal_scikit_learns(rows, classes, clusters):
    random = np.random.default_rng(rows)
    truth = random.integers(classes, size=rows)
    labels = (
        np.where(random.random(rows) < 0.5, truth, random.integers(99, size=rows)) % clusters - 1
    )
    scorers = {
        "ari": metrics.adjusted_rand_score,
        "ami": metrics.adjusted_mutual_info_score,
        "nmi": metrics.normalized_mutual_info_score,
        "mutual_info": metrics.mutual_info_score,
        "homogeneity": metrics.homogeneity_score,
        "completeness": metrics.completeness_score,
        "v_measure": metrics.v_measure_score,
    }
    expected = {name: score(truth, labels) for name, score in scorers.items()}
    assert external.agreement(truth, labels, list(scorers)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "mahalanobis"])
def test_each_clusters_silhouette_is_in_the_chosen_metric(metric):
    points, labels = groups([60, 40, 30], 3, spread=6)
    apart = cdist(points, points, {"manhattan": "cityblock"}.get(metric, metric))
    np.fill_diagonal(apart, 0)
    scores = metrics.silhouette_samples(apart, labels, metric="precomputed")
    found = [cluster.silhouette for cluster in evaluated(points, labels, metric=metric).clusters]
    assert found == pytest.approx([scores[labels == at].mean() for at in range(3)], abs=1e-5)
