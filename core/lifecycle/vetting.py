"""A model from elsewhere. Its parts have checked their own shapes; this checks that they agree."""

from math import isfinite
from typing import Any

import numpy as np
from pydantic import BaseModel

from core.algorithms.registry import resolve
from core.assigners import placed_by, sparse_in
from core.assigners.centres import GivenMedoids
from core.assigners.references import Subdivided
from core.distance import is_spherical
from core.kernels.encoding import LARGEST
from core.lifecycle.recording import UPDATABLE
from core.model import Model
from core.options import MAX_K, FitOptions
from core.plain import require
from core.preprocessing.sources import AnySource
from core.sparse import some_of

_MOST_SCOPES = 32
_MOST_ROWS = 10**15
# Infinite bounds stand for none, and each of these checks its own.
_UNBOUNDED = ("steps", "reach", "scales")
_KINDS = {"gmm": "mixture", "bisecting_kmeans": "split_tree"}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


def vetted(model: Model) -> Model:
    """With any options that it lacks filled in. Raises ValueError, or a refusal of an option."""
    _require_finite(model)
    return _vetted(model, 0)


def _vetted(model: Model, depth: int) -> Model:
    require(depth < _MOST_SCOPES, "it lies within too many models")
    options = FitOptions.model_validate(model.summary.config)
    config = options.model_dump(mode="json") | {
        "params": resolve(options)[1].model_dump(mode="json")
    }
    scope = model.scope and model.scope.changed(parent=_vetted(model.scope.parent, depth + 1))
    model = model.changed(summary=model.summary.changed(config=config), scope=scope)
    _vet_summary(model, options)
    _vet_geometry(model)
    for source in model.plan.sources:
        _vet_column(model, source)
    return model


def _require_finite(value: Any) -> None:
    if isinstance(value, BaseModel):
        value = [getattr(value, n) for n in type(value).model_fields if n not in _UNBOUNDED]
    if isinstance(value, np.ndarray):
        require(np.isfinite(value).all(), "an array is infinite")
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _require_finite(part)
    elif isinstance(value, int | float):
        require(
            abs(value) < 2**63 if isinstance(value, int) else isfinite(value), "a number is huge"
        )


def _vet_summary(model: Model, options: FitOptions) -> None:
    summary = model.summary
    require(options.algorithm == summary.algorithm, "its algorithm differs from its options")
    require(options.k == "auto" or summary.k <= options.k <= MAX_K, "k differs from its options")
    sizes = [cluster.size for cluster in summary.clusters]
    require(min([*sizes, summary.n_noise]) >= 0, "a size is negative")
    require(0 < summary.n_rows == sum(sizes) + summary.n_noise < _MOST_ROWS, "sizes differ")
    require(all(0 <= c.missing <= summary.n_rows for c in summary.columns), "a count is wrong")
    require(set(model.plan.names) <= set(model.column_names), "a column is not described")
    require(isinstance(summary.read.get("sheet"), str | None), "a sheet has no name")
    if model.memory is not None:
        require(summary.algorithm in UPDATABLE, "it cannot have a memory")
        kind = _KINDS.get(summary.algorithm, "nearest_centre")
        require(model.assigner.kind == kind, "its assigner is another algorithm's")
        weighs = getattr(model.assigner, "emphasis", None) is not None
        require(weighs == (summary.algorithm == "subspace_kmeans"), "its weights are another's")
        require(0 < model.memory.pulls.max() <= model.memory.masses.max() < LARGEST, "no mass")


def _vet_geometry(model: Model) -> None:
    metric, assigner = model.labeller.metric, model.assigner
    inner = assigner.groups if isinstance(assigner, Subdivided) else assigner
    usual = "precomputed" if isinstance(inner, GivenMedoids) else metric
    require(
        getattr(inner, "metric", usual) == metric == model.summary.config["metric"],
        "metrics differ",
    )
    require(model.plan.unit_length == is_spherical(metric), "the plan is another metric's")
    if metric == "precomputed":
        require(assigner.holds_rows or isinstance(assigner, GivenMedoids), "it has no distances")
    with np.errstate(all="ignore"):
        placed = placed_by(
            assigner, np.zeros((1, assigner.width)), some_of(sparse_in(assigner), slice(1))
        )
    require(np.isfinite([placed.lengths, placed.confidence]).all(), "its distances overflow")


def _vet_column(model: Model, source: AnySource) -> None:
    name, kind = source.names[0], source.kind
    if source.kind == "date":
        require(_FIRST_DAY <= source.as_of <= _LAST_DAY, "a date is out of range")
    if model.memory is None:
        return
    described = next(column for column in model.summary.columns if column.name == name)
    ends = str if kind == "date" else float
    require(all(isinstance(end, ends | None) for end in (described.min, described.max)), "no range")
    require((described.type == "date") == (kind == "date"), "a column's types differ")
    if (tally := model.memory.tallies.get(name)) is None:
        centres = (cluster.center.get(name, "") for cluster in model.summary.clusters)
        implied = kind == "number" and all(isinstance(centre, float | None) for centre in centres)
        require(implied or kind == "text", "a column has no tally")
        return
    width = len(tally.keys) if kind == "category" else source.width
    require(tally.sums.shape[1] == width + 1 and kind != "text", "a tally differs from its column")
    if kind == "date":
        days, masses = tally.sums.T
        inside = (_FIRST_DAY * masses <= days) & (days <= _LAST_DAY * masses)
        require(inside.all(), "a date is out of range")
