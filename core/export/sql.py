"""A model as one SELECT, in the SQL that PostgreSQL and SQLite have in common."""

from collections.abc import Iterable, Sequence
from math import isfinite

import numpy as np
from sqlglot import exp

from core.arrays import NOISE, Floats
from core.assigners.centres import NearestCentre, SplitTree
from core.export import spellings
from core.export.recipe import Category, Number, Recipe
from core.kernels.encoding import LARGEST, Step

# It keeps a planner from copying a subquery's expressions to each place that uses them.
_FENCE = "LIMIT 9223372036854775807 OFFSET 0"
# SQLite bounds the depth of an expression.
_LONGEST_CHAIN = 100
# PostgreSQL takes a product that underflows for an error.
_NEGLIGIBLE = 1e-100

Layer = dict[str, str]
"""Expressions by name, over those of the layer before."""


def to_sql(recipe: Recipe, table: str, column: str) -> str:
    """Every column of `table`, then the cluster's id as `column`, and its name."""
    source, ids = ".".join(map(_name, table.split("."))), recipe.model.labeller.ids.tolist()
    tables, layers = _level_tables(recipe, source), _layers(recipe)
    points = [name for name in layers[-1] if name != "apart"]
    if isinstance(recipe.assigner, SplitTree):
        layers.append({"apart": "apart"} | _turns(recipe.assigner, points))
        label, rest = _leaf(recipe.assigner, ids), ""
    else:
        tables.append(_centres(recipe.assigner, ids))
        score = _score(recipe.assigner, points)
        label, rest = "c.id", f"\nCROSS JOIN covey_centres AS c\nORDER BY {score}, c.place LIMIT 1"
    chosen = f"SELECT CASE WHEN apart THEN {NOISE} ELSE {label} END FROM {_nested(layers)}{rest}"
    names = "".join(
        f"\n  WHEN {id_} THEN {'NULL' if name is None else _text(name)}"
        for id_, name in recipe.model.names.items()
    )
    return (
        ("WITH RECURSIVE\n" + ",\n".join(tables) + "\n" if tables else "")
        + f"SELECT s.*, CASE s.{_name(column)}{names}\nEND AS {_name(column + '_name')}\n"
        f"FROM (SELECT t.*, (\n{chosen}\n) AS {_name(column)}\nFROM {source} AS t {_FENCE}) AS s\n"
    )


def _name(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def _text(text: str) -> str:
    """No backslash comes before a quote, in case a server is set to take it for an escape."""
    parts = [exp.Literal.string(part).sql() for part in text.replace("\0", "").split("\\")]
    if len(parts) == 1:
        return parts[0]
    return _chain("||", [one for part in parts for one in (part, "substr('\\ ', 1, 1)")][:-1])


def _number(value: float) -> str:
    return f"({float(value)!r})" if np.signbit(value) else repr(float(value))


def _real(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _chain(operator: str, terms: Sequence[str]) -> str:
    if len(terms) <= _LONGEST_CHAIN:
        return f"({f' {operator} '.join(terms)})"
    starts = range(0, len(terms), _LONGEST_CHAIN)
    return _chain(operator, [_chain(operator, terms[at : at + _LONGEST_CHAIN]) for at in starts])


def _values(rows: Iterable[Iterable[str]]) -> str:
    return "VALUES\n" + ",\n".join(f"  ({', '.join(row)})" for row in rows)


def _flushed(values: Floats) -> Floats:
    return np.where(np.abs(values) < _NEGLIGIBLE, 0.0, values)


def _nested(layers: list[Layer]) -> str:
    query = ""
    for layer in layers:
        selected = ",\n".join(f"  {value} AS {name}" for name, value in layer.items())
        query = f"(SELECT\n{selected}\n{query and 'FROM '}{query} {_FENCE}) AS p"
    return query


def _as_text(column: Number | Category) -> str:
    return f"CAST(t.{_name(column.name)} AS TEXT)"


def _level_tables(recipe: Recipe, source: str) -> list[str]:
    """The slot of each distinct cell, found by folding it one character at a time."""
    columns = {at: c for at, c in enumerate(recipe.columns) if isinstance(c, Category)}
    if not columns:
        return []
    forms = {at: spellings.forms(column.slots) for at, column in columns.items()}
    folds = spellings.folds(form for own in forms.values() for form in own)
    pairs = _values((_text(letters), _text(image)) for image, letters in folds.items())
    tables = [f"covey_folds (letters, image) AS MATERIALIZED ({pairs})"]
    for at, column in columns.items():
        slots = {"": column.unseen} | forms[at]
        known = _values((_text(form), str(slot)) for form, slot in slots.items())
        tables += [
            f"covey_keys_{at} (form, slot) AS MATERIALIZED ({known})",
            _folding(at, column, source),
            _slots(at, column),
        ]
    return tables


def _folding(at: int, column: Category, source: str) -> str:
    return f"""covey_folding_{at} (cell, rest, form) AS (
  SELECT cell, cell, substr(cell, 1, 0)
  FROM (SELECT DISTINCT {_as_text(column)} AS cell FROM {source} AS t) AS cells
  UNION ALL
  SELECT cell, substr(rest, 2), form || COALESCE(
    (SELECT image FROM covey_folds WHERE replace(letters, substr(rest, 1, 1), '') <> letters),
    substr(rest, 1, 1))
  FROM covey_folding_{at} WHERE length(rest) > 0)"""


def _slots(at: int, column: Category) -> str:
    """A missing cell has no row. A whole number loses the zeros after its point."""
    # SQLite's lower() knows only ASCII.
    cased = {case(b) for b in column.blanks if not b.isascii() for case in (str.upper, str.title)}
    blanks = ", ".join(f"lower({_text(blank)})" for blank in sorted({*column.blanks, *cased}))
    return f"""covey_slots_{at} (cell, slot) AS MATERIALIZED (
  SELECT cell, COALESCE(k.slot, {column.unseen}) FROM covey_folding_{at} AS f
  LEFT JOIN covey_keys_{at} AS k ON k.form = CASE
    WHEN substr(f.form, 1, 1) <> '.' AND ltrim(rtrim(f.form, '0'), '-0123456789') = '.'
    THEN rtrim(f.form, '0') ELSE f.form END
  WHERE length(rest) = 0 AND lower(trim(cell, {_text(spellings.spaces())})) NOT IN ({blanks}))"""


def _layers(recipe: Recipe) -> list[Layer]:
    """From cells to values, to filled and logged values, to the clustered space."""
    read: Layer = {}
    filled: Layer = {}
    points: list[str] = []
    faults, fences = ["1 = 0"], ["apart"]
    for at, column in enumerate(recipe.columns):
        name = f"v{at}"
        faults += [] if recipe.fills_gaps else [f"{name} IS NULL"]
        if isinstance(column, Category):
            read[name] = f"(SELECT slot FROM covey_slots_{at} WHERE cell = {_as_text(column)})"
            filled[name] = f"COALESCE({name}, {column.fill})"
            points += _one_hot(name, column)
            continue
        read[name], step = _read_number(column), column.step
        faults.append(f"abs({name}) > {LARGEST!r}")
        filled[name] = _filled_and_logged(name, step)
        fences += [f"{name} < {_number(step.keep_above)}"] * isfinite(step.keep_above)
        fences += [f"{name} > {_number(step.keep_below)}"] * isfinite(step.keep_below)
        points.append(_scaled(name, step))
    layers = [read, filled | {"apart": _chain("OR", faults)}, _points(points, _chain("OR", fences))]
    return layers + _whole_rows(recipe, [f"x{at}" for at in range(len(points))])


def _points(values: list[str], apart: str = "apart") -> Layer:
    return {f"x{at}": value for at, value in enumerate(values)} | {"apart": apart}


def _read_number(column: Number) -> str:
    """SQLite casts any text to a number, so text that is none becomes one that is too large."""
    text, value = f"lower(trim({_as_text(column)}))", _real(f"t.{_name(column.name)}")
    markers = ", ".join(map(_number, column.markers))
    return (
        f"CASE WHEN {text} IN ({', '.join(map(_text, column.blanks))}) THEN NULL"
        f" WHEN ltrim({text}, '0123456789.e+-') <> '' THEN {_real(repr(10 * LARGEST))}"
        + (f" WHEN {value} IN ({markers}) THEN NULL" if markers else "")
        + f" ELSE {value} END"
    )


def _filled_and_logged(name: str, step: Step) -> str:
    fill, unit = step.fill, step.log_unit
    value = f"sign({name}) * ln(1 + abs({name}) / {_number(unit)})" if unit else name
    fill = np.copysign(np.log1p(abs(fill) / unit), fill) if unit else fill
    return f"CASE WHEN abs({name}) <= {LARGEST!r} THEN {value} ELSE {_number(fill)} END"


def _scaled(name: str, step: Step) -> str:
    limits = "".join(
        f" WHEN {name} {sign} {_number(bound)} THEN {_number(bound)}"
        for sign, bound in (("<", step.low), (">", step.high))
        if isfinite(bound)
    )
    clipped = f"CASE{limits} ELSE {name} END" if limits else name
    return f"({clipped} - {_number(step.shift)}) * {_number(step.scale)}"


def _one_hot(name: str, column: Category) -> list[str]:
    return [
        _real(
            f"CASE {name} WHEN {slot} THEN {_number(values[slot])}"
            f" WHEN {column.unseen} THEN {_number(values[-1])} ELSE 0 END"
        )
        for slot, values in enumerate(column.values.T)
    ]


def _whole_rows(recipe: Recipe, names: list[str]) -> list[Layer]:
    plan, layers = recipe.model.plan, []
    if plan.projection:
        origin, axes = plan.projection.origin, _flushed(plan.projection.axes)
        offsets = [f"({name} - {_number(at)})" for name, at in zip(names, origin, strict=True)]
        sums = [
            _chain("+", [f"{x} * {_number(w)}" for x, w in zip(offsets, axis, strict=True)])
            for axis in axes.T
        ]
        layers.append(_points(sums))
        names = names[: len(sums)]
    if plan.unit_length:
        length = f"sqrt{_chain('+', [f'{name} * {name}' for name in names])}"
        layers.append(_points(names) | {"size": f"COALESCE(NULLIF({length}, 0), 1)"})
        layers.append(_points([f"{name} / size" for name in names]))
    return layers


def _centres(assigner: NearestCentre, ids: list[int]) -> str:
    parts = {"c": assigner.centres, "w": assigner.emphasis, "extra": assigner.offsets}
    blocks = {
        letter: _flushed(part).reshape(assigner.k, -1)
        for letter, part in parts.items()
        if part is not None
    }
    names = [f"{letter}{at}" for letter, block in blocks.items() for at in range(block.shape[1])]
    rows = _values(
        [str(place), str(id_), *(_real(_number(value)) for value in row)]
        for place, (id_, row) in enumerate(zip(ids, np.hstack(list(blocks.values())), strict=True))
    )
    return f"covey_centres (place, id, {', '.join(names)}) AS MATERIALIZED ({rows})"


def _score(assigner: NearestCentre, points: list[str]) -> str:
    gaps = [f"({name} - c.c{at})" for at, name in enumerate(points)]
    terms = [f"abs{gap}" if assigner.manhattan else f"{gap} * {gap}" for gap in gaps]
    if assigner.emphasis is not None:
        terms = [f"{term} * c.w{at}" for at, term in enumerate(terms)]
    return _chain("+", terms) + ("" if assigner.offsets is None else " + c.extra0")


def _turns(tree: SplitTree, points: list[str]) -> Layer:
    """At each split, whether the second child is the nearer."""

    def squares(node: int) -> str:
        pairs = zip(points, _flushed(tree.centres[node]), strict=True)
        gaps = (f"({name} - {_number(value)})" for name, value in pairs)
        return _chain("+", [f"{gap} * {gap}" for gap in gaps])

    firsts = enumerate(tree.children.tolist())
    return {f"t{node}": f"{squares(at + 1)} < {squares(at)}" for node, at in firsts if at > 0}


def _leaf(tree: SplitTree, ids: list[int]) -> str:
    """Second children come first, so a leaf is named by just the turns toward them on its way."""
    cases, ways = "", [(0, ["1 = 1"])]
    while ways:
        node, turns = ways.pop()
        if (first := int(tree.children[node])) < 0:
            cases += f"\n  WHEN {_chain('AND', turns)} THEN {ids[tree.leaf_labels[node]]}"
        else:
            ways += [(first, turns), (first + 1, [*turns, f"t{node}"])]
    return f"CASE{cases}\nEND"
