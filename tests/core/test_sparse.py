"""DBSCAN by cosine on sparse rows: texts, and wide tables that are mostly zeros."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, hstack
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.cluster import DBSCAN
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.preprocessing import normalize

from core.arrays import UNWEIGHTED
from core.evaluation.select_eps import SelectEpsOptions, select_eps
from core.neighbours import index_of
from core.sparse import SparseRows
from tests.support import fitted, predicted, table, warning_codes

WORDS = {"text": {"analyzer": "word", "ngram_range": (1, 1)}}


def counts(rows, columns, seed):
    """Rows that draw from a few common columns and many rare ones, and their topics."""
    random = np.random.default_rng(seed)
    topics, found = random.integers(8, size=rows), np.zeros((rows, columns))
    for _ in range(6):
        np.add.at(found, (np.arange(rows), random.zipf(1.5, rows) % columns), 1)
        np.add.at(found, (np.arange(rows), (30 * topics + random.zipf(2, rows)) % columns), 1)
    return found, topics


def texts(rows, seed=0):
    return [
        " ".join(f"w{column}" for column in np.repeat(np.arange(400), row.astype(int)))
        for row in counts(rows, 400, seed)[0]
    ]


def dbscan(data, eps, **options):
    typed = {"column_types": dict.fromkeys({*data} - {"weight"}, "text")}
    return fitted(data, algorithm="dbscan", params={"eps": eps}, **typed, **options)


def assert_equal_to_scikit_learn(found, matrix, eps, weights=None):
    peer = DBSCAN(eps, metric="cosine").fit(matrix, sample_weight=weights)
    core = peer.core_sample_indices_
    assert peer.labels_.min() < 0 < peer.labels_.max()
    assert np.flatnonzero(found.roles == 2).tolist() == core.tolist()
    assert ((found.labels < 0) == (peer.labels_ < 0)).all()
    assert adjusted_rand_score(found.labels[core], peer.labels_[core]) == 1
    nearest = cosine_distances(matrix, matrix[core]).min(axis=1)
    np.testing.assert_allclose(found.distances, nearest, atol=1e-6)


@given(st.sampled_from([5, 60, 900]), st.sampled_from([0.11, 0.37, 0.83]), st.integers(0, 10**6))
@settings(max_examples=20)
def test_the_inverted_index_equals_brute_force(rows, eps, seed):
    random = np.random.default_rng(seed)
    points = normalize(counts(rows, 300, seed)[0] * random.uniform(0.5, 2, (rows, 300)))
    index, apart = index_of(SparseRows.of(csr_array(points)), "cosine"), cosine_distances(points)
    length, lengths = np.sqrt(2 * eps), np.sqrt(2 * apart)
    np.testing.assert_allclose(index.kth_nearest(4), np.sort(lengths)[:, 3], atol=1e-7)
    core = index.dense(length, UNWEIGHTED, 3)
    assert (core == ((apart <= eps).sum(axis=1) >= 3)).all()
    linked = connected_components(apart[core][:, core] <= eps)[1]
    assert adjusted_rand_score(index.components(core, length)[core], linked) == 1
    least = minimum_spanning_tree(np.triu(lengths, 1)).sum()
    assert index.spanning_tree(UNWEIGHTED)[2].sum() == pytest.approx(least)
    signed, labels = points * random.choice([1, 1, -1], points.shape), np.arange(rows) % 2
    allowed = np.where(labels == labels[:, None], np.inf, cosine_distances(signed, points))
    _, found = index.nearest(SparseRows.of(csr_array(signed)), index.grouped(labels), labels)
    np.testing.assert_allclose(found**2 / 2, allowed.min(axis=1), atol=1e-9)


@pytest.mark.parametrize("limit", [{}, {"min_df": 3}])
def test_text_equals_scikit_learn_on_its_tf_idf(limit):
    own, weights = texts(1200), np.arange(1200) % 2 + 1
    _, found = dbscan(
        {"text": own, "weight": weights.tolist()},
        0.13,
        weight_column="weight",
        preprocessing={"text": WORDS["text"] | limit},
    )
    matrix = TfidfVectorizer(sublinear_tf=True, **limit).fit_transform(own)
    assert_equal_to_scikit_learn(found, matrix, 0.13, weights)


def test_two_texts_count_by_their_weights():
    data = {"title": texts(500), "body": texts(500, 1)}
    _, found = dbscan(data, 0.43, preprocessing=WORDS, feature_weights={"title": 2})
    title, body = map(TfidfVectorizer(sublinear_tf=True).fit_transform, data.values())
    assert_equal_to_scikit_learn(found, hstack([2 * title, body], format="csr"), 0.43)


def test_a_wide_table_of_counts_equals_scikit_learn_and_a_row_of_zeros_joins_nothing():
    found, _ = counts(600, 300, 0)
    found[7] = 0
    options = {"algorithm": "dbscan", "metric": "cosine", "preprocessing": "none"}
    model, own = fitted(found, params={"eps": 0.071}, **options)
    assert_equal_to_scikit_learn(own, csr_array(found), 0.071)
    assert (predicted(model, found)[0].labels == own.labels).all()
    assert fitted(found, params={"eps": 0.9}, **options).assignment.labels[7] == -1


def test_predict_repeats_the_fit_in_any_order_and_with_any_threads(threads):
    own = [*texts(700), None, "?!"]
    model, found = dbscan({"text": own}, 0.15)
    assert found.labels[-2:].tolist() == [-1, -1]
    for whole, again in zip(found, predicted(model, {"text": own})[0], strict=True):
        np.testing.assert_array_equal(whole, again)
    for row in range(0, 700, 70):
        alone = predicted(model, {"text": [own[row]]})[0]
        assert (alone.labels[0], alone.distances[0]) == (found.labels[row], found.distances[row])
    threads(1)
    backward = dbscan({"text": own[::-1]}, 0.15).assignment
    assert adjusted_rand_score(backward.labels[::-1], found.labels) == 1


def test_a_border_text_between_two_groups_joins_the_same_one_in_any_order():
    own = ["red"] * 4 + ["red mid", "mid", "mid blue"] + ["blue"] * 4
    forward, backward = (
        dbscan({"text": order}, 0.38, preprocessing=WORDS).assignment for order in (own, own[::-1])
    )
    assert (forward.roles[5], sorted(np.bincount(forward.labels))) == (1, [5, 6])
    assert forward.labels.tolist() == backward.labels[::-1].tolist()


def test_rare_and_new_words_set_a_text_apart():
    own = ["refund for my order"] * 6 + ["where is my parcel"] * 6
    rare = "refund for my order, as the xylophone came quite broken"
    assert dbscan({"text": [*own, rare]}, 0.1).assignment.labels[-1] == -1
    model, _ = dbscan({"text": own}, 0.1)
    assert predicted(model, {"text": ["Refund for my ORDER!", rare]})[0].labels.tolist() == [0, -1]
    narrowed, _ = dbscan({"text": own}, 0.1, preprocessing={"text": {"dimensions": 2}})
    assert predicted(narrowed, {"text": [rare]})[0].labels.tolist() == [0]


def test_with_no_eps_many_small_topics_stay_apart_and_chance_makes_none():
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefghik"), 6)) for _ in range(400)])
    topics = np.repeat(np.arange(40), 15)
    picks = 10 * topics[:, None] + random.integers(6, size=(600, 5))
    bridges = random.integers(400, size=(300, 5))
    data = {"text": [" ".join(row) for row in words[np.vstack([picks, bridges])]]}
    model, found = fitted(data, algorithm="dbscan")
    assert adjusted_rand_score(topics, found.labels[:600]) > 0.9
    advice = select_eps(table(data), SelectEpsOptions())
    assert advice.recommended_eps == model.summary.config["params"]["eps"]
    cloud, _ = fitted(random.normal(size=(1000, 64)), algorithm="dbscan", metric="cosine")
    assert "one_cluster" in warning_codes(cloud)


def test_eps_for_many_texts_comes_from_a_sample_and_suits_them_all(monkeypatch):
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(60)])
    topics = np.repeat(np.arange(6), 300)
    picks = 10 * topics[:, None] + random.integers(10, size=(len(topics), 8))
    data = {"text": [" ".join(row) for row in words[picks]]}
    whole = select_eps(table(data), SelectEpsOptions())
    monkeypatch.setattr("core.evaluation.select_eps._ENCODED_TEXTS", 600)
    advice = select_eps(table(data), SelectEpsOptions())
    assert "sampled" in [notice.code for notice in advice.warnings]
    assert advice.recommended_min_samples == 3 * whole.recommended_min_samples
    params = {"eps": advice.recommended_eps, "min_samples": advice.recommended_min_samples}
    _, found = fitted(data, algorithm="dbscan", params=params)
    assert adjusted_rand_score(topics, found.labels) > 0.9


@pytest.mark.parametrize("analyzer", ["char", "word"])
def test_words_that_differ_only_in_their_vowel_signs_differ(analyzer):
    own = ["दिन काल मेल"] * 6 + ["दान कील माल"] * 6
    _, found = dbscan({"text": own}, 0.5, preprocessing={"text": {"analyzer": analyzer}})
    assert found.labels.tolist() == [0] * 6 + [1] * 6


@pytest.mark.parametrize("topics", [1, 10])
def test_many_empty_texts_are_noise_and_leave_the_chosen_eps_alone(topics):
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefghik"), 6)) for _ in range(60)])
    picks = 60 // topics * (np.arange(200) % topics)[:, None]
    own = [" ".join(row) for row in words[picks + random.integers(60 // topics, size=(200, 5))]]
    plain, gappy = (dbscan({"text": own + [None] * blanks}, None) for blanks in (0, 150))
    assert gappy.assignment.labels.tolist() == plain.assignment.labels.tolist() + [-1] * 150
    assert gappy.model.summary.config["params"] == plain.model.summary.config["params"]


@pytest.mark.parametrize(
    ("rows", "near", "far"),
    [
        (["where is my parcel", "the card was refused"], "Where is my parcel? Hi", "new password"),
        ([10.0, 20.0], 11.0, 90.0),
    ],
)
def test_rows_that_all_repeat_leave_room_for_a_new_one_like_them(rows, near, far):
    kind = {"cell": "text" if isinstance(near, str) else "number"}
    model, found = fitted({"cell": 10 * rows}, algorithm="dbscan", column_types=kind)
    assert found.labels[:2].tolist() == [0, 1]
    assert predicted(model, {"cell": [near, far]})[0].labels.tolist() == [0, -1]
