"""How well clusters agree with labels that are known to be right."""

from collections.abc import Callable
from typing import Any

import numpy as np

from core.arrays import Array, Labels
from core.evaluation.scan import adjusted_rand

_MOST_CONTINGENCY_CELLS = 250_000


def agreement(truth: Labels, labels: Labels, wanted: list[str]) -> dict[str, float | None]:
    """Noise counts as one more cluster, so that calling rows noise cannot raise a score."""
    # scikit-learn takes a second to import, and most calls have no true labels.
    from sklearn import metrics

    found = labels - labels.min()
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(truth, found)
    scorers: dict[str, Callable[[], float]] = {
        "ari": lambda: adjusted_rand(truth, found),
        "ami": lambda: metrics.adjusted_mutual_info_score(truth, found),
        "nmi": lambda: metrics.normalized_mutual_info_score(truth, found),
        "mutual_info": lambda: metrics.mutual_info_score(truth, found),
        "homogeneity": lambda: homogeneity,
        "completeness": lambda: completeness,
        "v_measure": lambda: v_measure,
    }
    return {name: float(score()) for name, score in scorers.items() if name in wanted}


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
