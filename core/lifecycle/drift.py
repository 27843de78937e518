"""New rows against a model's baseline. A change counts when it is both real and large enough."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from core.arrays import NOISE
from core.errors import Notice, counted, quoted
from core.kernels.pool import run_each
from core.lifecycle.baseline import ColumnBaseline, Shares
from core.lifecycle.batches import Batch, known_levels
from core.lifecycle.significance import (
    Events,
    Verdict,
    above,
    between,
    each_share,
    judge,
    stability_index,
)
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
        asker, columns = _Asker(model), {c.name: c for c in batch.columns}
        rows = batch.table.n_rows
        questions = [ask(assignment) for ask in (asker.shares, asker.distances, asker.outliers)]
        questions += run_each(
            lambda own: asker.column(own, columns[own.name], rows),
            model.baseline.columns,
            _SORT_WORK * rows * len(columns),
        )
        events, count = [question.events for question in questions], len(questions)
        verdicts = judge(events, options.alpha / count, options.min_effect)
        shares, distances, outliers, *by_column = (
            question.answered(verdict, count)
            for question, verdict in zip(questions, verdicts, strict=True)
        )
    blamed = sorted((check for check in by_column if check.drifted), key=lambda c: -c.effect)
    reasons = [check.evidence for check in (shares, distances, outliers, *blamed) if check.drifted]
    return Drift(
        n_rows=rows,
        drifted=bool(reasons),
        reasons=reasons[:_MOST_REASONS],
        drifted_columns=[check.name for check in blamed],
        shares=shares,
        distances=distances,
        outliers=outliers,
        columns=by_column,
        warnings=batch.findings.notices + _too_few(rows),
    )


def _too_few(rows: int) -> list[Notice]:
    message = f"With {counted(rows, 'row')}, only a very large change can show. Send more."
    return [Notice(code="few_rows", message=message)] * (rows < _FEW_ROWS)


class _Question(NamedTuple):
    check: Callable[..., Any]
    """Makes its `Check` from the fields that all of them have."""
    events: list[Events]
    subject: str
    untested: str = ""

    def answered(self, verdict: Verdict | None, questions: int) -> Any:
        if verdict is None:
            return self.check(drifted=False, p_value=1, effect=0, evidence=self.untested)
        drifted, p_value, effect, events, at = verdict
        usual = f"{events.fitted[at]:.1%}"
        usual = f"at most {usual} was expected" if events.only_more else f"at fit, {usual}"
        found = f"{self.subject} {events.words(at)} in {events.observed[at]:.1%} of the rows"
        return self.check(
            drifted=drifted,
            p_value=min(1, p_value * questions),
            effect=effect,
            evidence=f"{found}; {usual}.",
        )


class _Asker:
    def __init__(self, model: Model) -> None:
        self.model, self.fitted, self.known = model, model.baseline.placement, known_levels(model)

    def shares(self, assignment: Assignment) -> _Question:
        clusters, labels = self.model.summary.clusters, assignment.labels
        ids = [cluster.id for cluster in clusters]
        counts = np.bincount(labels - NOISE, minlength=max(ids, default=0) + 2)[1:][ids]
        names = [f"{cluster.id} ({quoted(cluster.name)})" for cluster in clusters]
        events = each_share(names, self.fitted.clusters, Shares.of(counts))
        shares = [
            ClusterShare(id=cluster.id, name=cluster.name, fitted=old, observed=new)
            for cluster, old, new in zip(clusters, events.fitted, events.observed, strict=True)
        ]
        check = partial(SharesCheck, clusters=shares)
        return _Question(check, [events], "The cluster is", "The model has no clusters.")

    def distances(self, assignment: Assignment) -> _Question:
        distances, events = assignment.distances[assignment.labels > NOISE], []
        if usual := self.fitted.distances:
            further = above(usual, usual.like(np.sort(distances)), "{:.3g}".format)
            events.append(further._replace(only_more=True))
        mean = distances.mean() if len(distances) else None
        check = partial(LevelCheck, fitted=self.fitted.mean_distance, observed=mean)
        untested = "The fitted rows give no distances to compare with; see `outliers`."
        return _Question(check, events, "The distance is", untested)

    def outliers(self, assignment: Assignment) -> _Question:
        observed = Shares.of([int(assignment.outlier.sum())], len(assignment.outlier))
        events = each_share(["an outlier"], self.fitted.outliers, observed)
        check = partial(LevelCheck, fitted=self.fitted.outlier_rate, observed=observed.shares[0])
        return _Question(check, [events._replace(only_more=True)], "The model finds")

    def column(self, fitted: ColumnBaseline, column: Column, rows: int) -> _Question:
        observed = fitted.like(column, rows, self.known.get(column.name, []))
        events, indices = [each_share(["missing"], fitted.missing, observed.missing)], []
        if fitted.levels and observed.levels:
            both, texts = (fitted.levels, observed.levels), list(map(quoted, fitted.labels))
            unseen = each_share(["a level that the fit did not see"], *both, len(texts))
            events += [each_share(texts, *both), unseen._replace(only_more=True)]
            indices.append(stability_index(*both))
        mark = partial(_mark, kind=column.type)
        for old, new in zip(fitted.histograms, observed.histograms, strict=False):
            events += [above(old, new, mark), between(old, new, mark)]
            indices.append(stability_index(old.bins, new.bins))
        psi = max((index for index in indices if index is not None), default=None)
        check = partial(ColumnCheck, name=column.name, type=column.type, psi=psi)
        return _Question(check, events, f"{quoted(column.name)} is")


def _mark(edge: float, kind: ColumnType) -> str:
    if kind == "date":
        return as_iso(np.clip(edge, -719_162, 2_932_896))[:10]  # The years 1 to 9999.
    number = f"{edge:,.0f}" if 1000 <= abs(edge) < 1e15 else f"{edge:.4g}"
    return number + {"text": " characters", "vector": " along one direction"}.get(kind, "")
