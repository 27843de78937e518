import datetime
import gzip
import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from core.errors import CoveyError
from core.preprocessing.options import ColumnOptions
from core.preprocessing.selection import survey
from core.tables import delimited
from core.tables.pieces import Pieces
from core.tables.reader import read_table
from core.tables.table import Expecting, ReadOptions
from tests.support import workbook

NAMES = ["city", "spend", "visits"]
ROWS = [["Málaga", 1200.5, 3], ["Köln", -80.25, 10], ["Paris", 15.0, 7], ["Köln", 3400.75, 1]] * 3
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def csv(delimiter=",", number=str, rows=ROWS, end="\n"):
    lines = [NAMES, *([city, number(spend), str(visits)] for city, spend, visits in rows)]
    return "".join(delimiter.join(line) + end for line in lines)


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(".,", ",."))


def written(write):
    write(pl.DataFrame(ROWS, NAMES, orient="row"), file := io.BytesIO())
    return file.getvalue()


def columns_of(content, **read):
    table = read_table(
        content.encode() if isinstance(content, str) else content, ReadOptions(**read)
    )
    return survey(table, ColumnOptions())


def values_of(selection):
    return {
        name: [c.levels.labels[code] for code in c.levels.codes] if c.levels else c.values.tolist()
        for name, c in selection.columns.items()
    }


BODY = csv().partition("\n")[2]
SAVED = {
    "plain": csv(),
    "crlf": csv(end="\r\n"),
    "cr": csv(end="\r"),
    "tabs": csv("\t"),
    "pipes": csv("|"),
    "spaces": csv("  "),
    "space after separator": csv(", "),
    "decimal comma": csv(";", european),
    "quoted decimal comma": csv(",", lambda v: f'"{european(v)}"'),
    "thousands": csv(",", lambda v: f'"{v:,.2f}"'),
    "accounting": csv(",", lambda v: f'" $({-v:,.2f})"' if v < 0 else f'" ${v:,.2f} "'),
    "trailing minus and euro": csv(";", lambda v: f"{european(abs(v))}{'-' * (v < 0)} €"),
    "bom": csv().encode("utf-8-sig"),
    "utf-16": csv("\t").encode("utf-16"),
    "cp1252": csv().encode("cp1252"),
    "gzip": gzip.compress(csv().encode()),
    "title": "Sales report, spring\n\n" + csv(";"),
    "padded title": "Sales report,,\n,,\n" + csv(),
    "notes above": "# Exported: 2024-01-31\n# Rows: 12\n" + csv(),
    "sep line": "sep=;\n" + csv(";"),
    "group row": "Who,Amounts,\n" + csv(),
    "units row": "city,spend,visits\n,EUR,count\n" + BODY,
    "total": csv() + "Total,13608,63\n",
    "unlabelled total": csv() + ",13608,63\n",
    "total and note": csv() + "Grand Total,13608,63\n\nSource: the till,,\n",
    "subtotal": csv(rows=[*ROWS[:4], ["Subtotal", 4536.0, 21], *ROWS[4:]]),
    "total in any language": csv() + "Razem,13608,63\n",
    "total and statistics": csv() + "Total,13608,63\nMin,-80.25,1\nMax,3400.75,10\n",
    "group totals": csv(rows=[*ROWS[:4], ["A Total", 4536, 21], *ROWS[4:], ["B Total", 9072, 42]])
    + "Grand Total,13608,63\n",
    "group totals above": csv(
        rows=[["Total A", 4536, 21], *ROWS[:4], ["Total B", 9072, 42], *ROWS[4:]]
    ),
    "footer": csv() + "\nExported on,2024-03-01\nRows,12\n",
    "questions row": "city,spend,visits\nWhere?,How much a year?,How often?\n" + BODY,
    "psql": csv(" | ").replace("\n", "\n-----+------+---\n", 1) + "(12 rows)\n",
    "markdown": "|" + csv("|", end="|\n|").replace("\n", "\n|---|---|---|\n", 1)[:-1],
    "lines in quotes": "".join(f'"{line}"\n' for line in csv().splitlines()),
    "joined with boms": (csv(rows=ROWS[:4]) + "\ufeff" + csv(rows=ROWS[4:])).encode("utf-8-sig"),
    "empty twin columns": csv(end=",,\n").replace(",,", ",note,note", 1),
    "unit": csv(",", lambda v: f"{v} kg"),
    "credits": csv(",", lambda v: f"{-v} CR" if v < 0 else f"{v} DR"),
    "json envelope": json.dumps({"count": 12, "results": RECORDS}),
    "json by index": json.dumps(dict(enumerate(RECORDS))),
    "json range": json.dumps({"range": "A:C", "values": [NAMES, *ROWS]}),
    "repeated header": csv(rows=ROWS[:4]) + csv(rows=ROWS[4:]),
    "empty rows": csv(end="\n\n") + ",,\n  \n",
    "trailing separators": csv(end=",,\n"),
    "code fence": f"```csv\n{csv()}```\n",
    "xlsx": workbook({"Data": [NAMES, *ROWS]}),
    "xlsx behind a cover": workbook(
        {"Notes": [["Read me"]], "Data": [["Title"], [], NAMES, *ROWS]}
    ),
    "parquet": written(pl.DataFrame.write_parquet),
    "arrow": written(pl.DataFrame.write_ipc),
    "arrow stream": written(pl.DataFrame.write_ipc_stream),
    "json lines": written(pl.DataFrame.write_ndjson),
    "json": written(pl.DataFrame.write_json),
    "json rows": json.dumps({"columns": NAMES, "data": ROWS}),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(way):
    assert values_of(columns_of(SAVED[way])) == dict(
        zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True)
    )


@pytest.mark.parametrize("way", ["title", "units row", "total", "subtotal", "xlsx behind a cover"])
def test_what_is_skipped_is_reported(way):
    assert "skipped_lines" in [notice.code for notice in columns_of(SAVED[way]).notices]


def test_rows_that_only_resemble_totals_or_units_stay():
    text = "company,staff,sites\nAcme,NA,NA\nShell,900,40\nBP,700,35\nEni,300,9\nTotal,420,12\n"
    assert read_table(text.encode()).n_rows == 5


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2.5\n3,4.5\n5,6.5\n", ["x0", "x1"], 3),
        ("A1,6\nA2,48\nA1,12\n", ["x0", "x1"], 3),
        ("red,big\nred,small\nblue,big\nblue,small\n", ["x0", "x1"], 4),
        ("colour,size\nred,small\nblue,big\n", ["colour", "size"], 2),
        ("land,2022,2023\nPeru,31,44\nChad,12,18\nFiji,5,9\n", ["land", "2022", "2023"], 3),
        ("0,1\n0.5,1.5\n2.5,3.5\n4.5,0.1\n", ["0", "1"], 3),
        (",a\n0,1.5\n1,2.5\n", ["index", "a"], 2),
        ("a,b\nr1,1,2\nr2,3,4\nr3,5,6\n", ["index", "a", "b"], 3),
        (",0,1\n0,57,12\n1,3,99\n2,40,8\n3,7,7\n", ["index", "0", "1"], 4),
        ("store,36,38,40\nA,5,9,1\nB,0,2,7\nC,4,4,3\n", ["store", "36", "38", "40"], 3),
        ("1,2,3\n4,5,6\n7,8,9\n", ["x0", "x1", "x2"], 3),
        ('a\n1.5\n""\n9\n\n', ["a"], 3),
        ("a\n\n1.5\n\n9\n\n4\n", ["a"], 3),
        ('[["a", "b"], [1, 2], [5, 9]]', ["a", "b"], 2),
        ("spend\n1,5\n2,25\n3\n", ["spend"], 3),
        ("spend,visits\npending,2\n", ["spend", "visits"], 1),
        ('note,n\n"two\nlines, ""quoted""",1\n5" disk,2\n', ["note", "n"], 2),
        ("[id],[name]\n1,a\n2,b\n", ["[id]", "[name]"], 2),
    ],
)
def test_finds_the_header_or_its_absence(text, names, rows):
    table = read_table(text.encode())
    assert (list(table.columns), table.n_rows) == (names, rows)


def test_read_options_override_detection():
    text = "1;2\n1,234;-999\n5,678;4\n"
    found = values_of(columns_of(text, header=1, decimal=".", missing=[-999]))
    np.testing.assert_equal(found, {"1": [1234, 5678], "2": [np.nan, 4]})
    assert list(columns_of("сумма\n1\n".encode("cp1251"), encoding="cp1251").columns) == ["сумма"]
    book = workbook({"One": [["a"], [1], [2]], "Two": [["b"], [3], [4]]})
    assert [values_of(columns_of(book, sheet=s)) for s in ("two", 2)] == [{"b": [3, 4]}] * 2


def test_chinese_encodings_are_detected():
    text = "城市,金额\n北京,12\n上海,30\n北京,7\n"
    assert values_of(columns_of(text.encode("gbk"))) == {
        "城市": ["北京", "上海", "北京"],
        "金额": [12, 30, 7],
    }


def test_a_workbook_keeps_tiny_numbers_and_dates():
    rows = [
        ["rate", "day"],
        [1.25e-12, datetime.date(1970, 1, 3)],
        [1.234, datetime.date(1971, 1, 1)],
    ]
    assert values_of(columns_of(workbook({"Data": rows}))) == {
        "rate": [1.25e-12, 1.234],
        "day": [2, 365],
    }


@pytest.mark.parametrize(
    ("content", "code", "mention"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2\n", "ragged_row", "line 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "ragged_row", "line 3"),
        ("a,b\n" + "1.5,2\n" * 20_000 + "3\n" + "1.5,2\n" * 9, "ragged_row", "line 20002"),
        ('a,b\n1,"open\n2,x\n', "invalid_csv", "line 2"),
        ("a,a\n1,2\n", "duplicate_column", "'a'"),
        ('{"a": 1}\n{"a": }\n', "invalid_json", "Line 2"),
        ('{"a": [1, 2], "b": [1]}', "ragged_row", "'b'"),
        (SAVED["parquet"][:-30], "invalid_parquet", "whole file"),
        (SAVED["xlsx"][:200], "invalid_workbook", "Save it again"),
        (SAVED["gzip"][:-9], "invalid_gzip", "whole file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "unknown_format", "CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_a_broken_file_is_refused_with_its_cause(content, code, mention):
    with pytest.raises(CoveyError, match=mention) as refusal:
        columns_of(content)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("id,2023,,2024,\n,orders,spend,orders,spend", "id,2023 orders,2023 spend,2024 orders"),
        (",age,age,spend,spend\n,mean,max,sum,mean\nid,,,,", "id,age mean,age max,spend sum"),
        ("id,age,spend,,\n,,Q1,Q2,Q3", "id,age,spend Q1,spend Q2"),
    ],
)
def test_a_header_of_two_lines_is_joined(head, names):
    body = "".join(f"\nC{n},{n % 7},{n * n}.5,{n % 5},{n}.25" for n in range(20))
    table = read_table((head + body).encode())
    assert (list(table.columns)[:4], table.n_rows) == (names.split(","), 20)


@pytest.mark.parametrize("rows", [60, 6000])
@pytest.mark.parametrize(
    ("delimiter", "written", "notes"),
    [
        ("\t", ['"best', '27"'], ['"best', '27"']),
        (",", ['"best', '27"'], ['"best', '27"']),
        (",", [r'"a \"b\", c"', "d"], ['a "b", c', "d"]),
        (",", ['"a,\nb"', r'"C:\"'], ["a,\nb", "C:\\"]),
    ],
)
def test_quotes_never_swallow_rows(rows, delimiter, written, notes):
    cells = ["fine"] * rows
    cells[-20], cells[-9] = written
    lines = [f"{n}{delimiter}{note}{delimiter}{n % 7}.5" for n, note in enumerate(cells)]
    table = read_table("\n".join([delimiter.join(["n", "note", "x"]), *lines]).encode())
    assert (table.n_rows, table.series("note").gather([-20, -9]).to_list()) == (rows, notes)


def test_a_name_with_total_in_it_is_no_total():
    random = np.random.default_rng(0)
    products = random.choice(["Colgate Total", "Soap", "Tea"], 300)
    lines = [f"{name},{random.integers(1, 4)}" for name in products]
    assert read_table("\n".join(["product,quantity", *lines]).encode()).n_rows == 300


def test_row_names_as_r_writes_them():
    lines = [f'"{n}" "{city}" {spend} {visits}' for n, (city, spend, visits) in enumerate(ROWS, 1)]
    table = read_table("\n".join(['"city" "spend" "visits"', *lines]).encode())
    assert list(table.columns) == ["index", *NAMES]


@pytest.mark.parametrize("kept", [["place", "Price"], ["*"]])
def test_kept_columns_stay_as_written_far_down_a_large_file(kept):
    content = "x,place,price\n" + "1.5,10001,2.5\n" * 9000 + "1.5,02134,1.50\n1.5,10001,2.5\n" * 2
    habits = {"names": ["x"], "had_header": True, "usual_sheet": None}
    table = read_table(content.encode(), Expecting(**habits, verbatim=kept))
    assert table.frame().row(-2)[1:] == ("02134", "1.50")


def test_gzip_may_not_unpack_past_the_limit():
    with pytest.raises(CoveyError, match="more than 1,000 bytes"):
        read_table(gzip.compress(b"1,2\n" * 10_000), max_bytes=1000)


@pytest.mark.parametrize(
    "array", [np.arange(6).reshape(3, 2), np.asfortranarray(np.eye(3), ">f4"), np.ones(3)]
)
def test_npy(array):
    np.save(file := io.BytesIO(), array)
    assert read_table(file.getvalue()).frame().to_numpy().tolist() == array.reshape(3, -1).tolist()


def test_npy_never_unpickles():
    np.save(file := io.BytesIO(), np.array([{"a": 1}]), allow_pickle=True)
    with pytest.raises(CoveyError, match="npy"):
        read_table(file.getvalue())


@given(
    st.lists(
        st.sampled_from(
            ["1.5,x,2", "2.25,y,", ",,", "", 'NA,"a,b",3', '3,"c\nd",4', "4,z", '5,6" pipe,7']
        ),
        max_size=6,
    )
)
def test_large_and_small_files_are_read_alike(tail):
    content = "\n".join(["a,b,c", *["1.5,x,2", "2.5,y,3"] * 40, *tail, "9.5,x,1\n"]).encode()

    def outcome(threshold):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "_LARGE_BYTES", threshold)
            try:
                return str(values_of(columns_of(content)))
            except CoveyError as error:
                return error.detail

    assert outcome(0) == outcome(10**9)


@pytest.mark.parametrize(
    "rows",
    [
        ["Corporate,2,1", "Consumer,2,1"],
        ["Tea,1,2", "Colgate Total,1,2"],
        ["Good,1,2", "Poor,2,1", "Average,3,3"],
        ["Good,1,4", "Poor,5,2", "Average,3,3"],
        ["Average,9,9", "Good,1,2", "Poor,2,1", "Good,4,4"],
        ["Basic,1,2", "Basic,2,1", "Total Care,9,9"],
        ["Total,1,2", "Men,2,1", "Women,4,4", "Total,9,9"],
        [*["A,1,-1", "B,-1,1", "C,0,0"] * 6],
        ["C1,refused,not stated", "C2,31,900", "C3,45,700", "C4,28,650"],
        ["Köln,refused,not stated", "Bonn,31,900", "Köln,45,700", "Bonn,28,650"],
    ],
)
def test_a_real_row_is_not_taken_for_a_total_or_for_labels(rows):
    assert read_table("\n".join(["kind,a,b", *rows]).encode()).n_rows == len(rows)


def test_a_title_is_not_joined_to_a_header_with_an_unnamed_index():
    text = "Exported,2024-01-31\n,age,spend\n" + "".join(f"C{n},{n},{n}.5\n" for n in range(9))
    assert list(read_table(text.encode()).columns) == ["index", "age", "spend"]


@pytest.mark.parametrize(("delimiter", "beside"), [("\t", 1), (",", 6)])
def test_a_line_break_in_the_middle_column_stays_in_its_cell(delimiter, beside):
    names = [f"c{n}" for n in range(2 * beside + 1)]
    row = [*"1" * beside, '"1 Elm St\nReno"', *"2" * beside]
    table = read_table("\n".join(map(delimiter.join, [names, row, row])).encode())
    assert table.series(names[beside]).to_list() == ["1 Elm St\nReno"] * 2


def test_lines_in_quotes_are_read_in_pieces_and_in_a_batch_of_one():
    lines = [f'"{line}"\n'.encode() for line in csv(rows=ROWS * 50).splitlines()]
    pieces = list(Pieces.of(io.BytesIO(b"".join(lines)), ReadOptions(), 2000))
    assert (list(pieces[-1].columns), sum(piece.n_rows for piece in pieces)) == (NAMES, 600)
    expecting = Expecting(names=NAMES, had_header=True, usual_sheet=None)
    assert list(read_table(b"".join(lines[:2]), expecting).columns) == NAMES


@pytest.mark.parametrize("word", ["Köln", "5°C", "Año", "Größe"])
def test_a_few_rows_are_read_in_the_encoding_of_the_fit(word):
    habits = {"names": ["a"], "had_header": True, "usual_sheet": None, "usual_encoding": "cp1252"}
    for encoding in ("cp1252", "utf-8"):
        content = f"a,b\n{word},1\nParis,2\n".encode(encoding)
        assert read_table(content, Expecting(**habits)).series("a")[0] == word


@pytest.mark.parametrize("ending", ["groups", "All,{visits},{spend}\n"])
def test_totals_leave_a_long_file(ending):
    values = np.random.default_rng(0).integers(1, 90, (3, 9000, 2))
    groups = ["".join(f"shop,{a},{b}\n" for a, b in group) for group in values]
    if ending == "groups":
        sums = ["Shop Total,{},{}\n".format(*group.sum(axis=0)) for group in values]
        text = "".join(map(str.__add__, groups, sums))
    else:
        visits, spend = values.sum(axis=(0, 1))
        text = "".join(groups) + ending.format(visits=visits, spend=spend)
    assert read_table(f"name,visits,spend\n{text}".encode()).n_rows == 27_000


def test_quoted_texts_with_line_breaks_stay_one_column():
    table = read_table(b'"note"\n' + b'"Dear all,\nthanks"\n"fine"\n"good"\n' * 3)
    assert (list(table.columns), table.n_rows) == (["note"], 9)


def test_a_merged_label_holds_for_its_rows_and_a_merged_amount_counts_once():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["year", "rep", "region", "bonus"])
        sheet.write_column(1, 1, list("abcdef"))
        for top, labels in ((1, [2023, "North", 50]), (4, [2024, "South", 70])):
            for column, label in zip((0, 2, 3), labels, strict=True):
                sheet.merge_range(top, column, top + 2, column, label)
    found = read_table(file.getvalue()).frame().to_dict(as_series=False)
    assert found["year"] == ["2023"] * 3 + ["2024"] * 3
    assert found["region"] == ["North"] * 3 + ["South"] * 3
    assert found["bonus"] == ["50", None, None, "70", None, None]


def test_a_label_merged_over_rows_of_an_ods_sheet_holds_for_each():
    def cell(text, rows=1):
        about = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {about}><text:p>{text}</text:p></table:table-cell>"

    def sheet(name, *rows):
        blank = (
            '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        )
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        body = "".join(f"<table:table-row>{margin}{''.join(row)}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{blank}{body}</table:table>'

    covered, names = "<table:covered-table-cell/>", [cell("region"), cell("shop"), cell("note")]
    sheets = sheet("old", names, [cell("West"), cell("x"), cell("shut", 3)]) + sheet(
        "new",
        names,
        [cell("North", 3), cell("a"), cell("own")],
        [covered, cell("b")],
        [covered, cell("c"), cell("let", 2)],
        [cell("South"), cell("d"), covered],
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = f"<office:body><office:spreadsheet>{sheets}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr(
            "content.xml", f"<office:document-content {spaces}>{body}</office:document-content>"
        )
    found = read_table(file.getvalue(), ReadOptions(sheet="new")).frame()
    assert found["region"].to_list() == ["North", "North", "North", "South"]
    assert found["note"].to_list() == ["own", None, "let", "let"]
