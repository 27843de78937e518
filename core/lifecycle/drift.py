"""New rows against a model's baseline. A change counts when it is both real and large enough."""

from typing import Any

import numpy as np
from pydantic import Field

from core.arrays import NOISE
from core.errors import Notice, counted, quoted
from core.kernels.pool import run_each
from core.lifecycle.baseline import ColumnBaseline, Shares
from core.lifecycle.batches import Batch, known_levels
from core.lifecycle.significance import Event, each_share, judge, ranges, stability_index
from core.model import Assignment, Model
from core.plain import Options, Plain
from core.progress import stage
from core.tables.columns import Column
from core.tables.dates import as_iso
from core.tables.kinds import ColumnType
from core.tables.table import Table

_FEW_ROWS = 100
_MOST_REASONS = 10
_SORT_WORK = 16


class DriftOptions(Options):
    alpha: float = Field(
        0.01, gt=0, le=0.5, description="The chance of a false alarm, over all the checks together."
    )
    min_effect: float = Field(
        0.1,
        ge=0,
        le=3,
        description="The least change that counts, as Cohen's h: 0.1 is 50% to 55%.",
    )


class Check(Plain):
    drifted: bool
    p_value: float = Field(description="Corrected for the number of all checks.")
    effect: float = Field(description="Cohen's h of the share in `evidence`.")
    evidence: str


class ClusterShare(Plain):
    id: int
    name: str
    fitted: float
    observed: float


class SharesCheck(Check):
    clusters: list[ClusterShare] = Field(description="Shares of the rows that are in any cluster.")


class LevelCheck(Check):
    fitted: float | None
    observed: float | None


class ColumnCheck(Check):
    name: str
    type: ColumnType
    psi: float | None = Field(description="The population stability index. It decides nothing.")


class Drift(Plain):
    n_rows: int
    drifted: bool
    reasons: list[str] = Field(description="The strongest evidence.")
    drifted_columns: list[str] = Field(description="The columns to blame, the most changed first.")
    shares: SharesCheck
    distances: LevelCheck = Field(description="With the mean distance to a row's own cluster.")
    outliers: LevelCheck = Field(description="With the share of outliers.")
    columns: list[ColumnCheck]
    warnings: list[Notice]


def drift(model: Model, table: Table, options: DriftOptions) -> Drift:
    with stage("reading", 0, 0.6):
        batch = Batch.of(model, table)
        assignment = model.assign(batch.encoded, batch.findings)
    with stage("comparing", 0.6, 1):
        checker, columns = _Checker(model, options), {c.name: c for c in batch.columns}
        rows = batch.table.n_rows
        by_column = run_each(
            lambda own: checker.column(own, columns[own.name], rows),
            model.baseline.columns,
            _SORT_WORK * rows * len(columns),
        )
        overall: dict[str, Any] = {
            "shares": checker.shares(assignment),
            "distances": checker.distances(assignment),
            "outliers": checker.outliers(assignment),
        }
    blamed = sorted((check for check in by_column if check.drifted), key=lambda c: -c.effect)
    reasons = [check.evidence for check in (*overall.values(), *blamed) if check.drifted]
    return Drift(
        n_rows=rows,
        drifted=bool(reasons),
        reasons=reasons[:_MOST_REASONS],
        drifted_columns=[check.name for check in blamed],
        columns=by_column,
        warnings=batch.findings.notices + _too_few(rows),
        **overall,
    )


def _too_few(rows: int) -> list[Notice]:
    message = f"With {counted(rows, 'row')}, only a very large change can show. Send more."
    return [Notice(code="few_rows", message=message)] * (rows < _FEW_ROWS)


class _Checker:
    def __init__(self, model: Model, options: DriftOptions) -> None:
        self.model, self.options, self.fitted = model, options, model.baseline.placement
        self.checks, self.known = len(model.baseline.columns) + 3, known_levels(model)

    def _check(self, events: list[Event], subject: str, otherwise: str = "") -> dict[str, Any]:
        if not events:
            return {"drifted": False, "p_value": 1, "effect": 0, "evidence": otherwise}
        alpha, least = self.options.alpha / self.checks, self.options.min_effect
        drifted, p_value, effect, event = judge(events, alpha, least)
        usual = f"at most {event.fitted:.1%} was expected" if event.only_more else ""
        return {
            "drifted": drifted,
            "p_value": min(1, p_value * self.checks),
            "effect": effect,
            "evidence": f"{subject} {event.text} in {event.observed:.1%} of the rows; "
            f"{usual or f'at fit, {event.fitted:.1%}'}.",
        }

    def shares(self, assignment: Assignment) -> SharesCheck:
        clusters, labels = self.model.summary.clusters, assignment.labels
        ids = [cluster.id for cluster in clusters]
        counts = np.bincount(labels - NOISE, minlength=max(ids, default=0) + 2)[1:][ids]
        names = [f"{cluster.id} ({quoted(cluster.name)})" for cluster in clusters]
        events = each_share(names, self.fitted.clusters, Shares.of(counts))
        return SharesCheck(
            clusters=[
                ClusterShare(id=c.id, name=c.name, fitted=event.fitted, observed=event.observed)
                for c, event in zip(clusters, events, strict=True)
            ],
            **self._check(events, "The cluster is", "The model has no clusters."),
        )

    def distances(self, assignment: Assignment) -> LevelCheck:
        distances, events = assignment.distances[assignment.labels > NOISE], []
        if usual := self.fitted.distances:
            marks = [f"{edge:.3g}" for edge in usual.edges]
            above = ranges(usual, usual.like(np.sort(distances)), marks)[: len(marks)]
            events = [event._replace(only_more=True) for event in above]
        untested = "The fitted rows give no distances to compare with; see `outliers`."
        return LevelCheck(
            fitted=self.fitted.mean_distance,
            observed=distances.mean() if len(distances) else None,
            **self._check(events, "The distance is", untested),
        )

    def outliers(self, assignment: Assignment) -> LevelCheck:
        observed = Shares.of([int(assignment.outlier.sum())], len(assignment.outlier))
        (event,) = each_share(["an outlier"], self.fitted.outliers, observed)
        return LevelCheck(
            fitted=self.fitted.outlier_rate,
            observed=event.observed,
            **self._check([event._replace(only_more=True)], "The model finds"),
        )

    def column(self, fitted: ColumnBaseline, column: Column, rows: int) -> ColumnCheck:
        observed = fitted.like(column, rows, self.known.get(column.name, []))
        events, indices = each_share(["missing"], fitted.missing, observed.missing), []
        if fitted.levels and observed.levels:
            texts = [*map(quoted, fitted.labels), "a level that the fit did not see"]
            *seen, unseen = each_share(texts, fitted.levels, observed.levels)
            events += [*seen, unseen._replace(only_more=True)]
            indices.append(stability_index(fitted.levels, observed.levels))
        for old, new in zip(fitted.histograms, observed.histograms, strict=False):
            events += ranges(old, new, [_mark(edge, column.type) for edge in old.edges])
            indices.append(stability_index(old.bins, new.bins))
        return ColumnCheck(
            name=column.name,
            type=column.type,
            psi=max((index for index in indices if index is not None), default=None),
            **self._check(events, f"{quoted(column.name)} is"),
        )


def _mark(edge: float, kind: ColumnType) -> str:
    if kind == "date":
        return as_iso(np.clip(edge, -719_162, 2_932_896))[:10]  # The years 1 to 9999.
    number = f"{edge:,.0f}" if 1000 <= abs(edge) < 1e15 else f"{edge:.4g}"
    return number + {"text": " characters", "vector": " along one direction"}.get(kind, "")
