"""A model as one SELECT, in the SQL that PostgreSQL and SQLite have in common."""

from math import isfinite

import numpy as np

from core.arrays import NOISE, Floats
from core.assigners.centres import NearestCentre, SplitTree
from core.export import sql_levels, sql_numbers
from core.export import sql_syntax as sql
from core.export.recipe import Category, Recipe
from core.export.sql_syntax import Layer
from core.kernels.encoding import LARGEST, Step

# PostgreSQL takes a product that underflows for an error.
_NEGLIGIBLE = 1e-100


def to_sql(recipe: Recipe, table: str, column: str) -> str:
    """Every column of `table`, then the cluster's id as `column`, and its name."""
    source, ids = (
        ".".join(map(sql.identifier, table.split("."))),
        recipe.model.labeller.ids.tolist(),
    )
    tables, layers = sql_levels.tables(recipe, source), _layers(recipe)
    points = [name for name in layers[-1] if name != "apart"]
    if isinstance(recipe.assigner, SplitTree):
        layers.append({"apart": "apart"} | _turns(recipe.assigner, points))
        label, rest = _leaf(recipe.assigner, ids), ""
    else:
        tables.append(_centres(recipe.assigner, ids))
        score = _score(recipe.assigner, points)
        label, rest = "c.id", f"\nCROSS JOIN covey_centres AS c\nORDER BY {score}, c.place LIMIT 1"
    first, reading = sql_numbers.reading(recipe)
    steps = sql.in_turn(first, [*reading, *map(sql.selected, layers)])
    chosen = f"{steps}\nSELECT CASE WHEN apart THEN {NOISE} ELSE {label} END FROM p{rest}"
    names = "".join(
        f"\n  WHEN {id_} THEN {'NULL' if name is None else sql.text(name)}"
        for id_, name in recipe.model.names.items()
    )
    shared = "WITH RECURSIVE\n" + ",\n".join(tables) + "\n" if tables else ""
    own, named = sql.identifier(column), sql.identifier(f"{column}_name")
    return (
        f"{shared}SELECT s.*, CASE s.{own}{names}\nEND AS {named}\n"
        f"FROM (SELECT t.*, (\n{chosen}\n) AS {own}\nFROM {source} AS t {sql.FENCE}) AS s\n"
    )


def _flushed(values: Floats) -> Floats:
    return np.where(np.abs(values) < _NEGLIGIBLE, 0.0, values)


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
            read[name] = sql_levels.slot(at, column)
            filled[name] = f"COALESCE({name}, {column.fill})"
            points += _one_hot(name, column)
            continue
        read[name], step = sql_numbers.without_markers(name, column), column.step
        faults.append(f"abs({name}) > {LARGEST!r}")
        filled[name] = _filled_and_logged(name, step)
        fences += [f"{name} < {sql.number(step.keep_above)}"] * isfinite(step.keep_above)
        fences += [f"{name} > {sql.number(step.keep_below)}"] * isfinite(step.keep_below)
        points.append(_scaled(name, step))
    layers = [
        read,
        filled | {"apart": sql.chain("OR", faults)},
        _points(points, sql.chain("OR", fences)),
    ]
    return layers + _whole_rows(recipe, [f"x{at}" for at in range(len(points))])


def _points(values: list[str], apart: str = "apart") -> Layer:
    return {f"x{at}": value for at, value in enumerate(values)} | {"apart": apart}


def _filled_and_logged(name: str, step: Step) -> str:
    fill, unit = step.fill, step.log_unit
    value = f"sign({name}) * ln(1 + abs({name}) / {sql.number(unit)})" if unit else name
    fill = np.copysign(np.log1p(abs(fill) / unit), fill) if unit else fill
    return f"CASE WHEN abs({name}) <= {LARGEST!r} THEN {value} ELSE {sql.number(fill)} END"


def _scaled(name: str, step: Step) -> str:
    limits = "".join(
        f" WHEN {name} {sign} {sql.number(bound)} THEN {sql.number(bound)}"
        for sign, bound in (("<", step.low), (">", step.high))
        if isfinite(bound)
    )
    clipped = f"CASE{limits} ELSE {name} END" if limits else name
    return f"({clipped} - {sql.number(step.shift)}) * {sql.number(step.scale)}"


def _one_hot(name: str, column: Category) -> list[str]:
    return [
        sql.real(
            f"CASE {name} WHEN {slot} THEN {sql.number(values[slot])}"
            f" WHEN {column.unseen} THEN {sql.number(values[-1])} ELSE 0 END"
        )
        for slot, values in enumerate(column.values.T)
    ]


def _whole_rows(recipe: Recipe, names: list[str]) -> list[Layer]:
    plan, layers = recipe.model.plan, []
    if plan.projection:
        origin, axes = plan.projection.origin, _flushed(plan.projection.axes)
        offsets = [f"({name} - {sql.number(at)})" for name, at in zip(names, origin, strict=True)]
        sums = [
            sql.chain("+", [f"{x} * {sql.number(w)}" for x, w in zip(offsets, axis, strict=True)])
            for axis in axes.T
        ]
        layers.append(_points(sums))
        names = names[: len(sums)]
    if plan.unit_length:
        length = f"sqrt{sql.chain('+', [f'{name} * {name}' for name in names])}"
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
    rows = sql.values(
        [str(place), str(id_), *(sql.real(sql.number(value)) for value in row)]
        for place, (id_, row) in enumerate(zip(ids, np.hstack(list(blocks.values())), strict=True))
    )
    return f"covey_centres (place, id, {', '.join(names)}) AS MATERIALIZED ({rows})"


def _score(assigner: NearestCentre, points: list[str]) -> str:
    gaps = [f"({name} - c.c{at})" for at, name in enumerate(points)]
    terms = [f"abs{gap}" if assigner.manhattan else f"{gap} * {gap}" for gap in gaps]
    if assigner.emphasis is not None:
        terms = [f"{term} * c.w{at}" for at, term in enumerate(terms)]
    return sql.chain("+", terms) + ("" if assigner.offsets is None else " + c.extra0")


def _turns(tree: SplitTree, points: list[str]) -> Layer:
    """At each split, whether the second child is the nearer."""

    def squares(node: int) -> str:
        pairs = zip(points, _flushed(tree.centres[node]), strict=True)
        gaps = (f"({name} - {sql.number(value)})" for name, value in pairs)
        return sql.chain("+", [f"{gap} * {gap}" for gap in gaps])

    firsts = enumerate(tree.children.tolist())
    return {f"t{node}": f"{squares(at + 1)} < {squares(at)}" for node, at in firsts if at > 0}


def _leaf(tree: SplitTree, ids: list[int]) -> str:
    """Second children come first, so a leaf is named by just the turns toward them on its way."""
    cases, ways = "", [(0, ["1 = 1"])]
    while ways:
        node, turns = ways.pop()
        if (first := int(tree.children[node])) < 0:
            cases += f"\n  WHEN {sql.chain('AND', turns)} THEN {ids[tree.leaf_labels[node]]}"
        else:
            ways += [(first, turns), (first + 1, [*turns, f"t{node}"])]
    return f"CASE{cases}\nEND"
