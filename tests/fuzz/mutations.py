"""Damaged model files, and everything that the service does with one that it accepts."""

import io
import json
import pickle
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from core.errors import CoveyError
from core.evaluation.report import EvaluateOptions, evaluate_model
from core.export.graph import to_onnx
from core.export.recipe import Recipe
from core.export.sql import to_sql
from core.fitting import fit
from core.lifecycle.drift import DriftOptions, drift
from core.lifecycle.update import UpdateOptions, update
from core.model import Scope
from core.options import FitOptions
from core.plain import take_apart
from core.preprocessing.sources import Findings
from core.tables.table import ReadOptions
from service.errors import DamagedError
from service.operations.exchange import read_export
from service.storage.formats import dump_model, load_model
from tests.core.populations import refitted, sample
from tests.support import fitted, table

NUMBERS = [0, -1, 1, 2, 7, -2, 0.5, 1e-300, 2**31 - 1, 1e30, 1e300, -1e300, np.inf, -np.inf]
VALUES = [
    *NUMBERS[:-2],
    10**30,
    None,
    True,
    "",
    "NaN",
    "a0",
    "spend",
    "cosine",
    "date",
    [],
    {},
    [0],
]
RESHAPES = [
    lambda a: a[:-1],
    lambda a: a[..., :-1],
    lambda a: a[:0],
    lambda a: a[..., :0],
    lambda a: a[None],
    lambda a: a.ravel(),
    lambda a: a.T,
    lambda a: np.concatenate([a, a]),
    lambda a: a[::-1],
    lambda a: a.astype(np.float32),
    np.zeros_like,
    np.negative,
]


@cache
def originals():
    """Pairs of a model and rows for it, with every kind of assigner and source among them."""
    data, truth = sample([16, 14, 10], 0)
    data |= {"plan": [["a", "b", None][group] for group in truth]}
    rich = data | {
        "seen": [f"2024-0{1 + group}-15" for group in truth],
        "lat": data["spend"],
        "lon": data["visits"],
        "taste": np.eye(3)[truth].tolist(),
        "note": [["late parcel", "card refused", "no refund"][group] for group in truth],
    }
    apart = cdist(*[np.c_[data["spend"], data["visits"]][:12]] * 2)
    cases = [
        (data, {"k": 3, "preprocessing": {"pca": 2, "log": ["days"]}, "metric": "cosine"}),
        (rich, {"k": 3, "features": list(rich), "column_types": {"note": "text"}}),
        (data, {"k": 3, "algorithm": "kmedoids", "preprocessing": {"outliers": "dbscan"}}),
        *((data, {"k": 3, "algorithm": a}) for a in ("gmm", "bisecting_kmeans", "subspace_kmeans")),
        *((data, {"algorithm": name}) for name in ("dbscan", "hdbscan", "dbscan_kmeans")),
        (apart, {"k": 2, "metric": "precomputed", "algorithm": "kmedoids"}),
        (apart, {"k": 2, "metric": "precomputed", "algorithm": "agglomerative"}),
        ({"note": rich["note"]}, {"algorithm": "dbscan", "column_types": {"note": "text"}}),
    ]
    models = [(fitted(rows, **options).model, rows) for rows, options in cases]
    scope = Scope(parent=models[0][0], clusters=[0, 1])
    return [*models, (fit(table(data), FitOptions(k=2), scope).model, data)]


def packed(meta, arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return pickle.dumps({"format": 1, "meta": json.dumps(meta), "arrays": file.getvalue()})


def parts_of(model):
    text, arrays = take_apart(model)
    return json.loads(text), {name: array.copy() for name, array in arrays.items()}


def mutated(choices):
    """A file, and rows for it. Bytes changed at random would seldom get past the checksums."""
    stream = iter(choices)

    def pick(among):
        return among[next(stream, 0) % len(among)]

    model, rows = pick(originals())
    if pick(range(8)) == 7:
        content = bytearray(dump_model(model))
        at = pick([0, content.find(b"PK\3\4") - 20, content.find(b"PK\1\2"), len(content) - 256])
        for _ in range(pick([1, 2, 4])):
            content[min(at + pick(range(256)), len(content) - 1)] = pick(range(256))
        return bytes(content), rows
    meta, arrays = parts_of(model)
    for _ in range(pick([1, 1, 2, 3])):
        if pick(range(3)):
            _change_value(meta, pick)
        elif (array := arrays[name := pick(list(arrays))]).size and pick(range(2)):
            bound = 2**31 - 1 if array.dtype.kind == "i" else np.inf
            with np.errstate(over="ignore"):
                array.flat[pick(range(array.size))] = np.clip(pick(NUMBERS), -bound, bound)
        else:
            arrays[name] = pick(RESHAPES)(array)
    return packed(meta, arrays), rows


def _change_value(holder, pick):
    key = pick(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if isinstance(holder[key], dict | list) and holder[key] and pick(range(8)):
        _change_value(holder[key], pick)
    elif pick(range(6)):
        holder[key] = json.loads(json.dumps(pick(VALUES)))
    elif isinstance(holder, list) and pick(range(2)):
        holder.append(holder[key])
    else:
        del holder[key]


def exercise(content, rows):
    """Whether the file is accepted. Anything but a refusal is raised."""
    try:
        model = read_export(content)
    except CoveyError:
        return False
    model = load_model(dump_model(model))
    model.expecting(ReadOptions())
    for use in (
        lambda: model.predict(table(rows), Findings()),
        lambda: drift(model, table(rows), DriftOptions()),
        lambda: load_model(dump_model(update("m", model, table(rows), UpdateOptions()))),
        lambda: evaluate_model(model, table(rows), EvaluateOptions()),
        lambda: refitted(model, rows, k=2),
        lambda: (to_sql(Recipe.of(model), "t", "c"), to_onnx(Recipe.of(model))),
    ):
        try:
            with np.errstate(all="ignore"):
                use()
        except DamagedError:
            raise
        except CoveyError:
            pass
    return True
