import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from core.algorithms.registry import ALGORITHMS
from core.errors import InvalidError
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.fitting import fit
from core.lifecycle.compare import CompareOptions, compare
from core.lifecycle.migration import Flows
from core.model import Scope
from core.options import FitOptions
from core.progress import reporting_to
from service.storage.formats import dump_model, load_model
from tests.core.populations import CENTRES, NAMES, by_group, ids_of, refitted, sample
from tests.support import fitted, predicted, table, warning_codes, with_k

FIRST, FIRST_TRUTH = sample([160, 120, 90, 60], 0)
SECOND, SECOND_TRUTH = sample([60, 90, 120, 160], 1)
FOUR = {0: 0, 1: 1, 2: 2, 3: 3}


@pytest.fixture(scope="module")
def first():
    return fitted(FIRST, k=4, store_rows=False).model.renamed({1: "Champions"})


@pytest.mark.parametrize("name", ALGORITHMS)
def test_ids_and_names_carry_to_and_from_every_algorithm(first, name):
    model, assignment = refitted(first, SECOND, **with_k(name, 4))
    assert np.mean(assignment.labels == SECOND_TRUTH) >= 0.98
    assert model.names == first.names
    assert model.summary.migration.same_id == np.mean(assignment.labels == SECOND_TRUTH)
    assert (refitted(model, FIRST, k=4).assignment.labels == FIRST_TRUTH).all()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_everything_is_right_when_ids_have_gaps(first, name):
    data, truth = sample([70, 0, 0, 100, 130], 2)
    model, assignment = refitted(first, data, **with_k(name, 3))
    assert by_group(assignment.labels, truth) == {0: 0, 3: 3, 4: 4}
    summary, labels = model.summary, assignment.labels
    assert (summary.migration.retired, summary.migration.new) == ([1, 2], [4])
    for cluster in summary.clusters:
        assert cluster.size == np.sum(labels == cluster.id)
        mean = np.array(data["spend"])[labels == cluster.id].mean()
        assert cluster.center["spend"] == pytest.approx(mean)
    assert (predicted(load_model(dump_model(model)), data)[0].labels == labels).all()
    if assignment.probabilities is not None:
        assert (np.take([0, 3, 4], assignment.probabilities.argmax(axis=1)) == labels).all()
        assert summary.details["weights"] == pytest.approx([70 / 300, 100 / 300, 130 / 300])
    named = [n["cluster"] for n in summary.details.get("tree", []) if "cluster" in n]
    named += [id_ for group in summary.details.get("dense_groups", []) for id_ in group]
    assert sorted(named) == ([0, 3, 4] if name in ("bisecting_kmeans", "dbscan_kmeans") else [])
    for medoid in summary.details.get("medoids", []):
        assert labels[medoid["index"]] == medoid["cluster"]
    options = EvaluateOptions(stability="bootstrap", true_labels=truth.tolist())
    scored = evaluate_model(model, table(data), options)
    assert [(c.id, c.size) for c in scored.clusters] == [(c.id, c.size) for c in summary.clusters]
    assert min(cluster.stability for cluster in scored.clusters) > 0.5
    assert scored.metrics["silhouette"] == pytest.approx(summary.metrics["silhouette"])
    inner = fit(table(data), FitOptions(k=2), Scope(parent=model, clusters=[4]))
    assert ((inner.assignment.labels >= 0) == (labels == 4)).all()


def test_a_retired_id_is_never_used_again():
    model, groups = fitted(FIRST, k=4).model, [[50, 50, 50], [50, 50, 50, 50], [50] * 3, [50] * 4]
    seen = []
    for seed, sizes in enumerate(groups):
        model = refitted(model, sample(sizes, seed)[0], k=len(sizes)).model
        seen.append(ids_of(model))
    assert seen == [[0, 1, 2], [0, 1, 2, 4], [0, 1, 2], [0, 1, 2, 5]]
    assert (model.summary.lineage.retired, model.summary.lineage.next_id) == ([3, 4], 6)


def test_a_large_new_group_does_not_take_the_id_of_its_small_neighbour(first):
    data, truth = sample([50, 50, 50, 20, 400], 3)
    assert by_group(refitted(first, data, k=5).assignment.labels, truth) == FOUR | {4: 4}


def test_the_table_tells_of_splits_and_merges(first):
    merged = refitted(first, FIRST, k=3).model.summary.migration
    (merge,) = merged.merges
    assert merged.retired == [max(merge.before)]
    assert merge.after == min(merge.before)
    assert sum(move.rows for move in merged.moves) == merged.n_rows == 430
    split = refitted(first, FIRST, k=5).model.summary.migration
    assert [one.after for one in split.splits] == [[split.splits[0].before, 4]]
    assert (split.merges, split.retired, split.new) == ([], [], [4])


@pytest.mark.parametrize("old", ["kmeans", "gmm", "bisecting_kmeans", "hdbscan", "dbscan_kmeans"])
@pytest.mark.parametrize("steps", ["auto", {"pca": 2}])
def test_columns_may_be_dropped_added_or_retyped(old, steps):
    model = fitted(FIRST, preprocessing=steps, **with_k(old, 4)).model
    added = {"age": (10.0 * SECOND_TRUTH + 0.5).tolist()}
    for data in (
        SECOND | added,
        {"Spend": SECOND["spend"], "visits": SECOND["visits"]} | added,
        SECOND | {"days": ["recent" if days < 42 else "long ago" for days in SECOND["days"]]},
    ):
        assert by_group(refitted(model, data, k=4).assignment.labels, SECOND_TRUTH) == FOUR


def test_a_change_of_units_keeps_the_ids(first):
    cents = {name: [100 * value for value in values] for name, values in FIRST.items()}
    model, assignment = refitted(first, cents)
    assert (assignment.labels == FIRST_TRUTH).all()
    assert "rescaled" in warning_codes(model)
    assert (
        model.summary.migration.same_id
        == np.mean(predicted(first, cents)[0].labels == FIRST_TRUTH)
        < 1
    )


def test_the_names_that_a_fresh_fit_would_give_are_offered():
    old = fitted(FIRST, k=4).model
    model = refitted(old.renamed({0: "Ours"}), FIRST).model
    assert model.summary.details["fresh_names"] == {"0": old.names[0]}


def test_with_no_shared_column_stored_ids_trace_the_clusters():
    ids = {"customer": [f"C{at}" for at in range(430)]}
    old, members = fitted(FIRST | ids, k=4, id_column="customer")
    other = {"score": (-9.5 * FIRST_TRUTH).tolist()} | ids
    model, assignment = refitted(old, other, members, id_column="customer")
    assert (assignment.labels == FIRST_TRUTH).all()
    assert model.summary.migration.members.same_id == 1
    with pytest.raises(InvalidError, match="none of the previous model's columns"):
        refitted(old, other, id_column="customer")


def with_ids(data):
    return data | {"customer": [f"C{at}" for at in range(len(data["spend"]))]}


def test_members_who_move_off_together_take_their_id_along():
    old, members = fitted(with_ids(FIRST), k=4, id_column="customer")
    moved = with_ids(FIRST | {"spend": (FIRST["spend"] + 200 * (FIRST_TRUTH == 2)).tolist()})
    assert ids_of(refitted(old, moved, id_column="customer").model) == [0, 1, 3, 4]
    model, assignment = refitted(old, moved, members, id_column="customer")
    assert (assignment.labels == FIRST_TRUTH).all()
    assert model.names == old.names


def test_a_name_stays_with_its_kind_when_two_segments_trade_members():
    old, members = fitted(with_ids(FIRST), k=4, id_column="customer")
    kinds = np.take([1, 0, 2, 3], FIRST_TRUTH)
    points = np.random.default_rng(0).normal(CENTRES[kinds], 2)
    traded = dict(zip(NAMES, points.T.tolist(), strict=True))
    model, assignment = refitted(old, with_ids(traded), members, id_column="customer")
    assert (assignment.labels == kinds).all()
    assert model.summary.migration.members.same_id == pytest.approx(150 / 430)


def with_categories(seed):
    random = np.random.default_rng(seed)
    data = {name: random.normal(size=600).tolist() for name in NAMES}
    return data | {name: random.choice(list("abcd"), 600).tolist() for name in ("plan", "shop")}


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_mixture_keeps_the_shapes_that_categories_give_it(covariance):
    options = {"algorithm": "gmm", "k": 4, "params": {"covariance_type": covariance}}
    for seed in range(3):
        old = fitted(with_categories(seed), **options).model
        migration = refitted(old, with_categories(seed + 10), **options).model.summary.migration
        # An old component of a few stray rows may get none now, and then another must split.
        is_stray = min(cluster.size for cluster in old.summary.clusters) < 10
        assert migration.same_id > (0.7 if is_stray else 0.95)


@pytest.mark.parametrize("width", [3, 40])
def test_a_mixture_gives_a_new_group_a_component(width):
    old, new = np.random.default_rng(0).normal(size=(2, 3000, width))
    old[:1000, 0] += 30
    new[:1000, 0] += 30
    new[-300:, 1] += 30
    options = {"algorithm": "gmm", "k": 3, "preprocessing": "none"}
    labels = refitted(fitted(old, **options).model, new, **options).assignment.labels
    assert set(labels[-300:]).isdisjoint(labels[:-300])


def test_a_given_k_is_kept_and_a_chosen_one_follows_clear_groups(first):
    five, _ = sample([80] * 5, 4)
    assert refitted(first, five).model.summary.k == 4
    assert refitted(first, five, k="auto").model.summary.k == 5
    assert refitted(fitted(FIRST).model, five).model.summary.k == 5


def test_a_warm_start_holds_an_arbitrary_cut_of_a_cloud_steady():
    warm, cold = [], []
    for seed in range(4):
        old, new = np.random.default_rng(seed).normal(size=(2, 3000, 4))
        model = fitted(old, k=5).model
        warm.append(refitted(model, new).model.summary.migration.same_id)
        cold.append(compare(model, fitted(new, k=5).model, table(new), CompareOptions()).agreement)
    assert np.mean(warm) > np.mean(cold) + 0.15


def test_given_distances_and_a_model_with_no_clusters_can_be_followed():
    points = np.array(list(FIRST.values())).T[:100]
    given = {"algorithm": "kmedoids", "metric": "precomputed", "k": 4}
    model, assignment = fitted(cdist(points, points), **given)
    again = refitted(model, cdist(points, points), **given).assignment
    assert (again.labels == assignment.labels).all()
    empty = fitted(FIRST, algorithm="dbscan", params={"eps": 1e-9}).model
    assert refitted(empty, SECOND, k=4).model.summary.migration.new == [0, 1, 2, 3]


def test_compare_matches_clusters_whatever_their_ids(first):
    other = fitted(SECOND, k=4).model
    found = compare(first, other, table(FIRST), CompareOptions())
    assert [(m.before, m.after) for m in found.matches] == [(3, 0), (2, 1), (1, 2), (0, 3)]
    assert (found.same_id, found.agreement, found.ari, found.moved) == (0, 1, 1, [])
    found = compare(first, fitted(FIRST, k=3).model, table(FIRST), CompareOptions(limit=1000))
    assert {row.before for row in found.moved} == set(found.retired)
    assert len(found.moved) == round(430 * (1 - found.agreement)) > 0


def test_the_rand_index_of_flows_is_scikit_learns():
    one, noise = np.random.default_rng(0).integers(-1, 4, (2, 500), np.int32)
    other = np.where(noise > 1, noise * 1000, one)
    assert Flows.between(one, other).adjusted_rand() == pytest.approx(
        adjusted_rand_score(one, other)
    )


@pytest.mark.parametrize("algorithm", ["kmeans", "auto"])
def test_a_fit_reports_its_stages_in_order(algorithm):
    heard = []
    with reporting_to(lambda share, name: heard.append((share, name))):
        fitted(FIRST, algorithm=algorithm)
    shares, names = zip(*heard, strict=True)
    assert (np.diff(shares) > -1e-9).all()
    assert (shares[0], shares[-1]) == (0, 1)
    assert {"preprocessing", "clustering", "describing"} <= set(names)


def test_rows_outside_a_subdivision_are_no_outliers_at_fit_or_predict(first):
    options = FitOptions(k=2, preprocessing={"outliers": {"threshold": 2, "action": "exclude"}})
    model, assignment = fit(table(FIRST), options, Scope(parent=first, clusters=[0]))
    assert predicted(model, FIRST)[0].outlier.tolist() == assignment.outlier.tolist()
    assert set(FIRST_TRUTH[assignment.outlier]) == {0}
