import os
import sqlite3
import unicodedata
from contextlib import closing
from itertools import product
from string import ascii_uppercase

import numpy as np
import onnx
import polars as pl
import psycopg
import pytest

from core.algorithms.registry import ALGORITHMS
from core.assigners.centres import NearestCentre
from core.errors import InvalidError
from core.export.graph import to_onnx
from core.export.recipe import Recipe
from core.export.sql import to_sql
from core.fitting import fit
from core.model import Scope
from core.options import FitOptions
from core.preprocessing.sources import Findings
from core.tables.numbers import read_written
from tests.core.populations import refitted, sample
from tests.support import fitted, table

SPEND, TIME, PLAN, CODE = 'sp"end"; DROP TABLE t; --', "_n1", "label", "größe %s ?\n\\"
LEVELS = ["Basic", "O'Neil \\", "Große Straße", "Café™", "北京", "[a-z]+ 100%", "Officiel"]
SPELLINGS = [
    *(
        " basic ",
        "BA SIC.",
        "Ｂａｓｉｃ",
        "ba\u200bsic\t",
        "basic..",
        "o\u2019neil\\",
        "GROSSE STRASSE",
    ),
    *("CAFE\u0301 tm", "cafe™", "北 京", "[A-Z]+100%", "aa 100%", "O\ufb03ciel", "unheard of"),
    *("", "  ", "N/A", "null", "none", "Inconnué", "INCONNUÉ", None),
]
CODES = ["1", "0", "20", "2.5", "true", "FALSE.", "1.0", "20.00", "2.50", "2", "200", "0.0", None]


def customers(rows, seed, levels=LEVELS, codes=CODES[:4]):
    random = np.random.default_rng(seed)
    spend = (random.lognormal(4, 1.3, rows) - 3 * seed).tolist()
    return {
        SPEND: [
            None if at % 17 == 0 else -999 if at % 23 == 0 else v for at, v in enumerate(spend)
        ],
        TIME: (1.7e9 + random.normal(0, 3 + seed, rows)).tolist(),
        PLAN: [levels[at] for at in random.integers(0, len(levels), rows)],
        CODE: [codes[at] for at in random.integers(0, len(codes), rows)],
    }


OLD, NEW = customers(300, 0), customers(500, 1, LEVELS + SPELLINGS, CODES)
TYPES = {"column_types": {CODE: "category", PLAN: "category", TIME: "number"}}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def is_text(cells):
    return any(isinstance(cell, str) for cell in cells)


def by_sql(connection, recipe, data):
    columns = (f"{quoted(n)} {'TEXT' if is_text(c) else 'FLOAT'}" for n, c in data.items())
    connection.execute(f'CREATE TEMP TABLE "my table" (n INTEGER, {", ".join(columns)})')
    mark = "?" if isinstance(connection, sqlite3.Connection) else "%s"
    rows = [(at, *row) for at, row in enumerate(zip(*data.values(), strict=True))]
    insert = f'INSERT INTO "my table" VALUES ({", ".join([mark] * len(rows[0]))})'
    connection.cursor().executemany(insert, rows)
    found = sorted(connection.execute(to_sql(recipe, "my table", "cluster")).fetchall())
    assert [row[:-2] for row in found] == rows
    return [row[-2] for row in found], [row[-1] for row in found]


def by_onnx(recipe, data):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnx.checker.check_model(graph := to_onnx(recipe), full_check=True)
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    feed = {
        name: np.array([c or "" for c in cells], object)
        if is_text(cells)
        else np.array(cells, float)
        for name, cells in data.items()
    }
    labels, names = session.run(None, feed)
    return labels.tolist(), [name or None for name in names]


def connections(postgres):
    with closing(sqlite3.connect(":memory:")) as embedded, psycopg.connect(postgres.url) as served:
        yield from (embedded, served)


@pytest.fixture
def agrees(postgres):
    def check(model, data):
        labels = model.predict(table(data), Findings(skip_errors=True)).labels.tolist()
        expected, recipe = (labels, [model.names[label] for label in labels]), Recipe.of(model)
        assert by_onnx(recipe, data) == expected
        for connection in connections(postgres):
            assert by_sql(connection, recipe, data) == expected
        return labels

    return check


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"read": {"missing": [-999, "Inconnué"]}, "preprocessing": {"log": [SPEND]}},
        {"preprocessing": {"impute": "drop", "scale": "robust", "outliers": "iqr"}},
        {"preprocessing": {"outliers": {"action": "exclude", "threshold": 2}, "pca": 5}},
        {"preprocessing": "none", "feature_weights": {SPEND: 0.01, PLAN: 3}},
        {"metric": "cosine", "preprocessing": {"pca": 6}},
        {"metric": "mahalanobis", "algorithm": "minibatch_kmeans"},
        {"params": {"size_min": 42}},
        {"algorithm": "bisecting_kmeans", "metric": "cosine", "preprocessing": {"pca": 6}},
        {"algorithm": "subspace_kmeans"},
        {"algorithm": "kmedoids", "metric": "gower"},
    ],
    ids=str,
)
def test_sql_and_onnx_give_the_labels_of_predict(agrees, options):
    data = table(OLD)
    data.options = (parsed := FitOptions(k=7, **TYPES | options)).read
    model = fit(data, parsed).model.renamed({0: "It's \\'; -- \"ours\""})
    assert len(set(agrees(model, NEW))) >= 6


@pytest.mark.parametrize("impute", ["median", "drop"])
def test_every_spelling_of_a_level_is_that_level(agrees, impute):
    for name, levels, others in ((PLAN, LEVELS, SPELLINGS), (CODE, CODES[:4], CODES)):
        cells = [level for at, level in enumerate(levels) for _ in range(9 - at)]
        options = {"column_types": {name: "category"}, "preprocessing": {"impute": impute}}
        model = fitted({name: cells}, k=len(levels), **options).model
        assert agrees(model, {name: levels + others})[: len(levels)] == list(range(len(levels)))


@pytest.mark.parametrize("algorithm", ["kmeans", "bisecting_kmeans"])
def test_ids_with_gaps_one_cluster_and_many_columns(agrees, algorithm):
    data, _ = sample([70, 0, 0, 100, 130], 2)
    first = fitted(sample([50, 45, 40, 35], 0)[0], k=4).model
    assert set(agrees(refitted(first, data, algorithm=algorithm, k=3).model, data)) == {0, 3, 4}
    assert set(agrees(fitted(data, algorithm=algorithm, k=1).model, data)) == {0}
    wide = np.random.default_rng(0).normal(size=(110, 30)).tolist()
    data = {f"x{at}": cells for at, cells in enumerate(wide)}
    assert len(set(agrees(fitted(data, algorithm=algorithm, k=3).model, data))) == 3


AS_IT_IS = {"column_types": {"x": "number"}, "preprocessing": "none"}
WRITTEN = [
    *("2", " 1e2", "$1,200", "1.200", "1.200,50", "1,200.50", "1\xa0200,5", "1'200", "1,20,000"),
    *("(45)", "45-", "\u221245", "-$45", "45 CR", "45 DR", "45 IDR", "Rs. 45", "Fr. 45.-", "$ -"),
    *("45%", "1.2k", "$2m", "2m", "2 KRW", "1.2B", "2bn", '="45"', "'45", "￥１２", ",5", "5."),
    *("1.200 €", "12 kg", "12kgs", "12 lb", "45 Dr", "45 Cr", "1:30", "1:02:03.5", "1:3"),
    *("65+", "<1", "> 2.5", "<=1,200", "<", "+", "5++", "<<5", "$5+"),
    *("", "NA", "-", "Нет данных", "нет данных", "lots", "2024-01-05", "1.2.3", "1,23,4", "e"),
    *("1e999", "1e-999", "9" * 400, "12 XYZ", "missing", "- kg"),
]


@pytest.mark.parametrize("form", ["{}", "{}.50", "{},50", "{} kg", "{} g", "{} Dr", "0:{}:00"])
def test_sql_reads_written_numbers_as_predict_does(postgres, form):
    model = fitted({"x": [*map(form.format, range(60)), "Нет данных"]}, k=1, **AS_IT_IS).model
    alone = [model.encode(table({"x": [cell]}), Findings(skip_errors=True)) for cell in WRITTEN]
    assert 20 < sum(one.kept[0] for one in alone) < len(WRITTEN) - 10
    # A centre at each cell's value, and one close by on each side, so that any misreading shows.
    values = np.unique([one.points[0, 0] for one in alone if one.kept[0]])
    centres = np.concatenate([values, values - 1e-3, values + 1e-3])[:, None]
    recipe = Recipe.of(with_centres(model, centres))
    expected = [int(values.searchsorted(one.points[0, 0])) if one.kept[0] else -1 for one in alone]
    for connection in connections(postgres):
        labels, _ = by_sql(connection, recipe, {"x": WRITTEN})
        assert dict(zip(WRITTEN, labels, strict=True)) == dict(zip(WRITTEN, expected, strict=True))


def with_centres(model, centres):
    ids = np.arange(len(centres), dtype=np.int32)
    labeller = model.labeller.model_copy(update={"ids": ids})
    return model.model_copy(
        update={"assigner": NearestCentre(centres=centres), "labeller": labeller}
    )


def test_sql_knows_every_currency_that_predict_knows(postgres):
    capitals = ["".join(c) for size in range(4) for c in product(ascii_uppercase, repeat=size)]
    signs = [c for c in map(chr, range(0x2100)) if unicodedata.category(c) == "Sc"]
    marks = [*capitals, *(c + sign for c in capitals if len(c) < 3 for sign in signs)]
    cells = pl.Series([f"{mark} 100" for mark in marks])
    cells = cells.filter(read_written(cells, ".").is_not_null()).to_list()
    recipe = Recipe.of(fitted({"x": [1.5, 2, 3, 4, 100, 101, 102]}, k=2).model)
    for connection in connections(postgres):
        assert set(by_sql(connection, recipe, {"x": cells})[0]) == {1}


def test_a_stored_number_is_no_thousand_to_a_model_of_decimal_commas(agrees):
    model = fitted({"x": ["1,5", "2,25", "-3", "4", "1.100,5", "1.200"]}, k=2).model
    assert agrees(model, {"x": [1.125, -1.125, 1125.0]}) == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        *(
            ({"algorithm": name}, name)
            for name in ALGORITHMS
            if name in ("gmm", "agglomerative") or "dbscan" in name
        ),
        ({"features": ["spend", "day"]}, "'day' is a date"),
        ({"preprocessing": {"outliers": "dbscan"}}, "DBSCAN's rule"),
        ({"within": {"model_id": "m", "clusters": [0]}}, "within"),
    ],
)
def test_anything_else_is_refused_with_the_reason(options, reason):
    data = sample([28, 28], 0)[0] | {"day": [f"2024-02-{day:02}" for day in range(1, 29)] * 2}
    scope = Scope(parent=fitted(data, k=2).model, clusters=[0]) if "within" in options else None
    with pytest.raises(InvalidError, match=reason):
        Recipe.of(fit(table(data), FitOptions(**options), scope).model)


def test_missing_codes_and_tick_boxes_are_exported(agrees):
    random = np.random.default_rng(0)
    data = {
        "heat": [
            -999.0 if at % 9 == 0 else value for at, value in enumerate(random.random(90).tolist())
        ],
        "news": [("Yes", None)[at] for at in random.integers(2, size=90)],
    }
    agrees(fitted(data, k=4).model, data)
