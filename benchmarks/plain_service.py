"""The usual way: an async FastAPI route that calls a scikit-learn pipeline."""

import os

import joblib
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
pipeline = joblib.load(os.environ["PIPELINE"])


class Rows(BaseModel):
    data: list[list[float]]


class Labels(BaseModel):
    labels: list[int]


@app.post("/predict")
async def predict(rows: Rows) -> Labels:
    return Labels(labels=pipeline.predict(rows.data).tolist())
