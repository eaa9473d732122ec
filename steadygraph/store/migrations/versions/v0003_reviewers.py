"""What a team of reviewers needs, and what a version of a graph shares with the earlier ones."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("reviewer", sa.Text))
    op.add_column(
        "verdicts", sa.Column("note_only", sa.Boolean, nullable=False, server_default="0")
    )
    op.add_column("models", sa.Column("job_name", sa.Text))
    op.create_table(
        "claims",
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("graph_id", sa.Text, nullable=False),
        sa.Column("node_id", sa.Text, nullable=False),
        sa.Column("reviewer", sa.Text),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("holder", name="pk_claims"),
        sa.ForeignKeyConstraint(
            ["graph_id"], ["graphs.id"], name="fk_claims_graph_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_verdicts_node_id", "verdicts", ["node_id"], postgresql_using="hash")
    op.create_table(
        "overruled",
        sa.Column("graph_id", sa.Text, nullable=False),
        sa.Column("verdict_seq", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("graph_id", "verdict_seq", name="pk_overruled"),
    )
    op.create_table(
        "shared_segments",
        sa.Column("graph_id", sa.Text, nullable=False),
        sa.Column("segment", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("graph_id", "segment", name="pk_shared_segments"),
        sa.ForeignKeyConstraint(
            ["graph_id"], ["graphs.id"], name="fk_shared_segments_graph_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_shared_segments_segment", "shared_segments", ["segment"])
