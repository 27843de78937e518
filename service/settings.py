"""Settings, from `COVEY_*` variables or the command line."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="COVEY_", env_ignore_empty=True)

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: int = Field(8000, ge=0, le=65_535, description="the port to listen on")
    workers: int = Field(1, ge=1, description="serving processes")
    data_dir: Path = Field(
        user_data_path("covey"), description="where models and datasets are kept"
    )
    threads: int | None = Field(
        None, ge=1, description="threads for one fit; by default, every core"
    )
    max_body_bytes: int = Field(
        1 << 30, ge=1, description="the largest request, also once unpacked"
    )
    model_cache_bytes: int = Field(
        1 << 28, ge=1, description="memory for loaded models, per worker"
    )
    access_log: bool = Field(False, description="log each request")
