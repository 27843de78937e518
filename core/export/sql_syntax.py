"""Pieces of the SQL that PostgreSQL and SQLite have in common."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from sqlglot import exp

from core.export.spellings import SPACES

# It keeps a planner from copying a subquery's expressions to each place that uses them.
FENCE = "LIMIT 9223372036854775807 OFFSET 0"
# SQLite bounds the depth of an expression.
_LONGEST_CHAIN = 100

Layer = dict[str, str]
"""Expressions by name, over those of the layer before."""


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


@lru_cache(1024)
def text(value: str) -> str:
    """No backslash comes before a quote, in case a server is set to take it for an escape."""
    parts = [exp.Literal.string(part).sql() for part in value.replace("\0", "").split("\\")]
    if len(parts) == 1:
        return parts[0]
    return chain("||", [one for part in parts for one in (part, "substr('\\ ', 1, 1)")][:-1])


def texts(given: Iterable[str]) -> str:
    return f"({', '.join(map(text, given))})"


def number(value: float) -> str:
    return f"({float(value)!r})" if np.signbit(value) else repr(float(value))


def real(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def cell_of(column: str) -> str:
    return f"t.{identifier(column)}"


def text_of(column: str) -> str:
    return f"CAST({cell_of(column)} AS TEXT)"


def stripped(expression: str) -> str:
    return f"trim({expression}, {text(SPACES)})"


def is_blank(expression: str, blanks: Sequence[str]) -> str:
    # SQLite's lower() knows only ASCII.
    cases = (str.upper, str.title, str.capitalize)
    cased = {case(blank) for blank in blanks if not blank.isascii() for case in cases}
    lowered = ", ".join(f"lower({text(blank)})" for blank in sorted({*blanks, *cased}))
    return f"lower({stripped(expression)}) IN ({lowered})"


def chain(operator: str, terms: Sequence[str]) -> str:
    if len(terms) <= _LONGEST_CHAIN:
        return f"({f' {operator} '.join(terms)})"
    starts = range(0, len(terms), _LONGEST_CHAIN)
    return chain(operator, [chain(operator, terms[at : at + _LONGEST_CHAIN]) for at in starts])


def values(rows: Iterable[Iterable[str]]) -> str:
    return "VALUES\n" + ",\n".join(f"  ({', '.join(row)})" for row in rows)


def selected(layer: Layer) -> str:
    return ",".join(f"\n  {value} AS {name}" for name, value in layer.items())


def in_turn(first: str, selections: Sequence[str]) -> str:
    """Each selects from the one before, and the last is `p`. Nested, they overflow SQLite."""
    names = [*(f"p{at}" for at in range(len(selections))), "p"]
    queries = [f"SELECT {part}\nFROM {name}" for part, name in zip(selections, names, strict=False)]
    steps = zip(names, [first, *queries], strict=True)
    return "WITH " + ",\n".join(f"{name} AS ({query} {FENCE})" for name, query in steps)
