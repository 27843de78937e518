"""The Open Inference Protocol, through NVIDIA's client and as plain JSON."""

import json
import re
import struct

import numpy as np
import polars as pl
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support import CUSTOMERS, ROOT, groups

POINTS = groups([60, 40, 20], columns=3)[0]
PEOPLE = {
    "customer": [f"C{number}" for number in range(120)],
    "spend": POINTS[:, 0].tolist(),
    "visits": POINTS[:, 1].round().astype(int).tolist(),
    "città": ["Zürich", "東京", "Lima"] * 40,
    "member": [True, False] * 60,
}
USED = list(PEOPLE)[1:]


@pytest.fixture(scope="module")
def client(api):
    with triton.InferenceServerClient(api.base_url.netloc.decode()) as client:
        yield client


def fit(api, data, **options):
    answer = api.post("/fit", json={"data": data, **options})
    assert answer.status_code == 201, answer.text
    return answer.json()["model_id"]


@pytest.fixture(scope="module")
def people(api):
    return fit(api, PEOPLE, k=3, alias="v2-people", id_column="customer")


@pytest.fixture(scope="module")
def points(api):
    return fit(api, POINTS.tolist(), k=3)


def tensor(name, values, binary=True):
    array = np.array(values)
    array = array.astype(object) if array.dtype.kind == "U" else array
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary)


def predict(api, model, data):
    return api.post("/predict", json={"model_id": model, "data": data}).json()


def texts(result, name):
    return [text.decode() if isinstance(text, bytes) else text for text in result.as_numpy(name)]


def test_health_and_metadata(client, people, points):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready("v2-people")
    assert not client.is_model_ready("nobody")
    described = client.get_model_metadata("v2-people")
    assert (described["name"], described["versions"]) == ("v2-people", [people])
    assert [(t["name"], t["datatype"], t["shape"]) for t in described["inputs"]] == [
        (name, datatype, [-1])
        for name, datatype in zip(USED, ["FP64", "FP64", "BYTES", "BYTES"], strict=True)
    ]
    assert client.get_model_metadata(points)["inputs"] == [
        {"name": "rows", "datatype": "FP64", "shape": [-1, 3]}
    ]


@pytest.mark.parametrize("rows", [1, 120])
@pytest.mark.parametrize("binary", [True, False])
def test_one_input_for_each_column_agrees_with_predict(api, client, people, rows, binary):
    data = {name: values[:rows] for name, values in reversed(PEOPLE.items())}
    inputs = [tensor(name, values, binary) for name, values in data.items()]
    result = client.infer("v2-people", inputs, request_id="é-7")
    expected = predict(api, people, data)
    for name in ("labels", "distances", "confidence", "outlier"):
        assert result.as_numpy(name).tolist() == expected[name]
    assert [texts(result, name) for name in ("names", "ids")] == [
        expected["names"],
        data["customer"],
    ]
    assert result.get_response().items() >= {"id": "é-7", "model_version": people}.items()


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i2", "u1"])
@pytest.mark.parametrize("rows", [2, 120])
def test_one_tensor_goes_by_position(api, client, points, dtype, rows):
    array = np.abs(POINTS[:rows]).astype(dtype)
    result = client.infer(points, [tensor("anything", array)])
    assert (
        result.as_numpy("distances").tolist() == predict(api, points, array.tolist())["distances"]
    )


@pytest.mark.parametrize("datatype", ["FP64", "INT64"])
@pytest.mark.parametrize("odd", [7, 7.5, None, True, "7.5", "x", 2**70, 10**400])
def test_a_long_json_tensor_takes_an_odd_value_as_predict_does(api, points, datatype, odd):
    rows = POINTS.astype(float if datatype == "FP64" else int).tolist()
    rows[100][1] = odd
    given = {"name": "rows", "shape": [120, 3], "datatype": datatype, "data": rows}
    answer = api.post(f"/v2/models/{points}/infer", json={"inputs": [given]}).json()
    outputs = {output["name"]: output["data"] for output in answer.get("outputs", ())}
    expected = predict(api, points, rows)
    assert outputs.get("distances") == expected.get("distances")
    assert answer.get("error") == expected.get("detail")


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_a_compressed_request_with_chosen_outputs(api, client, points, compression):
    outputs = [triton.InferRequestedOutput("names", False), triton.InferRequestedOutput("labels")]
    result = client.infer(
        points, [tensor("rows", POINTS)], outputs=outputs, request_compression_algorithm=compression
    )
    listed = [(output["name"], "data" in output) for output in result.get_response()["outputs"]]
    assert listed == [("names", True), ("labels", False)]
    assert result.as_numpy("labels").tolist() == predict(api, points, POINTS.tolist())["labels"]


@pytest.mark.parametrize("algorithm", ["gmm", "dbscan", "hdbscan", "dbscan_kmeans"])
def test_the_outputs_are_those_of_the_metadata(api, client, algorithm):
    model = fit(api, POINTS.tolist(), algorithm=algorithm)
    outputs = client.infer(model, [tensor("rows", POINTS[:5])]).get_response()["outputs"]
    assert [(t["name"], t["datatype"], [-1, *t["shape"][1:]]) for t in outputs] == [
        tuple(t.values()) for t in client.get_model_metadata(model)["outputs"]
    ]


@pytest.mark.parametrize("rows", [1, 120])
def test_a_vector_column_is_one_input(api, client, rows):
    data = {"embedding": POINTS.tolist(), "spend": PEOPLE["spend"]}
    for columns in (["embedding"], ["embedding", "spend"]):
        model = fit(api, data, k=3, features=columns, column_types={"embedding": "vector"})
        assert client.get_model_metadata(model)["inputs"][0]["shape"] == [-1, 3]
        result = client.infer(model, [tensor(name, data[name][:rows]) for name in columns])
        assert result.as_numpy("labels").tolist() == predict(api, model, data)["labels"][:rows]


def test_nested_data_a_flat_row_and_columns_of_width_one(api, people, points):
    def labels(model, *inputs):
        answer = api.post(f"/v2/models/{model}/infer", json={"inputs": inputs})
        return answer.json()["outputs"][0]["data"]

    rows, expected = POINTS.tolist(), predict(api, points, POINTS.tolist())["labels"]
    given = {"name": "x", "datatype": "FP32"}
    assert labels(points, given | {"shape": [120, 3], "data": rows}) == expected
    assert labels(points, given | {"shape": [3], "data": rows[0]}) == expected[:1]
    columns = [
        {"name": name, "datatype": "BYTES", "shape": [120, 1], "data": PEOPLE[name]}
        for name in USED
    ]
    assert labels(people, *columns) == predict(api, people, PEOPLE)["labels"]


@pytest.mark.parametrize("repeats", [1, 40])
def test_gaps_warn_and_bad_rows_can_be_skipped(client, people, repeats):
    data = {name: PEOPLE[name][:3] for name in USED} | {
        "spend": [1.0, np.nan, np.inf],
        "città": ["Lima", "", "Oslo"],
    }
    inputs = [tensor(name, values * repeats) for name, values in data.items()]
    with pytest.raises(InferenceServerException, match="'spend', row 3"):
        client.infer(people, inputs)
    result = client.infer(people, inputs, parameters={"on_error": "skip"})
    assert (result.as_numpy("labels")[:3] == -1).tolist() == [False, False, True]
    assert result.as_numpy("distances")[2] == -1
    assert [bool(text) for text in texts(result, "errors")[:3]] == [False, False, True]
    assert result.get_response()["parameters"].keys() == {"imputed", "unseen_category"}


def test_a_version_stays_with_its_model_when_the_alias_moves(api, client):
    first, second = (fit(api, POINTS.tolist(), k=k, alias="v2-moving") for k in (2, 3))
    assert client.get_model_metadata("v2-moving", "1")["versions"] == [first, second]
    rows = [tensor("rows", POINTS[:1])]
    for version, model in [("", second), ("1", first), ("2", second), (first, first)]:
        assert client.is_model_ready("v2-moving", version)
        assert client.infer("v2-moving", rows, version).get_response()["model_version"] == model
    assert client.is_model_ready(second, "1")
    assert not client.is_model_ready(second, first)
    api.delete(f"/models/{first}")
    with pytest.raises(InferenceServerException, match=r"no version '1'\. It has '2'"):
        client.infer("v2-moving", rows, "1")


def test_reasons_come_when_asked_for_and_assignments_are_counted(api, client):
    model, outputs = fit(api, POINTS.tolist(), k=3), [triton.InferRequestedOutput("reasons")]
    client.infer(model, [tensor("rows", np.tile(POINTS, (10, 1)))])
    result = client.infer(model, [tensor("rows", POINTS[:2])], outputs=outputs)
    counts = [line for line in api.get("/metrics").text.splitlines() if model in line]
    assert sum(float(line.split()[-1]) for line in counts if "_total" in line) == 1202
    body = {"model_id": model, "data": POINTS[:2].tolist(), "explain": True}
    expected = api.post("/predict", json=body).json()["reasons"]
    assert texts(result, "reasons") == [reason["text"] for reason in expected]


def test_the_python_example_in_the_docs_runs(api, capsys):
    used = ["total_amount", "recency_days"]
    model = fit(api, pl.read_csv(CUSTOMERS).to_dicts(), k=4, features=used, alias="segments")
    page = (ROOT / "docs" / "inference-protocol.md").read_text()
    script = re.search(r"```python\n(.*?)```", page, re.S)[1]
    exec(script.replace("localhost:8000", api.base_url.netloc.decode()), {})
    expected = predict(api, model, [[1190, 8], [45, 300]])["labels"]
    assert capsys.readouterr().out == f"{np.array(expected)}\n"


ROW = {"name": "rows", "datatype": "FP64", "shape": [1, 3], "data": [1, 2, 3]}
COLUMN = {"name": "x0", "datatype": "FP64", "shape": [1], "data": [1]}


def framed(size, content, datatype="FP64"):
    described = ROW | {"datatype": datatype, "parameters": {"binary_data_size": size}}
    return {"inputs": [described]}, content


@pytest.mark.parametrize(
    ("message", "binary", "named"),
    [
        ([], b"", "the body"),
        ({"inputs": []}, b"", "'inputs'"),
        ({"inputs": [ROW | {"datatype": "FLOAT"}]}, b"", "'FP64'"),
        ({"inputs": [ROW | {"shape": [-1, 3]}]}, b"", "inputs.0.shape.0"),
        ({"inputs": [ROW | {"shape": [2, 3]}]}, b"", "holds 3 values. Send 6"),
        ({"inputs": [ROW | {"shape": [10**15, 0], "data": []}]}, b"", "is empty"),
        ({"inputs": [ROW | {"shape": [1, 2], "data": [1, 2]}]}, b"", "2 values and no names"),
        ({"inputs": [ROW | {"shape": [2, 3], "data": [[1, 2], [3, 4, 5, 6]]}]}, b"", "nested"),
        ({"inputs": [ROW | {"data": [1, {}, 3]}]}, b"", "nested"),
        ({"inputs": [ROW | {"data": [1, "lots", 3]}]}, b"", "'lots'"),
        ({"inputs": [ROW | {"data": None}]}, b"", "no `data`"),
        ({"inputs": [COLUMN]}, b"", "lacks 'x1', 'x2'"),
        ({"inputs": [COLUMN, COLUMN]}, b"", "More than one"),
        ({"inputs": [COLUMN, ROW | {"name": "x1"}]}, b"", "[rows, 1]"),
        ({"inputs": [COLUMN, ROW | {"name": "x1", "shape": [3]}]}, b"", "1 and 3 rows"),
        ({"inputs": [ROW], "outputs": [{"name": "label"}]}, b"", "Did you mean 'labels'"),
        ({"inputs": [ROW], "parameters": {"on_error": 1}}, b"", "on_error"),
        (*framed(24, bytes(16)), "claims '24' bytes"),
        (*framed(24, bytes(25)), "the last 1 byte"),
        (*framed(23, bytes(23)), "Send 8 for each"),
        (*framed(6, struct.pack("<I", 9) + b"ab", "BYTES"), "4-byte length"),
        (*framed(5, struct.pack("<I", 1) + b"\xff", "BYTES"), "UTF-8"),
    ],
)
def test_a_refusal_has_the_protocols_shape(api, points, message, binary, named):
    text = json.dumps(message).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    answer = api.post(f"/v2/models/{points}/infer", content=text + binary, headers=headers)
    assert answer.is_client_error
    assert list(answer.json()) == ["error"]
    assert named in answer.json()["error"]
