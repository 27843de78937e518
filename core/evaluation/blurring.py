"""The rows without the gaps that only the way of recording them makes.

Whole numbers and days leave a gap between each two values, and a category one between each two
levels, whether or not the rows form groups.
"""

from collections.abc import Iterator

import numpy as np

from core.arrays import Array, Floats
from core.kernels.encoding import Step, signed_log
from core.preprocessing.plan import Plan
from core.space import Space
from core.tables.columns import Column

_MOST_VALUES = 250
# Among more dimensions no single level sets rows apart.
_MOST_DIMENSIONS = 400
_RIDGE, _RESTATED = 1e-6, 0.01
_SCATTER = 0.7


def blurred(space: Space, rows: Array, points: Floats, seed: int) -> Floats:
    """`points` are those of the table's `rows`, and come back themselves if nothing is coarse."""
    plan, random = space.prepared.plan, np.random.default_rng([seed, len(rows)])
    if plan.unit_length or space.metric == "precomputed":
        return points
    starts = np.cumsum([0, *np.maximum(plan.levels, 1)])
    shifts: dict[int, Floats] = {}
    one_hot: dict[int, Floats] = {}
    for source, slots, lane, at in zip(plan.owners, plan.levels, plan.steps, starts, strict=False):
        column, step = space.selection.columns[source.names[0]], Step(*lane)
        if slots and column.levels:
            levels = step.scale * np.vstack([np.eye(slots), plan.shares[at : at + slots]])
            one_hot[at] = levels[np.minimum(column.levels.codes[rows], slots - 1)]
        elif column.type in ("number", "date") and (unit := _unit_of(column)):
            values = column.values[rows]
            values = source.as_of - values if source.kind == "date" else values
            shifts[at] = _within_a_unit(values, unit, step, random)[:, None]
    if one_hot and len(plan.shares) <= min(_MOST_DIMENSIONS, len(rows) / 2):
        numbers = _moved(points, {at: -levels for at, levels in one_hot.items()}, plan)
        foretold = _as_the_rest_foretells(list(one_hot.values()), numbers, random)
        shifts |= {at: new - old for (at, old), new in zip(one_hot.items(), foretold, strict=True)}
    return _moved(points, shifts, plan) if shifts else points


def _moved(points: Floats, shifts: dict[int, Floats], plan: Plan) -> Floats:
    """Each shift is listed by its first dimension, before any projection."""
    total = np.zeros((len(points), len(plan.shares)))
    for at, shift in shifts.items():
        total[:, at : at + shift.shape[1]] = shift
    return points + (total @ plan.projection.axes if plan.projection else total)


def _unit_of(column: Column) -> float:
    """The step between the values of a count or rating, or 0 if values seldom repeat."""
    steps = np.diff(column.sample)
    steps = steps[steps > 0]
    return float(steps.min()) if 0 < len(steps) < min(_MOST_VALUES, len(column.sample) / 2) else 0.0


def _within_a_unit(values: Floats, unit: float, step: Step, random: np.random.Generator) -> Floats:
    """How far each point moves if its value is any of those that round to it."""
    exact = np.nan_to_num(values, nan=step.fill)
    moved = exact + unit * random.uniform(-0.5, 0.5, len(exact))
    if step.log_unit:
        exact, moved = signed_log(exact, step.log_unit), signed_log(moved, step.log_unit)
    return np.asarray(step.scale * (moved - exact))


def _as_the_rest_foretells(
    categories: list[Floats], numbers: Floats, random: np.random.Generator
) -> list[Floats]:
    """Each category by least squares on the other columns, with noise for what those leave open.

    One that goes with nothing becomes a small cloud. One that only restates others, as a dummy
    column or a city's region does, is left out, unless there is nothing else.
    """
    numbers = numbers[:, numbers.std(axis=0) > _RIDGE * max(map(np.max, categories))]
    columns = np.hstack([*categories, numbers])
    columns -= columns.mean(axis=0)
    covariance = columns.T @ columns / len(columns)
    *blocks, measured = np.split(
        np.arange(len(covariance)), np.cumsum([levels.shape[1] for levels in categories])
    )
    telling = {
        place: own
        for place, (own, (_, left)) in enumerate(
            zip(blocks, _regressions(covariance, blocks, measured[:0]), strict=True)
        )
        if left.sum() > _RESTATED * covariance[own, own].sum()
    }
    foretold = [np.zeros_like(levels) for levels in categories]
    if not telling:
        return foretold if len(measured) else categories
    fits = _regressions(covariance, list(telling.values()), measured)
    freedom = len(measured) + sum(len(own) - 1 for own in telling.values())
    for (place, own), (slopes, left) in zip(telling.items(), fits, strict=True):
        by_chance = left.sum() * (freedom - len(own) + 1) / (len(columns) - freedom)
        explained = max(covariance[own, own].sum() - left.sum(), by_chance, 1e-300)
        noise = random.standard_normal((len(columns), len(own))) * np.sqrt(left / len(telling))
        foretold[place] = (1 - by_chance / explained) * (columns @ slopes) + _SCATTER * noise
    return foretold


def _regressions(
    covariance: Floats, blocks: list[Array], others: Array
) -> Iterator[tuple[Floats, Floats]]:
    """For each block of columns, its slopes on all the rest and the variances that they leave."""
    used = np.concatenate([*blocks, others])
    ridge = _RIDGE * np.where(covariance[used, used] > 0, covariance[used, used], 1.0)
    precision = np.zeros_like(covariance)
    precision[np.ix_(used, used)] = np.linalg.inv(covariance[np.ix_(used, used)] + np.diag(ridge))
    for own in blocks:
        to_residuals = precision[:, own] @ np.linalg.inv(precision[np.ix_(own, own)])
        left = np.maximum((to_residuals * (covariance @ to_residuals)).sum(axis=0), 0.0)
        to_residuals[own] = 0.0
        yield -to_residuals, left
