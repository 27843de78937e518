"""From order lines to one row for each customer: recency, frequency and amount."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import call, mul
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from core.arrays import Floats, Mask
from core.errors import InvalidError, Notice, counted, quoted
from core.kernels.pool import run_each
from core.plain import Name, Options, require
from core.tables.cells import read_ids, read_texts
from core.tables.columns import Column, as_type, check_values, reading_notices, require_date_order
from core.tables.dates import as_iso, stated_day
from core.tables.kinds import ColumnType
from core.tables.table import READ_FIELD, ReadOptions, Table, as_series, table_of

_CLOCK_AND_ZONE = (
    r"(?i)(:\d\d(?:[.,]\d+)?\s*(?:[ap]\.?m\.?)?)\s*(?:(?:utc|gmt)?\s*[-+]\d.*|[a-z]{2,3}t)$"
)


class RfmOptions(Options):
    """Each name is a column of the order lines."""

    customer: Name
    date: Name
    order: Name | None = Field(
        None, description="Without it, a customer's lines of one moment are one order."
    )
    amount: Name | None = Field(
        None, description="The line's total; or give `quantity` and `price`."
    )
    quantity: Name | None = None
    price: Name | None = None
    as_of: str | None = Field(
        None, description="Later days are left out. By default, the last day."
    )
    read: ReadOptions = READ_FIELD

    @model_validator(mode="after")
    def _check_amount(self) -> "RfmOptions":
        given = [name is not None for name in (self.amount, self.quantity, self.price)]
        ways = ([True, False, False], [False, True, True])
        require(given in ways, "Give either `amount`, or both `quantity` and `price`")
        return self


class Customers(NamedTuple):
    table: Table
    counts: dict[str, Any]


def customers_from_orders(orders: Table, options: RfmOptions) -> Customers:
    notices: list[Notice] = []
    lines = _lines(_by_local_clocks(orders, options.date), options, notices)
    latest = np.fmax.reduce(lines["moment"].to_numpy())
    stated = re.sub(_CLOCK_AND_ZONE, r"\1", options.as_of or "")
    as_of = float(np.floor(stated_day(stated, options.read.date_order) if stated else latest))
    left_out = {
        "without_customer": ("with no customer", pl.col("customer").is_null()),
        "incomplete": (
            "with no date or amount",
            pl.any_horizontal(pl.col("moment", "amount").is_nan()),
        ),
        "after_as_of": ("dated after `as_of`", pl.col("moment") >= as_of + 1),
    }
    counts: dict[str, Any] = {"as_of": as_iso(as_of), "lines": lines.height}
    for key, (which, test) in left_out.items():
        before, lines = lines.height, lines.remove(test)
        counts[f"lines_{key}"] = before - lines.height
        if lines.height < before:
            message = f"Left out {counted(before - lines.height, 'line')} {which}."
            notices.append(Notice(code=f"lines_{key}", message=message))
    customers = _by_customer(lines, as_of)
    buyers = customers.filter(pl.col("purchase_count") > 0)
    counts["return_lines"] = int((lines["amount"] < 0).sum())
    counts["customers_without_purchase"] = idle = customers.height - buyers.height
    if idle:
        message = f"Left out {counted(idle, 'customer')} with only returns or free lines."
        notices.append(Notice(code="customers_without_purchase", message=message))
    if buyers.is_empty():
        detail = f"No customer made a purchase by {counts['as_of']}. Check `as_of` and the columns."
        raise InvalidError("too_few_rows", detail)
    name = orders.require(options.customer, "customer")
    table = table_of([name, *buyers.columns[1:]], list(buyers), "rfm")
    table.notices, table.detected["id_column"] = notices, name
    return Customers(table, counts)


def _by_local_clocks(orders: Table, date: str) -> Table:
    """An order belongs to the day that its date shows, which in UTC may be another."""
    name = orders.require(date, "date")
    moments = orders.series(name)
    # Each search takes a third of the time of the next step.
    has_clocks = moments.dtype == pl.String and moments.str.contains(":", literal=True).any()
    if has_clocks and moments.str.contains(_CLOCK_AND_ZONE).any():
        moments = moments.str.replace(_CLOCK_AND_ZONE, "${1}")
    elif moments.dtype == pl.Datetime:
        moments = moments.dt.replace_time_zone(None)
    return replace(orders, columns=orders.columns | {name: moments})


def _lines(orders: Table, options: RfmOptions, notices: list[Notice]) -> pl.DataFrame:
    def typed(option: str, kind: ColumnType) -> Column:
        return as_type(orders, orders.require(getattr(options, option), option), kind)

    def values(option: str, column: Column) -> Floats:
        kind = column.type
        if column.absent == orders.n_rows:
            raise InvalidError(
                "invalid_value", f"`{option}` names {quoted(column.name)}, which holds no {kind}s."
            )
        check_values(orders, column)
        require_date_order(column)
        notices.extend(reading_notices(orders, column))
        return column.values

    def ids(option: str) -> pl.Series:
        name = orders.require(getattr(options, option), option)
        cells = read_ids(orders, name)
        series = cells if isinstance(cells, pl.Series) else as_series(cells)
        return series.set(read_texts(orders, name).is_null(), None)

    numbers = ["amount"] if options.amount is not None else ["quantity", "price"]
    keys = ["customer", "order"] if options.order else ["customer"]
    readers: dict[str, Callable[[], Any]] = {
        "date": partial(typed, "date", "date"),
        **{option: partial(typed, option, "number") for option in numbers},
        **{option: partial(ids, option) for option in keys},
    }
    work = 64 * orders.n_rows * len(readers)
    read = dict(zip(readers, run_each(call, list(readers.values()), work), strict=True))
    moment = values("date", read["date"])
    amount = reduce(mul, (values(option, read[option]) for option in numbers))
    return pl.DataFrame({key: read[key] for key in keys} | {"moment": moment, "amount": amount})


def _by_customer(lines: pl.DataFrame, as_of: float) -> pl.DataFrame:
    """A return lowers the amount, and is neither an order nor a visit."""
    amount, order = pl.col("amount"), pl.col("moment")
    if "order" in lines.columns:  # Lines without one still go by their moment.
        by_id, by_moment = (
            pl.col(name).rank("dense").cast(pl.Int64) for name in ("order", "moment")
        )
        order = by_id.fill_null(-by_moment)
    lines = lines.with_columns(order=order)
    stands = pl.Series(~_in_cancelled_orders(lines))
    return (
        lines.lazy()
        .with_columns(pl.when((amount.round(8) > 0) & stands).then(pl.col("moment", "order")))
        .group_by("customer", maintain_order=True)
        .agg(
            recency_days=as_of - pl.col("moment").max().floor(),
            purchase_count=(pl.col("order").n_unique() - pl.col("order").has_nulls()).cast(
                pl.Int64
            ),
            total_amount=amount.sum().round(8),
        )
        .with_columns(avg_basket=pl.col("total_amount") / pl.col("purchase_count"))
        .collect(engine="in-memory")
    )


def _in_cancelled_orders(lines: pl.DataFrame) -> Mask:
    """Only the orders with a return are added up, since summing all would take most of the time."""
    cancelled, keys = np.zeros(lines.height, np.bool_), ["customer", "order"]
    if (returns := lines.filter(pl.col("amount") < 0)).height:
        affected = lines.with_row_index().join(returns, keys, "semi")
        # Rounded, so that an order that was returned in full comes to nothing.
        nothing = pl.col("amount").sum().over(keys).round(8) <= 0
        cancelled[affected.filter(nothing)["index"].to_numpy()] = True
    return cancelled
