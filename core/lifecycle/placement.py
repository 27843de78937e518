"""Measuring how the fitted rows lie among their clusters, with room for the model's optimism."""

import numpy as np

from core.arrays import Array, Floats, Mask
from core.assigners import AnyAssigner
from core.assigners.mixture import Mixture
from core.assigners.placed import Placed
from core.distance import in_own_units
from core.lifecycle.baseline import SAMPLE_ROWS, Histogram, Placement, Shares
from core.model import Labeller
from core.preprocessing.plan import Plan
from core.tables.cells import sample_rows

_MOST_SLACK = 1000.0
# Rows that are their own nearest neighbours say little of how often new ones will be outliers.
_REFERENCE_FACTOR, _REFERENCE_FLOOR = 1.25, 0.02
_TEXT_SLACK = 1.05
_SHARE_BIAS = 1.5


def placement_of(
    plan: Plan,
    assigner: AnyAssigner,
    labeller: Labeller,
    placed: Placed,
    members: Mask,
    outlier: Mask,
    sizes: Array,
    like: Histogram | None = None,
) -> Placement:
    """`sizes` count every row that shaped the clusters, by the assigner's numbering."""
    rate, total = np.count_nonzero(outlier) / len(outlier), max(1, int(sizes.sum()))
    clusters, unlucky = Shares.of(sizes[np.argsort(labeller.ids)]), len(sizes) / total
    if isinstance(assigner, Mixture) and clusters.rows:
        # A component with few rows for its covariance wins them, and loses new rows like them.
        bias = _SHARE_BIAS * unlucky * assigner.factors.shape[1]
        clusters = clusters.changed(rows=1 / (1 / clusters.rows + bias**2))
    rows = sample_rows(len(members), SAMPLE_ROWS)
    inside = rows[members[rows]]
    if assigner.holds_rows or not len(inside):
        allowed = min(1, _REFERENCE_FACTOR * rate + _REFERENCE_FLOOR + 5 * unlucky)
        return Placement(
            clusters=clusters,
            mean_distance=None,
            outlier_rate=rate,
            distances=None,
            outliers=Shares(shares=[allowed], rows=len(outlier)),
        )
    labels, lengths = placed.labels[inside], placed.lengths[inside]
    stretched = lengths * _slack(plan, assigner, sizes)[labels]
    more = np.count_nonzero((stretched > labeller.reach[labels]) & ~outlier[inside]) / len(rows)
    distances = np.sort(in_own_units(stretched, labeller.metric))
    return Placement(
        clusters=clusters,
        mean_distance=float(in_own_units(lengths, labeller.metric).mean()),
        outlier_rate=rate,
        distances=like.like(distances) if like else Histogram.of(distances),
        outliers=Shares(shares=[min(1, rate + more + unlucky)], rows=len(rows)),
    )


def _slack(plan: Plan, assigner: AnyAssigner, sizes: Array) -> Floats:
    """For each cluster, how much further out than its fitted members a new member may lie."""
    n, width = max(1, sizes.sum()), assigner.width
    # A centre is drawn toward its own rows, and so are the borders and any fitted covariance.
    slack = _unbiased(sizes, 0) * (1 + len(sizes) / np.sqrt(n * width))
    if isinstance(assigner, Mixture):
        slack *= _unbiased(sizes, assigner.factors.shape[1] + 1) ** 2
    if plan.projection:
        slack *= _unbiased(np.array(n), width + 1)
    if any(source.kind == "text" for source in plan.sources):
        slack *= _TEXT_SLACK * (1 + width / n)
    return np.asarray(np.minimum(slack, _MOST_SLACK))


def _unbiased(rows: Array, spent: int) -> Floats:
    return np.asarray(np.sqrt((rows + 1) / np.maximum(rows - 1 - spent, 1 / _MOST_SLACK**2)))
