import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from covey_client import CoveyClusterer, NotFittedError
from sklearn.base import clone, is_clusterer
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import groups

POINTS, TRUTH = groups([50, 40, 30])


def test_it_works_in_a_pipeline_and_survives_pickling(url):
    pipeline = clone(make_pipeline(StandardScaler(), CoveyClusterer(url=url, params={"n_init": 2})))
    labels = pipeline.set_params(coveyclusterer__k=3).fit_predict(POINTS)
    assert is_clusterer(pipeline)
    assert adjusted_rand_score(TRUTH, labels) == 1
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).predict(POINTS), labels)


def test_a_grid_search_finds_k(url):
    search = GridSearchCV(CoveyClusterer(url=url), {"k": [2, 3, 5]}, cv=2).fit(POINTS)
    assert search.best_estimator_.n_clusters_ == 3


def test_centres_are_in_the_tables_units_even_without_stored_rows(url):
    frame = pd.DataFrame(POINTS, columns=["a", "b"])
    fitted = CoveyClusterer(3, url=url, options={"store_rows": False}).fit(frame)
    assert fitted.cluster_centers_ == pytest.approx(frame.groupby(fitted.labels_).mean().to_numpy())


def test_a_pickle_holds_the_key_only_on_its_way_to_a_worker(url):
    clusterer = CoveyClusterer(url=url, api_key="secret")
    search = GridSearchCV(make_pipeline(clusterer), {"coveyclusterer__k": [3]}, cv=2).fit(POINTS)
    assert b"secret" not in pickle.dumps(search)
    assert search.best_estimator_[0].api_key == copy.deepcopy(clusterer).api_key == "secret"
    assert pickle.loads(pickle.dumps(clone(clusterer))).api_key == "secret"


def test_misuse_is_named_and_the_key_is_not_shown():
    clusterer = CoveyClusterer(3, api_key="secret")
    assert repr(clusterer) == "CoveyClusterer(k=3, api_key=...)"
    with pytest.raises(NotFittedError):
        clusterer.predict(POINTS)
    with pytest.raises(ValueError, match="'n_clusters'"):
        clusterer.set_params(n_clusters=2)
