"""The usual way: FastAPI, pandas and scikit-learn, with `n_init=10` and models kept by joblib."""

import io
import json
import os
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from sklearn import cluster, metrics
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

app = FastAPI()
pipeline = joblib.load(os.environ["PIPELINE"]) if "PIPELINE" in os.environ else None
DATA = Path(os.environ["DATA"])
SILHOUETTE_ROWS = 20_000
ALGORITHMS = {
    "kmeans": lambda k: cluster.KMeans(k, n_init=10, random_state=0),
    "minibatch_kmeans": lambda k: cluster.MiniBatchKMeans(k, n_init=10, random_state=0),
    "bisecting_kmeans": lambda k: cluster.BisectingKMeans(k, n_init=10, random_state=0),
    "gmm": lambda k: GaussianMixture(k, random_state=0),
    "agglomerative": cluster.AgglomerativeClustering,
    "dbscan": lambda k: cluster.DBSCAN(),
    "hdbscan": lambda k: cluster.HDBSCAN(copy=False),
}


class Rows(BaseModel):
    data: list[list[float]]


class Labels(BaseModel):
    labels: list[int]


@app.post("/row")
async def predict_row(rows: Rows) -> Labels:
    return Labels(labels=pipeline.predict(rows.data).tolist())


async def _table(request: Request) -> pd.DataFrame:
    body = await request.body()
    if body.startswith(b"{"):
        return pd.DataFrame(json.loads(body)["data"])
    return (pd.read_parquet if body.startswith(b"PAR1") else pd.read_csv)(io.BytesIO(body))


def _preprocessing(frame: pd.DataFrame) -> Any:
    if "text" in frame:
        grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5))
        return ColumnTransformer(
            [("text", make_pipeline(grams, TruncatedSVD(100), Normalizer()), "text")]
        )
    numbers = list(frame.select_dtypes("number"))
    levels = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    others = [("levels", levels, [name for name in frame if name not in numbers])]
    return ColumnTransformer([("numbers", StandardScaler(), numbers), *others])


@cache
def _model(model_id: str) -> Any:
    return joblib.load(DATA / model_id)


@app.post("/fit")
async def fit(request: Request, k: int = 0, algorithm: str = "kmeans") -> dict[str, Any]:
    frame, model_id = await _table(request), uuid.uuid4().hex
    model = make_pipeline(_preprocessing(frame), ALGORITHMS[algorithm](k))
    labels = model.fit_predict(frame)
    joblib.dump((model, frame, labels), DATA / model_id)
    centres = frame.select_dtypes("number").groupby(labels).mean().to_dict("records")
    inertia = getattr(model[-1], "inertia_", None)
    return {"model_id": model_id, "clusters": centres, "metrics": {"inertia": inertia}}


@app.post("/predict")
async def predict(request: Request, model_id: str) -> Response:
    model, frame = _model(model_id)[0], await _table(request)
    distances = model.transform(frame)
    answer = {
        "labels": distances.argmin(axis=1).tolist(),
        "distances": distances.min(axis=1).tolist(),
    }
    return JSONResponse(answer)


@app.post("/select-k")
async def select_k(request: Request, k_max: int) -> dict[int, float]:
    frame = await _table(request)
    points = _preprocessing(frame).fit_transform(frame)
    return {
        k: metrics.silhouette_score(
            points, ALGORITHMS["kmeans"](k).fit_predict(points), sample_size=SILHOUETTE_ROWS
        )
        for k in range(2, k_max + 1)
    }


@app.post("/evaluate")
async def evaluate(model_id: str) -> list[float]:
    model, frame, labels = joblib.load(DATA / model_id)
    points = model[0].transform(frame)
    scores = [metrics.calinski_harabasz_score, metrics.davies_bouldin_score]
    silhouette = metrics.silhouette_score(points, labels, sample_size=SILHOUETTE_ROWS)
    return [silhouette, *(score(points, labels) for score in scores)]


@app.post("/datasets")
async def create_dataset(request: Request) -> Response:
    frame = await _table(request)
    frame.to_parquet(DATA / uuid.uuid4().hex)
    return Response(frame.describe().to_json())


@app.get("/models/{model_id}/profile")
async def profile(model_id: str) -> Response:
    _, frame, labels = joblib.load(DATA / model_id)
    return Response(frame.groupby(labels).describe().to_json())


@app.get("/models/{model_id}/assignments")
async def assignments(model_id: str) -> Response:
    model, frame, labels = joblib.load(DATA / model_id)
    distances = model.transform(frame).min(axis=1)
    return JSONResponse({"labels": labels.tolist(), "distances": distances.tolist()})
