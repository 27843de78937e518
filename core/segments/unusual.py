"""The fitted rows, ranked by how unusual they are.

Two things would hide an anomaly, and are undone here: the clipping of wild values, and the small
cluster that a few like anomalies get to themselves (He, Xu and Deng 2003).
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats
from core.assigners.centres import NearestCentre
from core.assigners.mixture import BLOCK_ROWS, Mixture
from core.distance import FORMS
from core.kernels.forms import CITY
from core.kernels.pool import run_blocks
from core.neighbours import index_of
from core.segments.cautions import are_tiny
from core.segments.fitted import FittedRows
from core.segments.members import BY_MEMBERS, least
from core.segments.reasons import Reason, Teller, weightiest
from core.sparse import compared
from core.tables.cells import sample_rows

_NEIGHBOURS, _A_FEW, _MEDIAN_ROWS = 10, 3, 50_000


class Ranking(NamedTuple):
    rows: Array
    scores: Floats
    """How many times further out than the median row."""
    reasons: list[Reason | None]


def most_unusual(rows: FittedRows, limit: int, offset: int = 0) -> Ranking:
    model, assignment = rows.model, rows.assignment
    ranked = rows.judged
    whole = len(ranked) == rows.table.n_rows
    points, _, _, sparse = rows.encoded(None if whole else ranked, unclipped=True)
    sizes = rows.groups.sizes[:-1]
    large = np.flatnonzero(~are_tiny(sizes) & (sizes > min(_A_FEW, sizes.max(initial=0) // 5)))
    centres = rows.means(points, rows.groups.places[ranked])[large]
    ids = np.array(rows.groups.ids)[large]
    given, city = model.labeller.metric == "precomputed", FORMS[model.labeller.metric] == CITY
    nearest = None if given or not len(large) else NearestCentre(centres=centres, manhattan=city)
    if isinstance(model.assigner, Mixture):
        lengths = _by_density(model.assigner, points, np.isin(model.labeller.ids, ids))
    elif nearest is None or _follows_shapes(rows):
        count = max(_NEIGHBOURS, model.summary.config["params"].get("min_samples") or 0)
        count = min(count, max(1, len(points) // 5), len(points) - 1)
        lengths = index_of(compared(points, sparse), model.labeller.metric).kth_nearest(count + 1)
    else:
        lengths = nearest.place(points).lengths
    lengths = np.fmin(lengths, 1e150)
    usual = np.median(lengths[sample_rows(len(lengths), _MEDIAN_ROWS)]) or lengths.mean() or 1.0
    top = least(-lengths, offset + limit)[offset:]
    reasons: list[Reason | None] = [None] * len(top)
    if nearest is not None and len(top):
        own = assignment.labels[ranked[top]]
        near = nearest.place(points[top]).labels
        near = np.where(np.isin(own, ids), (own[:, None] == ids).argmax(axis=1), near)
        reasons = _reasons(rows, ranked[top], points[top] - centres[near], ids[near])
    return Ranking(ranked[top], np.minimum(lengths[top] / max(usual, 1e-150), 1e300), reasons)


def _follows_shapes(rows: FittedRows) -> bool:
    """Linkage on micro-clusters is for tables too large for a search of neighbours."""
    summary = rows.model.summary
    coarse = any(notice.code == "micro_clusters" for notice in summary.warnings)
    return rows.model.assigner.kind in (*BY_MEMBERS, "subdivided") and not coarse


def _by_density(mixture: Mixture, points: Floats, kept: Array) -> Floats:
    """The Mahalanobis distance at which the densest component would be as thin."""
    parts = {name: getattr(mixture, name)[kept] for name in ("means", "factors", "log_peaks")}
    large = Mixture(**parts)
    blocks = run_blocks(
        lambda a, b: large.expect(points[a:b])[2], len(points), 16 * large.factors.size, BLOCK_ROWS
    )
    return np.asarray(np.sqrt(2 * np.maximum(large.log_peaks.max() - np.concatenate(blocks), 0)))


def _reasons(rows: FittedRows, top: Array, gaps: Floats, near: Array) -> list[Reason | None]:
    teller = Teller(rows.model, rows.table)
    shares = weightiest(teller.costs(gaps, teller.labels_of(near)))
    owners = rows.assignment.labels[top].tolist()
    return [
        teller.apart(row, None, share, "Unlike the rest of", own)
        if own == cluster
        else teller.apart(row, cluster, share, "Unlike the nearest sizeable cluster,", own)
        for row, own, cluster, share in zip(
            top.tolist(), owners, near.tolist(), shares, strict=True
        )
    ]
