"""Giving a plan that was fitted on a sample the means, deviations and shares of all the rows."""

from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from core.arrays import Floats
from core.blocks.base import Blocks, Encoder
from core.kernels.encoding import Step
from core.preprocessing.plan import Encoded, Plan
from core.preprocessing.sources import Findings
from core.space import Space
from core.tables.table import Table

_SHIFT, _SCALE = Step._fields.index("shift"), Step._fields.index("scale")


def rescaled(
    space: Space, sample: Table, weights: Floats, blocks: Blocks, weight_column: str | None
) -> Space:
    """`weights` are those that the sample's rows had when the plan was fitted."""
    plan, notes = space.prepared.plan, space.prepared.notes
    owners = [source.names[0] for source in plan.sources for _ in range(source.width)]
    standard = np.array(["standard" in notes[name] for name in owners])
    if not (standard.any() or plan.levels.any()):
        return space
    bare = plan.changed(dense_region=None, projection=None, unit_length=False)
    mass, total, squares = reduce(add, blocks.map(partial(_moments, Encoder(bare, weight_column))))
    mean = total / mass
    deviation = np.sqrt(np.maximum(squares / mass - mean**2, 0))
    points, kept, *_ = _apply(bare, sample)
    before = np.sqrt(np.average(np.square(points[kept]), 0, weights[kept]))
    widths = np.maximum(plan.levels, 1)
    steps, at = plan.steps.copy(), np.cumsum(widths) - widths
    standard &= (deviation[at] > 0) & (before[at] > 0)
    lanes, at = np.flatnonzero(standard), at[standard]
    steps[lanes, _SHIFT] += mean[at] / steps[lanes, _SCALE]
    steps[lanes, _SCALE] *= before[at] / deviation[at]
    is_level = np.repeat(plan.levels > 0, widths)
    shares = np.where(is_level, mean / np.repeat(steps[:, _SCALE], widths), plan.shares)
    plan = plan.changed(steps=steps, shares=np.clip(shares, 0, 1))
    return replace(space, prepared=space.prepared._replace(plan=plan, encoded=_apply(plan, sample)))


def _apply(plan: Plan, table: Table) -> Encoded:
    return plan.apply(table, {name: name for name in plan.names}, Findings(lenient=True))


def _moments(encoder: Encoder, block: Table) -> Floats:
    """(3, dimensions): the weight, the sum and the sum of squares. Points lie near the origin."""
    sums = np.zeros((3, len(encoder.plan.shares)))
    for points, weights in encoder.counted(block):
        weighted = points * weights[:, None] if len(weights) else points
        sums[0] += weights.sum() if len(weights) else len(points)
        sums[1] += np.einsum("ij->j", weighted)
        sums[2] += np.einsum("ij,ij->j", weighted, points)
    return sums
