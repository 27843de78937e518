"""Numbers that stand for "not measured", such as -999."""

import re
from collections import Counter
from collections.abc import Iterable

from core.errors import Notice, listed
from core.tables.columns import Column

_NINES = re.compile(r"-99+(?:\.9+)?|999+(?:\.9+)?")


def missing_codes(columns: Iterable[Column]) -> dict[str, float]:
    """By column. One round value could be a real fee, so it takes several columns that share it."""
    found = {c.name: code for c in columns if c.type == "number" and (code := _far_repeat(c))}
    uses = Counter(found.values())
    return {
        name: code
        for name, code in found.items()
        if _NINES.fullmatch(f"{code:.15g}")
        or (uses[code] > 1 and code < 0 and -code % 100 in (0, 9))
    }


def _far_repeat(column: Column) -> float | None:
    """A least or greatest value that many rows have, and no other comes near."""
    ordered, rows = column.sample, len(column.sample)
    enough = max(3, rows // 200)
    if rows <= enough:
        return None
    least, most = float(ordered[0]), float(ordered[-1])
    if least <= -9 and ordered[enough - 1] == least < most:
        return least if ordered[ordered.searchsorted(least, "right")] > least / 2 else None
    if most >= 999 and ordered[-enough] == most > ordered[rows // 2]:
        return most if ordered[ordered.searchsorted(most) - 1] < most / 8 else None
    return None


def code_notices(codes: dict[str, float]) -> list[Notice]:
    message = (
        '{:g} is far from the other values of {}, so an automatic fit takes it for "not measured".'
        " To keep it as a number, name the column in `column_types`."
    )
    return [
        Notice(
            code="missing_code",
            message=message.format(code, listed(name for name in codes if codes[name] == code)),
        )
        for code in dict.fromkeys(codes.values())
    ]
