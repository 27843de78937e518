"""The catalog's tables as they are now. A change here needs a migration."""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, MetaData, String, Table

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
