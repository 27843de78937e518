"""Each used column as a source for the plan, with the inputs that it gives on the fitted rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from core.arrays import Floats
from core.errors import Notice, quoted
from core.preprocessing.options import ColumnOptions, TextOptions
from core.preprocessing.sources import (
    AnySource,
    CategorySource,
    DateSource,
    NumberSource,
    PlaceSource,
    TextSource,
    VectorSource,
    on_the_sphere,
)
from core.preprocessing.text import fit_text
from core.preprocessing.vocabulary import fit_vocabulary
from core.tables.columns import Column
from core.tables.dates import stated_day
from core.tables.levels import BLANK

MOST_SLOTS = 100
TICKS = "blank means no"


@dataclass
class Group:
    source: AnySource
    inputs: list[Floats]
    column: Column
    notes: list[str] = field(default_factory=list)
    """What was done to it, for the answer."""


def groups_of(
    used: list[Column], options: ColumnOptions, notices: list[Notice], sparse: Mapping[str, float]
) -> list[Group]:
    """`sparse` has the weight of each text that is to be compared as sparse rows."""
    longitudes = iter(column for column in used if column.type == "longitude")
    as_of = reference_day(options, [column for column in used if column.type == "date"])
    groups = []
    for column in used:
        match column.type:
            case "number":
                groups.append(Group(_number(column), [column.values], column))
            case "date":
                order = column.reading.convention
                source = DateSource.model_validate(
                    {"name": column.name, "order": order, "as_of": as_of, "blanks": column.blanks}
                )
                groups.append(Group(source, [as_of - column.values], column, ["recency"]))
            case "category":
                groups.append(_category(column, notices))
            case "latitude":
                east = next(longitudes)
                place = PlaceSource(latitude=_number(column), longitude=_number(east))
                groups.append(
                    Group(
                        place, list(on_the_sphere(column.values, east.values)), column, ["sphere"]
                    )
                )
            case "vector":
                vector = VectorSource(name=column.name, width=column.values.shape[1])
                groups.append(Group(vector, list(np.ascontiguousarray(column.values.T)), column))
            case "text":
                groups.append(
                    _text(column, options.steps.text or TextOptions(), sparse.get(column.name))
                )
    return groups


def reference_day(options: ColumnOptions, dates: list[Column]) -> float:
    """`as_of`, or else the latest of the dates, to the second."""
    if options.as_of is None:
        return float(
            np.ceil(max((c.extent.most for c in dates), default=0) * 86_400 - 1e-3) / 86_400
        )
    return stated_day(options.as_of, options.read.date_order)


def _number(column: Column) -> NumberSource:
    _, _, decimal, _, unit = column.reading
    written = {"decimal": decimal, "unit": unit, "missing_code": column.missing_code}
    return NumberSource.model_validate({"name": column.name, "blanks": column.blanks, **written})


def _category(column: Column, notices: list[Notice]) -> Group:
    assert column.levels is not None
    codes, keys, *_ = column.levels
    slots = min(len(keys), MOST_SLOTS)
    if slots < len(keys):
        message = f"{quoted(column.name)} has {len(keys):,} levels."
        message += f" All but the {slots - 1} most frequent count as one."
        notices.append(Notice(code="pooled_levels", message=message))
    values = np.where(codes < 0, np.nan, np.minimum(codes, slots - 1))
    notes = [TICKS, "one-hot"] if BLANK in keys else ["one-hot"]
    return Group(CategorySource(name=column.name, keys=keys, slots=slots), [values], column, notes)


def _text(column: Column, options: TextOptions, sparse_weight: float | None) -> Group:
    assert column.texts is not None
    texts = column.texts.drop_nulls().to_list()
    encoder = fit_text(column.name, texts, options)
    vocabulary = None if sparse_weight is None else fit_vocabulary(texts, options, sparse_weight)
    source = TextSource(name=column.name, encoder=encoder, vocabulary=vocabulary)
    notes = [options.model or "tf-idf", *["sparse"] * bool(vocabulary)]
    return Group(source, source.inputs(column.texts), column, notes)
