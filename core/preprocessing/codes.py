"""Numbers that stand for "not measured", such as -999."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from core.errors import Notice, listed
from core.tables.columns import Column

_NINES = re.compile(r"-99+(?:\.9+)?|999+(?:\.9+)?")


def missing_codes(columns: Iterable[Column]) -> dict[str, float]:
    """By column. One round value could be a real fee, so it takes several columns that share it."""
    found = {
        column.name: code
        for column in columns
        if column.type == "number" and (code := _far_repeat(column)) and not _is_tier(column, code)
    }
    uses = Counter(found.values())
    return {
        name: code
        for name, code in found.items()
        if _NINES.fullmatch(f"{code:.15g}")
        or (uses[code] > 1 and (code == -9 or (code < -100 and code % 100 == 0)))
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


def _is_tier(column: Column, value: float) -> bool:
    """As with the prices 0, 99 and 999: too few other values for it to be far from."""
    others = np.unique(column.sample[column.sample != value])
    return len(others) < 3 and others[-1] - others[0] != 1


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
