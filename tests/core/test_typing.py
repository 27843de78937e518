import numpy as np
import pytest

from core.errors import InvalidError
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.tables.cells import read_days, read_ids, read_numbers
from core.tables.dates import as_iso
from core.tables.levels import read_levels
from tests.support import fitted, predicted, table, warning_codes

N = 60
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-.30"], [1234.5, 12, -0.3]),
        (["18", "65+", "<1", ">= 1,000.5"], [18, 65, 1, 1000.5]),
        (["1,029", "1,79"], [1.029, 1.79]),
        (["1.029", "2.500,5"], [1029, 2500.5]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["$4,53,375.00", " $-   ", "$(4,533.75)", "-$3", "USD 7"], [453375, 0, -4533.75, -3, 7]),
        (["12.5%", "\u22123", "５", "4-", "1e3"], [0.125, -3, 5, -4, 1000]),
        (["NA", "#DIV/0!", "***", "-", "null", "2"], [np.nan] * 5 + [2]),
        (["2.5K", "$3M", "'-4", '="5"'], [2500, 3e6, -4, 5]),
        (["€1.5m", "€900k", "$2B", "1.2B"], [1.5e6, 9e5, 2e9, 1.2e9]),
        (["₹1.25 Cr", "₹3 Cr"], [1.25, 3]),
        (["1,200.00 Dr", "80.00 Cr", "5.00 Cr"], [1200, -80, -5]),
        (["1 night", "2 nights", "7 nights"], [1, 2, 7]),
        (["927,-", "12,50"], [927, 12.5]),
        (["12 °C", "-3.5 °C", "7"], [12, -3.5, 7]),
        (["1:02:03", "07:31"], [3723, 451]),
        (["927", "2.131", "1.050"], [927, 2131, 1050]),
        (["1.927 €", "3.131 €"], [1927, 3131]),
        (["5", "2.131", "1.050"], [5, 2.131, 1.05]),
        (["7"] * 2000 + ["1.250", "2,5"], [7] * 2000 + [1250, 2.5]),
        ([1.234, "2,5", None], [1.234, 2.5, np.nan]),
    ],
)
def test_numbers(cells, values):
    reading = read_numbers(table({"a": cells}), "a")
    np.testing.assert_allclose(reading.values, values)
    assert not len(reading.unread)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31-01-24"),
        *("31 Jan 2024", "January 31st, 2024", "Wed, 31-Jan-24", "31 de enero de 2024"),
        *("2024年1月31日", "2024-01-31T01:30:00+01:30", "1/31/2024 12:00 AM", "45322"),
        *("01/30/2024 16:00:00 PST", "31-Jan-24 12.00.00.000 AM", "31JAN2024", "20240131T000000Z"),
        *("Wed Jan 31 2024 01:00:00 GMT+0100 (Central European Time)", "31.01.2024 00:00 Uhr"),
        *("Wed Jan 31 00:00:00 UTC 2024", "January 31, 2024 at 12:00 AM"),
        "2024/01/31 1:00:00 AM GMT+1",
        *(20240131, 1706659200, 1706659200000),
    ],
)
@pytest.mark.parametrize("rows", [1, 100])
def test_dates(cell, rows):
    assert as_iso(read_days(table({"a": [cell] * rows}), "a").values[0]) == "2024-01-31"


@pytest.mark.parametrize(
    ("name", "cells", "kind", "used"),
    [
        ("CustomerID", RANDOM.integers(0, 9, N), "id", False),
        ("storenum", RANDOM.permutation(N), "id", False),
        ("Unnamed: 0", np.arange(N), "id", False),
        ("line", np.arange(N) + 1, "id", False),
        ("ZIP code", RANDOM.integers(10_000, 99_999, N), "id", False),
        ("key", [f"{n:05}" for n in RANDOM.permutation(900)[:N]], "id", False),
        ("email", [f"u{n}@example.com" for n in range(N)], "id", False),
        ("index", np.sort(RANDOM.permutation(500)[:N]), "id", False),
        ("mobile", [f"+4471234{n:05}" for n in RANDOM.permutation(9999)[:N]], "id", False),
        ("Telefon", RANDOM.integers(7e9, 9e9, N), "id", False),
        ("mobile", RANDOM.integers(0, 900, N), "number", True),
        ("closed_won_amount", RANDOM.integers(11_000, 50_000, N), "number", True),
        ("call duration", [f"00:{n:02}:15" for n in range(N)], "number", True),
        ("session", [f"{n % 2}:{n:02}:15" for n in range(N)], "number", True),
        ("runtime", [f"{n + 1}:30:00" for n in range(N)], "number", True),
        ("arrived", [f"{n % 24:02}:{n:02}:00" for n in range(N)], "date", False),
        ("bedtime", [f"{(23 + n % 2) % 24:02}:{n:02}" for n in range(N)], "date", False),
        ("departs", [f"{8 + n % 12 if n else 25}:{n:02}" for n in range(N)], "date", False),
        ("seen", [f"{8 + n % 9}:{n:02}" if n % 2 else "00:00" for n in range(N)], "date", False),
        ("Store #", [101, 205, 330, 412] * (N // 4), "id", False),
        ("income band", ["<=50K", ">50K"] * (N // 2), "category", True),
        ("opens at", [f"09:{n:02}" for n in range(N)], "date", False),
        ("income", [f"{n}.5" if n % 3 else "not disclosed" for n in range(N)], "number", True),
        ("newsletter", ["x", None, None] * (N // 3), "category", True),
        (
            "q1",
            [f"I buy from the shop {n % 3} times in a week" for n in range(N)],
            "category",
            True,
        ),
        ("orders", [str(list(range(1 + n % 4))) for n in range(N)], "id", False),
        ("network", ["3G", "4G", "5G"] * (N // 3), "category", True),
        ("size", ["6M", "12M", "18M"] * (N // 3), "category", True),
        ("opted in", ["No", None] * (N // 2), "category", False),
        ("zip_code_prefix", RANDOM.integers(10_000, 99_999, N), "id", False),
        ("Card Last4", RANDOM.integers(1000, 9999, N), "id", False),
        ("age", np.arange(N) + 18, "number", True),
        ("amount_paid", RANDOM.permutation(9000)[:N], "number", True),
        ("NumPurchases", RANDOM.permutation(9000)[:N], "number", True),
        ("income", RANDOM.integers(30_000, 50_000, N), "number", True),
        ("long_calls", RANDOM.integers(0, 50, N), "number", True),
        ("children", RANDOM.integers(0, 3, N), "number", True),
        ("churned", RANDOM.integers(0, 2, N), "category", True),
        ("Region", RANDOM.integers(1, 4, N), "category", True),
        ("rooms", ["1", "2", "3", "2", "4+"] * (N // 5), "category", True),
        ("joined", RANDOM.integers(44_000, 45_000, N), "date", False),
        ("when", [f"{1 + n % 28}.02.2024" for n in range(N)], "date", False),
        ("remark", [f"called about order {n} again" for n in range(N)], "text", False),
        ("fixed", [3] * N, "number", False),
        ("embedding", RANDOM.random((N, 3)), "vector", True),
        ("embedding", [str(row) for row in RANDOM.random((N, 3)).tolist()], "vector", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_column_gets_a_type_a_use_and_a_reason(name, cells, kind, used):
    data = {
        name: np.asarray(cells).tolist(),
        "a": np.sin(range(N)).tolist(),
        "b": np.cos(range(N)).tolist(),
    }
    found = survey(table(data), ColumnOptions())
    assert (found.columns[name].type, name not in found.reasons) == (kind, used)


def test_levels_that_differ_in_case_spacing_or_form_are_one():
    levels = read_levels(
        table({"a": ["Köln", " köln", "KO\u0308LN", "Köln", "None", "NA", ""]}), "a"
    )
    assert (levels.labels, levels.codes.tolist()) == (["Köln", "None"], [0, 0, 0, 0, 1, -1, -1])


def test_na_is_a_place_among_place_codes():
    assert read_levels(table({"a": ["EMEA", "NA", "APAC", "n/a"]}), "a").labels == [
        "APAC",
        "EMEA",
        "NA",
    ]


def test_ids_keep_leading_zeros_and_lose_a_point_zero():
    assert list(read_ids(table("id,a\n007,1\n17850.0,2\n,3\n"), "id")) == ["007", "17850", None]
    assert list(read_ids(table({"id": [17850.0, None]}), "id")) == [17850, None]


def test_ambiguous_dates_are_refused_only_where_the_answer_rests_on_them():
    data = {"day": ["01/02/2024", "03/04/2024", "05/06/2024"], "a": [1.5, 2, 9]}
    assert "ambiguous_date" in warning_codes(fitted(data, k=2).model)
    with pytest.raises(InvalidError, match=r"read\.date_order"):
        fitted(data, k=2, features=["day"])


def test_an_ambiguous_number_is_reported():
    model = fitted("a;b\n1,250;1\n3,500;2\n9,750;9\n", k=2).model
    assert model.summary.columns[0].max == 9.75
    assert any("read.decimal" in notice.message for notice in model.summary.warnings)


@pytest.mark.parametrize("code", [-999, -999.9, 9999])
def test_a_repeated_code_for_no_value_counts_as_missing(code):
    data = {"a": [code] * 9 + RANDOM.random(N).tolist()}
    model = fitted(data, k=2).model
    column = model.summary.columns[0]
    assert (column.missing, column.missing_code, "missing_code" in warning_codes(model)) == (
        9,
        code,
        True,
    )
    distances = predicted(model, {"a": [code, None]})[0].distances
    assert distances[0] == distances[1]
    assert not fitted(data, k=2, column_types={"a": "number"}).model.summary.columns[0].missing


def test_a_round_fee_or_a_top_price_is_no_code():
    data = {"fee": [-100] * 9 + list(range(N)), "price": [999] * 9 + list(range(300, 300 + N))}
    assert [column.missing for column in fitted(data, k=2).model.summary.columns] == [0, 0]


@pytest.mark.parametrize(
    "codes", [("001", "002", "003"), ("0,0", "1,0"), ("0%", "100%"), ("0e+00", "1e+00"), ("x", "")]
)
def test_coded_levels_are_found_again_at_predict(codes):
    text = "branch;spend\n" + "".join(f"{codes[n % len(codes)]};{n % 7}\n" for n in range(N))
    model, assignment = fitted(text, k=4)
    again, warnings = predicted(model, text)
    assert (model.summary.columns[0].type, warnings) == ("category", [])
    np.testing.assert_allclose(again.distances, assignment.distances)


@pytest.mark.parametrize("values", [[0, 0, 999], [0, 0, 99, 999], [-100, -100, 5, 20, 45]])
def test_a_price_tier_or_a_total_loss_is_no_code(values):
    model = fitted({"a": values * 20, "b": values[::-1] * 20}, k=2).model
    assert [column.missing for column in model.summary.columns] == [0, 0]


def test_a_tick_box_takes_the_answers_that_its_centres_show():
    model = fitted({"news": ["x", None, None] * 20, "a": RANDOM.random(N).tolist()}, k=2).model
    answers = ["x", "Yes", True, None, "no", False]
    found, warnings = predicted(model, [{"news": answer, "a": 0.5} for answer in answers])
    ticked, blank = found.distances[[0, 3]]
    assert (found.distances.tolist(), warnings) == ([ticked] * 3 + [blank] * 3, [])
    assert ticked != blank


def test_thousands_are_not_mixed_with_a_unit():
    assert read_numbers(table({"a": ["5m"] * 9 + ["900k"]}), "a").unread.tolist() == [9]


def test_a_code_with_leading_zeros_is_found_by_its_number():
    model = fitted("branch,spend\n" + "001,1\n002,2\n003,9\n" * 20, k=3).model
    assert predicted(model, [{"branch": 3, "spend": 9}])[0].distances == pytest.approx(0, abs=1e-6)


def test_a_duration_in_other_digits_is_unread():
    assert read_numbers(table({"a": ["1:30"] * 20 + ["1:3٣"]}), "a").unread.tolist() == [20]


def test_another_unit_is_refused_at_predict():
    model = fitted({"weight": [f"{50 + n} kg" for n in range(N)]}, k=2).model
    distances = predicted(model, {"weight": ["70 kg", "70"]})[0].distances
    assert distances[0] == distances[1]
    with pytest.raises(InvalidError, match="150 lb"):
        predicted(model, {"weight": ["150 lb"]})


@pytest.mark.parametrize(("unit", "marker"), [("g", "missing"), ("l", "null"), ("g", "999 g")])
def test_a_marker_that_ends_like_the_unit_is_a_missing_cell(unit, marker):
    data = {"size": [f"{n} {unit}" for n in range(N)]}
    model = fitted(data, k=2).model.changed(missing=["999 g"])
    assert predicted(model, {"size": [marker]})[1] == ["imputed"]


def test_an_address_is_no_document():
    places = [f"{n} Elm Street, Reno, NV 8{n:04}" for n in range(N)]
    found = survey(table({"where": places, "spend": RANDOM.random(N).tolist()}), ColumnOptions())
    assert [column.name for column in found.used] == ["spend"]


def test_predict_reads_a_column_as_the_fit_did():
    text = "Total Spend;last_day;Plan\n1.200,5;25/01/2024;Básico\n1.300,5;01/02/2024;Básico\n"
    text += "2,5;20/12/2023;Plus\n3,5;02/01/2024;Plus\n"
    model = fitted(text, k=2, features=["Total Spend", "last_day", "Plan"]).model
    plain = predicted(model, [{"Total Spend": 1250, "last_day": "2024-02-01", "Plan": "Básico"}])[0]
    spelt, codes = predicted(
        model, [{"total_spend ": "1.250", "LAST DAY": "01/02/2024", "plan": "BA\u0301SICO "}]
    )
    assert (spelt.distances, codes) == (plain.distances, [])
