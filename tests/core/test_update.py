from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from core.algorithms.registry import ALGORITHMS
from core.errors import InvalidError
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.fitting import fit
from core.lifecycle.drift import DriftOptions, drift
from core.lifecycle.recording import UPDATABLE
from core.lifecycle.update import UpdateOptions, update
from core.model import Scope
from core.options import FitOptions
from service.storage.formats import dump_model, load_model
from tests.core.populations import by_group, ids_of, refitted, sample
from tests.support import fitted, groups, predicted, table


def updated(model, data, **options):
    return load_model(dump_model(update("m_old", model, table(data), UpdateOptions(**options))))


def joined(parts):
    return {name: [cell for part in parts for cell in part[name]] for name in parts[0]}


def inertia(model, data):
    return evaluate_model(model, table(data), EvaluateOptions(metrics="inertia")).metrics["inertia"]


def mixed(sizes, seed):
    """With gaps, weights and a column of each type, all of which weigh little."""
    data, truth = sample(sizes, seed)
    random, n = np.random.default_rng(seed), len(truth)
    plans = ["Basic", "Plus"] if seed == 0 else ["Basic", "Max", "Max", "Max"]
    return data | {
        "age": [None if age < 25 else age for age in random.uniform(20, 70, n).tolist()],
        "plan": random.choice(plans, n).tolist(),
        "seen": [f"2024-0{1 + seed}-{day:02}" for day in random.integers(1, 29, n)],
        "lat": random.uniform(40, 50, n).tolist(),
        "lon": ((random.uniform(175, 185, n) + 180) % 360 - 180).tolist(),
        "taste": random.normal(size=(n, 2)).tolist(),
        "weight": random.uniform(0.5, 3, n).tolist(),
    }


@pytest.mark.parametrize("name", UPDATABLE)
@pytest.mark.parametrize("spread", [1, 5])
def test_ten_updates_end_within_two_percent_of_a_refit(name, spread):
    points, _ = groups([1500, 1300, 1100, 900, 700], 4, spread)
    options = {"algorithm": name, "k": 5, "preprocessing": "none"}
    first, *batches = np.array_split(points, 11)
    model = fitted(first, **options).model
    for batch in batches:
        model = updated(model, batch)
    assert inertia(model, points) < 1.02 * inertia(fitted(points, **options).model, points)
    assert model.summary.metrics["inertia"] == pytest.approx(inertia(model, points), rel=0.02)
    assert ids_of(model) == [0, 1, 2, 3, 4]
    assert sum(cluster.size for cluster in model.summary.clusters) == len(points)


def test_an_updated_mixture_of_overlapping_groups_is_as_likely_as_a_refit():
    points, _ = make_blobs(11_000, 6, centers=8, cluster_std=5, random_state=3)
    options = {"algorithm": "gmm", "k": 8, "preprocessing": "none"}
    first, *batches = np.split(points, 11)
    model = fitted(first, **options).model
    for batch in batches:
        model = updated(model, batch)
    own, refit = (
        one.assigner.expect(points)[2].mean() for one in (model, fitted(points, **options).model)
    )
    assert own > refit - 0.003


@pytest.mark.parametrize("name", ["kmeans", "bisecting_kmeans"])
def test_sizes_and_centres_are_those_of_all_the_rows(name):
    parts = [mixed(sizes, seed) for seed, sizes in enumerate([[90, 60, 30], [5, 80, 90], [60, 70]])]
    slight = dict.fromkeys(["age", "plan", "seen", "lat", "taste"], 0.01)
    options = {"k": 3, "weight_column": "weight", "feature_weights": slight}
    model = fitted(parts[0], algorithm=name, **options).model.renamed({2: "Lapsed"})
    for part in parts[1:]:
        model = updated(model, part)
    whole = joined(parts)
    refit = refitted(model, whole, **options).model.summary
    assert model.names[2] == "Lapsed"
    assert model.summary.n_rows == refit.n_rows
    for own, true in zip(model.summary.clusters, refit.clusters, strict=True):
        assert (own.id, own.size, own.share) == (true.id, true.size, true.share)
        assert own.center.keys() == true.center.keys() > {"plan", "seen", "lon", "taste"}
        for column, value in true.center.items():
            assert own.center[column] == pytest.approx(value), column
    assert Counter(c.center["plan"] for c in refit.clusters)["Max"]
    for own, true in zip(model.summary.columns, refit.columns, strict=True):
        if own.used:
            assert (own.missing, own.min, own.max) == (true.missing, true.min, true.max)
            assert own.mean == pytest.approx(true.mean)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_separate_groups_give_exactly_the_refit(metric):
    parts = [sample(sizes, seed)[0] for seed, sizes in enumerate([[90, 60, 30], [9, 90, 70]] * 2)]
    options = {"k": 3, "metric": metric, "preprocessing": "none"}
    model = fitted(parts[0], **options).model
    for part in parts[1:]:
        model = updated(model, part)
    refit = fitted(joined(parts), **options).model.summary.metrics["inertia"]
    assert model.summary.metrics["inertia"] == pytest.approx(refit, rel=1e-4)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_a_mixture_learns_its_covariances_and_weights(covariance):
    old, new = sample([90, 60, 30], 0)[0], sample([10, 100, 200], 1, spread=3)[0]
    options = {"algorithm": "gmm", "preprocessing": "none", "k": 3}
    options["params"] = {"covariance_type": covariance}
    first = fitted(old, **options).model
    model, refit = updated(first, new), refitted(first, joined([old, new]), **options).model
    assert model.summary.details["weights"] == pytest.approx(refit.summary.details["weights"])
    assert predicted(model, new)[0].distances == pytest.approx(predicted(refit, new)[0].distances)


@pytest.mark.parametrize("name", UPDATABLE)
def test_a_new_group_gets_a_new_id_when_two_old_clusters_are_one(name):
    model = fitted(sample([200, 100], 0)[0], algorithm=name, k=3, preprocessing="none").model
    data, truth = sample([20, 20, 0, 0, 150], 1)
    model = updated(model, data)
    assert by_group(predicted(model, data)[0].labels, truth)[4] == 3
    assert sorted(cluster.size for cluster in model.summary.clusters) == [120, 150, 220]
    assert len(model.summary.migration.retired) == len(model.summary.migration.merges) == 1
    assert ids_of(updated(model, data)) == ids_of(model)
    assert len(set(model.names.values())) == 4


@pytest.mark.parametrize("name", UPDATABLE)
@pytest.mark.parametrize("decay", [0, 0.25, 1])
def test_decay_is_the_weight_that_the_old_rows_keep(name, decay):
    old, new = sample([100, 80, 60], 0)[0], sample([100, 80, 60], 1)[0]
    new["spend"] = [value + 3 for value in new["spend"]]
    first = fitted(old, algorithm=name, k=3).model
    model = updated(first, new, decay=decay)
    alone = fitted(new, k=3).model.summary.clusters
    for before, fresh, after in zip(
        first.summary.clusters, alone, model.summary.clusters, strict=True
    ):
        expected = (decay * before.center["spend"] + fresh.center["spend"]) / (1 + decay)
        assert after.center["spend"] == pytest.approx(expected)
        assert (after.id, after.size) == (before.id, 2 * before.size)


@pytest.mark.parametrize("name", UPDATABLE)
def test_one_row_is_enough_even_with_gaps_in_the_ids_or_a_scope(name):
    data, _ = sample([70, 0, 0, 100, 130], 2)
    model = refitted(fitted(sample([50, 45, 40, 35], 0)[0], k=4).model, data, algorithm=name, k=3)
    model = updated(model.model, sample([0, 0, 0, 1], 3)[0])
    assert [(c.id, c.size) for c in model.summary.clusters] == [(0, 70), (3, 101), (4, 130)]
    scope = Scope(parent=model, clusters=[0, 4])
    inner = updated(fit(table(data), FitOptions(algorithm=name, k=2), scope).model, data).summary
    assert ([c.size for c in inner.clusters], inner.n_noise, inner.n_rows) == ([260, 140], 200, 600)


def test_more_rows_of_the_same_kind_retire_no_component_of_a_mixture():
    random = np.random.default_rng(0)
    points = np.c_[random.lognormal(0, 1.5, (4000, 2)).round(), random.random((4000, 3)) < 0.05]
    model = fitted(points[:500], algorithm="gmm", k=4).model
    assert ids_of(updated(model, points[500:])) == ids_of(model)


def test_the_baseline_follows_what_was_learnt():
    model, later = fitted(sample([300, 200, 100], 0)[0], k=3).model, [100, 200, 300]
    assert drift(model, table(sample(later, 9)[0]), DriftOptions()).drifted
    for seed in range(1, 5):
        model = updated(model, sample(later, seed)[0], decay=0.2)
    assert not drift(model, table(sample(later, 9)[0]), DriftOptions()).drifted


@pytest.mark.parametrize(
    "options",
    [{"algorithm": name} for name in ALGORITHMS if name not in UPDATABLE]
    + [{"params": {"size_max": 500}}],
)
def test_the_others_are_refused_with_the_remedy(options):
    data, _ = sample([40, 40], 0)
    with pytest.raises(InvalidError, match="`previous`"):
        updated(fitted(data, **options).model, data)
