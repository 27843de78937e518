import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score

from core.algorithms.hierarchy import cut, genie
from core.arrays import UNWEIGHTED
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.evaluation.select_eps import SelectEpsOptions, select_eps
from core.evaluation.select_k import SelectKOptions, select_k
from core.evaluation.silhouette import shared_silhouettes
from core.neighbours import index_of
from tests.support import CUSTOMERS, fitted, groups, table, warning_codes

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
