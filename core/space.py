"""A table, ready to be clustered or scored: its columns, its plan and its points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import UNWEIGHTED, Array, Floats, Form, Mask, unless_all, weights_of
from core.distance import ANY_METRIC, EMBEDDING_WIDTH, Metric
from core.errors import InvalidError, Notice
from core.evaluation.partition import among
from core.options import SpaceOptions
from core.preprocessing.fitting import Prepared, prepare
from core.preprocessing.given import select_distances
from core.preprocessing.selection import Selection, select
from core.sparse import SparseRows, some_of
from core.tables.table import Table


@dataclass
class Space:
    selection: Selection
    prepared: Prepared
    metric: Metric

    @property
    def notices(self) -> list[Notice]:
        return self.selection.notices + self.prepared.notices

    @cached_property
    def counted(self) -> Mask | slice:
        rows, weights = self.prepared.encoded.kept, self.selection.weights
        return unless_all(rows & (weights > 0) if len(weights) else rows)

    @cached_property
    def points(self) -> Floats:
        """The rows that shape the clusters: not set apart, and not of weight 0."""
        return self.prepared.encoded.points[self.counted]

    @cached_property
    def sparse(self) -> SparseRows | None:
        return some_of(self.prepared.encoded.sparse, self.counted)

    @cached_property
    def weights(self) -> Floats:
        return weights_of(self.selection.weights, self.counted)

    def sample(self, size: int, seed: int) -> tuple[Array, Floats, Floats]:
        """The table's row numbers, points and weights of at most `size` of those rows."""
        count = len(self.points)
        picked = (
            np.arange(count)
            if count <= size
            else np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
        )
        rows = picked if isinstance(self.counted, slice) else np.flatnonzero(self.counted)[picked]
        return rows, among(self.points, picked, self.metric), weights_of(self.weights, picked)

    def thinned(self, size: int, seed: int) -> "Space":
        """The same space, in which all but `size` of the rows are set apart."""
        encoded = self.prepared.encoded._replace(kept=np.zeros_like(self.prepared.encoded.kept))
        encoded.kept[self.sample(size, seed)[0]] = True
        return replace(self, prepared=self.prepared._replace(encoded=encoded))

    def require_rows_for(self, k: int, option: str = "k") -> None:
        if (distinct := distinct_rows(self.points, k)) < k:
            detail = f"`{option}` is {k}, and the number of distinct rows to cluster is {distinct}."
            raise InvalidError("k_too_large", f"{detail} Lower it, or send more rows.")


def distinct_rows(points: Floats, enough: int) -> int:
    """How many there are, though the count may stop once it reaches `enough`."""
    rows = 4 * enough
    while True:
        head = points[:rows] + 0.0  # Adding 0 makes -0.0 and 0.0 the same bytes.
        count = len(np.unique(head.view(f"V{8 * head.shape[1]}")))
        if count >= enough or rows >= len(points):
            return count
        rows *= 16


def space_of(
    table: Table,
    options: SpaceOptions,
    labels: tuple[str, ...] = (),
    metrics: tuple[Metric, ...] = ANY_METRIC,
    stands_for: Floats = UNWEIGHTED,
    form: Form = "points",
) -> Space:
    """`labels` are columns that hold answers. An automatic metric is one of `metrics`.

    For a sample, `stands_for` is the number of rows behind each of its own.
    """
    if options.metric == "precomputed":
        selection = select_distances(table, options, labels)
        return Space(selection, prepare(table, selection, options, "precomputed"), "precomputed")
    selection = select(table, options, options.metric, labels)
    metric = _natural_metric(selection, options) if options.metric == "auto" else options.metric
    metric = metric if metric in metrics else "euclidean"
    weighted = selection
    if len(stands_for):
        own = selection.weights
        weighted = replace(selection, weights=stands_for * own if len(own) else stands_for)
    return Space(selection, prepare(table, weighted, options, metric, form), metric)


def _natural_metric(selection: Selection, options: SpaceOptions) -> Metric:
    used = selection.used
    if sorted(column.type for column in used) == ["latitude", "longitude"]:
        return "euclidean" if options.steps.pca or options.steps.outliers else "haversine"
    wide = [c.type == "vector" and c.values.shape[1] >= EMBEDDING_WIDTH for c in used]
    embedded = all(
        c.type == "text" or (is_wide and options.automatic)
        for c, is_wide in zip(used, wide, strict=True)
    )
    return "cosine" if embedded else "euclidean"
