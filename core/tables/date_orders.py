"""One order of day and month for all the pieces of a long file."""

from collections.abc import Iterable

import polars as pl

from core.tables import dates, missing
from core.tables.cells import days_of
from core.tables.table import DateOrder, Table

_MANY_DAYS = 20


def date_orders(
    pieces: Iterable[Table], usual: dict[str, DateOrder | None]
) -> dict[str, DateOrder]:
    """The order that a long file shows for each of these columns, by header, for all its pieces.

    It reads until the dates bear out the usual order, or show another on many different days.
    """
    found: dict[str, DateOrder] = {}
    seen: dict[str, set[str]] = {name: set() for name in usual}
    for piece in pieces if usual else ():
        for name, days in list(seen.items()):
            header = piece.find(name)
            if header is None or piece.series(header).dtype != pl.String:
                del seen[name]
                continue
            days.update(
                days_of(missing.without_markers(piece.series(header).unique(), piece.options))
            )
            if order := dates.order_shown(days)[0]:
                found[header] = order
            is_shown = order and (order == usual[name] or len(days) >= _MANY_DAYS)
            if is_shown or (days and not any(map(dates.has_an_order, days))):
                del seen[name]
        if not seen:
            break
    return found
