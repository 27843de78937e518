"""Which columns are clustered, and the reason for each one that is not."""

from dataclasses import dataclass, field

from core.arrays import UNWEIGHTED, Floats
from core.errors import InvalidError, Notice, counted, listed, quoted
from core.kernels.pool import run_each
from core.preprocessing.automatic import share_a_scale
from core.preprocessing.codes import code_notices, missing_codes
from core.preprocessing.options import ColumnOptions
from core.preprocessing.weights import read_weights
from core.tables import cells, kinds
from core.tables.columns import Column, as_type, check_values, reading_notices, require_date_order
from core.tables.inference import infer, is_tick_box, mark_places
from core.tables.kinds import ColumnType
from core.tables.levels import read_levels
from core.tables.table import Table

MOST_LEVELS = 50
_DOCUMENT_WORDS, _MOST_BESIDE_A_DOCUMENT = 6, 3
_NOT_CHOSEN = "Not among the `features`."
_EMPTY, _CONSTANT = "It has no values.", "It is constant."
_TO_USE = "Name it in `features` to use it"
_NO_NAMES = (kinds.ADDRESS, kinds.LISTS)
_PLACES = ("latitude", "longitude")


@dataclass
class Selection:
    columns: dict[str, Column]
    reasons: dict[str, str]
    """Why each unused column is left out."""
    id_column: str | None = None
    weights: Floats = field(default_factory=lambda: UNWEIGHTED)
    notices: list[Notice] = field(default_factory=list)
    codes: dict[str, float] = field(default_factory=dict)
    """By column, a number that stands for a missing value."""
    one_scale: bool = False
    """The used columns are numbers in one unit."""

    @property
    def used(self) -> list[Column]:
        return [column for name, column in self.columns.items() if name not in self.reasons]


@dataclass
class _Wishes:
    """The caller's options, by the table's own headers."""

    features: list[str] | None
    types: dict[str, ColumnType]
    reserved: dict[str, str]
    wanted: set[str]


def survey(
    table: Table, options: ColumnOptions, metric: str = "auto", labels: tuple[str, ...] = ()
) -> Selection:
    """Type every column and decide its use. `labels` hold answers, not features."""
    wishes = _wishes(table, options, labels)
    columns = _typed(table, wishes, options.automatic)
    if (options.automatic and metric != "gower") or metric == "haversine":
        mark_places(columns, wishes.types)
    reasons = {
        name: reason
        for name, column in columns.items()
        if (reason := _reason(table, column, wishes, options.automatic))
    }
    selection = Selection(columns, reasons, notices=list(table.notices))
    if metric == "haversine":
        _keep_only_a_place(selection, wishes)
    elif wishes.features is None:
        _use_what_there_is(table, selection, wishes)
    _unpair_lone_coordinates(selection, wishes)
    for name, column in columns.items():
        if name not in reasons or not (name in wishes.reserved or reasons[name] == _NOT_CHOSEN):
            check_values(table, column)
            selection.notices += reading_notices(table, column)
    if options.automatic:
        selection.codes = missing_codes(c for c in selection.used if c.name not in wishes.types)
        selection.notices += code_notices(selection.codes)
    if empty := [name for name, reason in reasons.items() if reason == _EMPTY]:
        message = f"Left out, for having no values: {listed(empty)}."
        selection.notices.append(Notice(code="empty_column", message=message))
    return selection


def select(
    table: Table, options: ColumnOptions, metric: str, labels: tuple[str, ...] = ()
) -> Selection:
    """`survey`, for a table that is about to be clustered."""
    if table.n_rows < 2:
        detail = f"The table has {counted(table.n_rows, 'row')} of data. Send at least 2 rows."
        raise InvalidError("too_few_rows", detail)
    selection = survey(table, options, metric, labels)
    if not selection.used:
        reasons = " ".join(
            f"{quoted(name)}: {why}" for name, why in list(selection.reasons.items())[:8]
        )
        remedy = "Send columns that vary, or choose some with `features` and `column_types`."
        raise InvalidError("no_features", f"No column is left to cluster on. {reasons} {remedy}")
    for name, code in selection.codes.items():
        selection.columns[name] = selection.columns[name].without_code(code)
    for column in selection.used:
        require_date_order(column)
        if is_tick_box(column, table.n_rows):
            ticks = read_levels(table, column.name).as_ticks()
            selection.columns[column.name] = Column(column.name, "category", levels=ticks)
    if options.automatic and not options.column_types and share_a_scale(selection.used):
        selection.one_scale = True
        for column in selection.used:  # A pixel that is only ever 0 or 1 is no flag.
            column.type, column.levels = "number", None
    if options.id_column is not None:
        selection.id_column = table.require(options.id_column, "id_column")
    else:
        selection.id_column = next(
            (c.name for c in selection.columns.values() if _names_rows(c)), None
        )
    if options.weight_column is not None:
        selection.weights = read_weights(table, options.weight_column)
    return selection


def _wishes(table: Table, options: ColumnOptions, labels: tuple[str, ...]) -> _Wishes:
    types = {
        table.require(name, "column_types"): kind for name, kind in options.column_types.items()
    }
    reserved = {table.require(name, "ignore"): "Named in `ignore`." for name in options.ignore}
    reserved |= dict.fromkeys(labels, "It holds labels.")
    if known := table.detected.get("id_column"):
        types.setdefault(known, "id")
    if options.id_column is not None:
        name = table.require(options.id_column, "id_column")
        reserved[name], types[name] = "It is the `id_column`.", "id"
    features = options.features and [table.require(name, "features") for name in options.features]
    if clash := [name for name in features or () if name in reserved]:
        detail = (
            f"{quoted(clash[0])} is among the `features`, but: {reserved[clash[0]]} Choose one."
        )
        raise InvalidError("conflicting_options", detail)
    if options.weight_column is not None:
        name = table.require(options.weight_column, "weight_column")
        types.setdefault(name, "number")
        if name not in (features or ()):
            reserved[name] = "It is the `weight_column`."
    weights = {table.require(n, "feature_weights"): w for n, w in options.feature_weights.items()}
    reserved |= {name: "Its feature weight is 0." for name, weight in weights.items() if not weight}
    return _Wishes(features, types, reserved, {*(features or ()), *types, *weights})


def _typed(table: Table, wishes: _Wishes, interpret: bool) -> dict[str, Column]:
    def typed(name: str) -> Column:
        if name in wishes.types:
            return as_type(table, name, wishes.types[name])
        return infer(table, name, interpret, name in wishes.wanted)

    table.compact()
    names = list(table.columns)
    columns = dict(zip(names, run_each(typed, names, 16 * table.n_rows * len(names)), strict=True))
    marks = {column.reading.convention for column in columns.values()} & {".", ","}
    if table.detected.get("format") == "csv" or marks:
        table.detected["decimal"] = table.options.decimal or ("," if "," in marks else ".")
    return columns


def _reason(table: Table, column: Column, wishes: _Wishes, automatic: bool) -> str | None:
    name = column.name
    if name in wishes.reserved:
        return wishes.reserved[name]
    if wishes.features is not None and name not in wishes.features:
        return _NOT_CHOSEN
    if column.type == "id":
        return column.why or "It is an identifier."
    if column.absent == table.n_rows:
        if len(column.reading.unread):
            detail = (
                f"No cell of {quoted(name)} is a {column.type}; row "
                f"{table.number(column.reading.unread[0])} holds"
            )
            first = cells.cell_at(table, name, column.reading.unread[0])
            raise InvalidError("invalid_value", f"{detail} {first}. Correct `column_types`.")
        return _EMPTY
    if column.constant and column.type not in _PLACES:
        return None if automatic and is_tick_box(column, table.n_rows) else _CONSTANT
    return None if name in wishes.wanted else _unsuitable(column, table.n_rows)


def _unsuitable(column: Column, rows: int) -> str | None:
    if column.type == "date":
        return f"It is a date. {_TO_USE}, as days before `as_of`."
    if column.type == "text":
        return f"It is free text. {_TO_USE}."
    if column.levels and len(column.levels.keys) > min(MOST_LEVELS, max(8, rows // 2)):
        return f"Its {len(column.levels.keys):,} levels are too many to form segments. {_TO_USE}."
    return None


def _use_what_there_is(table: Table, selection: Selection, wishes: _Wishes) -> None:
    """Cluster a table of documents by its text, and any other by whatever it has."""
    spare = [
        column
        for column in selection.columns.values()
        if column.name in selection.reasons
        and column.name not in wishes.reserved
        and not column.constant
    ]
    texts = {
        column.name: kinds.words_per_cell(cells.spread_sample(column.texts, 500))
        for column in spare
        if column.texts is not None
        and not len(column.values)
        and column.why != kinds.LISTS
        and column.name not in wishes.types
        and 2 * column.absent < table.n_rows
    }
    wordiest = max(texts, key=texts.__getitem__, default="")
    if wordiest and _is_the_subject(selection.columns[wordiest], texts[wordiest], selection.used):
        reason = f"The rows are clustered by their text. {_TO_USE}."
        if others := [c.name for c in selection.used if c.name not in wishes.wanted]:
            message = (
                f"The rows are clustered by the text in {quoted(wordiest)}, and not by "
                f"{listed(others)}. `features` chooses otherwise."
            )
            selection.notices.append(Notice(code="clustered_by_text", message=message))
        selection.reasons |= dict.fromkeys(others, reason)
        selection.columns[wordiest].type = "text"
        del selection.reasons[wordiest]
    for column in spare if not selection.used else ():
        if column.why == kinds.ROW_NUMBERS:
            selection.columns[column.name] = as_type(table, column.name, "number")
        if column.why == kinds.ROW_NUMBERS or column.type == "date":
            del selection.reasons[column.name]


def _is_the_subject(column: Column, words: float, others: list[Column]) -> bool:
    if not others or column.texts is None:
        return words >= 2
    measures = [other.type for other in others if other.type != "category"]
    return (
        words >= _DOCUMENT_WORDS
        and len(others) <= _MOST_BESIDE_A_DOCUMENT
        and len(measures) <= 1
        and "vector" not in measures
        and not kinds.are_addresses(column.name, cells.spread_sample(column.texts, 100))
    )


def _keep_only_a_place(selection: Selection, wishes: _Wishes) -> None:
    used = selection.used
    if [column.type for column in used] == ["number", "number"]:
        first, second = [
            selection.columns[n] for n in wishes.features or () if n not in selection.reasons
        ] or used
        first.type, second.type = "latitude", "longitude"
    others = [column.name for column in used if column.type not in _PLACES]
    if len(used) - len(others) != 2 or (others and wishes.features):
        detail = "The `haversine` metric takes one latitude and one longitude, and nothing else."
        remedy = "Name them in `features` and `column_types`, or use `euclidean`."
        raise InvalidError("invalid_metric", f"{detail} {remedy}")
    selection.reasons |= dict.fromkeys(others, "The `haversine` metric takes only coordinates.")


def _unpair_lone_coordinates(selection: Selection, wishes: _Wishes) -> None:
    places = [column for column in selection.used if column.type in _PLACES]
    if 2 * sum(column.type == "latitude" for column in places) == len(places):
        if places and all(column.constant for column in places):
            selection.reasons |= {column.name: _CONSTANT for column in places}
        return
    if stated := [column.name for column in places if column.name in wishes.types]:
        detail = f"{listed(stated)} needs its partner: give a longitude for each latitude."
        raise InvalidError("conflicting_options", detail)
    for column in places:
        column.type = "number"
        if column.constant:
            selection.reasons[column.name] = _CONSTANT


def _names_rows(column: Column) -> bool:
    """Whether it is an id that tells the rows apart, and not a postcode or a key to other rows."""
    if column.type != "id" or column.texts is None or column.absent or column.why in _NO_NAMES:
        return False
    sample = column.texts.head(10_000)
    return sample.n_unique() >= 0.9 * len(sample)
