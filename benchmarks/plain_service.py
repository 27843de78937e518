"""The usual way: FastAPI, pandas and scikit-learn, with `n_init=10` and models kept by joblib."""

import io
import json
import os
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from scipy.optimize import linear_sum_assignment
from sklearn import cluster, metrics
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

from benchmarks.plain_algorithms import estimator, sample, silhouettes

app = FastAPI()
pipeline = joblib.load(os.environ["PIPELINE"]) if "PIPELINE" in os.environ else None
DATA = Path(os.environ["DATA"])
SILHOUETTE_ROWS = 20_000


class Rows(BaseModel):
    data: list[list[float]]


class Labels(BaseModel):
    labels: list[int]


@app.post("/row")
async def predict_row(rows: Rows) -> Labels:
    return Labels(labels=pipeline.predict(rows.data).tolist())


async def table(request: Request) -> pd.DataFrame:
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


def prepared(frame: pd.DataFrame) -> tuple[Any, np.ndarray]:
    return (prepare := _preprocessing(frame)), prepare.fit_transform(frame)


def save(model: Any, frame: pd.DataFrame | None, labels: np.ndarray | None) -> str:
    joblib.dump((model, frame, labels), DATA / (model_id := uuid.uuid4().hex))
    return model_id


def load(model_id: str) -> tuple[Any, pd.DataFrame, np.ndarray]:
    return joblib.load(DATA / model_id)


@cache
def cached(model_id: str) -> Any:
    return load(model_id)[0]


def save_dataset(frame: pd.DataFrame) -> Response:
    frame.to_parquet(DATA / (dataset_id := uuid.uuid4().hex))
    return JSONResponse({"dataset_id": dataset_id, "columns": frame.describe().to_dict()})


def _refitted(previous: str, frame: pd.DataFrame) -> tuple[Any, np.ndarray]:
    """From the old centres. Each cluster takes the id of the old one that it is matched with."""
    prepare, old = cached(previous)
    new = cluster.KMeans(old.n_clusters, init=old.cluster_centers_, n_init=1)
    labels = new.fit_predict(prepare.transform(frame))
    _, ids = linear_sum_assignment(old.transform(new.cluster_centers_))
    new.cluster_centers_[ids] = new.cluster_centers_.copy()
    return make_pipeline(prepare, new), ids[labels]


@app.post("/fit")
async def fit(
    request: Request, k: int = 0, algorithm: str = "kmeans", previous: str = ""
) -> dict[str, Any]:
    frame = await table(request)
    if previous:
        model, labels = _refitted(previous, frame)
    else:
        params = {
            name.removeprefix("params."): json.loads(value)
            for name, value in request.query_params.items()
            if name.startswith("params.")
        }
        prepare, points = prepared(frame)
        model = make_pipeline(prepare, estimator(points, algorithm, k, params))
        labels = model[-1].fit_predict(points)
    model_id, inertia = save(model, frame, labels), getattr(model[-1], "inertia_", None)
    centres = frame.select_dtypes("number").groupby(labels).mean().to_dict("records")
    return {"model_id": model_id, "clusters": centres, "metrics": {"inertia": inertia}}


@app.post("/predict")
async def predict(request: Request, model_id: str) -> Response:
    return JSONResponse(_placed(cached(model_id), await table(request)))


@app.post("/v2/models/{model_id}/infer")
async def infer(request: Request, model_id: str) -> Response:
    model, (given,) = cached(model_id), (await request.json())["inputs"]
    frame = pd.DataFrame(np.reshape(given["data"], given["shape"]), columns=model.feature_names_in_)
    outputs = [{"name": name, "data": data} for name, data in _placed(model, frame).items()]
    return JSONResponse({"model_name": model_id, "outputs": outputs})


def _placed(model: Any, frame: pd.DataFrame) -> dict[str, list[float]]:
    apart = model.transform(frame)
    return {"labels": apart.argmin(axis=1).tolist(), "distances": apart.min(axis=1).tolist()}


@app.post("/select-k")
async def select_k(request: Request, k_max: int = 10) -> dict[int, float]:
    _, points = prepared(await table(request))
    return silhouettes(sample(points, SILHOUETTE_ROWS), k_max, SILHOUETTE_ROWS)


@app.post("/evaluate")
async def evaluate(model_id: str) -> list[float]:
    model, frame, labels = load(model_id)
    points = model[0].transform(frame)
    scores = [metrics.calinski_harabasz_score, metrics.davies_bouldin_score]
    silhouette = metrics.silhouette_score(points, labels, sample_size=SILHOUETTE_ROWS)
    return [silhouette, *(score(points, labels) for score in scores)]


@app.post("/datasets")
async def create_dataset(request: Request) -> Response:
    return save_dataset(await table(request))


@app.get("/models/{model_id}/profile")
async def profile(model_id: str) -> Response:
    _, frame, labels = load(model_id)
    return Response(frame.groupby(labels).describe().to_json())


@app.get("/models/{model_id}/assignments")
async def assignments(model_id: str) -> Response:
    model, frame, labels = load(model_id)
    distances = model.transform(frame).min(axis=1)
    return JSONResponse({"labels": labels.tolist(), "distances": distances.tolist()})
