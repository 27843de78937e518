"""Fitting a table in blocks: choose on a sample, settle on all rows, and place every row."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from core.algorithms import gmm
from core.algorithms.base import AnyAlgorithm, Fit, Task
from core.algorithms.centres.fitting import Search
from core.arrays import Array
from core.assigners import AnyAssigner, placed_by
from core.assigners.centres import NearestCentre
from core.assigners.mixture import Mixture
from core.blocks.base import Blocks, Encoder, ones_unless
from core.blocks.census import Census
from core.blocks.centres import settle_centres
from core.blocks.placing import place_all
from core.blocks.sampling import Sample, draw_sample, of_the_sample
from core.blocks.scaling import rescaled
from core.blocks.views import View
from core.errors import Notice, TooLargeError, quoted
from core.fitting import InMemory, fit, space_to_fit
from core.lifecycle.inheritance import Previous
from core.model import Model
from core.options import FitOptions
from core.plain import Options
from core.progress import stage
from core.space import Space
from core.tables.table import Table

SPLIT = ("kmeans", "minibatch_kmeans", "gmm")


class BlockFit(NamedTuple):
    model: Model
    census: Census
    view: View


def fit_blocks(blocks: Blocks, options: FitOptions, previous: Previous | None = None) -> BlockFit:
    if what := _needing_all(options):
        detail = f"{what} needs the whole table in memory, and this one is too large for that."
        raise TooLargeError("too_large", f"{detail} Send fewer rows, or give jobs more memory.")
    with stage("sampling", 0, 0.2):
        sample = draw_sample(blocks)
    with stage("clustering", 0.2, 0.7):
        way = _OverBlocks(blocks, sample, options)
        model, assignment = fit(sample.table, options, previous=previous, way=way)
    warnings = of_the_sample(model.summary.warnings, sample.table.n_rows)
    if model.summary.migration:
        message = f"`migration` counts a sample of {sample.table.n_rows:,} rows."
        warnings.append(Notice(code="sampled", message=message))
    model = model.changed(summary=model.summary.changed(warnings=warnings))
    with stage("placing the rows", 0.7, 1):
        return BlockFit(*place_all(model, blocks, View(sample.table, assignment)))


def is_split(options: FitOptions) -> bool:
    """Whether every row shapes the clusters, and not just a sample."""
    return options.algorithm in SPLIT and not _needing_all(options)


def _needing_all(options: FitOptions) -> str | None:
    needs = {
        "`within`": options.within,
        "The `precomputed` metric": options.metric == "precomputed",
        "A size limit": options.params.get("size_min") or options.params.get("size_max"),
    }
    return next(filter(needs.get, needs), None)


class _OverBlocks(InMemory):
    def __init__(self, blocks: Blocks, sample: Sample, options: FitOptions) -> None:
        self._blocks, self._sample, self._weight_column = blocks, sample, options.weight_column

    def space(self, table: Table, options: FitOptions) -> Space:
        stands_for = self._sample.stands_for
        space = space_to_fit(table, options, stands_for)
        weights = stands_for * ones_unless(space.selection.weights, table.n_rows)
        self._space = rescaled(space, table, weights, self._blocks, self._weight_column)
        return self._space

    def fit(self, algorithm: AnyAlgorithm, task: Task, params: Options) -> Fit:
        encoder = Encoder(self._space.prepared.plan, self._weight_column)
        counted = self._space.counted
        if algorithm.name in SPLIT:
            weights = self._sample.stands_for[counted] * ones_unless(task.weights, len(task.points))
            task = task._replace(weights=weights)
        with stage("clustering the sample", 0, 0.2):
            found = algorithm.fit(task, params)
        with stage("clustering", 0.2, 1):
            if algorithm.name not in SPLIT:
                found = replace(found, notices=[*found.notices, self._sampled(algorithm)])
            elif isinstance(found.assigner, NearestCentre):
                search = Search(**params.model_dump(include={"init", "n_init", "max_iter", "tol"}))
                drawn, centres = self._sample.drawn[counted], found.assigner.centres
                found = settle_centres(task, drawn, centres, search, self._blocks, encoder)
            elif isinstance(found.assigner, Mixture) and isinstance(params, gmm.GmmParams):
                gather = partial(_moments, self._blocks, encoder)
                found = gmm.result(gmm.climb(gather, params, found.assigner), params)
        if found.sizes is None:
            with stage("counting the members", 0.8, 1):
                found.sizes = np.sum(
                    list(self._blocks.map(partial(_sizes, encoder, found.assigner))), axis=0
                )
        return replace(found, n_rows=sum(self._blocks.sizes))

    def _sampled(self, algorithm: AnyAlgorithm) -> Notice:
        message = (
            f"{quoted(algorithm.name)} cannot be split over blocks. It was fitted on a sample of "
            f"{self._sample.table.n_rows:,} rows, to which its `params` and `details` refer, and "
            f"then all {sum(self._blocks.sizes):,} rows were assigned."
        )
        return Notice(code="fitted_on_sample", message=message)


def _moments(blocks: Blocks, encoder: Encoder, mixture: Mixture) -> gmm.Moments:
    return gmm.merged(
        [one for found in blocks.map(partial(_block_moments, encoder, mixture)) for one in found]
    )


def _block_moments(encoder: Encoder, mixture: Mixture, block: Table) -> list[gmm.Moments]:
    found = [gmm.moments_of(points, weights, mixture) for points, weights in encoder.counted(block)]
    return found and [gmm.merged(found)]


def _sizes(encoder: Encoder, assigner: AnyAssigner, block: Table) -> Array:
    sizes = np.zeros(assigner.k + 1, np.int64)
    for _, (points, kept, _, sparse), _ in encoder.encoded(block, assigner.k):
        labels = placed_by(assigner, points, sparse).labels
        sizes += np.bincount(labels[kept] + 1, minlength=len(sizes))
    return sizes[1:]
