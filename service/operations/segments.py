"""What each cluster is: profiles, unusual rows, coordinates, charts and the report."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, Field

from core.blocks.census import Census
from core.blocks.profile import exact_figures
from core.blocks.sampling import MOST_SAMPLED_ROWS
from core.budget import reserve_for_table
from core.charts import kinds, render
from core.charts.kinds import Kind
from core.charts.points import geojson
from core.charts.report import write_report
from core.charts.style import Subject, unavailable
from core.errors import InvalidError, Notice
from core.kernels.pool import run_each
from core.segments.fitted import FittedRows
from core.segments.groups import SKETCH_ROWS
from core.segments.profile import profile_of
from core.segments.projection import USUAL_ROWS, Method, project
from core.segments.shapes import Coordinates, Id, Profile, Reason
from core.segments.unusual import most_unusual
from service.operations.models import fitted_assignment, fitted_rows
from service.operations.predictions import kept_columns
from service.replies import JSON, Reply
from service.rows import preferred, rows_reply
from service.storage import frames
from service.storage.store import (
    CENSUS,
    ROWS,
    SKETCHED_ASSIGNMENTS,
    SKETCHED_ROWS,
    Store,
    StoredModel,
)

Format = Literal["vega-lite", "svg", "png", "geojson"]
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "geojson": "application/geo+json"}
# A second guard: were markup ever to get through, a browser would still run and fetch nothing.
_INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}


class _OfModel(BaseModel):
    model_id: str


class ProfileAnswer(Profile, _OfModel):
    plots: list[Kind] = Field(description="The charts that this model has.")


class ProjectionAnswer(Coordinates, _OfModel):
    pass


class Outliers(_OfModel):
    """Parallel lists, from the most unusual row."""

    index: list[int] = Field(description="The row's place in the table, from 0.")
    ids: list[Id] | None
    labels: list[int]
    names: list[str | None]
    scores: list[float] = Field(description="How many times further out than the median row.")
    outlier: list[bool] = Field(description="Flagged at the fit, or in the first 1% here.")
    reasons: list[Reason | None]
    columns: dict[str, list[Any]] | None = Field(None, description="The `keep_columns`.")
    warnings: list[Notice]


def profile(store: Store, name: str, columns: list[str], clusters: list[int]) -> ProfileAnswer:
    stored = store.model(name)
    found = profile_of(stored.model, _rows_if_any(store, stored), columns, clusters)
    plots = kinds.available(stored.model, found.rows_stored)
    return ProfileAnswer(model_id=stored.entry["id"], plots=plots, **dict(found))


def projection(
    store: Store, name: str, method: Method, dims: int, limit: int, accept: str = JSON
) -> Reply:
    stored = store.model(name)
    rows = (_sketch if limit <= USUAL_ROWS else _rows)(store, stored)
    sample, coordinates, axes, clusters = project(rows, method, dims, limit)
    labels, model_id = rows.assignment.labels[sample.rows], stored.entry["id"]
    lists = {"index": rows.indices(sample.rows), "ids": rows.ids(sample.rows), "labels": labels}
    if preferred(accept) != JSON:
        lists["names"] = stored.model.names_of(labels)
        lists |= zip("xyz", coordinates.T, strict=False)
        return rows_reply({"model_id": model_id, **lists, "warnings": []}, accept)
    answer = {
        "model_id": model_id,
        "method": method,
        "dims": dims,
        "n_rows": stored.model.summary.n_rows,
        "sampled": bool((sample.weights > 1).any()) or rows.table.places is not None,
        **lists,
        "coordinates": coordinates,
        "axes": axes,
        "clusters": clusters,
    }
    return rows_reply(answer, accept)


def outliers(
    store: Store, name: str, limit: int, offset: int, keep_columns: list[str], accept: str
) -> Reply:
    stored = store.model(name)
    rows = _rows(store, stored)
    top, scores, reasons = most_unusual(rows, limit, offset)
    labels = rows.assignment.labels[top]
    answer = {
        "model_id": stored.entry["id"],
        "index": rows.indices(top),
        "ids": rows.ids(top),
        "labels": labels,
        "names": stored.model.names_of(labels),
        "scores": scores,
        "outlier": rows.assignment.outlier[top]
        | (offset + np.arange(len(top)) < rows.table.n_rows // 100),
        "reasons": reasons,
        "warnings": rows.table.notices if rows.exact else [],
    }
    if keep_columns:
        answer["columns"] = kept_columns(rows.table.rows(top), keep_columns)
    return rows_reply(answer, accept)


def plot(
    store: Store,
    name: str,
    kind: Kind,
    form: Format,
    columns: list[str],
    width: int,
    method: Method,
) -> Reply:
    stored = store.model(name)
    if form == "geojson" and kind != "map":
        raise InvalidError("invalid_option", "Only the `map` comes as GeoJSON. Use `format=svg`.")
    if cause := kinds.obstacle(stored.model, kind):
        raise unavailable(cause)
    rows = _rows(store, stored) if form == "geojson" else _rows_to_draw(store, stored, kind)
    subject = Subject(stored.model, rows, columns, width, method)
    spec = geojson(subject) if form == "geojson" else kinds.draw(subject, kind)
    if form == "svg":
        return Reply(render.as_svg(spec).encode(), MEDIA_TYPES[form], _INERT)
    content = render.as_png(spec) if form == "png" else orjson.dumps(spec, default=float)
    return Reply(content, MEDIA_TYPES.get(form, "application/json"))


def report(store: Store, name: str, include_rows: bool) -> Reply:
    stored = store.model(name)
    model_id, rows = stored.entry["id"], _rows_if_any(store, stored)
    page = write_report(stored.model, rows, model_id, stored.entry["created_at"], include_rows)
    disposition = {"Content-Disposition": f'inline; filename="covey-{model_id}.html"'}
    return Reply(page.encode(), "text/html; charset=utf-8", _INERT | disposition)


def _rows_to_draw(store: Store, stored: StoredModel, kind: Kind) -> FittedRows | None:
    entry, model, *_ = stored
    gains = kinds.gains_by_rows(model, kind) and frames.holds(entry, ROWS)
    if not (gains or kinds.needs_rows(model, kind)):
        return None
    return (_sketch if kinds.is_sketched(model, kind) else _rows)(store, stored)


def _rows(store: Store, stored: StoredModel) -> FittedRows:
    entry, model, *_ = stored
    count, exact = model.summary.n_rows, None
    if CENSUS in entry["checksums"]:
        census = Census.model_validate_json(store.read(entry, CENSUS))
        count, exact = MOST_SAMPLED_ROWS, partial(exact_figures, census)
    if frames.holds(entry, ROWS):
        reserve_for_table(count, max(len(model.summary.columns), len(model.plan.shares)))
    loads: list[Callable[..., Any]] = [fitted_rows, fitted_assignment]
    table, assignment = run_each(lambda load: load(store, entry), loads, 64 * count)
    return FittedRows(model, table, assignment, exact)


def _sketch(store: Store, stored: StoredModel) -> FittedRows:
    """All the rows, where no sketch of them is stored."""
    entry, model, *_ = stored
    # A sketch of the whole table can miss the few rows that a model `within` another divided.
    if model.scope or not frames.holds(entry, SKETCHED_ROWS):
        return _rows(store, stored)
    reserve_for_table(SKETCH_ROWS, max(len(model.summary.columns), len(model.plan.shares)))
    table = frames.as_table(store.frame(entry, SKETCHED_ROWS))
    assignment = frames.as_assignment(store.frame(entry, SKETCHED_ASSIGNMENTS))
    return FittedRows(model, table, assignment, is_sketch=True)


def _rows_if_any(store: Store, stored: StoredModel) -> FittedRows | None:
    return _rows(store, stored) if frames.holds(stored.entry, ROWS) else None
