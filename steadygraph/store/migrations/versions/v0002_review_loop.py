"""Versions of a graph, verdicts, draws, webhooks, replicas and the times of deleted jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _create_lineage()
    _create_logs()
    _create_outbox()
    _create_job_times()
    _create_groups()


def _create_lineage() -> None:
    op.add_column("graphs", sa.Column("parent_id", sa.Text))
    op.create_index("ix_graphs_parent_id", "graphs", ["parent_id"])
    op.create_table(
        "ancestors",
        sa.Column("graph_id", sa.Text, nullable=False),
        sa.Column("ancestor_id", sa.Text, nullable=False, index=True),
        sa.PrimaryKeyConstraint("graph_id", "ancestor_id", name="pk_ancestors"),
        sa.ForeignKeyConstraint(
            ["graph_id"], ["graphs.id"], name="fk_ancestors_graph_id", ondelete="CASCADE"
        ),
    )


def _create_log(table: str, *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("graph_id", sa.Text, nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("seq", name=f"pk_{table}"),
        sa.Index(f"ix_{table}_graph_id", "graph_id", "seq"),
        sqlite_autoincrement=True,
    )


def _create_logs() -> None:
    _create_log(
        "draws",
        sa.Column("job_id", sa.Text, nullable=False, index=True),
        sa.Column("batch", sa.Text, nullable=False),
    )
    _create_log(
        "verdicts",
        sa.Column("node_id", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("note", sa.Text),
    )


def _create_outbox() -> None:
    op.create_table(
        "webhooks",
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double, index=True),
        sa.Column("delivered_at", sa.Double),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("job_id", name="pk_webhooks"),
    )


def _create_job_times() -> None:
    op.create_table(
        "job_times",
        sa.Column("measure", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("bucket", sa.Integer, nullable=False),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("measure", "kind", "bucket", name="pk_job_times"),
    )


def _create_groups() -> None:
    op.add_column("jobs", sa.Column("replicas", sa.Integer, nullable=False, server_default="1"))
    op.create_table(
        "seats",
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("opened_at", sa.Double, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("address", sa.Text),
        sa.PrimaryKeyConstraint("job_id", "rank", name="pk_seats"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_seats_job_id", ondelete="CASCADE"
        ),
    )
