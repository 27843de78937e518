import numpy as np
import pytest

from core.segments.fitted import FittedRows
from core.segments.profile import profile_of
from tests.support import fitted, table, warning_codes

# Recency, frequency and money of each kind of customer.
KINDS = {
    "Champions": (5, 40, 4000),
    "New": (8, 2, 90),
    "At risk": (200, 25, 2200),
    "Lapsed": (300, 2, 40),
}


def around(centres, rows=50, spread=0.12):
    noise = np.random.default_rng(0).lognormal(0, spread, (rows * len(centres), len(centres[0])))
    return np.repeat(centres, rows, axis=0) * noise


def names_by_group(data, k, **options):
    """For a table of `k` equal groups, one after another."""
    model, assignment = fitted(data, k=k, **options)
    return [model.names[np.bincount(part).argmax()] for part in np.split(assignment.labels, k)]


@pytest.mark.parametrize(
    "headers",
    [
        ("recency_days", "purchase_count", "total_amount"),
        ("Recency", "Frequency", "MonetaryValue"),
        ("R", "F", "M"),
        ("DaysSinceLastOrder", "n_orders", "Revenue (EUR)"),
        ("días desde la última compra", "pedidos", "importe"),
        ("最近购买天数", "购买次数", "消费金额"),
        ("quiet_for", "orders", "spend"),
        ("recency", "visits", "eur"),
    ],
)
def test_rfm_gets_the_usual_names_whatever_its_headers(headers):
    columns = around(list(KINDS.values())).round().T.tolist()
    assert names_by_group(dict(zip(headers, columns, strict=True)), 4) == list(KINDS)


def test_a_date_or_a_score_of_recency_counts_the_other_way():
    days, orders, spend = around(list(KINDS.values())).round().T
    rest = {"orders": orders.tolist(), "spend": spend.tolist()}
    dates = (np.datetime64("2024-12-31") - days.astype(int)).astype(str).tolist()
    for recency in ({"last_order": dates}, {"r_score": np.where(days < 50, 5, 1).tolist()}):
        assert names_by_group(recency | rest, 4, features=[*recency, *rest]) == list(KINDS)


def test_other_columns_get_no_rfm_names():
    columns = around(list(KINDS.values())).round().T.tolist()
    names = names_by_group(dict(zip(("age", "rooms", "value"), columns, strict=True)), 4)
    assert not set(names) & set(KINDS)


def test_names_say_high_low_and_mid_in_the_order_of_the_table():
    points = around([(20, 20), (20, 80), (50, 50), (80, 20), (80, 80)], spread=0.04)
    data = {"Income (k$)": points[:, 0].tolist(), "Score": points[:, 1].tolist()}
    assert names_by_group(data, 5) == [
        "Low Income, low Score",
        "Low Income, high Score",
        "Mid Income, mid Score",
        "High Income, low Score",
        "High Income, high Score",
    ]


def test_one_wild_member_does_not_name_its_cluster():
    points = around([(10, 50), (90, 50)])
    points[0, 1] = 1e6
    data = {"age": points[:, 0].tolist(), "income": points[:, 1].tolist()}
    assert names_by_group(data, 2, feature_weights={"income": 0.1}) == ["Low age", "High age"]


def test_a_column_that_repeats_another_is_said_once():
    ages, spend = around([(25, 10), (60, 14)]).round().T
    data = {"age": ages.tolist(), "birth_year": (2024 - ages).tolist(), "spend": spend.tolist()}
    assert [name.count("age") + name.count("birth") for name in names_by_group(data, 2)] == [1, 1]


def test_levels_flags_and_zeros_are_put_in_words():
    data = {"plan": ["{pro}"] * 30 + ["free"] * 30, "churned": [0] * 30 + [1] * 30}
    assert names_by_group(data, 2) == ["plan: {pro}, churned: no", "plan: free, churned: yes"]
    assert names_by_group({"loans": [0] * 30 + [7, 8, 9] * 10}, 2) == ["No loans", "High loans"]


def test_texts_are_named_by_their_words_and_keep_none_that_one_row_has():
    texts = [f"my parcel is late again, secret{at}x" for at in range(20)]
    texts += [f"请问 退款 什么时候 到账 {at}" for at in range(20)]
    model, _ = fitted({"message": texts}, k=2, store_rows=False)
    assert model.names[0] == "Parcel, late"
    assert "退款" in model.names[1]
    assert "secret" not in model.summary.model_dump_json()


@pytest.mark.parametrize(
    "topics",
    [
        ("मेरा कार्ड खोया", "भुगतान वापसी चाहिए"),
        ("บัตร หาย อายัด", "ชำระเงิน ไม่ผ่าน"),
        ("cafe\u0301 cre\u0300me", "the\u0301a\u0302tre ferme\u0301"),
    ],
)
def test_words_keep_their_marks_in_names_and_rules(topics):
    texts = {"message": [f"{topic} {at}" for topic in topics for at in range(20)]}
    model, assignment = fitted(texts, k=2)
    profile = profile_of(model, FittedRows(model, table(texts), assignment))
    for cluster in profile.clusters:
        topic = topics[int(assignment.labels[-1] == cluster.id)]
        assert set(cluster.name.lower().split(", ")) <= set(topic.split())
        assert (cluster.rule.precision, cluster.rule.coverage) == (1, 1)


@pytest.mark.parametrize("k", [2, 7, 40])
def test_names_are_short_and_distinct(k):
    model, _ = fitted(np.random.default_rng(0).uniform(size=(400, 2)), k=k)
    names = [cluster.name for cluster in model.summary.clusters]
    assert len(set(names)) == k
    assert max(map(len, names)) <= 60


def test_big_spenders_spend_more_than_the_average():
    kinds = [(5, 40, 9000), (20, 1, 500), (10, 6, 60), (100, 3, 10), (300, 2, 40)]
    columns = around(kinds).round().T.tolist()
    names = names_by_group(dict(zip("RFM", columns, strict=True)), 5)
    assert names[0] == "Champions"
    assert not any("Big spenders" in name for name in names)


def test_a_few_wild_values_do_not_hide_a_trait():
    points = around([(2, 30), (30, 2)], rows=500, spread=0.4)
    points[-1, 0] = points[0, 1] = 20_000
    data = {"price": points[:, 0].tolist(), "quantity": points[:, 1].tolist()}
    assert names_by_group(data, 2) == ["Low price, high quantity", "High price, low quantity"]


def test_a_lone_cluster_is_not_named_against_a_few_rows_of_noise():
    points = np.vstack([around([(10, 10)], rows=200), [(40, 40), (60, 90)]])
    assert fitted(points, algorithm="dbscan").model.names[0] == "Most rows"


def test_a_category_that_is_mostly_blank_names_nothing_and_is_no_copy():
    spend = around([[10], [500]], rows=200)[:, 0].tolist()
    data = {"spend": spend, "complaint": ["late"] * 6 + [None] * 388 + ["damaged"] * 6}
    model, found = fitted(data, k=2)
    assert sorted(cluster.name for cluster in model.summary.clusters) == ["High spend", "Low spend"]
    assert "copies_column" not in warning_codes(model)
    profile = profile_of(model, FittedRows(model, table(data), found))
    assert not any("100% are" in text for own in profile.clusters for text in own.highlights)
