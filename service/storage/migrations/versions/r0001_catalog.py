"""Models, datasets and aliases."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Column("algorithm", sa.String(32), nullable=False),
        sa.Column("k", sa.Integer, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("checksums", sa.JSON, nullable=False),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("n_columns", sa.Integer, nullable=False),
        sa.Column("checksums", sa.JSON, nullable=False),
    )
    op.create_table(
        "aliases",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column(
            "model_id", sa.String(32), sa.ForeignKey("models.id"), nullable=False, index=True
        ),
        sa.Column("updated_at", sa.String(32), nullable=False),
    )
