"""Predictions and model metadata, as the Open Inference Protocol words them."""

import zlib
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from core.errors import InvalidError, TooLargeError, UnreadableError, quoted, suggestion
from core.model import Model
from core.plain import parse_options
from core.tables.names import header_key
from core.tables.records import parse_json
from core.tables.table import Cells, Table, table_of
from service.decoding import Decoded, Upload
from service.operations import predictions
from service.operations.versions import model_at, versions_of
from service.protocol import JSON_LENGTH, InferenceRequest, ModelMetadata, TensorMetadata
from service.replies import Reply
from service.requests import PredictRequest
from service.rows import RowLists
from service.storage.store import Store, StoredModel
from service.tensors import Datatype, Matrix, packed, read_inputs

_OUTPUTS: dict[str, Datatype] = {
    "labels": "INT64",
    "names": "BYTES",
    "distances": "FP64",
    "confidence": "FP64",
    "outlier": "BOOL",
    "probabilities": "FP64",
    "roles": "BYTES",
    "ids": "BYTES",
    "errors": "BYTES",
    "reasons": "BYTES",
}
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def infer(
    store: Store, upload: Upload, name: str, version: str, json_length: str, encoding: str
) -> Reply:
    stored = model_at(store, name, version)
    request, inputs = parse(_inflated(upload, encoding.lower()), json_length)
    return respond(store, name, stored, request, table_for(stored.model, inputs))


def _inflated(upload: Upload, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return upload.content()
    try:
        content = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(
            upload.content(), upload.max_bytes + 1
        )
    except zlib.error:
        detail = f"The body cannot be read as {quoted(encoding)}. Use gzip, deflate or neither."
        raise UnreadableError("invalid_encoding", detail) from None
    if len(content) > upload.max_bytes:
        detail = f"The body unpacks to more than {upload.max_bytes:,} bytes. Send fewer rows."
        raise TooLargeError("too_large", detail)
    return content


def parse(body: bytes, json_length: str) -> tuple[InferenceRequest, list[Matrix]]:
    if json_length and not (json_length.isdecimal() and len(json_length) < 20):
        raise UnreadableError("invalid_header", f"{JSON_LENGTH} must be a number of bytes.")
    end = int(json_length or len(body))
    try:
        request = InferenceRequest.model_validate(parse_json(body[:end]))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the body"
        detail = f"In the inference request, {quoted(place)} is wrong: {fault['msg']}."
        raise InvalidError("invalid_request", detail) from None
    return request, read_inputs(request.inputs, memoryview(body)[end:])


def table_for(model: Model, inputs: list[Matrix]) -> Table:
    if len(inputs) == 1 and not _is_column(model, inputs[0]):
        return _by_position(model, inputs[0])
    columns: list[Cells] = [m.columns()[0] if m.width == 1 else m.vectors() for m in inputs]
    for matrix, column in zip(inputs, columns, strict=True):
        if matrix.width > 1 and header_key(matrix.name) in _keys(model, vectors=False):
            detail = f"The input {quoted(matrix.name)} has the shape {matrix.shape}."
            raise InvalidError("invalid_tensor", f"{detail} Send a column as [rows] or [rows, 1].")
        if len(column) != len(columns[0]):
            detail = (
                f"The inputs {quoted(inputs[0].name)} and {quoted(matrix.name)} have "
                f"{len(columns[0]):,} and {len(column):,} rows. Send as many in each."
            )
            raise InvalidError("ragged_row", detail)
    return table_of([matrix.name for matrix in inputs], columns, "tensors")


def _keys(model: Model, vectors: bool) -> set[str]:
    columns = model.summary.columns
    return {header_key(c.name) for c in columns if c.used and (c.type == "vector") == vectors}


def _is_column(model: Model, matrix: Matrix) -> bool:
    return matrix.width == 1 and header_key(matrix.name) in _keys(model, vectors=False)


def _by_position(model: Model, matrix: Matrix) -> Table:
    sources = model.plan.sources
    is_vector = len(sources) == 1 and sources[0].kind == "vector"
    if len(matrix.shape) < 2 and (is_vector or len(model.plan.names) > 1):
        matrix = matrix._replace(shape=[1, len(matrix.values)])
    if is_vector:
        return table_of(model.plan.names, [matrix.vectors()], "tensors")
    return table_of(None, matrix.columns(), "tensors")


def respond(
    store: Store, name: str, stored: StoredModel, request: InferenceRequest, table: Table
) -> Reply:
    on_error = (request.parameters or {}).get("on_error", "fail")
    given = {"model_id": name, "on_error": on_error, "explain": request.wants_reasons}
    options = parse_options(PredictRequest, given)
    answer = predictions.predict(store, Decoded(options, table), stored)
    outputs, binary = _outputs(request, answer, table.n_rows)
    head = {"model_name": name, "model_version": answer["model_id"], "outputs": outputs}
    if request.id is not None:
        head["id"] = request.id
    for notice in answer["warnings"]:
        said = head.setdefault("parameters", {})
        said[notice.code] = f"{said.get(notice.code, '')} {notice.message}".lstrip()
    text = orjson.dumps(head, option=orjson.OPT_SERIALIZE_NUMPY)
    if not binary:
        return Reply(text)
    framing = {JSON_LENGTH: str(len(text))}
    return Reply(b"".join([text, *binary]), "application/octet-stream", framing)


def _outputs(
    request: InferenceRequest, answer: RowLists, rows: int
) -> tuple[list[dict[str, Any]], list[bytes]]:
    """The tensors, and the data of those that are to be binary."""
    offered = [name for name in _OUTPUTS if answer.get(name) is not None]
    wanted = {output.name: output.parameters or {} for output in request.outputs or ()}
    all_binary = (request.parameters or {}).get("binary_data_output")
    tensors, binary = [], []
    for name in wanted or offered:
        if name not in offered:
            detail = f"There is no output {quoted(name)} here. {suggestion(name, offered)}"
            raise InvalidError("unknown_output", detail)
        tensor, values = _output(answer, name, rows)
        if wanted.get(name, {}).get("binary_data", all_binary):
            binary.append(packed(values, tensor["datatype"]))
            tensor.setdefault("parameters", {})["binary_data_size"] = len(binary[-1])
        else:
            tensor["data"] = values
        tensors.append(tensor)
    return tensors, binary


def _output(answer: RowLists, name: str, rows: int) -> tuple[dict[str, Any], Any]:
    """A tensor has no nulls: an absent text is empty, and an absent number is -1."""
    values, datatype = answer[name], _OUTPUTS[name]
    tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": [rows]}
    if name == "errors":
        details = {error["index"]: error["detail"] for error in values}
        values = map(details.get, range(rows))
    if name == "reasons":
        values = [reason and reason["text"] for reason in values]
    if datatype == "BYTES":
        tensor["parameters"] = {"content_type": "str"}
        return tensor, ["" if value is None else str(value) for value in values]
    tensor["shape"] = values.shape
    # None of the numbers is ever negative, and fmax passes over NaN.
    return tensor, (np.fmax(values, -1.0) if datatype == "FP64" else values).ravel()


def describe(store: Store, name: str, version: str) -> ModelMetadata:
    model = model_at(store, name, version).model
    shapes = dict.fromkeys(("labels", "names", "distances", "confidence", "outlier"), (-1,))
    extra: dict[str, tuple[int, ...]] = {}
    if model.assigner.kind == "mixture":
        extra["probabilities"] = (-1, model.assigner.k)
    if model.summary.algorithm in ("dbscan", "dbscan_kmeans"):
        extra["roles"] = (-1,)
    outputs = [
        TensorMetadata(name=output, datatype=_OUTPUTS[output], shape=shape)
        for output, shape in (shapes | extra).items()
    ]
    return ModelMetadata(
        name=name,
        versions=list(dict.fromkeys(versions_of(store, name).values())),
        platform="covey",
        inputs=_inputs(model),
        outputs=outputs,
    )


def _inputs(model: Model) -> list[TensorMetadata]:
    names, sources = model.column_names, model.plan.sources
    had_no_names = names == [f"x{place}" for place in range(len(names))]
    if had_no_names and all(source.kind == "number" for source in sources):
        return [TensorMetadata(name="rows", datatype="FP64", shape=[-1, len(names)])]
    inputs = {
        name: TensorMetadata(
            name=name,
            datatype="FP64" if source.kind in ("number", "place", "vector") else "BYTES",
            shape=[-1, source.width] if source.kind == "vector" else [-1],
        )
        for source in sources
        for name in source.names
    }
    return [inputs[name] for name in names if name in inputs]
