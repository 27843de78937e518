"""Whether clusters are in the data, or only cuts through one cloud."""

import numpy as np
from scipy.spatial.distance import cdist

from core.algorithms.centres.lloyd import Solution
from core.arrays import UNWEIGHTED, Array, Floats
from core.evaluation.scan import Scan
from core.kernels.encoding import to_unit_length

_WINDOW = 0.17
_CLEAR_SILHOUETTE = 0.5
_FEWEST_MEMBERS = 5


def valleys(points: Floats, solution: Solution, homes: Array | None = None) -> Floats:
    """For each cluster and its nearest, how surely the rows thin out between them, as a z-score.

    Rows are counted in a tube through both centres: around each, and around the midpoint. In a
    uniform or Gaussian cloud, the midpoint is never sparser than both ends. With `homes`, a cluster
    is compared only with those that share its home.
    """
    labels, k = solution.labels, len(solution.centres)
    # With few rows to a column, k-means can find a gap in any cloud.
    if (
        np.bincount(labels, minlength=k).min() < _FEWEST_MEMBERS
        or len(points) < 1.5 * k * points.shape[1]
    ):
        return np.zeros(1)
    centres = np.array([points[labels == cluster].mean(axis=0) for cluster in range(k)])
    apart = cdist(centres, centres, "sqeuclidean")
    to_centres = cdist(centres, points, "sqeuclidean")
    np.fill_diagonal(apart, np.inf)
    if homes is not None:
        apart[homes[:, None] != homes] = np.inf
    nearest = enumerate(apart.argmin(axis=1).tolist())
    scores = []
    for one, other in {tuple(sorted(pair)) for pair in nearest if apart[pair] < np.inf}:
        length = max(apart[one, other], 1e-300)
        along = (to_centres[one] - to_centres[other]) / (2 * length) + 0.5
        aside = to_centres[one] - along**2 * length
        width = max(_most_of(aside[labels == end]) for end in (one, other))
        tube = along[aside <= width + 1e-9 * length]
        first, middle, last = (np.count_nonzero(abs(tube - at) < _WINDOW) for at in (0, 0.5, 1))
        ends = min(first, last)
        scores.append((ends - middle) / np.sqrt(max(int(ends + middle), 1)))
    return np.array(scores or [0.0])


def _most_of(values: Floats) -> float:
    """The 0.8 quantile, in a tenth of numpy's time."""
    return float(np.interp(0.8 * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def beats_a_flat_cloud(scan: Scan, ks: list[int]) -> bool:
    """Whether some k fits the rows clearly better than it fits a uniform cloud of their shape."""
    (rows, columns), random = scan.judged.shape, np.random.default_rng(scan.seed)
    _, strengths, axes = np.linalg.svd(scan.judged - scan.judged.mean(axis=0), full_matrices=False)
    box = random.random((rows, columns))
    box -= box.mean(axis=0)
    left, _, right = np.linalg.svd(box, full_matrices=False)
    cloud = (left @ right) @ (axes.T * strengths) @ axes + scan.judged.mean(axis=0)
    if scan.rows.spherical:
        to_unit_length(cloud)
    flat = Scan(cloud, UNWEIGHTED, scan.metric, scan.seed)

    def left_over(of: Scan, k: int) -> float:
        return of.scatter(k) / max(of.scatter(1), 1e-300)

    # A few rows in loose groups may save little inertia, and still be clearly separated.
    lead = 0.02 + 1.5 / rows**0.5
    clear = [k for k in ks if scan.silhouette(k) >= _CLEAR_SILHOUETTE]
    if any(scan.silhouette(k) > flat.silhouette(k) + lead for k in clear):
        return True
    # Chance alone moves the share left over by about this much.
    margin = 3.0 / (rows * columns) ** 0.5
    return any(
        left_over(scan, k) < left_over(flat, k) * np.exp(-margin * (k / 2) ** 0.25) for k in ks
    )
