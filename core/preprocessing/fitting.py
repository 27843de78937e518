"""Fitting a plan to a table."""

from typing import NamedTuple, cast

import numpy as np

from core.arrays import Floats, Form, Mask, or_none, weights_of
from core.budget import reserve
from core.distance import FORMS, Metric, is_spherical
from core.errors import InvalidError, Notice, quoted
from core.kernels.encoding import UNSEEN, Step
from core.kernels.forms import CITY
from core.kernels.pool import run_each
from core.preprocessing import automatic, deferred
from core.preprocessing.density import fit_dense_region
from core.preprocessing.groups import Group, groups_of
from core.preprocessing.lanes import Lane
from core.preprocessing.options import ColumnOptions, Steps
from core.preprocessing.plan import Encoded, Plan
from core.preprocessing.projection import principal_axes, whitening
from core.preprocessing.selection import Selection
from core.preprocessing.sources import CategorySource, DateSource, Findings, NumberSource
from core.preprocessing.statistics import mean_and_deviation
from core.preprocessing.text import USUAL_DIMENSIONS
from core.tables.cells import sample_rows
from core.tables.columns import SAMPLE_NUMBERS
from core.tables.table import Table

MOST_CELLS = 500_000_000
# The inputs, the points, and the narrowed copy that the kernels work on.
_BYTES_PER_NUMBER = 24


class Prepared(NamedTuple):
    plan: Plan
    encoded: Encoded
    notes: dict[str, list[str]]
    """What was done to each used column."""
    notices: list[Notice]


def prepare(
    table: Table,
    selection: Selection,
    options: ColumnOptions,
    metric: Metric,
    form: Form = "points",
) -> Prepared:
    findings = Findings()
    is_sparse = form == "sparse" and metric == "cosine" and _is_bare_text(selection, options.steps)
    sparse = {c.name: 1.0 for c in selection.used} | _emphasis(table, options) if is_sparse else {}
    # Before the texts are read, since work that must wait for more memory starts again.
    texts = sum(column.type == "text" for column in selection.used)
    width = (options.steps.text and options.steps.text.dimensions) or USUAL_DIMENSIONS
    reserve(_BYTES_PER_NUMBER * table.n_rows * texts * width)
    groups = groups_of(selection.used, options, findings.notices, sparse)
    steps = _steps(selection, options, metric, groups)
    plan = _Fitter(table, selection.weights, options, steps, groups).plan(metric)
    if table.n_rows * plan.width > MOST_CELLS:
        detail = (
            f"The table becomes {table.n_rows:,} rows of {plan.width:,} numbers, over the limit of"
        )
        raise InvalidError(
            "too_large", f"{detail} {MOST_CELLS:,} in all. Use fewer rows or columns."
        )
    reserve(_BYTES_PER_NUMBER * table.n_rows * len(plan.shares))
    inputs = [values for group in groups for values in group.inputs]
    is_plain = not (steps.pca or steps.outliers or metric == "mahalanobis")
    defers = (
        form == "deferred" and is_plain and table.n_rows * plan.width >= deferred.FEWEST_NUMBERS
    )
    encoded, unusual = plan.encode(inputs, table.n_rows, holds=not defers)
    if unusual:
        encoded = plan.without_gaps(table, encoded, inputs, findings)
    if steps.outliers and steps.outliers.method == "dbscan":
        region = fit_dense_region(encoded.points[encoded.kept], steps.outliers)
        plan = plan.model_copy(update={"dense_region": region})
    if steps.pca:
        points, kept, *_ = plan.finish(encoded._replace(points=encoded.points.copy()))
        projection, shares = principal_axes(
            points[kept], weights_of(selection.weights, kept), steps.pca
        )
        plan = plan.model_copy(update={"projection": projection})
        message = (
            f"PCA keeps {plan.width} of {points.shape[1]} dimensions, with {shares.sum():.1%} of "
            "the variance."
        )
        findings.notices.append(Notice(code="pca", message=message))
    if metric == "mahalanobis":
        points, kept, *_ = plan.model_copy(update={"projection": None}).finish(
            encoded._replace(points=encoded.points.copy())
        )
        plan = plan.model_copy(
            update={
                "projection": whitening(
                    points[kept], weights_of(selection.weights, kept), plan.width
                )
            }
        )
    plan = plan.model_copy(update={"unit_length": is_spherical(metric)})
    notes = {name: group.notes for group in groups for name in group.source.names}
    encoded = encoded._replace(sparse=plan.sparse_rows(table, {name: name for name in plan.names}))
    encoded = plan.finish(encoded)
    if defers:
        encoded = encoded._replace(points=cast(Floats, deferred.DeferredPoints(plan, inputs)))
    return Prepared(plan, encoded, notes, findings.notices)


def _is_bare_text(selection: Selection, steps: Steps) -> bool:
    """Whether nothing that was asked for needs the texts as points."""
    narrowed = steps.text and (steps.text.model or steps.text.dimensions)
    needs_points = narrowed or steps.pca or steps.outliers
    return not needs_points and all(column.type == "text" for column in selection.used)


def _emphasis(table: Table, options: ColumnOptions) -> dict[str, float]:
    return {table.require(n, "feature_weights"): w for n, w in options.feature_weights.items()}


def _steps(
    selection: Selection, options: ColumnOptions, metric: Metric, groups: list[Group]
) -> Steps:
    if metric == "precomputed":
        return Steps(impute="error", scale="none")
    if metric == "gower":
        return _gower_steps(options, groups)
    plain = all(isinstance(group.source, NumberSource) for group in groups)
    if options.automatic and (selection.one_scale or (plain and metric == "cosine")):
        return Steps(scale="none")
    if metric == "haversine" and (options.steps.pca or options.steps.outliers):
        detail = (
            "The `haversine` metric keeps places on the globe, so it takes no `pca` or `outliers`."
        )
        raise InvalidError("invalid_metric", f"{detail} Leave them out, or use `euclidean`.")
    return options.steps


def _gower_steps(options: ColumnOptions, groups: list[Group]) -> Steps:
    """Gower's mean of range-scaled gaps and mismatches is city blocks, once scaled."""
    if options.steps.pca or any(group.source.width > 1 for group in groups):
        detail = "The `gower` metric compares numbers, dates and categories, one column at a time."
        raise InvalidError(
            "invalid_metric", f"{detail} Leave out `pca`, texts and vectors, or use `manhattan`."
        )
    return (Steps() if options.automatic else options.steps).model_copy(update={"scale": "minmax"})


class _Fitter:
    def __init__(
        self,
        table: Table,
        weights: Floats,
        options: ColumnOptions,
        steps: Steps,
        groups: list[Group],
    ) -> None:
        self.table, self.weights, self.steps, self.groups = table, weights, steps, groups
        self.automatic = options.automatic
        self.emphasis = _emphasis(table, options)
        self.numbers = [g for g in groups if isinstance(g.source, NumberSource | DateSource)]
        self.rows: Mask | slice = slice(None)
        if steps.impute == "drop":
            self.rows = ~np.any([np.isnan(v) for group in groups for v in group.inputs], axis=0)
            self._require_rows(self.rows, "`preprocessing.impute` is `drop`", "Use `median`")
            self.weights = weights_of(weights, self.rows)

    def plan(self, metric: Metric) -> Plan:
        if metric == "gower":
            total = sum(map(self._weight, self.groups))
            self.emphasis = {g.column.name: self._weight(g) / total for g in self.groups}
        self.automatic &= metric != "gower"
        # Two rows of different levels differ in two dimensions, and should lie 1 apart.
        self.level_weight = 0.5 if FORMS[metric] == CITY else 0.5**0.5
        self.level_weight = self.level_weight if self.automatic or metric == "gower" else 1.0
        lanes = dict(zip((group.column.name for group in self.numbers), self._lanes(), strict=True))
        steps: list[Step] = []
        levels: list[int] = []
        shares: list[float] = []
        never_negative = []
        for group in self.groups:
            slots = group.source.slots if isinstance(group.source, CategorySource) else 0
            if lane := lanes.get(group.column.name):
                if lane.step.log_unit and np.fmin.reduce(group.inputs[0]) >= 0:
                    never_negative.append(len(steps))
                steps.append(lane.step)
            elif slots:
                shares += (found := self._shares(group, slots)).tolist()
                steps.append(self._category_step(group, found))
            else:
                steps += self._joint_steps(group, is_spherical(metric))
            levels += [slots] * group.source.width
            shares += [] if slots else [0.0] * group.source.width
        gaps = self.steps.impute if self.steps.impute in ("drop", "error") else "fill"
        return Plan.model_validate(
            {
                "sources": [group.source for group in self.groups],
                "steps": steps,
                "levels": levels,
                "shares": shares,
                "never_negative": never_negative,
                "gaps": gaps,
            }
        )

    def _weight(self, group: Group) -> float:
        return next((self.emphasis[n] for n in group.source.names if n in self.emphasis), 1.0)

    def _lanes(self) -> list[Lane]:
        work = 64 * self.table.n_rows * len(self.numbers)
        logged = self._named_logs()
        lanes = run_each(lambda group: self._filled_and_logged(group, logged), self.numbers, work)
        outside = np.zeros(len(lanes[0].values) if lanes else 0, np.bool_)
        outliers = self.steps.outliers
        if self.automatic and self.steps.scale != "none":
            self._clip_automatically(lanes)
        elif outliers and outliers.method != "dbscan":
            for group, lane in zip(self.numbers, lanes, strict=True):
                outside |= lane.bound(outliers)
                group.notes.append(outliers.action)
        if lanes and self.steps.outliers and self.steps.outliers.action == "exclude":
            self._require_rows(
                ~outside, "`preprocessing.outliers` excludes rows", "Raise its threshold"
            )
            for lane in lanes:
                lane.keep(~outside)
        pairs = list(zip(self.numbers, lanes, strict=True))
        run_each(
            lambda pair: pair[1].scale(self.steps.scale, self._weight(pair[0])), pairs, work / 8
        )
        for group in self.numbers if self.steps.scale != "none" else ():
            group.notes.append(self.steps.scale)
        return lanes

    def _clip_automatically(self, lanes: list[Lane]) -> None:
        """Long tails or categories mark a table of customers. Others keep their far groups."""
        has_categories = any(isinstance(group.source, CategorySource) for group in self.groups)
        always = has_categories or any(lane.step.log_unit for lane in lanes)
        for group, lane in zip(self.numbers, lanes, strict=True):
            ordered = group.column.sample
            if isinstance(group.source, DateSource) or group.column.absent or lane.step.log_unit:
                ordered = np.sort(lane.values[sample_rows(len(lane.values), SAMPLE_NUMBERS)])
            if bounds := automatic.clip_bounds(lane, ordered, always):
                lane.clip(*bounds)
                group.notes.append("clip")

    def _named_logs(self) -> set[str]:
        named = self.steps.log if isinstance(self.steps.log, list) else []
        names = {self.table.require(name, "preprocessing.log") for name in named}
        for group in self.groups:
            if group.column.name in names and not isinstance(
                group.source, NumberSource | DateSource
            ):
                detail = (
                    f"`preprocessing.log` names {quoted(group.column.name)}, which is a "
                    f"{group.column.type}."
                )
                raise InvalidError("invalid_option", f"{detail} List only columns of numbers.")
        return names

    def _filled_and_logged(self, group: Group, named: set[str]) -> Lane:
        values, by_mean = group.inputs[0][self.rows], self.steps.impute == "mean"
        is_whole = len(values) == self.table.n_rows and not len(self.weights)
        column = group.column if is_whole and group.source.kind == "number" else None
        lane = Lane.filled(values, self.weights, by_mean, column)
        unit = float(group.column.name in named)
        if self.steps.log == "auto":
            source = group.source
            sample = group.column.sample
            unit = automatic.log_unit(
                source.as_of - sample[::-1] if isinstance(source, DateSource) else sample
            )
        if unit:
            lane.log(unit)
            group.notes.append("log")
        return lane

    def _shares(self, group: Group, slots: int) -> Floats:
        codes = np.nan_to_num(group.inputs[0][self.rows], nan=slots).astype(np.intp)
        counts = np.bincount(codes, or_none(self.weights), slots + 1)[:slots]
        return np.asarray(counts / max(counts.sum(), 1e-300))

    def _category_step(self, group: Group, shares: Floats) -> Step:
        fill = UNSEEN if self.automatic else float(shares.argmax())
        return Step(fill, scale=self._weight(group) * self.level_weight)

    def _joint_steps(self, group: Group, spherical: bool) -> list[Step]:
        """A place, vector or text is scaled as a whole, which keeps its own geometry."""
        means, deviations = np.array(
            [mean_and_deviation(v[self.rows], self.weights) for v in group.inputs]
        ).T
        spread = float(np.sqrt(np.square(deviations).sum()))
        if len(self.groups) == 1 or self.steps.scale == "none" or not spread:
            scale = 1.0 if spherical else self._weight(group)
            return [Step(mean, scale=scale) for mean in means]
        # A place counts as two columns, and a text or vector as much as all the others.
        counts_as = 2 if group.column.type == "latitude" else len(self.groups) - 1
        scale = self._weight(group) * counts_as**0.5 / spread
        return [Step(mean, shift=mean, scale=scale) for mean in means]

    def _require_rows(self, rows: Mask, cause: str, remedy: str) -> None:
        if (left := np.count_nonzero(self.weights[rows] if len(self.weights) else rows)) < 2:
            raise InvalidError(
                "too_few_rows", f"{cause}, which leaves {left} of the rows. {remedy}."
            )
