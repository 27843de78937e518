"""Calls that Schemathesis draws from the OpenAPI file are answered as that file says.

For a longer search, set CONTRACT_EXAMPLES=30. That also draws invalid calls for every operation,
which takes seconds to prepare.
"""

import os
import random

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support import ROOT, eventually, running_server

LONG_SEARCH = int(os.environ.get("CONTRACT_EXAMPLES", "0"))
ALWAYS_INVALID_TOO = ("/predict", "/v2/models/{model_id}/infer", "/models")
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
SCHEMA = schemathesis.openapi.from_path(ROOT / "openapi" / "openapi.json")
OPERATIONS = [found.ok() for found in SCHEMA.get_all_operations()]
ORDERS = {
    "buyer": [f"b{row % 12}" for row in range(36)],
    "day": [f"2024-{row % 12 + 1:02}-{row % 27 + 1:02}" for row in range(36)],
    "spend": [10 + row % 7 + 90 * (row % 3) for row in range(36)],
    "items": [1 + row % 2 + 6 * (row % 3) for row in range(36)],
}
FEATURES = ["spend", "items"]
COLUMN_OPTIONS = {"features", "ignore", "column_types", "feature_weights", "keep_columns"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its own server, since calls delete things. Nothing may fetch an embedding model."""
    with running_server(tmp_path_factory.mktemp("data"), variables={"HF_HUB_OFFLINE": "1"}) as own:
        yield own.client


@pytest.fixture(scope="module")
def lasting(client):
    return stored(client, "lasting")


def stored(client, name):
    """Real values for the parameters that name something on the server."""
    dataset = client.post("/datasets", json={"data": ORDERS}).json()["dataset_id"]
    fit = {"dataset_id": dataset, "k": 3, "features": FEATURES}
    for _ in range(2):  # An alias needs a past to roll back to.
        client.post("/fit", json=fit | {"alias": name}).raise_for_status()
    job = client.post("/fit?async=true", json=fit).json()["job_id"]
    model = eventually(lambda: client.get(f"/jobs/{job}").json().get("result"))["model_id"]
    return {"dataset_id": dataset, "model_id": model, "job_id": job, "name": name, "version": model}


def least_body(client, operation, real):
    """What the call needs to succeed, to which drawn options are added."""
    model, table = real["model_id"], {"dataset_id": real["dataset_id"]}
    tensors = [{"name": name, "shape": [1], "datatype": "FP64", "data": [9]} for name in FEATURES]
    if operation.path == "/models/import":
        return client.get(f"/models/{model}/export?format=covey").content
    return {
        "predict": table | {"model_id": model},
        "evaluate": table | {"model_id": model},
        "drift": table | {"model_id": model},
        "compare": table | {"model_ids": [model, real["name"]]},
        "rfm": {"customer": "buyer", "date": "day", "amount": "spend"},
        "infer": {"inputs": tensors},
        "{name}": {"model_id": model},
        "{model_id}": {"names": {"0": "Regulars"}},
    }.get(operation.path.rsplit("/", 1)[1], table)


def on_real_columns(option, value, chance):
    if option.endswith("_column"):
        return chance.choice(list(ORDERS))
    if option in COLUMN_OPTIONS and isinstance(value, dict):
        return dict(zip(FEATURES, value.values(), strict=False))
    if option in COLUMN_OPTIONS and isinstance(value, list):
        return chance.sample(list(ORDERS), min(len(value), len(ORDERS)))
    return value


def a_few(options, chance):
    """Many drawn options together are nearly always refused, and reach no work."""
    names = chance.sample(sorted(options), min(len(options), chance.randint(1, 3)))
    return {name: on_real_columns(name, options[name], chance) for name in names}


def ground(case, real, least, chance):
    """Point a drawn call at real things."""
    case.path_parameters = {name: real.get(name, at) for name, at in case.path_parameters.items()}
    case.query = a_few(case.query or {}, chance)
    if case.media_type == "application/json" and isinstance(case.body, dict):
        case.body = least | a_few(case.body, chance)
        case.query.pop("config", None)


def plain_call(operation, real, least):
    names = [parameter.name for parameter in operation.path_parameters]
    call = {"path_parameters": {name: real.get(name, "sizes") for name in names}}
    if operation.body:
        kind = "application/octet-stream" if isinstance(least, bytes) else "application/json"
        call |= {"body": least, "media_type": kind}
    return operation.Case(**call)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_answers_keep_to_the_contract(client, lasting, operation):
    is_deletion = operation.method == "delete"
    real = stored(client, operation.definition.raw["operationId"]) if is_deletion else lasting
    least = least_body(client, operation, real)

    def send(case):
        return case.call_and_validate(base_url=str(client.base_url), checks=CHECKS, timeout=120)

    assert send(plain_call(operation, real, least)).status_code < 300

    is_thorough = LONG_SEARCH or operation.path in ALWAYS_INVALID_TOO
    modes = list(GenerationMode) if is_thorough else [GenerationMode.POSITIVE]
    examples = LONG_SEARCH or (1 if operation.path.endswith("/report") else 3)

    @settings(
        max_examples=examples, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(st.one_of([operation.as_strategy(mode) for mode in modes]), st.integers())
    def drawn_calls(case, seed):
        if (case.query or {}).get("method") == "umap":  # It compiles for half a minute.
            case.query["method"] = "pca"
        send(case)
        ground(case, real, least, random.Random(seed))
        send(case)

    drawn_calls()
