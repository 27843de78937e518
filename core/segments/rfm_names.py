"""The names that marketers use, for tables of recency, frequency and money."""

import numpy as np

from core.arrays import are_whole
from core.segments.roles import Role, role_of
from core.segments.traits import Standing

_MOST_COLUMNS = 6
_SCORES_UP_TO, _LEAST_RANGE, _MOST_ORDERS = 5, 0.2, 100


def rfm_names(standings: list[Standing], columns: int) -> list[str] | None:
    """None unless the three make up at least half of the used columns, and recency counts."""
    if columns > _MOST_COLUMNS or len(found := _roles(standings, columns)) < 3:
        return None
    recency, often, money = found["recency"], found["frequency"].ranks, found["money"].ranks
    recent = (
        recency.ranks if _rises_with_recency(recency, found["frequency"]) else 1 - recency.ranks
    )
    if np.ptp(recent) < _LEAST_RANGE:
        return None
    spend_more = found["money"].above_mean
    names = [_name(*own) for own in zip(recent, often, money, spend_more, strict=True)]
    best = int(np.argmax((recent + 2 * often + 2 * money) * np.equal(names, "Champions")))
    return [
        "Loyal" if name == "Champions" and at != best else name for at, name in enumerate(names)
    ]


def _name(recent: float, often: float, money: float, spends_more: bool) -> str:
    """From mean ranks, in which 0.5 is the middle of the table.

    Spending has a long tail, so a cluster can rank high and still spend less than the average.
    """
    spends_much = money >= 0.62 and spends_more
    if recent < 0.36:
        return "At risk" if max(often, money) >= 0.55 or often + money >= 1 else "Lapsed"
    if recent >= 0.55 and often >= 0.62 and spends_much:
        return "Champions"
    if often >= 0.58:
        return "Loyal" if recent >= 0.45 else "At risk"
    if spends_much:
        return "Big spenders"
    if recent >= 0.55:
        return "New" if often < 0.4 else "Promising"
    return "About to sleep" if max(often, money) < 0.42 else "Need attention"


def _roles(standings: list[Standing], columns: int) -> dict[Role, Standing]:
    """By name. Where two of just three columns are known, the third's values can tell."""
    found: dict[Role, Standing] = {}
    others = []
    for standing in sorted(standings, key=lambda own: -own.column.extent.mean):
        role = role_of(standing.column.name)
        if role is None or (standing.column.type == "date" and role != "recency"):
            others.append(standing)
        else:
            found.setdefault(role, standing)
    if columns != 3 or len(found) != 2 or len(others) != 1:
        return found
    third, is_date = others[0], others[0].column.type == "date"
    is_whole = are_whole(third.column.sample) and third.column.extent.least >= 0
    if "recency" not in found:
        link = third.correlation(found["frequency"])
        days = is_whole and third.column.extent.least < 15 and link < -0.15
        return found | {"recency": third} if (link > 0.15 if is_date else days) else found
    missing: Role = "money" if "frequency" in found else "frequency"
    partner = found["frequency" if missing == "money" else "money"]
    is_count = is_whole and third.column.extent.mean < min(_MOST_ORDERS, partner.column.extent.mean)
    fits = not is_date and (is_count or missing == "money")
    return found | {missing: third} if fits and third.correlation(partner) > 0.4 else found


def _rises_with_recency(recency: Standing, frequency: Standing) -> bool:
    """A date does, and so does a score from 1 to 5, unless frequent buyers have the low ones."""
    _, least, most, *_ = recency.column.extent
    if recency.column.type == "date":
        return True
    is_score = "score" in recency.column.name.lower() or (least == 1 and most <= _SCORES_UP_TO)
    return is_score and recency.correlation(frequency) > -0.1
