"""Exporting and importing models."""

from typing import Annotated, Literal

from pydantic import Field

from core.errors import CoveyError, InvalidError, UnreadableError
from core.export.recipe import Recipe
from core.lifecycle.vetting import vetted
from core.model import Model
from core.plain import Options, parse_options
from service.answers import ModelAnswer
from service.errors import DamagedError
from service.forms import split
from service.operations.models import save_model
from service.replies import Reply
from service.requests import Alias
from service.storage import formats
from service.storage.store import Store
from service.uploads import Upload

BINARY, SQL = "application/octet-stream", "application/sql"
SqlName = Annotated[str, Field(pattern=r"^[^\x00.]+(\.[^\x00.]+)*$", max_length=200)]


class ExportOptions(Options):
    format: Literal["covey", "sql", "onnx"] = "covey"
    include_rows: bool = Field(
        False,
        description="Consent to export a model that predicts from fitted rows, and holds them.",
    )
    table: SqlName = Field("customers", description="For SQL: the table or view to read.")
    column: SqlName = Field(
        "cluster", max_length=50, description="For SQL: the name of the column that it adds."
    )


class ImportOptions(Options):
    alias: Alias | None = Field(None, description="A name to point at the new model.")


def export_model(store: Store, name: str, options: ExportOptions) -> Reply:
    entry, model, *_ = store.model(name)
    recipe = None if options.format == "covey" else Recipe.of(model)
    if model.holds_rows and not options.include_rows:
        detail = "This model predicts from fitted rows, so its export holds their used columns."
        raise InvalidError("holds_rows", f"{detail} Add `include_rows=true` to export it anyway.")
    headers = {
        "Content-Disposition": f'attachment; filename="{entry["id"]}.{options.format}"',
        "Covey-Model-Id": entry["id"],
    }
    if recipe is None:
        return Reply(formats.dump_model(model), BINARY, headers)
    # Each library takes a while to import, and most servers never export.
    if options.format == "onnx":
        from core.export.graph import to_onnx

        return Reply(to_onnx(recipe), BINARY, headers)
    from core.export.sql import to_sql

    query = to_sql(recipe, options.table, _free_column(model, options.column))
    return Reply(query.encode(), f"{SQL}; charset=utf-8", headers)


def _free_column(model: Model, name: str) -> str:
    taken = {column.lower() for column in model.column_names}
    while taken & {name.lower(), f"{name.lower()}_name"}:
        name = f"covey_{name}"
    return name


def import_model(store: Store, upload: Upload) -> ModelAnswer:
    given, file = split(upload)
    options = parse_options(ImportOptions, given)
    return save_model(store, read_export(file.read()), options.alias)


def read_export(content: bytes) -> Model:
    """Nothing in the file is trusted."""
    try:
        return vetted(formats.load_model(content))
    except (CoveyError, ValueError) as error:
        cause = f"The model is unsound: {formats.cause_of(error)}."
        remedy = "Send the file from GET /models/{id}/export?format=covey, with --data-binary."
        detail = error.detail if isinstance(error, DamagedError) else cause
        raise UnreadableError("invalid_model", f"{detail} {remedy}") from None
