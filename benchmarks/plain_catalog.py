"""The plain service's lists, names, aliases, jobs and exports. What changes is kept in SQLite."""

import json
import pickle
import sqlite3
import time
import uuid
from typing import Any

import pandas as pd
from fastapi import APIRouter, BackgroundTasks, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import generate_latest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DoubleTensorType

from benchmarks.plain_service import DATA, cached, fit, save

router = APIRouter()

_JOBS: dict[str, dict[str, Any]] = {}
_catalog = sqlite3.connect(DATA / "catalog.db", isolation_level=None)
_catalog.execute("PRAGMA journal_mode=WAL")
_catalog.execute("CREATE TABLE IF NOT EXISTS facts (kind, name, value, PRIMARY KEY (kind, name))")
_catalog.execute("CREATE TABLE IF NOT EXISTS moves (alias, model_id, at)")


def _put(kind: str, name: str, value: Any) -> None:
    _catalog.execute("REPLACE INTO facts VALUES (?, ?, ?)", (kind, name, json.dumps(value)))


def _get(kind: str, name: str) -> Any:
    query = "SELECT value FROM facts WHERE kind = ? AND name = ?"
    found = _catalog.execute(query, (kind, name)).fetchone()
    return found and json.loads(found[0])


@router.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def readiness() -> dict[str, bool]:
    return {"ready": _get("names", "") is None and DATA.exists()}


@router.get("/metrics")
async def metrics() -> Response:
    """Those of the process alone."""
    return Response(generate_latest())


@router.get("/v2/models/{model_id}")
async def metadata(model_id: str) -> dict[str, Any]:
    names = cached(model_id).feature_names_in_
    return {"inputs": [{"name": name, "datatype": "FP64", "shape": [-1]} for name in names]}


@router.get("/models")
@router.get("/datasets")
async def files() -> list[dict[str, Any]]:
    found = sorted((path.stat().st_mtime, path.name) for path in DATA.iterdir())
    return [{"id": name, "created_at": at} for at, name in found[:-101:-1]]


@router.get("/models/{model_id}")
async def model(model_id: str) -> dict[str, Any]:
    prepare, fitted = cached(model_id)
    centres = prepare["numbers"].inverse_transform(fitted.cluster_centers_).tolist()
    return {"centres": centres, "inertia": fitted.inertia_, "names": _get("names", model_id)}


@router.get("/datasets/{dataset_id}")
async def dataset(dataset_id: str) -> dict[str, Any]:
    return pd.read_parquet(DATA / dataset_id).describe().to_dict()


@router.patch("/models/{model_id}")
async def rename(model_id: str, request: Request) -> dict[str, Any]:
    _put("names", model_id, (await request.json())["names"])
    return await model(model_id)


@router.delete("/models/{name}")
@router.delete("/datasets/{name}")
async def delete(name: str) -> None:
    (DATA / name).unlink()
    _catalog.execute("DELETE FROM facts WHERE name = ?", (name,))


@router.put("/aliases/{name}")
async def point(name: str, model_id: str) -> dict[str, str]:
    _catalog.execute("INSERT INTO moves VALUES (?, ?, ?)", (name, model_id, time.time()))
    return await alias(name)


@router.get("/aliases/{name}")
async def alias(name: str) -> dict[str, str]:
    query = "SELECT model_id, max(at) FROM moves WHERE alias = ?"
    return {"model_id": _catalog.execute(query, (name,)).fetchone()[0]}


@router.get("/aliases")
async def aliases() -> list[dict[str, Any]]:
    found = _catalog.execute("SELECT alias, model_id, max(at) FROM moves GROUP BY alias LIMIT 100")
    return [{"name": name, "model_id": model_id, "at": at} for name, model_id, at in found]


@router.get("/aliases/{name}/history")
async def history(name: str) -> list[dict[str, Any]]:
    query = "SELECT model_id, at FROM moves WHERE alias = ? ORDER BY at DESC"
    return [{"model_id": model_id, "at": at} for model_id, at in _catalog.execute(query, (name,))]


@router.post("/aliases/{name}/rollback")
async def roll_back(name: str) -> dict[str, str]:
    latest = "SELECT max(rowid) FROM moves WHERE alias = ?"
    _catalog.execute(f"DELETE FROM moves WHERE rowid = ({latest})", (name,))
    return await alias(name)


@router.delete("/aliases/{name}")
async def delete_alias(name: str) -> None:
    _catalog.execute("DELETE FROM moves WHERE alias = ?", (name,))


@router.post("/jobs")
async def start_fit(request: Request, k: int, tasks: BackgroundTasks) -> dict[str, str]:
    """The job is lost if the process dies."""
    await request.body()
    _JOBS[job_id := uuid.uuid4().hex] = {"status": "running"}

    async def work() -> None:
        _JOBS[job_id] = {"status": "succeeded", "result": await fit(request, k)}

    tasks.add_task(work)
    return {"job_id": job_id}


@router.get("/jobs/{job_id}")
async def job(job_id: str) -> dict[str, Any]:
    return _JOBS[job_id]


@router.get("/jobs")
async def jobs() -> list[dict[str, str]]:
    return [{"job_id": name, "status": _JOBS[name]["status"]} for name in [*_JOBS][:-101:-1]]


@router.get("/jobs/{job_id}/result")
async def result(job_id: str) -> dict[str, Any]:
    return _JOBS[job_id]["result"]


@router.get("/jobs/{job_id}/events")
async def events(job_id: str) -> Response:
    return StreamingResponse([f"data: {_JOBS[job_id]['status']}\n\n"])


@router.delete("/jobs/{job_id}")
async def delete_job(job_id: str) -> None:
    del _JOBS[job_id]


@router.post("/models/import")
async def import_model(request: Request) -> dict[str, str]:
    return {"model_id": save(pickle.loads(await request.body()), None, None)}


def _sql(names: list[str], model: Any) -> str:
    scaler = model[0]["numbers"]
    scaled = [
        f'("{n}" - {m}) / {s}' for n, m, s in zip(names, scaler.mean_, scaler.scale_, strict=True)
    ]
    lengths = [
        " + ".join(f"POWER({value} - {at}, 2)" for value, at in zip(scaled, centre, strict=True))
        for centre in model[-1].cluster_centers_
    ]
    cases = " ".join(f"WHEN {length} THEN {label}" for label, length in enumerate(lengths))
    return f"SELECT *, CASE LEAST({', '.join(lengths)}) {cases} END AS cluster FROM customers"


@router.get("/models/{model_id}/export")
async def export(model_id: str, format: str = "covey") -> Response:
    model = cached(model_id)
    names = list(model.feature_names_in_)
    if format == "onnx":
        inputs = [(name, DoubleTensorType([None, 1])) for name in names]
        return Response(to_onnx(model, initial_types=inputs).SerializeToString())
    return Response(_sql(names, model) if format == "sql" else pickle.dumps(model))
