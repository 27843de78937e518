import json

import numpy as np
import polars as pl
import pytest

from core.algorithms.registry import ALGORITHMS
from core.lifecycle.drift import DriftOptions, drift
from core.plain import take_apart
from core.tables.table import table_of
from tests.core.populations import sample
from tests.support import fitted, table, with_k


def customers(rows, seed, **changes):
    random = np.random.default_rng(seed)
    columns = {
        "spend": random.lognormal(5, 1, rows),
        "age": np.where(random.random(rows) < 0.05, np.nan, random.normal(45, 12, rows)),
        "visits": random.poisson(2, rows).astype(float),
        "plan": random.choice(["Basic", "Plus", "Max", "Trial"], rows, p=[0.6, 0.3, 0.095, 0.005]),
    }
    columns |= {name: change(columns[name]) for name, change in changes.items()}
    return table_of(list(columns), [pl.Series(values) for values in columns.values()], "json")


def checked(model, data, **options):
    return drift(model, table(data), DriftOptions(**options))


@pytest.fixture(scope="module")
def model():
    return fitted(customers(5000, 0), k=4, store_rows=False).model


@pytest.mark.parametrize(("fit_rows", "rows"), [(200, 200), (200, 20_000), (10_000, 200)])
def test_false_alarms_are_rare(fit_rows, rows):
    alarms = [
        checked(fitted(customers(fit_rows, seed), k=4).model, customers(rows, 99 + seed)).drifted
        for seed in range(25)
    ]
    assert sum(alarms) <= 1


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_tells_the_same_population_from_another(name):
    model = fitted(sample([150, 100, 50], 0)[0], **with_k(name)).model
    assert not checked(model, sample([1500, 1000, 500], 1)[0]).drifted
    assert checked(model, sample([100, 100, 100], 1)[0]).shares.drifted
    assert checked(model, sample([150, 100, 50], 1, spread=6)[0]).outliers.drifted


@pytest.mark.parametrize(
    ("column", "change", "evidence"),
    [
        ("spend", lambda values: values * 1.4, "is above"),
        ("age", lambda values: 45 + (values - 45) * 1.4, "is"),
        ("age", lambda values: np.where(np.arange(len(values)) % 5, values, np.nan), "missing"),
        ("visits", lambda values: np.maximum(values, 1), "in 0.0% of the rows|above 0.5 in 100.0%"),
        ("plan", lambda values: np.where(values == "Max", "Ultra", values), "did not see|'Max'"),
    ],
)
def test_the_changed_column_alone_is_blamed(model, column, change, evidence):
    found = checked(model, customers(1000, 1, **{column: change}))
    assert found.drifted
    assert found.drifted_columns == [column]
    (check,) = (check for check in found.columns if check.name == column)
    assert any(words in check.evidence for words in evidence.split("|"))
    assert check.evidence in found.reasons


def test_a_mixture_that_learnt_its_rows_by_heart_raises_no_alarm():
    points = np.random.default_rng(0).standard_t(4, (5000, 18))
    assert not checked(fitted(points[:100], algorithm="gmm", k=4).model, points[100:]).drifted


def test_a_trifling_change_counts_only_when_asked_for():
    model = fitted(customers(100_000, 0), k=4).model
    rows = customers(100_000, 1, spend=lambda values: values * 1.1)
    assert not checked(model, rows, min_effect=0.2).drifted
    assert checked(model, rows, min_effect=0).drifted_columns == ["spend"]


def test_a_broken_link_between_columns_shows_in_the_distances():
    model, data = fitted(sample([500] * 4, 0)[0], k=4).model, sample([100] * 4, 1)[0]
    found = checked(model, data | {"days": data["days"][::-1]})
    assert (found.distances.drifted, found.drifted_columns) == (True, [])
    assert found.distances.observed > 2 * found.distances.fitted


def test_dates_places_vectors_and_texts_are_checked():
    def rows(seed, year=2023, north=45, taste=0, words=4):
        random, vocabulary = np.random.default_rng(seed), ["card", "refund", "late", "parcel"]
        return {
            "seen": [f"{year}-{month:02}-15" for month in random.integers(1, 13, 400)],
            "lat": random.normal(north, 1, 400).tolist(),
            "lon": random.normal(9, 1, 400).tolist(),
            "taste": random.normal([taste, 0, 0], 1, (400, 3)).tolist(),
            "note": [" ".join(own) for own in random.choice(vocabulary, (400, words))],
        }

    model = fitted(rows(0), k=3, features=list(rows(0)), column_types={"note": "text"}).model
    assert not checked(model, rows(1)).drifted
    changes = {"seen": {"year": 2024}, "lat": {"north": 46}, "taste": {"taste": 2}}
    for name, change in (changes | {"note": {"words": 6}}).items():
        assert checked(model, rows(1, **change)).drifted_columns == [name]


def test_one_row_or_a_column_of_nulls_gives_a_finite_answer(model):
    row = {"spend": None, "age": 40, "visits": 2, "plan": None}
    for rows in (1, 300):
        found = checked(model, [row] * rows)
        json.dumps(found.model_dump(), allow_nan=False)
        assert found.drifted == (rows > 1)


def test_the_baseline_and_the_memory_hold_no_cell_and_do_not_grow():
    sizes = []
    for rows in (2000, 50_000):
        data = customers(rows, 0)
        model = fitted(data, k=4, store_rows=False).model
        text, arrays = take_apart(model)
        sizes.append(len(text) + sum(array.nbytes for array in arrays.values()))
        edges = [edge for c in model.baseline.columns for h in c.histograms for edge in h.edges]
        tallied = np.concatenate([tally.sums.ravel() for tally in model.memory.tallies.values()])
        cells = np.concatenate([data.columns[name] for name in ("spend", "age")])
        assert not np.isin([*edges, *tallied], cells).any()
    assert sizes[1] < 1.2 * sizes[0] < 15_000


def test_a_tick_that_comes_as_yes_is_no_drift():
    def boxes(ticked, blank):
        return {"news": [ticked, blank, blank] * 100, "spend": np.sin(range(300)).tolist()}

    assert not checked(fitted(boxes("x", None), k=2).model, boxes("yes", "no")).drifted
