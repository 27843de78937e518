import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

from core.algorithms.centres import fitting as engine
from core.errors import InvalidError
from core.preprocessing import deferred
from core.tables.table import table_of
from service.storage.formats import dump_model
from service.storage.frames import of_assignment
from tests.core.populations import refitted, sample
from tests.support import fitted, groups, warning_codes


def raw(points, **options):
    return fitted(points, preprocessing="none", **options)


def inertia(points, **options):
    return raw(points, **options).model.summary.metrics["inertia"]


@pytest.mark.parametrize(("k", "lowest"), [(3, 78.851), (10, 25.834)])
def test_reaches_the_lowest_known_inertia_on_iris(k, lowest):
    assert inertia(load_iris().data, k=k) == pytest.approx(lowest, rel=3e-3)


def test_reaches_the_optimum_of_wine_from_every_seed():
    fits = [fitted(load_wine().data, k=3, preprocessing={}, seed=seed) for seed in range(8)]
    assert {round(found.model.summary.metrics["inertia"], 1) for found in fits} == {1277.9}


def test_the_search_finds_every_group_of_a_grid_where_ten_restarts_do_not():
    truth = np.repeat(range(100), 300)
    points = 4.5 * np.c_[truth // 10, truth % 10] + np.random.default_rng(0).normal(
        size=(30_000, 2)
    )
    model, assignment = raw(points, k=100)
    restarts = KMeans(100, n_init=10, random_state=0).fit(points)
    assert model.summary.metrics["inertia"] < 0.99 * restarts.inertia_
    assert adjusted_rand_score(truth, assignment.labels) > 0.89


def test_given_centres_end_where_scikit_learn_does():
    points = np.random.default_rng(0).normal(size=(3000, 4))
    peer = KMeans(6, init=points[:6], n_init=1, tol=0).fit(points)
    model, assignment = raw(points, params={"init": points[:6].tolist(), "tol": 0})
    assert adjusted_rand_score(peer.labels_, assignment.labels) == 1
    assert model.summary.metrics["inertia"] == pytest.approx(peer.inertia_)


def test_given_centres_are_in_the_tables_own_units():
    data = {"spend": [100, 101, 200, 201, 300, 301, 302]}
    low, high = ([{"spend": a}, {"spend": b}] for a, b in [(90, 260), (150, 310)])
    assert fitted(data, params={"init": low}).assignment.labels.tolist() == [1, 1, 0, 0, 0, 0, 0]
    assert fitted(data, params={"init": high}).assignment.labels.tolist() == [0, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_n_init_is_that_many_restarts_on_all_rows(monkeypatch, init):
    runs, lloyd = [], engine.lloyd

    def recording(rows, *arguments):
        runs.append((len(rows.points), found := lloyd(rows, *arguments)))
        return found

    monkeypatch.setattr(engine, "lloyd", recording)
    found = inertia(
        np.random.default_rng(0).random((20_000, 3)), k=9, params={"n_init": 7, "init": init}
    )
    assert [rows for rows, _ in runs] == [20_000] * 7
    assert len({run.inertia for _, run in runs}) == 7
    assert found == pytest.approx(min(run.inertia for _, run in runs), rel=1e-6)


def test_max_iter_and_tol_stop_early():
    points = np.random.default_rng(0).random((5000, 2))
    capped, loose, tight = (
        raw(points, k=12, params={"n_init": 1, **params}).model
        for params in ({"max_iter": 2}, {"tol": 0.5}, {"tol": 0})
    )
    assert (capped.summary.n_iter, capped.summary.converged) == (2, False)
    assert "not_converged" in warning_codes(capped)
    assert loose.summary.n_iter < tight.summary.n_iter


def test_a_weight_counts_as_repeated_rows():
    points, _ = groups([30, 20, 10], spread=2)
    weights = np.random.default_rng(1).integers(1, 5, len(points))
    weighted = fitted(
        np.c_[points, weights], k=3, weight_column="x2", preprocessing={}
    ).model.summary
    repeated = fitted(np.repeat(points, weights, axis=0), k=3, preprocessing={}).model.summary
    assert weighted.metrics["inertia"] == pytest.approx(repeated.metrics["inertia"])
    one, other = (
        sorted(c.center["x0"] for c in summary.clusters) for summary in (weighted, repeated)
    )
    assert one == pytest.approx(other)


@pytest.mark.parametrize("params", [{}, {"init": "random", "n_init": 1}])
def test_each_distinct_row_gets_a_cluster_however_often_it_repeats(params):
    points = np.repeat([[0.0, 0], [0, 1], [5, 5], [9, 0]], [30_000, 2, 500, 1], axis=0)
    summary = raw(points, k=4, params=params).model.summary
    assert [cluster.size for cluster in summary.clusters] == [30_000, 500, 2, 1]
    with pytest.raises(InvalidError, match="distinct rows to cluster is 4"):
        raw(points, k=5)


def test_a_few_far_rows_among_a_million_get_their_cluster():
    points, _ = groups([250_000] * 4, 4)
    points[[7, 300_001, 600_002, 800_003, 999_999]] += 900
    assert [c.size for c in raw(points, k=5).model.summary.clusters][-1] == 5


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_values_beyond_float32_cluster_as_usual(factor):
    points, truth = groups([50, 40, 30])
    assert adjusted_rand_score(truth, raw(points * factor, k=3).assignment.labels) == 1


def test_fine_groups_are_told_apart_at_both_ends_of_a_huge_gap():
    points, truth = groups([60, 50, 40, 30])
    points[truth >= 2] += 1.7e9
    assert adjusted_rand_score(truth, raw(points, k=4).assignment.labels) == 1


def test_cosine_groups_by_direction_and_measures_one_minus_cosine():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], 100)
    points = (np.eye(3)[truth] + random.normal(0, 0.05, (300, 3))) * random.lognormal(
        0, 2, (300, 1)
    )
    assignment = fitted(points, k=3, metric="cosine").assignment
    assert adjusted_rand_score(truth, assignment.labels) == 1
    unit = points[:100] / np.linalg.norm(points[:100], axis=1, keepdims=True)
    centre = unit.sum(axis=0) / np.linalg.norm(unit.sum(axis=0))
    np.testing.assert_allclose(assignment.distances[:100], 1 - unit @ centre, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "metric": "cosine"},
        {"k": 3, "preprocessing": {"impute": "drop"}, "weight_column": "weight"},
        {"k": 3, "params": {"size_max": 4000}},
        {"k": 4, "params": {"n_init": 2, "init": "random"}},
    ],
    ids=str,
)
def test_points_on_demand_give_the_same_model_as_held_ones(options, monkeypatch):
    data, truth = sample([5000, 3000, 1500], 0, 9.0)
    data |= {"plan": [["a", "b", None][group] for group in truth], "weight": (truth + 1).tolist()}
    data["spend"][5] = 1e9

    def stored():
        model, assignment = fitted(data, **options)
        again = refitted(model, data, k=3).model
        return dump_model(model), of_assignment(assignment).as_parquet(), dump_model(again)

    held, reads = stored(), []
    monkeypatch.setattr(deferred, "FEWEST_NUMBERS", 0)
    take = deferred.DeferredPoints.take
    monkeypatch.setattr(
        deferred.DeferredPoints, "take", lambda *a, **k: reads.append(1) or take(*a, **k)
    )
    assert stored() == held
    assert reads


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_few_wide_rows_are_fitted_though_their_points_come_on_demand(metric):
    truth = np.repeat([0, 1], 400)
    width = deferred.FEWEST_NUMBERS // len(truth) + 1
    vectors = np.random.default_rng(0).normal(2 * truth[:, None] - 1, 0.1, (len(truth), width))
    column = pl.Series(vectors).arr.to_list()
    model, assignment = fitted(table_of(["embedding"], [column], "arrow"), k=2, metric=metric)
    assert adjusted_rand_score(truth, assignment.labels) == 1
    assert model.summary.metrics["silhouette"] > 0.85
