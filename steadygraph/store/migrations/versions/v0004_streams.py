"""Streams, with their decisions, figures and history."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_SEQ = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_TALLIES = ("decisions", "alerts", "settled_alerts", "confirmed_alerts", "unripe_alerts", "missed")


def _of_a_stream(table: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_stream"
    return sa.ForeignKeyConstraint(["stream"], ["streams.seq"], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("graphs", sa.Column("stream_id", sa.Text))
    op.add_column(
        "graphs", sa.Column("hidden", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("verdicts", sa.Column("known_at", sa.Double))
    op.create_table(
        "streams",
        sa.Column("seq", _SEQ, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("graph_id", sa.Text, nullable=False),
        sa.Column("base_id", sa.Text, nullable=False),
        sa.Column("base_position", sa.BigInteger, nullable=False),
        sa.Column("head", sa.BigInteger, nullable=False),
        sa.Column("settled", sa.BigInteger, nullable=False),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("fixed_threshold", sa.Boolean, nullable=False),
        sa.Column("webhook_url", sa.Text),
        sa.Column("facts", sa.Text, nullable=False),
        sa.Column("drift", sa.Text),
        sa.PrimaryKeyConstraint("seq", name="pk_streams"),
        sa.UniqueConstraint("id", name="uq_streams_id"),
        sa.UniqueConstraint("name", name="uq_streams_name"),
        sa.ForeignKeyConstraint(["base_id"], ["graphs.id"], name="fk_streams_base_id"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_streams_model_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "decisions",
        sa.Column("stream", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("node_id", sa.Text, nullable=False),
        sa.Column("key", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("time", sa.Double),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("risk", sa.Double),
        sa.Column("alert", sa.Boolean, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("verdict", sa.Text),
        sa.Column("row", sa.Text, nullable=False),
        sa.Column("explanation", sa.Text),
        sa.PrimaryKeyConstraint("stream", "position", name="pk_decisions"),
    )
    op.create_index("ix_decisions_node_id", "decisions", ["stream", "node_id"])
    has_key = sa.text('"key" IS NOT NULL')
    op.create_index(
        "ix_decisions_key",
        "decisions",
        ["stream", "key"],
        sqlite_where=has_key,
        postgresql_where=has_key,
    )
    op.create_index(
        "ix_decisions_alerts",
        "decisions",
        ["stream", "position"],
        sqlite_where=sa.text("alert = 1"),
        postgresql_where=sa.text("alert"),
    )
    op.create_table(
        "stream_days",
        sa.Column("stream", sa.BigInteger, nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in _TALLIES),
        sa.Column("latest", sa.Double),
        sa.PrimaryKeyConstraint("stream", "day", name="pk_stream_days"),
    )
    op.create_table(
        "stream_drift",
        sa.Column("stream", _SEQ, nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("events", sa.BigInteger, nullable=False),
        sa.Column("drift", sa.Text, nullable=False),
        sa.Column("sums", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("stream", "day", name="pk_stream_drift"),
        _of_a_stream("stream_drift"),
    )
    op.create_table(
        "stream_changes",
        sa.Column("seq", _SEQ, nullable=False),
        sa.Column("stream", _SEQ, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("model_id", sa.Text, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("job_id", sa.Text),
        sa.Column("replaced_at", sa.Double),
        sa.Column("holds_model", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("seq", name="pk_stream_changes"),
        _of_a_stream("stream_changes"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_stream_changes_stream", "stream_changes", ["stream"])
    op.create_table(
        "retrainings",
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("stream", _SEQ, nullable=False),
        sa.Column("champion_id", sa.Text, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("job_id", name="pk_retrainings"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_retrainings_job_id", ondelete="CASCADE"
        ),
        _of_a_stream("retrainings"),
    )
