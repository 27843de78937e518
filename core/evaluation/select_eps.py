"""Choosing DBSCAN's eps and min_samples, by DBCV (Moulavi et al. 2014) over a grid.

One spanning tree of mutual reachability holds DBSCAN's clusters at every eps.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from core.algorithms.base import Task
from core.algorithms.dbscan import natural_eps, usual_min_samples
from core.algorithms.hierarchy import Condensed, condensed, cut, linkage_of
from core.algorithms.pacing import paced_each
from core.arrays import NOISE, Floats, Labels
from core.distance import are_like_texts, as_length, in_own_units
from core.errors import InvalidError, Notice, counted
from core.evaluation.partition import among
from core.evaluation.silhouette import shared_silhouettes
from core.neighbours import Neighbours, index_of
from core.options import SpaceOptions
from core.plain import OneOrMore, Plain, Whole
from core.preprocessing.selection import select
from core.progress import stage
from core.space import Space, space_of
from core.sparse import compared
from core.tables.cells import sample_rows
from core.tables.table import Table

_SCORED_ROWS, _CURVE_POINTS = 3000, 200
_EPS_QUANTILES = (0.4, 0.55, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.995)
_PAST_THE_CURVE = (1.15, 1.4, 2.0)
_LEAST_SHARE = 0.005
_NEAR_THE_BEST = 0.85
_MANY_ROWS, _SAMPLE_ROWS, _ENCODED_TEXTS = 10_000, 30_000, 120_000


class SelectEpsOptions(SpaceOptions):
    min_samples: (
        Annotated[
            list[Annotated[Whole, Field(ge=2, le=1000)]],
            OneOrMore,
            Field(min_length=1, max_length=8),
        ]
        | None
    ) = Field(
        None, description="The values to try. By default, twice the dimensions, and larger ones."
    )


class EpsAdvice(Plain):
    recommended_eps: float
    recommended_min_samples: int
    reason: str
    knee: float = Field(description="Where `k_distances` bends.")
    k_distances: list[float] = Field(
        description="Rising quantiles of the distance to the `min_samples`-th row."
    )
    scores: list[dict[str, Any]]
    warnings: list[Notice]


def select_eps(table: Table, options: SelectEpsOptions) -> EpsAdvice:
    space, scale = _sampled(table, options)
    task = Task(space.points, space.weights, 0, space.metric, options.seed, sparse=space.sparse)
    n, least = len(space.points), usual_min_samples(task.rows, task.metric)
    topical = are_like_texts(task.rows, task.metric)
    # Among many rows, a few neighbours come together by chance everywhere.
    usual = [least] if topical else [least, 2 * least, *[40] * (n > _MANY_ROWS)]
    if n < 2:
        raise InvalidError("too_few_rows", "Choosing `eps` needs at least 2 rows. Send more.")
    index = index_of(task.rows, task.metric)
    counts = sorted({min(count, n) for count in options.min_samples or usual})
    natural = [natural_eps(task, index, counts[0])] if topical else []
    grids, scores = {}, []
    for turn, count in enumerate(counts):
        with stage(f"trying min_samples {count}", turn / len(counts), (turn + 1) / len(counts)):
            grids[count] = _Grid(space, index, count, natural)
            scores += grids[count].scores()
    top, notices = max(row["dbcv"] or 0 for row in scores), space.notices
    good = [row for row in scores if (row["dbcv"] or 0) >= _NEAR_THE_BEST * top]
    best = min(good, key=lambda row: (row["specks"], row["noise_share"], -(row["dbcv"] or 0)))
    reason = (
        f"{_outcome(best)} Of the settings near the best DBCV, which counts noise as 0, it leaves "
        "the fewest specks and the least noise."
    )
    fitted = next((row for row in scores if row["eps"] in natural and row["k"] > 1), None)
    if fitted:
        best = fitted
        reason = (
            f"{_outcome(best)} A wider eps would chain the topics together, which DBCV does not "
            "see in so many dimensions."
        )
    elif top < _chance(space):
        knee = _knee(grids[counts[0]].curve)
        best = min(scores, key=lambda row: (row["min_samples"], abs(row["eps"] - knee)))
        reason = (
            "No setting separates dense groups, so this is just the knee of the k-distance curve."
        )
        notices.append(Notice(code="no_structure", message=reason))
    curve = grids[best["min_samples"]].curve
    if scale > 1:
        for row in scores:
            row["min_samples"] = round(scale * row["min_samples"])
        message = f"This comes from {n:,} of the rows. `min_samples` is scaled up to suit them all."
        notices.append(Notice(code="sampled", message=message))
    return EpsAdvice(
        recommended_eps=best["eps"],
        recommended_min_samples=best["min_samples"],
        reason=reason,
        knee=_knee(curve),
        k_distances=curve.tolist(),
        scores=scores,
        warnings=notices,
    )


def _outcome(row: dict[str, Any]) -> str:
    return f"It gives {counted(row['k'], 'cluster')} and {row['noise_share']:.0%} noise."


def _sampled(table: Table, options: SelectEpsOptions) -> tuple[Space, float]:
    """Also the rows that each one stands for. As many times `min_samples` is the same density."""
    if options.min_samples:
        return space_of(table, options, form="sparse"), 1.0
    table = _fewer_texts(table, options)
    space = space_of(table, options, form="sparse")
    scale = 1.0 if table.places is None else (int(np.max(table.places)) + 1) / table.n_rows
    if len(space.points) <= 2 * _SAMPLE_ROWS:
        return space, scale
    return space.thinned(_SAMPLE_ROWS, options.seed), scale * len(space.points) / _SAMPLE_ROWS


def _fewer_texts(table: Table, options: SelectEpsOptions) -> Table:
    """Texts are dear to encode, and have no scale that one row left out could have changed."""
    if table.n_rows <= _ENCODED_TEXTS or options.metric == "precomputed":
        return table
    if any(column.type != "text" for column in select(table, options, options.metric).used):
        return table
    random = np.random.default_rng(options.seed)
    return table.rows(np.sort(random.choice(table.n_rows, _ENCODED_TEXTS, replace=False)))


def _chance(space: Space) -> float:
    """About the most DBCV that chance gaps give one cloud: less in more rows and dimensions."""
    rows, columns = space.points.shape
    dimensions = 2 if space.metric == "precomputed" else max(2, columns)
    return float(np.clip(3 / np.sqrt(rows), 0.06, 0.25)) * 2 / dimensions


class _Grid:
    """The values of eps for one `min_samples`."""

    def __init__(self, space: Space, index: Neighbours, count: int, also: list[float]) -> None:
        self.space, self.index, self.count = space, index, count
        self._cores = index.kth_nearest(count)
        self._scored = sample_rows(len(space.points), _SCORED_ROWS)
        reach = in_own_units(self._cores, space.metric)
        self.curve = np.quantile(reach, np.linspace(0, 1, min(len(reach), _CURVE_POINTS)))
        usual = np.quantile(reach, _EPS_QUANTILES)
        grid = np.r_[usual, _knee(self.curve), usual[-1] * np.array(_PAST_THE_CURVE)]
        # Rounded up, so that no row lies just on the edge.
        rounded = {float(f"{1.001 * eps:.4g}") for eps in grid if 0 < eps < 1e149}
        self._values = sorted({*rounded, *also} or {1e-6})
        if len(space.weights):
            self._cores = self._weighted_cores()
        with stage("linking", 0.3, 0.8):
            self._linkage = linkage_of(*index.spanning_tree(self._cores))
        self._fair = max(count, int(_LEAST_SHARE * len(reach)))
        self._tree = condensed(self._linkage, self._fair)

    def _weighted_cores(self) -> Floats:
        """Just under the least eps of the grid that makes each row a core row."""
        lengths = [as_length(eps, self.space.metric) for eps in self._values]
        cores = np.full(len(self._cores), 2 * lengths[-1])
        for length in reversed(lengths):
            cores[self.index.dense(length, self.space.weights, self.count)] = 0.9999 * length
        return cores

    def scores(self) -> list[dict[str, Any]]:
        with stage("scoring each eps", 0.8, 0.9):
            found, labellings = zip(*paced_each(self._score, self._values, 0), strict=True)
        points = among(self.space.points, self._scored, self.space.metric)
        with stage("scoring each eps", 0.9, 1):
            widths = shared_silhouettes(points, labellings, self.space.metric)
        return [row | {"silhouette": width} for row, width in zip(found, widths, strict=True)]

    def _score(self, eps: float) -> tuple[dict[str, Any], Labels]:
        """Also the labels of the scored rows."""
        points, length = self.space.points, as_length(eps, self.space.metric)
        core, joins = self._cores <= length, int((self._linkage[:, 2] <= length).sum())
        groups = np.where(core, cut(self._linkage, len(points) - joins)[0], np.int32(NOISE))
        labels = groups[self._scored]
        if core.any() and len(others := np.flatnonzero(labels == NOISE)):
            queries: Any = compared(points, self.space.sparse)[self._scored[others]]
            grouped = self.index.grouped(groups)
            nearest, lengths = self.index.nearest(queries, grouped, labels[others])
            labels[others] = np.where(lengths <= length, groups[nearest], NOISE)
        sizes = np.bincount(groups[core])
        return {
            "eps": eps,
            "min_samples": self.count,
            "k": int(np.count_nonzero(sizes)),
            "specks": int(np.count_nonzero(sizes[sizes < self._fair])),
            "noise_share": 1 - float(np.mean(labels > NOISE)),
            "dbcv": _dbcv(self._tree, length),
        }, labels


def _dbcv(tree: Condensed, length: float) -> float | None:
    """From 0 to 1: how much wider the gap around each row's cluster is than any inside it.

    Density is DBSCAN's own, by `min_samples`. Noise and specks score 0.
    """
    holders = np.arange(len(tree.parents))
    for cluster in np.flatnonzero(tree.births <= length):
        holders[cluster] = holders[tree.parents[cluster]]
    inside = tree.exits <= length
    owners, widest = holders[tree.homes[inside]], np.zeros(len(holders))
    np.maximum.at(widest, owners, tree.exits[inside])
    np.maximum.at(widest, holders, np.where(tree.births <= length, tree.births, 0))
    if len(np.unique(owners)) < 2:
        return None
    return float((1 - widest[owners] / tree.births[owners]).sum() / len(inside))


def _knee(curve: Floats) -> float:
    """The point farthest below the curve's chord. The last 1% would flatten all the rest."""
    rising = curve[: len(curve) - len(curve) // 100]
    return float(rising[np.argmax(np.linspace(rising[0], rising[-1], len(rising)) - rising)])
