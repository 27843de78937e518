"""What holds for every algorithm in the registry."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from core.algorithms.registry import ALGORITHMS
from core.distance import ANY_METRIC
from core.errors import InvalidError
from service.storage.formats import dump_model, load_model
from tests.support import ROOT, fitted, groups, predicted, with_k

pytestmark = pytest.mark.parametrize("name", ALGORITHMS)


def run(name, data, k=3, **options):
    return fitted(data, **with_k(name, k), **options)


def same(one, other):
    for mine, theirs in zip(one[:4], other[:4], strict=True):
        np.testing.assert_array_equal(mine, theirs)


def test_finds_plain_groups_and_numbers_them_from_the_largest(name):
    points, truth = groups([300, 200, 100])
    model, assignment = run(name, points)
    assert np.mean(assignment.labels == truth) > 0.9
    assert [c.size for c in model.summary.clusters] == np.bincount(
        assignment.labels[assignment.labels >= 0]
    ).tolist()
    assert len({cluster.name for cluster in model.summary.clusters}) == 3


def test_predicting_the_fitted_rows_gives_the_fitted_answer_after_a_reload(name):
    points, _ = groups([200, 150, 100], 3, spread=3)
    model, assignment = run(name, points)
    model = load_model(dump_model(model))
    same(predicted(model, points)[0], assignment)
    for row in range(0, len(points), 41):
        same(
            predicted(model, points[row : row + 1])[0],
            [part[row : row + 1] for part in assignment[:4]],
        )


def test_the_config_refits_the_same_model(name):
    points, _ = groups([200, 150, 100], spread=2)
    first = fitted(points, algorithm=name, seed=5)
    again = fitted(points, **first.model.summary.config)
    same(first.assignment, again.assignment)
    assert again.model.summary.config == first.model.summary.config


@pytest.mark.parametrize("offset", [1e5, 1.7e9])
def test_an_offset_changes_nothing(name, offset):
    points, _ = groups([200, 150, 100])
    near, far = (run(name, points + shift, preprocessing="none") for shift in (0, offset))
    assert adjusted_rand_score(near.assignment.labels, far.assignment.labels) > 0.999
    assert far.model.summary.metrics == pytest.approx(near.model.summary.metrics, rel=1e-4)
    same(predicted(far.model, points + offset)[0], far.assignment)


def test_threads_and_concurrent_fits_change_nothing(name, threads):
    points, _ = groups(
        [20_000, 15_000, 5000] if name != "agglomerative" else [3000, 2000], 4, spread=3
    )
    threads(1)
    alone = run(name, points, k=5)
    threads(5)
    with ThreadPoolExecutor(2) as callers:
        for other in callers.map(lambda _: run(name, points, k=5), range(2)):
            same(other.assignment, alone.assignment)
            assert other.model.summary == alone.model.summary


def test_far_rows_are_flagged_and_members_seldom_are(name):
    points, _ = groups([400, 300, 200])
    model, assignment = run(name, points)
    assert assignment.outlier.mean() < 0.05
    assert ((assignment.confidence >= 0) & (assignment.confidence <= 1)).all()
    far = predicted(model, points[:3] + 500)[0]
    assert far.outlier.all()
    assert set(far.labels) <= {-1, 0, 1, 2}


def test_zero_weights_and_lone_rows_give_finite_answers(name):
    points, _ = groups([60, 40, 1], apart=40)
    if not ALGORITHMS[name].takes_weights:
        with pytest.raises(InvalidError, match="weight_column"):
            run(name, points, weight_column="x1")
        return
    weights = np.r_[np.zeros(10), np.ones(len(points) - 10)]
    model, assignment = run(name, np.c_[points, weights], weight_column="x2")
    assert np.isfinite([assignment.distances, assignment.confidence]).all()
    assert all(np.isfinite(list(c.center.values())).all() for c in model.summary.clusters)


def test_every_metric_predicts_the_fitted_rows_and_an_unsuited_one_is_refused(name):
    truth = np.repeat(range(3), [90, 60, 30])
    points = np.random.default_rng(0).normal(np.array([[20, 2], [2, 20], [-15, -12]])[truth], 0.5)
    for metric in ANY_METRIC:
        data = cdist(points, points) if metric == "precomputed" else points
        if metric not in ALGORITHMS[name].metrics:
            with pytest.raises(InvalidError, match="kmedoids"):
                run(name, data, metric=metric)
            continue
        model, assignment = run(name, data, metric=metric)
        assert adjusted_rand_score(truth, assignment.labels) > 0.8, metric
        found = predicted(load_model(dump_model(model)), data)[0]
        same(found, assignment)
        assert model.summary.metrics["silhouette"] > 0.5


def test_repeated_rows_share_a_label_and_give_no_duplicate_centres(name):
    points = np.repeat([[0.0, 0], [0, 5], [9, 9]], [40, 30, 20], axis=0)
    _, assignment = run(name, points)
    assert assignment.labels.tolist() == [0] * 40 + [1] * 30 + [2] * 20
    assert np.isfinite([assignment.distances, assignment.confidence]).all()
    if ALGORITHMS[name].takes_k:
        with pytest.raises(InvalidError, match="distinct rows"):
            run(name, points, k=4)


def test_the_docs_list_it(name):
    assert f"| `{name}` |" in (ROOT / "docs" / "algorithms.md").read_text()
