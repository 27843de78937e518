import io

import orjson
import pytest

from core.tables.date_orders import date_orders
from core.tables.pieces import Pieces, aligned, joined
from core.tables.reader import read_table
from core.tables.table import DETECT
from tests.support import table

ROWS = range(3000)
FILES = {
    "a stray quote, then cells with line breaks": 'id,item,size\n1,5" pipe,2\n'
    + "".join(f'{at},"first\nsecond\nthird",{at % 7}\n' for at in ROWS),
    "a title, and a total": "Sales\n\nname;amount\n"
    + "".join(f"n{at};{at},5\n" for at in ROWS)
    + f"Total;{sum(ROWS) + 1500}\n",
    "no header": "".join(f"{at}.5\t{at % 9}\n" for at in ROWS),
    "a key that comes late": "".join(
        orjson.dumps({"a": at} | ({"b": "x"} if 2000 < at < 2010 else {})).decode() + "\n"
        for at in ROWS
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_pieces_hold_what_the_whole_file_does(name):
    content = FILES[name].encode()
    whole, pieces = read_table(content), list(Pieces.of(io.BytesIO(content), DETECT, 4096))
    assert len(pieces) > 5
    together = joined([aligned(piece, list(whole.columns)) for piece in pieces])
    assert together.frame().cast(str).equals(whole.frame().cast(str))


@pytest.mark.parametrize(
    ("pieces", "order"),
    [
        ([["N/A"], ["01/11/2024"], ["01/25/2024"]], "mdy"),
        ([["01/13/2024"], ["01/11/2024"], ["13/11/2024", "14/11/2024"]], "dmy"),
    ],
)
def test_neither_gaps_nor_a_stray_date_decide_the_order_of_a_long_file(pieces, order):
    tables = (table({"seen": cells}) for cells in pieces)
    assert date_orders(tables, {"seen": "dmy"}) == {"seen": order}
