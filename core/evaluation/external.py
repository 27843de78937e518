"""How well clusters agree with labels that are known to be right."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr, gammaln, softmax, xlogy

from core.arrays import Array, Labels
from core.evaluation.scan import adjusted_rand

_MOST_CONTINGENCY_CELLS = 250_000
_DEVIATIONS = 10


def agreement(truth: Labels, labels: Labels, wanted: list[str]) -> dict[str, float | None]:
    """Noise counts as one more cluster, so that calling rows noise cannot raise a score.

    All come from one count of the rows. scikit-learn counts again for each, and its expected mutual
    information takes seconds at a million rows.
    """
    found = labels - labels.min()
    classes, clusters = _sizes(truth), _sizes(found)
    cells = _sizes(truth.astype(np.int64) * (int(found.max()) + 1) + found)
    of_classes, of_clusters = _entropy(classes), _entropy(clusters)
    shared = max(of_classes + of_clusters - _entropy(cells), 0.0)
    mean, same = (of_classes + of_clusters) / 2, len(cells) == len(classes) == len(clusters)

    def adjusted() -> float:
        chance = _expected_information(classes, clusters)
        return (shared - chance) / (mean - chance)

    scorers: dict[str, Callable[[], float]] = {
        "ari": lambda: adjusted_rand(truth, found),
        "ami": lambda: 1.0 if same else adjusted(),
        "nmi": lambda: 1.0 if same else shared / mean,
        "mutual_info": lambda: shared,
        "homogeneity": lambda: 1.0 if len(cells) == len(clusters) else shared / of_classes,
        "completeness": lambda: 1.0 if len(cells) == len(classes) else shared / of_clusters,
        "v_measure": lambda: 1.0 if same else shared / mean,
    }
    return {name: float(score()) for name, score in scorers.items() if name in wanted}


def _expected_information(classes: Array, clusters: Array) -> float:
    """Between random labellings of these sizes (Vinh, Epps and Bailey 2010).

    A cell's count is hypergeometric, and counts far from its mean are too unlikely to matter.
    """
    n, total = float(classes.sum()), 0.0
    sizes, repeats = (
        part[:, None].astype(float) for part in np.unique(clusters, return_counts=True)
    )
    for size, times in zip(*np.unique(classes, return_counts=True), strict=True):
        means = size * sizes / n
        reach = int(_DEVIATIONS * np.sqrt(means.max())) + _DEVIATIONS
        counts = np.maximum(np.floor(means) - reach, 0) + np.arange(2 * reach + 1)
        cells = (counts, size - counts, sizes - counts, n - size - sizes + counts)
        # An impossible count makes some cell negative, where the log of its factorial is infinite.
        logs = -sum(gammaln(np.maximum(cell + 1, 0)) for cell in cells)
        total += times * (repeats * softmax(logs, axis=1) * xlogy(counts, counts / means)).sum() / n
    return total


def _sizes(labels: Array) -> Array:
    return np.asarray(np.unique(labels, return_counts=True)[1])


def _entropy(sizes: Array) -> float:
    return float(entr(sizes / sizes.sum()).sum())


def contingency(
    truth: Labels, classes: list[Any], labels: Array, ids: list[Any]
) -> dict[str, Any] | None:
    """`counts[i][j]` rows have `true_labels[i]` and lie in `clusters[j]`. None if too large."""
    if len(classes) * len(ids) > _MOST_CONTINGENCY_CELLS:
        return None
    counts = np.bincount(
        truth.astype(np.int64) * len(ids) + labels, minlength=len(classes) * len(ids)
    )
    return {
        "true_labels": classes,
        "clusters": ids,
        "counts": counts.reshape(len(classes), -1).tolist(),
    }
