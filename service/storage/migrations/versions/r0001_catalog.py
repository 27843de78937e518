"""Models, datasets, aliases and jobs."""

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
        sa.Column("names", sa.JSON),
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
    op.create_table(
        "alias_history",
        sa.Column(
            "alias",
            sa.String(64),
            sa.ForeignKey("aliases.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.String(32), nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("at", sa.String(32), nullable=False),
        sa.Column("back", sa.Integer),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("operation", sa.String(128), nullable=False),
        sa.Column("caller", sa.String(64), nullable=False),
        sa.Column("request_id", sa.String(128)),
        sa.Column("idempotency_key", sa.String(64), index=True, unique=True),
        sa.Column("fingerprint", sa.String(64)),
        sa.Column("status", sa.String(16), nullable=False, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("stage", sa.String(128)),
        sa.Column("memory", sa.BigInteger, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("takeovers", sa.Integer, nullable=False),
        sa.Column("free_at", sa.Double, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Column("started_at", sa.String(32)),
        sa.Column("finished_at", sa.String(32), index=True),
        sa.Column("input", sa.JSON),
        sa.Column("result", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("made", sa.String(32)),
        sa.Column("about", sa.Text),
    )
    op.create_table(
        "unlisted",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
    )
