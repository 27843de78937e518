"""The plain service, with the calls that follow a fit or prepare one."""

import pickle
from typing import Annotated, Any

import numpy as np
import pandas as pd
import vl_convert
from fastapi import Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from scipy import stats
from scipy.cluster import hierarchy
from sklearn import cluster, metrics
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from benchmarks.plain_algorithms import SCORED_ROWS, jobs_for, sample, silhouette, silhouettes
from benchmarks.plain_service import DATA, app, cached, load, save, save_dataset, table

_DRAWN_ROWS, _BASELINE_ROWS, _EPS_ROWS = 5000, 4000, 30_000


@app.post("/select-eps")
async def select_eps(request: Request) -> Response:
    points = sample(scale(await table(request)), _EPS_ROWS)
    least, n_jobs = 2 * points.shape[1], jobs_for(points)
    distances, _ = NearestNeighbors(n_neighbors=least - 1, n_jobs=n_jobs).fit(points).kneighbors()
    curve = distances[:, -1]
    scores = {
        eps: silhouette(points, cluster.dbscan(points, eps, min_samples=least, n_jobs=n_jobs)[1])
        for eps in np.quantile(curve, [0.5, 0.8, 0.95]).tolist()
    }
    k_distances = np.quantile(curve, np.linspace(0, 1, 200)).tolist()
    return JSONResponse({"scores": scores, "k_distances": k_distances})


@app.post("/models/{model_id}/update")
async def update(request: Request, model_id: str) -> dict[str, Any]:
    prepare, old = cached(model_id)
    new = cluster.MiniBatchKMeans(old.n_clusters, init=old.cluster_centers_, n_init=1)
    new.partial_fit(prepare.transform(await table(request)))
    model_id = save(make_pipeline(prepare, new), None, None)
    return {"model_id": model_id, "centres": new.cluster_centers_.tolist()}


@app.post("/drift")
async def drift(request: Request, model_id: str) -> dict[str, float]:
    (model, fitted, labels), frame = load(model_id), await table(request)
    baseline, k = sample(fitted, _BASELINE_ROWS), model[-1].n_clusters
    sizes = [np.bincount(own, minlength=k) for own in (labels, model.predict(frame))]
    tests = {name: stats.ks_2samp(baseline[name], frame[name], method="asymp") for name in frame}
    tests["sizes"] = stats.chi2_contingency(sizes)
    return {name: test.pvalue for name, test in tests.items()}


@app.post("/compare")
async def compare(model_ids: Annotated[list[str], Query()]) -> dict[str, Any]:
    _, frame, after = load(model_ids[1])
    before = cached(model_ids[0]).predict(frame)
    flows = pd.crosstab(before, after).to_numpy().tolist()
    return {"ari": metrics.adjusted_rand_score(before, after), "flows": flows}


@app.post("/datasets/{dataset_id}/rfm")
async def rfm(dataset_id: str, customer: str, date: str, amount: str) -> Response:
    orders = pd.read_parquet(DATA / dataset_id)
    orders[date] = pd.to_datetime(orders[date])
    found = orders.groupby(customer).agg(
        recency=(date, "max"), frequency=(date, "nunique"), monetary=(amount, "sum")
    )
    return save_dataset(found.assign(recency=(orders[date].max() - found["recency"]).dt.days))


@app.get("/models/{model_id}/outliers")
async def outliers(model_id: str) -> Response:
    (prepare, model), frame, labels = load(model_id)
    gaps = prepare.transform(frame) - model.cluster_centers_[labels]
    top = pd.Series(np.linalg.norm(gaps, axis=1)).nlargest(100).to_frame("distance")
    top["label"] = labels[top.index]
    top["reason"] = frame.columns[np.abs(gaps[top.index]).argmax(axis=1)]
    return Response(top.to_json())


def _drawn(
    model: Any, frame: pd.DataFrame, labels: np.ndarray, size: int = _DRAWN_ROWS
) -> tuple[np.ndarray, np.ndarray]:
    rows = sample(np.arange(len(frame)), size)
    return model[0].transform(frame.iloc[rows]), labels[rows]


def _projected(points: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(PCA(2).fit_transform(points), columns=["x", "y"]).assign(color=labels)


def _chart(mark: str, data: Any) -> dict[str, Any]:
    """A Vega-Lite spec, as Covey's are. The columns are named for their channels."""
    frame = pd.DataFrame(data)
    encoding = {
        name: {"field": name, "type": "quantitative" if column.dtype == float else "nominal"}
        for name, column in frame.items()
    }
    return {"mark": mark, "encoding": encoding, "data": {"values": frame.to_dict("records")}}


@app.get("/models/{model_id}/projection")
async def projection(model_id: str) -> Response:
    return Response(_projected(*_drawn(*load(model_id))).to_json(orient="split"))


@app.get("/models/{model_id}/plots/scatter")
async def scatter(model_id: str) -> Response:
    return JSONResponse(_chart("circle", _projected(*_drawn(*load(model_id)))))


@app.get("/models/{model_id}/report")
async def report(model_id: str) -> Response:
    """The profile, and the seven kinds of chart in Covey's report."""
    model, frame, labels = load(model_id)
    (points, own), centres = _drawn(model, frame, labels), model[-1].cluster_centers_
    heat = pd.DataFrame(centres, columns=frame.columns).stack().rename_axis(["y", "x"])
    widths = metrics.silhouette_samples(points[:SCORED_ROWS], own[:SCORED_ROWS])
    profile, scores = frame.groupby(labels).describe(), silhouettes(points)
    quartiles = profile.stack(0)[["25%", "75%"]].rename_axis(["yOffset", "y"])
    tree = hierarchy.dendrogram(hierarchy.ward(centres), no_plot=True)
    links = {"x": np.ravel(tree["icoord"]), "y": np.ravel(tree["dcoord"])}
    charts = [
        _chart("circle", _projected(points, own)),
        _chart("rect", heat.reset_index(name="color")),
        _chart("bar", {"x": f_classif(points, own)[0], "y": frame.columns}),
        _chart("bar", quartiles.set_axis(["x", "x2"], axis=1).reset_index()),
        _chart("boxplot", {"x": widths, "y": own[:SCORED_ROWS]}),
        _chart("line", {"x": list(scores), "y": list(scores.values())}),
        _chart("line", links | {"detail": np.arange(len(links["x"])) // 4}),
    ]
    return HTMLResponse("".join([profile.T.to_html(), *map(vl_convert.vegalite_to_svg, charts)]))


@app.get("/models/{model_id}/export")
async def export(model_id: str) -> Response:
    return Response(pickle.dumps(cached(model_id)))
