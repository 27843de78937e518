"""Settings, from `COVEY_*` variables or the command line."""

import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="COVEY_", env_ignore_empty=True)

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: int = Field(8000, ge=0, le=65_535, description="the port to listen on")
    workers: int = Field(1, ge=1, description="serving processes")
    data_dir: Path = Field(
        user_data_path("covey"), description="where models and datasets are kept"
    )
    database_url: str | None = Field(
        None, repr=False, description="a PostgreSQL catalog, as postgresql://user@host/name"
    )
    store_url: str | None = Field(None, description="an S3 store, as s3://bucket/prefix")
    dask_scheduler: str | None = Field(None, description="run jobs there, as tcp://host:8786")

    api_keys: Words = Field([], repr=False, description="keys for every call, with commas between")
    predict_keys: Words = Field([], repr=False, description="keys that may only predict")
    allow_unauthenticated: bool = Field(
        False, description="listen beyond this machine although there are no keys"
    )
    allowed_hosts: Words = Field([], description="the names that callers reach this service by")

    threads: int | None = Field(
        None, ge=1, description="threads for one job; by default, every core"
    )
    job_workers: int | None = Field(
        None, ge=1, description="large jobs at once, per serving process; by default, 2 or more"
    )
    job_memory_bytes: int | None = Field(
        None, ge=1 << 26, description="memory for all running jobs; by default, 60% of all"
    )
    job_seconds: float = Field(3600, gt=0, description="the longest that one job may run")
    max_queued: int = Field(256, ge=1, description="the most jobs that may wait")
    max_body_bytes: int = Field(
        1 << 30, ge=1, description="the largest request, also once unpacked"
    )
    block_bytes: int = Field(
        1 << 25, ge=1 << 14, description="the cells in one block of a large table"
    )
    rate_limit: float = Field(
        20_000, gt=0, description="requests a second from one caller, per serving process"
    )
    model_cache_bytes: int = Field(
        1 << 28, ge=1, description="memory for loaded models, per process"
    )

    job_ttl_seconds: float = Field(86_400, gt=0, description="how long an ended job is kept")
    dataset_ttl_seconds: float | None = Field(None, gt=0, description="delete older datasets")
    model_ttl_seconds: float | None = Field(
        None, gt=0, description="delete older models that have no alias"
    )
    drain_seconds: float = Field(25, ge=0, description="how long running work may delay a stop")
    access_log: bool = Field(False, description="log successful predictions and reads too")

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.predict_keys)

    @property
    def is_exposed(self) -> bool:
        """Whether other machines could call it, with nothing to stop them and no consent."""
        return not (is_loopback(self.host) or self.has_keys or self.allow_unauthenticated)

    @property
    def memory_share(self) -> int:
        """The memory for the jobs of one serving process."""
        return (self.job_memory_bytes or int(0.6 * _total_memory())) // self.workers


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _total_memory() -> int:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for quota in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path("/sys/fs/cgroup", quota).read_text()))
    return total
