"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_graphs_and_models()
    _create_jobs()
    _create_job_details()
    _create_housekeeping()


def _identity(table: str) -> list[Any]:
    return [
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("seq", name=f"pk_{table}"),
        sa.UniqueConstraint("id", name=f"uq_{table}_id"),
    ]


def _reference(table: str, column: str, target: str, on_delete: str | None = None) -> Any:
    return sa.ForeignKeyConstraint(
        [column], [f"{target}.id"], name=f"fk_{table}_{column}", ondelete=on_delete
    )


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{columns[0]}", table, list(columns))


def _create_graphs_and_models() -> None:
    op.create_table(
        "graphs",
        *_identity("graphs"),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("profile", sa.Text, nullable=False),
        sa.Column("warnings", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    _index("graphs", "fingerprint")
    op.create_table(
        "models",
        *_identity("models"),
        sa.Column("name", sa.Text),
        sa.Column("graph_id", sa.Text),
        sa.Column("job_id", sa.Text),
        sa.Column("card", sa.Text, nullable=False),
        sa.UniqueConstraint("name", name="uq_models_name"),
        _reference("models", "graph_id", "graphs"),
        sqlite_autoincrement=True,
    )
    _index("models", "graph_id")
    _index("models", "job_id")


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        *_identity("jobs"),
        sa.Column("parent_id", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("graph_id", sa.Text, nullable=False),
        sa.Column("model_id", sa.Text),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("queued_at", sa.Double),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("leased_until", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("eta_seconds", sa.Double),
        sa.Column("stage", sa.Text),
        sa.Column("config", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("result_folder", sa.Text),
        sa.Column("result", sa.Text),
        sa.UniqueConstraint("idempotency_key", name="uq_jobs_idempotency_key"),
        _reference("jobs", "parent_id", "jobs", "CASCADE"),
        _reference("jobs", "graph_id", "graphs"),
        _reference("jobs", "model_id", "models", "SET NULL"),
        sqlite_autoincrement=True,
    )
    for column in ("graph_id", "model_id", "queued_at", "leased_until"):
        _index("jobs", column)
    _index("jobs", "parent_id", "status")


def _create_job_details() -> None:
    op.create_table(
        "epochs",
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("point", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("job_id", "position", name="pk_epochs"),
        _reference("epochs", "job_id", "jobs", "CASCADE"),
    )
    op.create_table(
        "checkpoints",
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("job_id", "name", name="pk_checkpoints"),
        _reference("checkpoints", "job_id", "jobs", "CASCADE"),
    )


def _create_housekeeping() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("threads", sa.Integer, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "loose_folders",
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("remove_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("folder", name="pk_loose_folders"),
    )
