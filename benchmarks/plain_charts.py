"""The plain service's charts and report. They are Vega-Lite specs, as Covey's are."""

from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import vl_convert
from fastapi import APIRouter
from fastapi.responses import HTMLResponse, JSONResponse, Response
from scipy.cluster import hierarchy
from sklearn import cluster, metrics
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif
from sklearn.neighbors import NearestNeighbors

from benchmarks.plain_algorithms import SCORED_ROWS, jobs_for, sample, silhouettes
from benchmarks.plain_service import load

router = APIRouter(prefix="/models/{model_id}")

_DRAWN_ROWS, _CURVE_ROWS = 5000, 20_000
_REPORTED = "scatter profile separation distribution silhouette k_curves dendrogram"
Spec = dict[str, Any]


def _chart(mark: str, data: Any) -> Spec:
    """The columns are named for their channels."""
    frame = pd.DataFrame(data)
    encoding = {
        name: {"field": name, "type": "quantitative" if column.dtype == float else "nominal"}
        for name, column in frame.items()
    }
    return {"mark": mark, "encoding": encoding, "data": {"values": frame.to_dict("records")}}


class _Charts:
    def __init__(self, model_id: str) -> None:
        (self._prepare, model), self.frame, self.labels = load(model_id)
        self._centres = model.cluster_centers_

    def _sample(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = sample(np.arange(len(self.frame)), size)
        return self._prepare.transform(self.frame.iloc[rows]), self.labels[rows]

    @cached_property
    def _drawn(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sample(_DRAWN_ROWS)

    @cached_property
    def described(self) -> pd.DataFrame:
        return self.frame.groupby(self.labels).describe()

    def projected(self, method: str = "pca") -> pd.DataFrame:
        points, labels = self._drawn
        layout = import_module("umap").UMAP() if method == "umap" else PCA(2)
        return pd.DataFrame(layout.fit_transform(points), columns=["x", "y"]).assign(color=labels)

    def map(self) -> Spec:
        rows = sample(np.arange(len(self.frame)), _DRAWN_ROWS)
        places = self.frame.iloc[rows][["lat", "lon"]].set_axis(["latitude", "longitude"], axis=1)
        return _chart("circle", places.assign(color=self.labels[rows]))

    def scatter(self) -> Spec:
        return _chart("circle", self.projected())

    def profile(self) -> Spec:
        """In the table's units, where it has numbers."""
        numbers = self.frame.select_dtypes("number")
        heat = pd.DataFrame(self._centres, columns=self._prepare.get_feature_names_out())
        if not numbers.empty:
            heat = (numbers.groupby(self.labels).mean() - numbers.mean()) / numbers.std()
        return _chart("rect", heat.stack().rename_axis(["y", "x"]).reset_index(name="color"))

    def sizes(self) -> Spec:
        return _chart("bar", pd.Series(np.bincount(self.labels), name="x").reset_index(name="x"))

    def separation(self) -> Spec:
        names = self._prepare.get_feature_names_out()
        return _chart("bar", {"x": f_classif(*self._drawn)[0], "y": names})

    def distribution(self) -> Spec:
        quartiles = self.described.stack(0)[["25%", "75%"]].rename_axis(["yOffset", "y"])
        return _chart("bar", quartiles.set_axis(["x", "x2"], axis=1).reset_index())

    def silhouette(self) -> Spec:
        points, labels = (part[:SCORED_ROWS] for part in self._drawn)
        return _chart("boxplot", {"x": metrics.silhouette_samples(points, labels), "y": labels})

    def elbow(self) -> Spec:
        ks, points = range(1, 11), self._drawn[0]
        inertias = [cluster.KMeans(k, n_init=10).fit(points).inertia_ for k in ks]
        return _chart("line", {"x": ks, "y": inertias})

    def k_curves(self) -> Spec:
        scores = silhouettes(self._drawn[0])
        return _chart("line", {"x": list(scores), "y": list(scores.values())})

    def k_distance(self) -> Spec:
        points, _ = self._sample(_CURVE_ROWS)
        search = NearestNeighbors(n_neighbors=15, n_jobs=jobs_for(points)).fit(points)
        shares = np.linspace(0, 1, 300)
        return _chart(
            "line", {"x": shares, "y": np.quantile(search.kneighbors()[0][:, -1], shares)}
        )

    def dendrogram(self) -> Spec:
        tree = hierarchy.dendrogram(hierarchy.ward(self._centres), no_plot=True)
        links = {"x": np.ravel(tree["icoord"]), "y": np.ravel(tree["dcoord"])}
        return _chart("line", links | {"detail": np.arange(len(links["x"])) // 4})


@router.get("/projection")
async def projection(model_id: str, method: str = "pca") -> Response:
    return Response(_Charts(model_id).projected(method).to_json(orient="split"))


@router.get("/plots/{kind}")
async def plot(model_id: str, kind: str) -> Response:
    return JSONResponse(getattr(_Charts(model_id), kind.replace("-", "_"))())


@router.get("/report")
async def report(model_id: str) -> Response:
    """The profile, and the kinds of chart in Covey's report."""
    charts = _Charts(model_id)
    kinds = [
        kind for kind in _REPORTED.split() if kind != "distribution" or "text" not in charts.frame
    ]
    pictures = [vl_convert.vegalite_to_svg(getattr(charts, kind)()) for kind in kinds]
    return HTMLResponse("".join([charts.described.T.to_html(), *pictures]))
