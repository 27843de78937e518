"""Each algorithm against an independent implementation, or against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.optimize import linprog
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import softmax
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.mixture import GaussianMixture

from core.algorithms import agglomerative, pairwise
from core.algorithms.centres.bounded import assign
from core.algorithms.gmm import moments_of
from core.arrays import UNWEIGHTED
from core.assigners.mixture import Mixture
from core.assigners.references import NearestMember
from core.errors import InvalidError
from core.neighbours import index_of
from tests.support import fitted, groups, predicted, warning_codes

seeds = st.integers(0, 10**6)
SCIPY = {"euclidean": "euclidean", "manhattan": "cityblock", "precomputed": "euclidean"}


def raw(data, algorithm, params=None, **options):
    return fitted(data, algorithm=algorithm, params=params or {}, preprocessing="none", **options)


@given(st.integers(2, 400), st.integers(1, 6), st.sampled_from(list(SCIPY)), seeds)
def test_neighbour_searches_equal_brute_force(rows, columns, metric, seed):
    random = np.random.default_rng(seed)
    points, k = random.normal(size=(rows, columns)) + 1e5, min(rows, 4)
    apart = cdist(points, points, SCIPY[metric])
    index = index_of(apart if metric == "precomputed" else points, metric)
    floors = np.sort(apart)[:, k - 1]
    np.testing.assert_allclose(index.kth_nearest(k), floors)
    for given_floors, graph in [
        (UNWEIGHTED, apart),
        (floors, np.maximum(apart, np.maximum.outer(floors, floors))),
    ]:
        assert index.spanning_tree(given_floors)[2].sum() == pytest.approx(
            minimum_spanning_tree(np.triu(graph, 1)).sum()
        )
    labels = (np.arange(rows) % 2).astype(np.int32)
    _, lengths = index.nearest(
        apart if metric == "precomputed" else points, index.grouped(labels), labels
    )
    np.testing.assert_allclose(
        lengths, np.where(labels == labels[:, None], np.inf, apart).min(axis=1)
    )


@given(
    st.sampled_from([40, 700, 6000]),
    st.integers(1, 4),
    st.sampled_from([0.1, 0.2, 0.5, 9.0]),
    st.integers(1, 12),
    seeds,
)
@settings(max_examples=25)
def test_dbscan_equals_scikit_learn_even_on_a_grid_with_weights(
    rows, columns, eps, min_samples, seed
):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=(rows, columns)).round(1), random.integers(1, 3, rows)
    peer = DBSCAN(eps, min_samples=min_samples, algorithm="kd_tree").fit(
        points, sample_weight=weights
    )
    params = {"eps": eps, "min_samples": min_samples}
    model, found = raw(np.c_[points, weights], "dbscan", params, weight_column=f"x{columns}")
    core = peer.core_sample_indices_
    assert np.flatnonzero(found.roles == 2).tolist() == core.tolist()
    assert ((found.labels < 0) == (peer.labels_ < 0)).all()
    assert adjusted_rand_score(found.labels[core], peer.labels_[core]) == 1
    again = predicted(model, points)[0]
    assert (again.labels.tolist(), again.roles.tolist()) == (
        found.labels.tolist(),
        found.roles.tolist(),
    )


def test_a_border_row_joins_its_nearest_core_row_in_any_order():
    line = np.array([0, 0.1, 0.2, 0.3, 0.4, 1.35, 2.25, 2.35, 2.45, 2.55, 2.65, 2.75])[:, None]
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(line))
        labels = raw(line[order], "dbscan", {"eps": 0.97, "min_samples": 5}).assignment.labels
        assert labels[np.argsort(order)].tolist() == [1] * 5 + [0] * 7


def test_dbscan_chooses_an_eps_that_finds_moons_and_takes_km_for_places():
    points, truth = make_moons(1000, noise=0.05, random_state=0)
    assert adjusted_rand_score(truth, fitted(points, algorithm="dbscan").assignment.labels) > 0.95
    places = {"lat": [0.0] * 4, "lon": [179.9, -179.9, -179.8, -179]}
    assert fitted(
        places, algorithm="dbscan", params={"eps": 23, "min_samples": 2}
    ).assignment.labels.tolist() == [0, 0, 0, -1]


def test_all_noise_is_a_model_too():
    points, _ = groups([30])
    model, _ = raw(points, "dbscan", {"eps": 1e-6})
    assert (model.summary.k, model.summary.n_noise, "all_noise" in warning_codes(model)) == (
        0,
        30,
        True,
    )
    assert set(predicted(model, points)[0].labels) == {-1}


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_hdbscan_equals_scikit_learn_where_no_edges_tie(method):
    points, _ = groups([300, 200, 100, 50], spread=2.5)
    params = {"min_cluster_size": 15, "min_samples": 2, "cluster_selection_method": method}
    peer = HDBSCAN(**params, copy=True).fit(points)
    found = raw(points, "hdbscan", params).assignment
    assert adjusted_rand_score(peer.labels_, found.labels) == 1
    np.testing.assert_allclose(found.confidence, peer.probabilities_)


@pytest.mark.parametrize("method", ["ward", "average", "complete", "single"])
@pytest.mark.parametrize("matrix_rows", [50, 4096])
def test_linkages_equal_scipys(monkeypatch, method, matrix_rows):
    monkeypatch.setattr(pairwise, "_MATRIX_ROWS", matrix_rows)
    monkeypatch.setattr(agglomerative, "_FEW_ROWS", matrix_rows)
    points, _ = groups([250, 150], 3, spread=4)
    for metric in ["euclidean", "manhattan", "cosine"][: 1 if method == "ward" else 3]:
        expected = hierarchy.linkage(pdist(points, SCIPY.get(metric, metric)), method)
        model, found = raw(points, "agglomerative", {"linkage": method}, k=5, metric=metric)
        np.testing.assert_allclose(
            model.summary.details["dendrogram"]["linkage"], expected, atol=1e-9
        )
        assert adjusted_rand_score(hierarchy.fcluster(expected, 5, "maxclust"), found.labels) == 1


def test_a_large_table_is_linked_on_micro_clusters_and_says_so():
    points, truth = groups([15_000, 9000, 30])
    model, found = raw(points, "agglomerative", {"linkage": "average"}, k=3)
    assert (found.labels.tolist(), "micro_clusters" in warning_codes(model)) == (
        truth.tolist(),
        True,
    )
    assert hierarchy.is_valid_linkage(
        np.array(model.summary.details["dendrogram"]["linkage"])[:, [0, 1, 2, 2]] * [1, 1, 1, 0]
    )


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_gmm_equals_scikit_learn(kind):
    points, _ = groups([400, 300, 200], 3, spread=3)
    peer = GaussianMixture(
        3, covariance_type=kind, tol=1e-10, max_iter=999, n_init=3, random_state=0
    ).fit(points)
    params = {"covariance_type": kind, "tol": 1e-10, "max_iter": 999}
    model, found = raw(points + 1e7, "gmm", params, k=3)
    assert model.summary.metrics["bic"] == pytest.approx(peer.bic(points))
    np.testing.assert_allclose(
        np.sort(found.probabilities), np.sort(peer.predict_proba(points)), atol=1e-3
    )
    assert found.probabilities.argmax(axis=1).tolist() == found.labels.tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_a_wide_mixtures_moments_equal_brute_force_though_most_shares_are_zero(weighted):
    random = np.random.default_rng(0)
    means = 20 * random.normal(size=(6, 40))
    means[1] = means[0] + 0.1
    points = means[random.integers(5, size=900)] + random.normal(size=(900, 40))
    weights = random.uniform(0.5, 2, 900) if weighted else np.ones(900)
    mixture = Mixture(means=means, factors=np.tile(np.eye(40), (6, 1, 1)), log_peaks=np.zeros(6))
    found = moments_of(points, weights[: 900 * weighted], mixture)
    shares = softmax(-cdist(means, points, "sqeuclidean") / 2, axis=0) * weights
    offsets = points - means[:, None]
    products = np.einsum("kn,kna,knb->kab", shares, offsets, offsets)
    np.testing.assert_allclose(found.masses, shares.sum(axis=1), atol=1e-8)
    np.testing.assert_allclose(found.sums, np.einsum("kn,kna->ka", shares, offsets), atol=1e-8)
    np.testing.assert_allclose(found.products, products, atol=1e-8)


def test_a_large_mixture_keeps_a_rare_group_and_reaches_the_true_likelihood():
    points, truth = groups([60_000, 40_000, 25], 3, spread=1)
    points[truth == 2] += 200
    peer = GaussianMixture(3, means_init=[points[truth == at].mean(axis=0) for at in range(3)])
    model, found = raw(points, "gmm", k=3)
    assert model.summary.metrics["log_likelihood"] > peer.fit(points).score(points) - 1e-4
    assert adjusted_rand_score(truth, found.labels) > 0.999
    assert model.summary.clusters[-1].size == 25


@given(st.integers(1, 300), st.integers(1, 5), st.sampled_from(["euclidean", "manhattan"]), seeds)
def test_the_nearest_member_and_its_margin_equal_brute_force(rows, k, metric, seed):
    """On a grid, where ties go to the row with the lower coordinates."""
    random = np.random.default_rng(seed)
    points = np.unique(random.integers(12, size=(rows, 3)), axis=0).astype(float)
    labels, queries = random.integers(k, size=len(points)), random.integers(12, size=(70, 3)) * 1.0
    placed = NearestMember(metric=metric, points=points, labels=labels).place(queries)
    apart = cdist(queries, points, SCIPY[metric])
    assert placed.labels.tolist() == labels[apart.argmin(axis=1)].tolist()
    others = np.where(labels == placed.labels[:, None], np.inf, apart).min(axis=1)
    np.testing.assert_allclose(placed.lengths, apart.min(axis=1))
    np.testing.assert_allclose(placed.confidence, 1 - apart.min(axis=1) / others, atol=1e-12)


@given(st.sampled_from(list(SCIPY)), seeds)
@settings(max_examples=15)
def test_no_swap_improves_the_medoids(metric, seed):
    points = np.random.default_rng(seed).normal(size=(40, 3))
    apart = cdist(points, points, SCIPY[metric])
    summary = raw(
        apart if metric == "precomputed" else points, "kmedoids", k=3, metric=metric
    ).model.summary
    medoids = [medoid["index"] for medoid in summary.details["medoids"]]
    swaps = ([*kept, row] for kept in itertools.combinations(medoids, 2) for row in range(40))
    assert summary.metrics["loss"] == pytest.approx(
        min(apart[swap].min(axis=0).sum() for swap in swaps)
    )


def test_gower_and_mahalanobis_are_the_textbook_distances():
    data = {"age": [20, 30, 60, 25, 40], "plan": ["a", "b", "a", "a", "a"]}
    model, found = fitted(data, algorithm="kmedoids", metric="gower", k=1)
    centre = model.summary.details["medoids"][0]["values"]
    assert found.distances == pytest.approx(
        [
            (abs(a - centre["age"]) / 40 + (p != "a")) / 2
            for a, p in zip(*data.values(), strict=True)
        ]
    )
    points = np.random.default_rng(0).normal(size=(50, 2)) @ [[1, 3], [0, 0.2]]
    expected = cdist(
        points, [points.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(points.T))
    )
    assert raw(points, "kmeans", k=1, metric="mahalanobis").assignment.distances == pytest.approx(
        expected.ravel(), rel=1e-5
    )


@given(st.integers(2, 5), st.integers(0, 5), st.integers(0, 9), seeds)
def test_the_bounded_assignment_is_the_linear_programs(k, under, over, seed):
    random, n = np.random.default_rng(seed), 6 * k
    costs, least, most = random.random((k, n)) + random.random((k, 1)), 6 - under, 6 + over
    sizes = np.kron(np.eye(k), np.ones(n))
    best = linprog(
        costs.ravel(),
        np.r_[sizes, -sizes],
        [most] * k + [-least] * k,
        np.tile(np.eye(n), k),
        np.ones(n),
    )
    labels, _, _ = assign(costs, random.normal(0, 0.2, k), least, most)
    assert least <= np.bincount(labels).min() <= np.bincount(labels).max() <= most
    assert costs[labels, np.arange(n)].sum() == pytest.approx(best.fun)


def test_size_limits_hold_and_predict_agrees_unless_identical_rows_were_split():
    points, _ = groups([2500, 400, 100])
    model, found = raw(points, "kmeans", {"size_min": 900, "size_max": 1100}, k=3)
    assert all(900 <= cluster.size <= 1100 for cluster in model.summary.clusters)
    assert predicted(model, points)[0].labels.tolist() == found.labels.tolist()
    model, _ = raw(np.array([[0.0]] * 5 + [[9.0]]), "kmeans", {"size_max": 3}, k=2)
    assert ([c.size for c in model.summary.clusters], "split_rows" in warning_codes(model)) == (
        [3, 3],
        True,
    )
    with pytest.raises(InvalidError, match="cannot hold"):
        raw(points, "kmeans", {"size_max": 10}, k=3)


def test_bisecting_gives_its_tree():
    points = np.array([0, 1, 2, 10, 11, 100, 101, 102, 103.0])[:, None]
    tree = raw(points, "bisecting_kmeans", k=3).model.summary.details["tree"]
    assert sorted((node["size"], node.get("cluster", -1)) for node in tree) == [
        (2, 2),
        (3, 1),
        (4, 0),
        (5, -1),
        (9, -1),
    ]


@pytest.mark.parametrize("rate", ["per_centre", 0.05])
def test_minibatch_ends_near_the_full_fit(rate):
    points, _ = groups([20_000] * 5, 4, spread=3)
    mini = raw(points, "minibatch_kmeans", {"learning_rate": rate}, k=5)
    full = raw(points, "kmeans", k=5)
    assert mini.model.summary.metrics["inertia"] < 1.002 * full.model.summary.metrics["inertia"]


@pytest.mark.parametrize("seed", range(3))
def test_subspace_finds_clusters_in_5_of_100_columns_where_kmeans_fails(seed):
    random, truth = np.random.default_rng(seed), np.repeat(range(4), [300, 250, 200, 150])
    points = random.normal(size=(900, 100))
    for cluster in range(4):
        own = points[truth == cluster, 5 * cluster : 5 * cluster + 5]
        points[truth == cluster, 5 * cluster : 5 * cluster + 5] = 0.15 * own + random.normal(
            0, 0.5, 5
        )
    model, found = fitted(points, algorithm="subspace_kmeans", k=4)
    assert adjusted_rand_score(truth, found.labels) > 0.9
    assert adjusted_rand_score(truth, fitted(points, k=4).assignment.labels) < 0.3
    assert set(list(model.summary.details["feature_weights"][1])[:5]) == {
        f"x{n}" for n in range(5, 10)
    }


def test_dbscan_parts_groups_that_only_their_fringes_join_and_leaves_one_cloud_whole():
    random = np.random.default_rng(0)
    truth, cloud = random.integers(4, size=1000), random.normal(size=(1000, 5))
    model, assignment = fitted(cloud + 5 * np.eye(4, 5)[truth], algorithm="dbscan")
    assert model.summary.k == 4
    assert adjusted_rand_score(truth, assignment.labels) > 0.9
    assert fitted(cloud, algorithm="dbscan").model.summary.k == 1


def test_a_density_fit_says_when_it_found_no_segments():
    cloud = np.random.default_rng(0).normal(size=(400, 2))
    assert "one_cluster" in warning_codes(fitted(cloud, algorithm="dbscan").model)
    spots = fitted(cloud, algorithm="dbscan", params={"eps": 0.1}).model
    assert "mostly_noise" in warning_codes(spots)
    assert "one_cluster" not in warning_codes(fitted(cloud, k=1).model)


@pytest.mark.parametrize("seed", range(4))
def test_subspace_settles_where_each_cluster_is_one_repeated_row(seed):
    points = np.tile(np.random.default_rng(seed).normal(size=(30, 2)), (20, 1))
    assert fitted(points, algorithm="subspace_kmeans", k=30).model.summary.converged


def test_the_chosen_eps_suits_rows_that_weigh_less_than_one():
    points, truth = groups([300, 200, 200])
    _, found = fitted(np.c_[points, np.full(700, 0.05)], algorithm="dbscan", weight_column="x2")
    assert adjusted_rand_score(truth, found.labels) > 0.97


def axes_and_a_row_of_zeros(columns):
    truth = np.arange(10 * columns) % columns
    points = np.random.default_rng(0).normal(np.eye(columns)[truth], 0.01)
    return np.vstack([points, np.zeros(columns)]), truth


def test_by_cosine_a_row_of_zeros_links_no_dense_groups():
    points, truth = axes_and_a_row_of_zeros(3)
    options = {"algorithm": "dbscan", "metric": "cosine", "params": {"eps": 0.6}}
    found = fitted(points, **options).assignment
    assert found.labels.tolist() == [*truth, -1]
    new = predicted(fitted(points[:-1], **options).model, points[-1:])[0]
    assert (new.labels[0], new.distances[0]) == (-1, pytest.approx(1))


@pytest.mark.parametrize("linkage", ["single", "average", "complete"])
def test_by_cosine_a_row_of_zeros_is_linked_and_scored_as_in_scikit_learn(linkage):
    points, _ = axes_and_a_row_of_zeros(3)
    options = {"algorithm": "agglomerative", "metric": "cosine", "params": {"linkage": linkage}}
    model, found = fitted(points, k=4, **options)
    expected = hierarchy.linkage(squareform(cosine_distances(points), checks=False), linkage)
    heights = np.array(model.summary.details["dendrogram"]["linkage"])[:, 2]
    np.testing.assert_allclose(heights, expected[:, 2], atol=1e-9)
    score = silhouette_score(points, found.labels, metric="cosine")
    assert model.summary.metrics["silhouette"] == pytest.approx(score, abs=1e-6)


def test_by_cosine_a_row_of_zeros_is_no_medoid():
    model, _ = fitted(axes_and_a_row_of_zeros(8)[0], algorithm="kmedoids", metric="cosine", k=3)
    assert model.assigner.centres.any(axis=1).all()
