"""The plain service, with the calls that follow a fit or prepare one."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from fastapi import Query, Request
from fastapi.responses import JSONResponse, Response
from scipy import stats
from sklearn import cluster, metrics
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from benchmarks import plain_catalog, plain_charts
from benchmarks.plain_algorithms import jobs_for, sample, silhouette
from benchmarks.plain_service import DATA, app, cached, load, prepared, save, save_dataset, table

_BASELINE_ROWS, _EPS_ROWS = 4000, 30_000

app.include_router(plain_charts.router)
app.include_router(plain_catalog.router)


@app.post("/select-eps")
async def select_eps(request: Request) -> Response:
    points = sample(prepared(await table(request))[1], _EPS_ROWS)
    least, n_jobs = min(2 * points.shape[1], 50), jobs_for(points)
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
    tests = {
        name: stats.ks_2samp(baseline[name], frame[name], method="asymp")
        for name in frame.select_dtypes("number")
    }
    for name in frame.columns.difference([*tests, "text"]):
        counts = pd.concat([baseline[name].value_counts(), frame[name].value_counts()], axis=1)
        tests[name] = stats.chi2_contingency(counts.fillna(0))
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
    top["reason"] = prepare.get_feature_names_out()[np.abs(gaps[top.index]).argmax(axis=1)]
    return Response(top.to_json())
