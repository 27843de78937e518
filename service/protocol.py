"""The messages of the Open Inference Protocol. Unknown fields are ignored, as it asks."""

from pydantic import BaseModel, Field

from service.tensors import Datatype, Parameters, Tensor

JSON_LENGTH = "Inference-Header-Content-Length"


class RequestedOutput(BaseModel):
    name: str
    parameters: Parameters = None


class InferenceRequest(BaseModel):
    id: str | None = Field(None, description="It comes back in the answer.")
    parameters: Parameters = Field(None, description="`on_error`, and `binary_data_output`.")
    inputs: list[Tensor] = Field(
        min_length=1, description="One for each column, by name; or one of rows by columns."
    )
    outputs: list[RequestedOutput] | None = None

    @property
    def wants_reasons(self) -> bool:
        return any(output.name == "reasons" for output in self.outputs or ())


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str = Field(description="The model's id.")
    id: str | None = None
    parameters: Parameters = Field(None, description="A message for each warning, by its code.")
    outputs: list[Tensor]


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str] = Field(description="The ids of the models that the name has stood for.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ServerLive(BaseModel):
    live: bool


class ServerReady(ServerLive):
    ready: bool


class ModelReady(BaseModel):
    name: str
    ready: bool


class InferenceError(BaseModel):
    error: str
