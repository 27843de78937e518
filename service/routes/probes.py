"""Liveness and readiness."""

from fastapi import APIRouter
from sqlalchemy.exc import SQLAlchemyError

from core.errors import UnavailableError
from service import VERSION
from service.answers import Status
from service.routes.context import Shared

router = APIRouter(tags=["Probes"])


@router.get("/healthz")
async def health() -> Status:
    """The process is alive."""
    return Status(status="ok", version=VERSION)


@router.get("/readyz")
def readiness(context: Shared) -> Status:
    """The kernels are compiled and the catalog answers."""
    if not context.ready:
        raise UnavailableError(
            "starting", "Covey is preparing its kernels. Try again in a few seconds."
        )
    try:
        context.store.catalog.check()
    except SQLAlchemyError as error:
        raise UnavailableError(
            "catalog_unavailable", "The catalog does not answer. Check the data folder."
        ) from error
    return Status(status="ready", version=VERSION)
