"""Numbers as people write them, read in SQL as `core.tables.numbers` reads them.

SQLite has no regular expressions, so a cell is taken apart by trimming. A cast comes only after its
text is checked: of text that is no number, PostgreSQL makes an error and SQLite makes a number.
"""

import unicodedata
from collections.abc import Iterable

from core.export import sql_syntax as sql
from core.export.recipe import Number, Recipe
from core.export.sql_syntax import Layer
from core.kernels.encoding import LARGEST
from core.tables import missing, numbers

_UNREADABLE, _BLANK = sql.number(10 * LARGEST), sql.number(-20 * LARGEST)
_DIGITS = "'0123456789'"
_CURRENCIES = sql.texts(numbers.CURRENCIES)
_WIDE = "０１２３４５６７８９，．－＋（）％＄￥￡￦₨\xa0\u2007\u2009\u202f\u3000"
_RESPELT = [
    *((letter, unicodedata.normalize("NFKC", letter)) for letter in _WIDE),
    *((dash, "-") for dash in "\u2212\u2013"),
    *((mark + dashes, "") for dashes in ("---", "--", "-") for mark in ".,"),
    *numbers.ABBREVIATED.items(),
]
# SQLite's parser bounds how deep calls can nest.
_NESTED_CALLS = 10


def reading(recipe: Recipe) -> tuple[str, list[str]]:
    """A query for a row's cells that are not plain digits, and the selections that read them.

    The last gives one row again, with each column's number.
    """
    columns = {f"v{at}": c for at, c in enumerate(recipe.columns) if isinstance(c, Number)}
    if not columns:
        return "SELECT 1", []
    blanks = sorted(missing.AMONG_VALUES | recipe.stated)
    rows = sql.values(
        [sql.text(name), sql.text_of(column.name), _mark(column), sql.text(column.unit or "")]
        for name, column in columns.items()
    )
    is_plain = f"{_is_plain('column2')} AND NOT (column3 = ',' AND column2 LIKE '%.___')"
    # PostgreSQL expects few rows to meet an equality. For many, it would first compile for seconds.
    first = f"""SELECT column1 AS name, column2 AS cell, column3 AS mark, column4 AS unit,
  {sql.stripped("column2")} AS inside
FROM ({rows}) AS cells
WHERE CASE WHEN NOT ({is_plain}) THEN 1 END = 1"""
    layers = [*_without_units(blanks), *_tidied(), *_parts(), *_sizes(), {"value": _value(blanks)}]
    gathered = {
        name: f"COALESCE(max(CASE name WHEN {sql.text(name)} THEN value END),"
        f" {sql.real(sql.cell_of(column.name))})"
        for name, column in columns.items()
    }
    return first, [*(f"*,{sql.selected(layer)}" for layer in layers), sql.selected(gathered)]


def without_markers(name: str, column: Number) -> str:
    absent = f"{name} IN ({', '.join([_BLANK, *map(sql.number, column.markers)])})"
    if column.blanks:
        absent += f" OR {sql.text_of(column.name)} IN {sql.texts(column.blanks)}"
    return f"CASE WHEN {absent} THEN NULL ELSE {name} END"


def _mark(column: Number) -> str:
    """A stored 1.125 is no thousand. Unlike a text, it sorts apart from its own digits."""
    if column.decimal != ",":
        return sql.text(column.decimal or "")
    cell, text = sql.cell_of(column.name), sql.text_of(column.name)
    is_stored = f"COALESCE({cell}, {cell}) < ' 01000' AND {text} > ' 01000'"
    return f"CASE WHEN {is_stored} THEN '.' ELSE ',' END"


def _is_plain(text: str) -> str:
    unsigned = f"CASE WHEN {text} LIKE '-%' THEN substr({text}, 2) ELSE {text} END"
    return (
        f"trim({unsigned}, {_DIGITS}) IN ('', '.') AND {text} NOT IN ('', '.', '-', '-.')"
        f" AND length({text}) < 300"
    )


def _last(text: str, count: int | str) -> str:
    return f"substr({text}, length({text}) + 1 - {count})"


def _but_last(text: str, count: int | str) -> str:
    return f"substr({text}, 1, length({text}) - {count})"


def _past(text: str, start: str) -> str:
    return f"substr({text}, length({start}) + 1)"


def _replaced(text: str, pairs: Iterable[tuple[str, str]]) -> str:
    for old, new in pairs:
        text = f"replace({text}, {sql.text(old)}, {sql.text(new)})"
    return text


def _shape(text: str) -> str:
    """Every digit becomes a 9."""
    return _replaced(text, ((digit, "9") for digit in "012345678"))


def _without_units(blanks: list[str]) -> list[Layer]:
    bare = f"""CASE WHEN unit IN ('', {sql.text(numbers.CLOCK)}) THEN inside
    WHEN {sql.is_blank("inside", blanks)} THEN ''
    WHEN unit = 'Dr' AND {_last("inside", 2)} = 'Cr' THEN {_but_last("inside", 2)} || 'CR'
    WHEN ltrim({_last("inside", 2)}, {_DIGITS}) IN ('k', 'K', 'M') THEN inside || '?'
    WHEN {_last("inside", "length(unit)")} = unit THEN {_but_last("inside", "length(unit)")}
    WHEN length(unit) > 1 AND {_last("inside", "(length(unit) + 1)")} = unit || 's'
    THEN {_but_last("inside", "(length(unit) + 1)")} ELSE inside END"""
    return [{"bare": sql.stripped(bare)}]


def _tidied() -> list[Layer]:
    """To `tidy`: in the usual characters, and without what a spreadsheet puts around a text."""
    layers, text = [], "bare"
    for at in range(0, len(_RESPELT), _NESTED_CALLS):
        layers.append({f"bare{at}": _replaced(text, _RESPELT[at : at + _NESTED_CALLS])})
        text = f"bare{at}"
    opened = f"""CASE WHEN {text} LIKE '''%' THEN substr({text}, 2)
    WHEN substr({text}, 1, 2) IN ('<=', '>=') THEN ltrim(substr({text}, 3))
    WHEN substr({text}, 1, 1) IN ('<', '>') THEN ltrim(substr({text}, 2))
    WHEN {text} LIKE '="%' THEN substr({text}, 3) ELSE {text} END"""
    tidy = f"""CASE WHEN {_last("opened", 1)} IN ('''', '"', '+') THEN {_but_last("opened", 1)}
    ELSE opened END"""
    return [*layers, {"opened": opened}, {"tidy": tidy}]


def _parts() -> list[Layer]:
    """A cell is `prefix`, `digits`, `exponent` and `ending`, in that order.

    `first` is the currency in the prefix. The ending holds `scale`, and `second`: a currency or %.
    """
    point = f"CASE WHEN {_last('head', 1)} IN ('.', ',') THEN {_last('head', 1)} ELSE '' END"
    stop = "CASE WHEN tail LIKE '.%' AND lower(middle) NOT LIKE '%e%' THEN '.' ELSE '' END"
    unpowered = f"rtrim(rtrim(middle, {_DIGITS}), '+-')"
    is_money = f"{_last('prefix', 1)} IN ('$', '€', '£') AND trim(middle, '0123456789.,') = ''"
    scale = f"""CASE WHEN trim(closing, '-) ') IN {_CURRENCIES} THEN ''
    WHEN substr(closing, 1, 1) IN ('k', 'K', 'M') THEN substr(closing, 1, 1)
    WHEN substr(closing, 1, 2) = 'bn' THEN 'bn'
    WHEN ending IN ('m', 'B') AND {is_money} THEN ending
    WHEN tail = 'B' AND rtrim(middle, {_DIGITS}) LIKE '%_.' THEN 'B' ELSE '' END"""
    return [
        {"others": f"replace({_shape('tidy')}, '9', '')"},
        {
            "head": _but_last("tidy", "length(ltrim(tidy, others))"),
            "middle": "trim(tidy, others)",
            "tail": _past("tidy", "rtrim(tidy, others)"),
        },
        {
            "point": point,
            "stop": stop,
            "mantissa": f"""CASE WHEN {_last(unpowered, 1)} IN ('e', 'E')
    THEN {_but_last(unpowered, 1)} ELSE middle END""",
        },
        {
            "prefix": _but_last("head", "length(point)"),
            "digits": "point || mantissa || stop",
            "exponent": _past("middle", "mantissa"),
            "ending": _past("tail", "stop"),
        },
        {
            "closing": f"""CASE WHEN {_last("ending", 2)} IN ('CR', 'DR')
    AND {_last("ending", 3)} <> 'IDR' THEN {_but_last("ending", 2)} ELSE ending END""",
            "shape": _replaced(_shape("digits"), [("'", " "), ("\u2019", " ")]),
        },
        {"scale": scale, "first": "trim(prefix, '-+( ')"},
        {"second": f"trim({_past('closing', 'scale')}, '-) ')"},
    ]


def _whole_part(decimal: str, group: str) -> str:
    """The shape of the digits before this decimal mark, with spaces between their groups."""
    whole = "rtrim(shape, '9')"
    whole = f"CASE WHEN {_last(whole, 1)} = '{decimal}' THEN {_but_last(whole, 1)} ELSE shape END"
    return f"replace({whole}, '{group}', ' ')"


def _sizes() -> list[Layer]:
    """`size` is the digits with only a decimal point, or null where neither mark fits them."""

    def under(whole: str, decimal: str, group: str) -> str:
        """Groups are threes, or the Indian twos and a three."""
        grouped = " OR ".join(
            f"'{groups} 999' LIKE '%' || {whole}" for groups in (" 999" * 15, " 99" * 20)
        )
        digits = _replaced("digits", [*((mark, "") for mark in f"{group}' \u2019"), (decimal, ".")])
        return f"""CASE WHEN trim({whole}, '9') = ''
    OR (({grouped}) AND {whole} LIKE '9%' AND digits NOT LIKE '0%') THEN {digits} END"""

    hints_comma = "(ltrim(ending) LIKE '€%' OR first || second IN ('R$', 'kr', 'zł', 'Kč', '₽'))"
    return [
        {"before_point": _whole_part(".", ","), "before_comma": _whole_part(",", ".")},
        {"by_point": under("before_point", ".", ","), "by_comma": under("before_comma", ",", ".")},
        {
            "size": f"""CASE WHEN mark = ',' OR (mark = '' AND {hints_comma})
    THEN COALESCE(by_comma, by_point) ELSE COALESCE(by_point, by_comma) END"""
        },
    ]


def _seconds() -> str:
    """Of h:mm:ss or m:ss."""
    larger = "rtrim(bare, '0123456789.')"
    hours = f"rtrim(rtrim({larger}, ':'), {_DIGITS})"
    return " + ".join(
        f"{factor} * {sql.real(part)}"
        for factor, part in [
            (3600, f"'0' || rtrim({hours}, ':')"),
            (60, f"rtrim({_past(larger, hours)}, ':')"),
            (1, _past("bare", larger)),
        ]
    )


def _value(blanks: list[str]) -> str:
    """Null where the cell's own cast is right, which keeps every digit of a stored number."""
    is_clock = f"""unit = {sql.text(numbers.CLOCK)} AND bare = middle AND bare NOT LIKE '%::%'
    AND others IN (':', '::', ':.', '::.') AND shape || '.' LIKE '%:99.%'"""
    power = sql.real("substr(exponent, 2)")
    scales = numbers.SCALES | {"m": 1e6, "B": 1e9}
    factors = "".join(f" WHEN '{name}' THEN {factor!r}" for name, factor in scales.items())
    return f"""CASE WHEN {sql.is_blank("bare", blanks)} THEN {_BLANK}
    WHEN length(tidy) > 64 THEN {_UNREADABLE}
    WHEN {is_clock} THEN {_seconds()}
    WHEN trim(tidy, '- ') IN {_CURRENCIES} AND (tidy LIKE '-%') <> (tidy LIKE '%-') THEN 0
    WHEN middle = '' OR size IS NULL OR length(trim(exponent, {_DIGITS})) > 2
    OR NOT (first = '' OR first IN {_CURRENCIES})
    OR NOT (second IN ('', '%') OR second IN {_CURRENCIES}) THEN {_UNREADABLE}
    WHEN CASE WHEN exponent <> '' THEN abs({power}) > 200 END
    THEN CASE WHEN exponent LIKE '%-%' THEN 0 ELSE {_UNREADABLE} END
    WHEN cell IN (size || exponent, '-' || size || exponent) THEN NULL
    ELSE {sql.real("size || exponent")} / CASE second WHEN '%' THEN 100 ELSE 1 END
    * CASE scale{factors} ELSE 1 END
    * CASE WHEN prefix || ending LIKE '%-%' OR prefix LIKE '%(%' OR {_last("ending", 2)} = 'CR'
    THEN -1 ELSE 1 END END"""
