"""The catalog's tables as they are now. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()

models = Table(
    "models",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("created_at", String(32), nullable=False),
    Column("algorithm", String(32), nullable=False),
    Column("k", Integer, nullable=False),
    Column("n_rows", BigInteger, nullable=False),
    Column("checksums", JSON, nullable=False),
    Column("names", JSON(none_as_null=True)),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("created_at", String(32), nullable=False),
    Column("n_rows", BigInteger, nullable=False),
    Column("n_columns", Integer, nullable=False),
    Column("checksums", JSON, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("model_id", ForeignKey("models.id"), nullable=False, index=True),
    Column("updated_at", String(32), nullable=False),
)

alias_history = Table(
    "alias_history",
    metadata,
    Column("alias", ForeignKey("aliases.id", ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("model_id", String(32), nullable=False),
    Column("action", String(16), nullable=False),
    Column("at", String(32), nullable=False),
    # The version that a rollback from this one returns to.
    Column("back", Integer),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("operation", String(128), nullable=False),
    Column("caller", String(64), nullable=False),
    Column("request_id", String(128)),
    Column("idempotency_key", String(64), index=True, unique=True),
    Column("fingerprint", String(64)),
    Column("status", String(16), nullable=False, index=True),
    Column("progress", Double, nullable=False),
    Column("stage", String(128)),
    Column("memory", BigInteger, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("takeovers", Integer, nullable=False),
    # When anyone may take it: at once if it is queued, and when its lease ends if it is running.
    Column("free_at", Double, nullable=False),
    Column("created_at", String(32), nullable=False),
    Column("started_at", String(32)),
    Column("finished_at", String(32), index=True),
    Column("input", JSON(none_as_null=True)),
    Column("result", JSON(none_as_null=True)),
    Column("error", JSON(none_as_null=True)),
    # The model or dataset that it stored, and the ones that its result tells of.
    Column("made", String(32)),
    Column("about", Text),
)

# Folders that nothing lists: being written until `expires`, and to be deleted after it.
unlisted = Table(
    "unlisted",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("expires", Double, nullable=False),
)
