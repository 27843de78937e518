"""Fresh samples of one population of customers."""

import numpy as np

from core.fitting import fit
from core.lifecycle.inheritance import Previous
from core.options import FitOptions
from tests.support import table

CENTRES = np.array(
    [[20.0, 20, 20], [60, 20, 35], [20, 60, 50], [60, 60, 65], [110, 100, 5], [-40, 110, 90]]
)
NAMES = ("spend", "visits", "days")


def sample(sizes, seed, spread=2.0):
    """Columns by name, and each row's group."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = random.normal(CENTRES[truth], spread)
    return dict(zip(NAMES, points.T.tolist(), strict=True)), truth


def refitted(model, data, members=None, **options):
    return fit(table(data), FitOptions(**options), previous=Previous("m_old", model, members))


def ids_of(model):
    return [cluster.id for cluster in model.summary.clusters]


def by_group(labels, truth):
    """The commonest label of each group that has rows."""
    return {
        int(group): int(np.bincount(labels[truth == group] + 1).argmax()) - 1
        for group in np.unique(truth)
    }
