"""Compiling the kernels, and loading them, before the first caller needs them."""

import numpy as np
from threadpoolctl import threadpool_limits

from core.algorithms.base import Task
from core.algorithms.registry import ALGORITHMS
from core.arrays import UNWEIGHTED
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.fitting import fit
from core.kernels.cache import COMPILED
from core.options import FitOptions
from core.preprocessing.sources import Findings
from core.segments.fitted import FittedRows
from core.segments.profile import profile_of
from core.tables.reader import read_table
from core.tables.table import Table


def warm_up() -> None:
    """Run a small table through the usual paths. Rarer kernels compile at their first use."""
    if not COMPILED.exists():
        _compile()
    small = _table(60)
    fit(small, FitOptions(k=3)).model.predict(small, Findings())
    # Work is threaded over blocks. BLAS's own threads would make sums depend on their number.
    threadpool_limits(1, "blas")


def load_algorithms() -> None:
    """It starts no thread and leaves polars unused, so the process can still fork."""
    points = np.random.default_rng(0).normal(size=(60, 2))
    for algorithm in ALGORITHMS.values():
        task = Task(points, UNWEIGHTED, 3 * algorithm.takes_k, "euclidean", 0, None, False)
        algorithm.fit(task, algorithm.params()).assigner.place(points)


def _compile() -> None:
    model, assignment = fit(large := _table(9000), FitOptions(k=3))
    profile_of(model, FittedRows(model, large, assignment))
    small = _table(60)
    fit(small, FitOptions(k=3, metric="cosine", preprocessing={"pca": 2}))
    fit(small, FitOptions())
    fit(small, FitOptions(k=3, algorithm="agglomerative", params={"linkage": "average"}))
    evaluate_model(model, small, EvaluateOptions())
    load_algorithms()
    COMPILED.touch()


def _table(rows: int) -> Table:
    values = np.random.default_rng(0).lognormal(0, 1.5, (rows, 2)).tolist()
    lines = [f"{a:.2f},{b:.2f},{'ab'[a > 1]}" for a, b in values]
    return read_table("\n".join(["amount,visits,plan", *lines]).encode())
