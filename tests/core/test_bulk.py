import json

import pytest

from core.tables.bulk import bulk_records
from core.tables.records import table_from_json

RECORDS = [
    {
        "id": at,
        "^spend.*$": at / 7 if at % 5 else at,
        "plan": None if at % 9 == 1 else "prö",
        "on": at > 9,
    }
    for at in range(6000)
]
SPELLINGS = {
    "bare": json.dumps,
    "lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "request": lambda rows: json.dumps({"k": 2, "data": rows, "params": {"init": [{"a": 1}]}}),
    "indented": lambda rows: json.dumps({"data": rows}, indent=1).replace("\n", "\r\n"),
}


def same(table, records):
    plain = table_from_json(records)
    return list(table.columns) == list(plain.columns) and all(
        table.series(name).equals(plain.series(name), check_dtypes=True) for name in plain.columns
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_even_records_are_read_in_bulk(spelling):
    beside, table = bulk_records(SPELLINGS[spelling](RECORDS).encode())
    assert same(table, RECORDS)
    assert beside == ({"k": 2, "params": {"init": [{"a": 1}]}} if spelling == "request" else {})


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    "last",
    [
        RECORDS[0] | {"more": 1},
        {"id": 1, "spend": 2, "plan": "a", "on": True},
        {"id": 1},
        *(
            RECORDS[0] | {"plan": odd}
            for odd in (1.50, True, "a}, {b", "}]", 'a"b', {"a": 1}, ["a"])
        ),
        *(RECORDS[0] | {"id": odd} for odd in (1.5, "7", 2**70, float("nan"), False)),
        RECORDS[0] | {"^spend.*$": True},
        RECORDS[0] | {"on": 2},
    ],
    ids=str,
)
def test_an_odd_record_is_never_misread(spelling, last):
    found = bulk_records(SPELLINGS[spelling]([*RECORDS, last]).encode())
    assert found is None or same(found[1], [*RECORDS, last])
