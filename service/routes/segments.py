"""What each cluster is: profiles, charts and the report."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from core.charts.kinds import Kind
from core.segments.projection import MOST_ROWS, USUAL_ROWS, Method
from service import rows
from service.operations import segments
from service.routes.bodies import AS_JOB
from service.routes.context import Shared, header
from service.routes.models import KeptColumns, ModelName

router = APIRouter(prefix="/models/{model_id}", tags=["Segments"])

Columns = Annotated[list[str] | None, Query(description="Only these columns.")]


@router.get("/profile", response_model=segments.ProfileAnswer, openapi_extra=AS_JOB)
async def get_profile(
    model_id: ModelName,
    request: Request,
    context: Shared,
    columns: Columns = None,
    clusters: Annotated[list[int] | None, Query(description="Only these clusters.")] = None,
) -> Response:
    """Each cluster beside the whole table, in the table's units, with a rule and some members."""
    return await context.answer(
        request, 200, segments.profile, model_id, columns or [], clusters or []
    )


@router.get(
    "/outliers", response_model=segments.Outliers, responses=rows.RESPONSES, openapi_extra=AS_JOB
)
async def get_outliers(
    model_id: ModelName,
    request: Request,
    context: Shared,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    keep_columns: KeptColumns = None,
) -> Response:
    """The fitted rows, from the most unusual, each with its reason."""
    accept = header(request, b"accept")
    return await context.answer(
        request, 200, segments.outliers, model_id, limit, offset, keep_columns or [], accept
    )


@router.get(
    "/projection",
    response_model=segments.ProjectionAnswer,
    responses=rows.RESPONSES,
    openapi_extra=AS_JOB,
)
async def get_projection(
    model_id: ModelName,
    request: Request,
    context: Shared,
    method: Method = "pca",
    dims: Annotated[int, Query(ge=2, le=3)] = 2,
    limit: Annotated[
        int, Query(ge=1, le=MOST_ROWS, description="A larger table is sampled.")
    ] = USUAL_ROWS,
) -> Response:
    """Coordinates of the fitted rows, to plot."""
    accept = header(request, b"accept")
    return await context.answer(
        request, 200, segments.projection, model_id, method, dims, limit, accept
    )


@router.get(
    "/plots/{kind}",
    responses={200: {"content": {kind: {} for kind in segments.MEDIA_TYPES.values()}}},
    openapi_extra=AS_JOB,
)
async def get_plot(
    model_id: ModelName,
    kind: Annotated[Kind, Path(openapi_examples={"scatter": {"value": "scatter"}})],
    request: Request,
    context: Shared,
    form: Annotated[segments.Format, Query(alias="format")] = "vega-lite",
    columns: Columns = None,
    width: Annotated[int, Query(ge=200, le=2000, description="Without the labels.")] = 640,
    method: Annotated[Method, Query(description="For `scatter`.")] = "pca",
) -> Response:
    """A chart. The profile's `plots` lists those that the model has."""
    return await context.answer(
        request, 200, segments.plot, model_id, kind, form, columns or [], width, method
    )


@router.get(
    "/report",
    response_class=Response,
    responses={200: {"content": {"text/html": {}}}},
    openapi_extra=AS_JOB,
)
async def get_report(
    model_id: ModelName,
    request: Request,
    context: Shared,
    include_rows: Annotated[bool, Query(description="List typical and unusual rows too.")] = False,
) -> Response:
    """One HTML file with every chart in it, which can be mailed or printed."""
    return await context.answer(request, 200, segments.report, model_id, include_rows)
