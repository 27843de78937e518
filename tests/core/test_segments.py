import json
import operator
from collections import defaultdict

import numba
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from core.algorithms.registry import ALGORITHMS
from core.charts import kinds
from core.charts.style import Subject
from core.model import Labeller, Model
from core.rfm import RfmOptions, customers_from_orders
from core.segments.colours import colour_of
from core.segments.fitted import FittedRows
from core.segments.groups import Groups
from core.segments.members import least
from core.segments.profile import profile_of
from core.segments.projection import project
from core.segments.reasons import explain
from core.segments.terms import Terms, containing, words_in
from core.segments.unusual import most_unusual
from tests.support import fitted, groups, predicted, table, with_k

POINTS, TRUTH = groups([120, 90, 70], 3)
TESTS = {
    ">=": operator.ge,
    "<=": operator.le,
    "in": pl.Expr.is_in,
    "not in": lambda column, levels: ~column.is_in(levels),
    "contains": lambda column, words: column.str.contains_any(words),
}


def rows_of(data, **options):
    model, assignment = fitted(cells := table(data), **options)
    return FittedRows(model, cells, assignment)


def mixed():
    random = np.random.default_rng(0)

    def gappy(values):
        return [None if random.random() < 0.05 else value for value in values]

    notes = ["my card was lost today", "send money abroad soon", "close this account now"]
    return {
        "customer_id": [f"c{at}" for at in range(len(TRUTH))],
        "spend": gappy((POINTS[:, 0] + random.normal(0, 4, len(TRUTH))).round(2).tolist()),
        "visits": POINTS[:, 1].round().tolist(),
        "plan": gappy([["free", "pro", "team"][at] for at in TRUTH]),
        "joined": gappy([f"2024-0{at + 1}-{random.integers(13, 28)}" for at in TRUTH]),
        "note": gappy([f"{notes[at]} {row}" for row, at in enumerate(TRUTH)]),
        "lat": POINTS[:, 1].tolist(),
        "lon": POINTS[:, 2].tolist(),
        "embedding": gappy(POINTS.tolist()),
        "luck": random.uniform(size=len(TRUTH)).tolist(),
        "empty": [None] * len(TRUTH),
        "wild": [1e300] + [1.5] * (len(TRUTH) - 1),
    }


MIXED = mixed()
CASES = [
    *((MIXED, with_k(name) | {"features": ["spend", "visits", "plan"]}) for name in ALGORITHMS),
    *((MIXED, {"k": 3, "features": [name]}) for name in ("plan", "joined", "note", "embedding")),
    (MIXED, {"k": 1, "features": ["lat", "lon"]}),
    (MIXED, {"algorithm": "dbscan", "features": ["lat", "lon"], "params": {"eps": 1e-6}}),
    (MIXED, {"k": 2, "features": ["spend", "luck"], "preprocessing": {"impute": "drop", "pca": 1}}),
    (cdist(POINTS[:40], POINTS[:40]), with_k("kmedoids") | {"metric": "precomputed"}),
    (cdist(POINTS[:40], POINTS[:40]), with_k("hdbscan") | {"metric": "precomputed"}),
    ({"x": [1, 2]}, {"k": 2}),
]


@pytest.mark.parametrize(("data", "options"), CASES)
def test_every_algorithm_and_column_type_gives_finite_answers(data, options):
    rows = rows_of(data, **options)
    model, labels = rows.model, rows.assignment.labels
    profile, reasons = profile_of(model, rows), explain(model, rows.table, rows.assignment)
    assert {g.id: g.size for g in profile.groups} == dict(
        zip(*np.unique_counts(labels), strict=True)
    )
    assert [reason is None for reason in reasons] == np.isnan(rows.assignment.distances).tolist()
    ranking = most_unusual(rows, 5)
    answers = [profile.model_dump(), profile_of(model, None).model_dump(), reasons]
    _, coordinates, axes, clusters = project(rows, "pca", 3, 50)
    answers += [coordinates.tolist(), *(part.model_dump() for part in (*axes, *clusters))]
    answers += [ranking.scores.tolist(), ranking.reasons]
    answers += [
        kinds.draw(Subject(model, rows), kind)
        for kind in kinds.available(model, True)
        if kind != "k-curves"
    ]
    json.dumps(answers, allow_nan=False, default=float)


def test_figures_are_those_of_the_members_used_or_not():
    rows = rows_of(MIXED, k=3, features=["visits", "plan"])
    profile = profile_of(rows.model, rows)
    frame = pl.DataFrame(MIXED).with_columns(label=rows.assignment.labels)
    for cluster in profile.clusters:
        own, spend = frame.filter(label=cluster.id), cluster.columns["spend"]
        values = own["spend"].drop_nulls().to_numpy()
        assert [spend.min, spend.q1, spend.median, spend.q3, spend.max] == pytest.approx(
            np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        )
        assert (spend.count, spend.missing) == (len(values), own["spend"].null_count())
        gap = (values.mean() - frame["spend"].mean()) / frame["spend"].std(ddof=0)
        assert spend.difference == pytest.approx(gap)
        level = cluster.columns["plan"].levels[0]
        inside, overall = ((part["plan"] == level.value).mean() for part in (own, frame))
        assert (level.share, level.lift) == pytest.approx((inside, inside / overall))
        assert cluster.columns["joined"].min == own["joined"].min()
        assert cluster.columns["note"].terms[0].value in own["note"].drop_nulls()[0]
    ranked = [column.name for column in profile.columns]
    assert set(ranked[-3:]) == {"luck", "empty", "wild"}
    assert "customer_id" not in ranked


def test_a_weight_counts_as_that_many_rows_except_in_totals():
    values, weights = [1, 2, 3, 100, 104], [1, 1, 6, 2, 1]
    rows = rows_of({"x": values, "w": weights}, k=2, weight_column="w")
    stats = profile_of(rows.model, rows).clusters[0].columns
    assert (stats["x"].mean, stats["x"].median, stats["x"].total) == (21 / 8, 3, 6)
    assert stats["x"].mean == rows.model.summary.clusters[0].center["x"]
    assert stats["w"].share_of_total == pytest.approx(8 / 11)


@pytest.mark.parametrize("features", [["spend", "luck"], ["plan", "luck"], ["joined"], ["note"]])
def test_a_rule_has_the_precision_and_coverage_that_it_states(features):
    rows = rows_of(MIXED, k=3, features=features)
    frame = pl.DataFrame(MIXED).with_columns(label=rows.assignment.labels)
    for cluster in profile_of(rows.model, rows).clusters:
        rule = cluster.rule
        met = frame.filter(TESTS[c.op](pl.col(c.column), c.value) for c in rule.conditions)
        hits = met.filter(label=cluster.id).height
        assert (rule.precision, rule.coverage) == (hits / met.height, hits / cluster.size)
        assert min(rule.precision, rule.coverage) > 0.7
        assert {condition.column for condition in rule.conditions} <= set(features)


def test_a_rule_is_as_short_and_round_as_the_gaps_allow():
    random = np.random.default_rng(0)
    spend = np.repeat([50, 150, 250], [50, 40, 30]) + random.uniform(-20, 20, 120)
    data = {"spend": spend.tolist(), "age": random.uniform(20, 30, 120).tolist()}
    rows = rows_of(data, k=3, preprocessing="none")
    texts = [cluster.rule.text for cluster in profile_of(rows.model, rows).clusters]
    assert texts == ["spend ≤ 100", "spend from 100 to 200", "spend ≥ 200"]


def test_a_sample_keeps_a_tiny_cluster_and_stands_for_every_row():
    labels = np.repeat(np.array([4, 9, -1], np.int32), [200_000, 3, 500])
    sample = Groups(labels, [4, 9]).sample(1000)
    assert len(sample.rows) <= 1000
    assert np.count_nonzero(labels[sample.rows] == 9) == 3
    assert np.bincount(sample.places, sample.weights) == pytest.approx([200_000, 3, 500])


@given(st.lists(st.integers(0, 900), min_size=2, max_size=9).filter(any), st.integers(1, 3000))
def test_a_sample_draws_no_row_twice_and_weighs_each_group_whole(sizes, size):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)) - 1, sizes))
    sample = Groups(labels.astype(np.int32), range(len(sizes) - 1)).sample(size)
    assert len(set(sample.rows)) == len(sample.rows) <= max(size, np.count_nonzero(sizes))
    weighed = np.bincount(labels[sample.rows] + 1, sample.weights, len(sizes))
    np.testing.assert_allclose(weighed, sizes)


@pytest.mark.parametrize(("count", "cycle"), [(70_000, 7), (15_000, 3), (12_000, 6)])
def test_a_sample_does_not_fall_in_with_a_cycle_in_the_rows(count, cycle):
    rows = Groups(np.zeros(count, np.int32), [0]).sample(10_000).rows
    np.testing.assert_allclose(np.bincount(rows % cycle), 10_000 / cycle, rtol=0.1)


def test_the_projection_is_pca_of_the_clustered_space():
    found = project(rows_of(POINTS, k=3, preprocessing="none"), "pca", 2, 1000)
    pca = PCA(2).fit(POINTS)
    assert np.abs(found.coordinates) == pytest.approx(np.abs(pca.transform(POINTS)))
    assert [axis.variance_share for axis in found.axes] == pytest.approx(
        pca.explained_variance_ratio_
    )


@pytest.mark.parametrize(
    "options",
    [
        *(with_k(name) for name in ALGORITHMS),
        {"k": 3, "preprocessing": {"pca": 2}},
        with_k("kmedoids") | {"metric": "manhattan"},
        with_k("agglomerative") | {"metric": "mahalanobis"},
    ],
    ids=str,
)
def test_a_reason_names_the_column_that_decides(options):
    # The first two groups differ only in `a`. The third is further off, in `b`.
    centres = np.repeat([[0, 0], [10, 0], [5, 30]], [100, 90, 20], axis=0)
    points = centres + np.random.default_rng(0).normal(0, 0.5, centres.shape)
    model, _ = fitted({"a": points[:, 0].tolist(), "b": points[:, 1].tolist()}, **options)
    row = "a,b\n0.25,0.125\n"
    assignment, _ = predicted(model, row)
    (reason,) = explain(model, table(row), assignment)
    assert (assignment.labels[0], reason["next"]) == (0, 1)
    cause = reason["columns"][0]
    assert (cause["column"], cause["value"]) == ("a", 0.25)
    assert (cause["center"], cause["next_center"]) == pytest.approx((0, 10), abs=0.2)
    assert cause["share"] > 0.95


def test_shares_are_the_parts_of_the_gap_between_two_distances():
    model, assignment = fitted(POINTS, k=3, preprocessing="none")
    centres = np.array([list(cluster.center.values()) for cluster in model.summary.clusters])
    reasons = explain(model, table(POINTS), assignment)
    for point, own, reason in zip(POINTS, assignment.labels, reasons, strict=True):
        squares = np.square(point - centres)
        assert reason["next"] == np.argsort(squares.sum(axis=1))[1]
        pulls = np.maximum(squares[reason["next"]] - squares[own], 0)
        assert reason["columns"][0]["share"] == pytest.approx(pulls.max() / pulls.sum())


def test_noise_is_explained_by_what_keeps_it_out():
    model, _ = fitted(POINTS, algorithm="dbscan", preprocessing="none")
    row = POINTS[:1] + np.array([0, 0, 500])
    (reason,) = explain(model, table(row), predicted(model, row)[0])
    assert reason["text"].startswith("In no cluster")
    assert reason["columns"][0]["column"] == "x2"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_anomalies_rank_first_though_they_get_a_cluster_or_are_clipped(algorithm):
    points = POINTS.copy()
    points[[5, 6], 0], points[7, 2] = (300, 300.1), 9000
    rows = rows_of(points, **with_k(algorithm, 4))
    ranking = most_unusual(rows, 3)
    assert (ranking.rows[0], set(ranking.rows)) == (7, {5, 6, 7})
    assert [reason["columns"][0]["column"] for reason in ranking.reasons] == ["x2", "x0", "x0"]


def test_the_most_extreme_member_is_the_one_whose_value_was_clipped():
    points = POINTS.copy()
    points[7, 2] = 9000
    rows = rows_of(points, k=3)
    cluster = profile_of(rows.model, rows).clusters[rows.assignment.labels[7]]
    assert cluster.extreme[0].index == 7
    members = np.flatnonzero(rows.assignment.labels == cluster.id)
    assert cluster.typical[0].index == members[rows.assignment.distances[members].argmin()]


def test_umap_keeps_the_groups_apart(monkeypatch):
    rows = rows_of(POINTS, k=3)
    # Compiling UMAP takes over a minute, and so few rows do not need it.
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    found = project(rows, "umap", 3, 24)
    labels = found.sample.places
    apart = cdist(found.coordinates, found.coordinates) + np.diag([np.inf] * len(labels))
    assert labels[apart.argmin(axis=1)].tolist() == labels.tolist()
    assert len(found.coordinates[0]) == 3


def test_ids_with_gaps_reach_every_answer():
    rows = rows_of(POINTS, k=3)
    ids, model = np.array([2, 5, 9], np.int32), rows.model
    clusters = [c.model_copy(update={"id": int(ids[c.id])}) for c in model.summary.clusters]
    lineage = model.summary.lineage.model_copy(update={"next_id": 10})
    parts = {name: getattr(model, name) for name in Model.model_fields} | {
        "summary": model.summary.model_copy(update={"clusters": clusters, "lineage": lineage}),
        "labeller": Labeller(
            metric="euclidean", ids=ids[model.labeller.ids], reach=model.labeller.reach
        ),
    }
    labels = ids[rows.assignment.labels]
    gappy = FittedRows(Model(**parts), rows.table, rows.assignment._replace(labels=labels))
    before, after = (profile_of(own.model, own).clusters for own in (rows, gappy))
    assert [(c.id, c.color) for c in after] == [(at, colour_of(at)) for at in (2, 5, 9)]
    assert [c.columns for c in after] == [c.columns for c in before]
    before, after = (explain(own.model, own.table, own.assignment) for own in (rows, gappy))
    assert [reason["next"] for reason in after] == [ids[reason["next"]] for reason in before]
    assert most_unusual(gappy, 9).reasons == most_unusual(rows, 9).reasons


@pytest.mark.parametrize(
    ("header", "distinct", "warns"),
    [("CustomerID", 40, True), ("CustomerID", 200, False), ("customer_type", 3, False)],
)
def test_order_lines_are_pointed_to_rfm(header, distinct, warns):
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(300, size=200)
    data = {
        header: [f"C{row % distinct}" for row in range(200)],
        "day": days.astype(str).tolist(),
        "unit_price": random.lognormal(2, 1, 200).tolist(),
    }
    warnings = fitted(data, k=2).model.summary.warnings
    assert any("/rfm" in warning.message for warning in warnings) == warns


def test_an_order_that_was_returned_in_full_is_no_purchase():
    lines = {
        "customer": ["a"] * 4,
        "order": [1, 2, 2, 2],
        "date": ["2024-01-01", *["2024-01-11"] * 3],
        "amount": [5, 24.95, 48.85, -73.8],
    }
    found = customers_from_orders(table(lines), RfmOptions(**{name: name for name in lines}))
    assert found.table.frame().rows() == [("a", 10, 1, 5, 5)]


@pytest.mark.parametrize("with_orders", [False, True])
def test_rfm_equals_a_count_by_hand(with_orders):
    random, n = np.random.default_rng(1), 600
    lines = {
        "customer": [f"c{at}" for at in random.integers(60, size=n)],
        "order": [f"o{at}" if at else None for at in random.integers(4, size=n)],
        "date": [f"2024-01-{day:02}" for day in random.integers(1, 9, n)],
        "amount": random.choice([-20.0, -5.5, 0.0, 5.5, 20.0], n).tolist(),
    }
    orders = defaultdict(lambda: defaultdict(list))
    for customer, order, date, amount in zip(*lines.values(), strict=True):
        orders[customer][(with_orders and order) or date].append((int(date[-2:]), amount))
    expected = []
    for customer, own in orders.items():
        kept = [items for items in own.values() if sum(amount for _, amount in items) > 0]
        days = [day for items in kept for day, amount in items if amount > 0]
        total = sum(amount for items in own.values() for _, amount in items)
        expected += [(customer, 8 - max(days), len(kept), total)] if kept else []
    names = {name: name for name in lines if with_orders or name != "order"}
    found = customers_from_orders(table(lines), RfmOptions(**names)).table.frame().rows()
    assert [row[:4] for row in found] == expected


def test_the_dendrogram_of_centres_needs_no_rows_and_equals_that_of_the_means():
    model, found = fitted(POINTS, k=3, preprocessing="none")
    means = [POINTS[found.labels == cluster].mean(axis=0) for cluster in range(3)]
    links = kinds.draw(Subject(model, None), "dendrogram")["layer"][0]["data"]["values"]
    assert links[0]["height_end"] == pytest.approx(np.sort(cdist(means, means), axis=None)[3], 1e-3)


@pytest.mark.parametrize(
    ("text", "word", "holds"),
    [
        ("यह कम है", "कम", True),
        ("पानी की कमी", "कम", False),
        ("cafe\u0301 noir", "cafe", False),
        ("Top_up, CARD!", "card", True),
        ("⚠️warning", "warning", True),
        ("CO₂ level", "co₂", True),
        ("CO₂ level", "co", False),
        ("discarded", "card", False),
        ("我的card丢了", "card", True),
        ("我的信用卡", "信用", True),
    ],
)
def test_rules_and_reasons_match_whole_words(text, word, holds):
    assert containing(pl.Series([text, None]), [word, "other"]).tolist() == [holds, False]
    assert words_in(text, [word, "other"]) == [word] * holds


@given(
    st.lists(st.sampled_from([*"aB1_ -éकमी信用\u0301\u200c\ufe0f\u20e3²‿Ⓐ", "ab", "कम"])).map(
        "".join
    )
)
def test_rules_and_reasons_agree_on_words(text):
    words = ["ab", "कम", "कमी", "信用", "a1"]
    assert words_in(text, words) == [w for w in words if containing(pl.Series([text]), [w])[0]]


def test_words_keep_their_signs_and_take_none_from_an_emoji():
    texts = pl.Series(["❤️‍🔥 ⚠️Warning: CO₂ in 80 m², कमी"] * 2)
    terms = Terms(texts, Groups(np.zeros(2, np.int32), [0]).sample(2), 2)
    assert sorted(terms.words) == ["co₂", "m²", "warning", "कमी"]


@pytest.mark.parametrize("rows", [50, 40_000])
def test_the_least_values_come_in_order_with_ties_by_row(rows):
    values = np.random.default_rng(0).integers(rows // 4, size=rows).astype(float)
    values[3], values[7] = -np.inf, np.inf
    assert least(values, 20).tolist() == np.argsort(values, kind="stable")[:20].tolist()
