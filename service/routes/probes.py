"""Liveness, readiness and metrics."""

from fastapi import APIRouter
from starlette.responses import PlainTextResponse

from core.errors import UnavailableError
from service import VERSION, metrics
from service.answers import Status
from service.operations.jobs import count_jobs
from service.routes.context import Shared

router = APIRouter(tags=["Probes"])


@router.get("/healthz")
async def health() -> Status:
    """The process is alive."""
    return Status(status="ok", version=VERSION)


@router.get("/readyz")
def readiness(context: Shared) -> Status:
    """The kernels are compiled, workers start, and the catalog and the store answer."""
    if not (context.ready or context.runner.pool.is_failing):
        raise UnavailableError(
            "starting", "Covey is preparing its kernels. Try again in a few seconds."
        )
    if context.is_stopping:
        raise UnavailableError("stopping", "Covey is stopping. Try again once it is back.")
    context.runner.require_workers()
    context.store.check()
    return Status(status="ready", version=VERSION)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(context: Shared) -> PlainTextResponse:
    """In Prometheus's text format, summed over this service's processes."""
    try:
        jobs = count_jobs(context.store)
    except UnavailableError:
        jobs = {}
    return PlainTextResponse(metrics.exposition(jobs), media_type="text/plain; version=0.0.4")
