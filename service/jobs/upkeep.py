"""Deleting what has expired, and what a crash left behind."""

import asyncio
import logging
from contextlib import suppress

from anyio import to_thread

from core.errors import CoveyError
from service.settings import Settings
from service.storage.schema import datasets, models
from service.storage.store import Store

_EVERY_SECONDS = 2

_log = logging.getLogger("covey")


def tidy(store: Store, settings: Settings) -> None:
    store.files.sweep()
    store.jobs.expire(settings.job_ttl_seconds)
    if settings.dataset_ttl_seconds:
        store.expire(datasets, settings.dataset_ttl_seconds)
    if settings.model_ttl_seconds:
        store.expire(models, settings.model_ttl_seconds)


async def tidy_forever(store: Store, settings: Settings) -> None:
    while True:
        try:
            with suppress(CoveyError):  # /readyz tells of an outage.
                await to_thread.run_sync(tidy, store, settings)
        except Exception:
            _log.exception("The upkeep of the store failed.")
        await asyncio.sleep(_EVERY_SECONDS)
