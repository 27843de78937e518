"""Compiling the kernels before the first caller needs them."""

import numpy as np
from threadpoolctl import threadpool_limits

from core.algorithms.registry import ALGORITHMS
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.fitting import fit
from core.kernels.cache import CACHE_FOLDER
from core.options import FitOptions
from core.preprocessing.sources import Findings
from core.tables.reader import read_table


def is_compiled() -> bool:
    return any(CACHE_FOLDER.glob("*/silhouette.*.nbc"))


def warm_up() -> None:
    """Run a small table through the usual paths. Rarer kernels compile at their first use."""
    random = np.random.default_rng(0)
    rows = [
        f"{a:.2f},{b:.2f},{'ab'[a > 1]}" for a, b in random.lognormal(0, 1.5, (9000, 2)).tolist()
    ]
    table = read_table("\n".join(["amount,visits,plan", *rows]).encode())
    model, _ = fit(table, FitOptions(k=3))
    small = read_table("\n".join(["amount,visits,plan", *rows[:60]]).encode())
    fit(small, FitOptions(k=3, metric="cosine", preprocessing={"pca": 2}))
    model.predict(small, Findings())
    evaluate_model(model, small, EvaluateOptions())
    for name, params in [
        *((name, {}) for name in ALGORITHMS),
        ("agglomerative", {"linkage": "average"}),
    ]:
        k = 3 if name not in ("dbscan", "hdbscan", "dbscan_kmeans") else "auto"
        fit(small, FitOptions(algorithm=name, k=k, params=params)).model.predict(small, Findings())
    # Work is threaded over blocks. BLAS's own threads would make sums depend on their number.
    threadpool_limits(1, "blas")
