"""OpenAPI request bodies. Routes that read the raw request get none from FastAPI."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from service.errors import Problem

_REFERENCE = "#/components/schemas/{model}"
_described: dict[type[BaseModel], None] = {Problem: None}

AS_JOB: dict[str, Any] = {
    "parameters": [
        {
            "name": "async",
            "in": "query",
            "description": "Answer at once with a job. So does `Prefer: respond-async`.",
            "schema": {"type": "boolean"},
        },
        {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "A repeat of the call with the same key gets the first one's result.",
            "schema": {"type": "string"},
        },
    ],
    "responses": {
        "202": {
            "description": "The job was accepted.",
            "content": {
                "application/json": {"schema": {"$ref": _REFERENCE.format(model="JobItem")}}
            },
        }
    },
}

CUSTOMERS = [
    {"customer": name, "total_amount": amount, "purchase_count": count, "recency_days": days}
    for name, amount, count, days in [
        ("A1", 1250.5, 14, 3),
        ("A2", 1410.0, 17, 6),
        ("A3", 1180.2, 13, 9),
        ("A4", 1325.9, 15, 2),
        ("B1", 310.0, 5, 30),
        ("B2", 280.4, 4, 41),
        ("B3", 355.1, 6, 35),
        ("C1", 45.0, 1, 240),
        ("C2", 62.3, 2, 265),
        ("C3", 38.9, 1, 228),
    ]
]


def json_body(kind: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    _described[kind] = None
    schema = {"$ref": _REFERENCE.format(model=kind.__name__)}
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": schema, "example": example}},
        }
    }


def table_body(
    kind: type[BaseModel], example: dict[str, Any], config: str = "{}"
) -> dict[str, Any]:
    """The three ways to send a table. `config` is the example's options for a file."""
    file = {
        "type": "string",
        "format": "binary",
        "description": "CSV, TSV, xlsx, xls, Parquet, Arrow, JSON or .npy; gzip too.",
    }
    options = {"type": "string", "description": "The JSON body's options, as one JSON object."}
    body = json_body(kind, example)
    body["requestBody"]["content"] |= {
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "required": ["file"],
                "properties": {"file": file, "config": options | {"example": config}},
            }
        },
        "application/octet-stream": {"schema": file},
    }
    description = (
        "Options for a raw body, as one JSON object. Each can also be its own parameter: "
        "`k=4&params.n_init=20`."
    )
    return body | {
        "responses": AS_JOB["responses"],
        "parameters": [
            *AS_JOB["parameters"],
            {
                "name": "config",
                "in": "query",
                "description": description,
                "schema": {"type": "string"},
            },
        ],
    }


class _StandardBounds(GenerateJsonSchema):
    """Pydantic leaves a bound that follows a validator as `ge` or `le`, which no client reads."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        described = super().generate_inner(schema)
        for own, standard in self.ValidationsMapping.numeric.items():
            if own in described:
                described[standard] = described.pop(own)
        return described


def schemas() -> dict[str, Any]:
    _, found = models_json_schema(
        [(kind, "validation") for kind in _described],
        ref_template=_REFERENCE,
        schema_generator=_StandardBounds,
    )
    definitions: dict[str, Any] = found["$defs"]
    return definitions
