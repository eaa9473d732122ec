"""The database schema. A change here needs a migration in migrations/versions.

Times are seconds since 1970 by the database's clock. JSON is kept as ASCII text, which holds
any string that a user can send, and is read back through types whose new fields have defaults.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def _seq() -> Column[Any]:
    """Writers take turns, so rows become visible in this order."""
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _identity() -> tuple[Column[Any], ...]:
    """`seq` orders lists and is what a cursor holds; `id` is what users see."""
    return (
        _seq(),
        Column("id", Text, nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
    )


graphs = Table(
    "graphs",
    metadata,
    *_identity(),
    Column("name", Text, nullable=False),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("profile", Text, nullable=False),
    Column("warnings", Text, nullable=False),
    Column("parent_id", Text, index=True),
    # Set on a stream's snapshots. Those that it takes for its own use are hidden from lists.
    Column("stream_id", Text),
    Column("hidden", Boolean, nullable=False, server_default=false()),
    sqlite_autoincrement=True,
)

# Every graph that a graph was appended to, directly or not. An ancestor may have been deleted.
ancestors = Table(
    "ancestors",
    metadata,
    Column("graph_id", ForeignKey("graphs.id", ondelete="CASCADE"), primary_key=True),
    Column("ancestor_id", Text, primary_key=True, index=True),
)

# The folders of earlier versions that a graph reads beside its own. Each is named after the graph
# that wrote it, which may have been deleted.
shared_segments = Table(
    "shared_segments",
    metadata,
    Column("graph_id", ForeignKey("graphs.id", ondelete="CASCADE"), primary_key=True),
    Column("segment", Text, primary_key=True, index=True),
)

# Draws and verdicts outlive their graph for as long as one of its descendants does.
draws = Table(
    "draws",
    metadata,
    _seq(),
    Column("created_at", Double, nullable=False),
    Column("graph_id", Text, nullable=False),
    Column("job_id", Text, nullable=False, index=True),
    Column("batch", Text, nullable=False),
    Index(None, "graph_id", "seq"),
    sqlite_autoincrement=True,
)

verdicts = Table(
    "verdicts",
    metadata,
    _seq(),
    Column("created_at", Double, nullable=False),
    Column("graph_id", Text, nullable=False),
    Column("node_id", Text, nullable=False),
    Column("label", Text),
    Column("note", Text),
    Column("reviewer", Text),
    # For one given on a stream: from when it counts, in the unit of the graph's times.
    Column("known_at", Double),
    Column("note_only", Boolean, nullable=False, server_default="0"),
    Index(None, "graph_id", "seq"),
    Index(None, "node_id", postgresql_using="hash"),  # Its B-tree would refuse a long id.
    sqlite_autoincrement=True,
)

# Verdicts on earlier versions that this graph and its descendants do not inherit.
overruled = Table(
    "overruled",
    metadata,
    Column("graph_id", Text, primary_key=True),
    Column("verdict_seq", BigInteger, primary_key=True),
)

# The case that each reviewer has open.
claims = Table(
    "claims",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("graph_id", ForeignKey("graphs.id", ondelete="CASCADE"), nullable=False),
    Column("node_id", Text, nullable=False),
    Column("reviewer", Text),
    Column("expires_at", Double, nullable=False),
)

models = Table(
    "models",
    metadata,
    *_identity(),
    Column("name", Text, unique=True),
    Column("graph_id", ForeignKey("graphs.id"), index=True),
    Column("job_id", Text, index=True),
    Column("card", Text, nullable=False),
    Column("job_name", Text),
    sqlite_autoincrement=True,
)

jobs = Table(
    "jobs",
    metadata,
    *_identity(),
    # Set on the runs of an experiment, which users never see as jobs.
    Column("parent_id", ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("kind", Text, nullable=False),
    Column("graph_id", ForeignKey("graphs.id"), nullable=False, index=True),
    Column("model_id", ForeignKey("models.id", ondelete="SET NULL"), index=True),
    Column("device", Text, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("status", Text, nullable=False),
    # Its place in the queue; null whenever no worker may claim it.
    Column("queued_at", Double, index=True),
    # `claims` only ever rises, and guards every write. `attempt` is refunded on a hand-back.
    Column("claims", Integer, nullable=False, default=0),
    Column("attempt", Integer, nullable=False, default=0),
    Column("worker", Text),
    Column("leased_until", Double, index=True),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("epoch", Integer, nullable=False, default=0),
    Column("fraction", Double, nullable=False, default=0.0),
    Column("eta_seconds", Double),
    Column("stage", Text),
    # A `JobConfig`, or for a run of an experiment its `Run`.
    Column("config", Text, nullable=False),
    Column("error", Text),
    Column("result_folder", Text),
    Column("result", Text),
    Column("replicas", Integer, nullable=False, server_default="1"),
    Index(None, "parent_id", "status"),
    sqlite_autoincrement=True,
)

epochs = Table(
    "epochs",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("point", Text, nullable=False),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("folder", Text, nullable=False),
)

# One for each replica but the leader, for as long as the leader's claim stands.
seats = Table(
    "seats",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("rank", Integer, primary_key=True),
    Column("device", Text, nullable=False),
    Column("opened_at", Double, nullable=False),
    Column("worker", Text),
    Column("address", Text),
)

# An outbox. A row outlives its job until it is delivered or given up. One with a stream's alerts
# has an id of its own in `job_id`.
webhooks = Table(
    "webhooks",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    # Null once it is delivered or given up.
    Column("due_at", Double, index=True),
    Column("delivered_at", Double),
    Column("error", Text),
)

# How long deleted jobs waited and ran, so that the histograms of /metrics never fall.
job_times = Table(
    "job_times",
    metadata,
    Column("measure", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("device", Text, nullable=False),
    Column("threads", Integer, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("alive_until", Double, nullable=False),
)

# Folders that no row owns: those still being written, and those waiting to be removed.
loose_folders = Table(
    "loose_folders",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("remove_at", Double, nullable=False),
)

# A stream is a hidden graph, its base, and a tail: the decisions after `base_position`. Its
# verdicts are those of its base.
streams = Table(
    "streams",
    metadata,
    *_identity(),
    Column("name", Text, nullable=False, unique=True),
    Column("graph_id", Text, nullable=False),
    Column("base_id", ForeignKey("graphs.id"), nullable=False),
    Column("base_position", BigInteger, nullable=False),
    Column("head", BigInteger, nullable=False),
    # The verdicts up to this `seq` are entered in its decisions and days.
    Column("settled", BigInteger, nullable=False),
    Column("model_id", ForeignKey("models.id"), nullable=False),
    Column("threshold", Double, nullable=False),
    Column("fixed_threshold", Boolean, nullable=False),
    Column("webhook_url", Text),
    Column("facts", Text, nullable=False),
    Column("drift", Text),
    sqlite_autoincrement=True,
)

# No foreign key leads from these two to the stream, as a long log is deleted in parts.
decisions = Table(
    "decisions",
    metadata,
    Column("stream", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("node_id", Text, nullable=False),
    # What tells an event that is sent again, unless that is `node_id`.
    Column("key", Text),
    Column("digest", Text, nullable=False),
    Column("time", Double),
    Column("day", Integer, nullable=False),
    Column("risk", Double),
    Column("alert", Boolean, nullable=False),
    Column("threshold", Double, nullable=False),
    Column("model_id", Text, nullable=False),
    Column("label", Text),
    Column("verdict", Text),
    Column("row", Text, nullable=False),
    Column("explanation", Text),
    Index("ix_decisions_node_id", "stream", "node_id"),
    Index(
        "ix_decisions_key",
        "stream",
        "key",
        sqlite_where=text('"key" IS NOT NULL'),
        postgresql_where=text('"key" IS NOT NULL'),
    ),
    Index(
        "ix_decisions_alerts",
        "stream",
        "position",
        sqlite_where=text("alert = 1"),
        postgresql_where=text("alert"),
    ),
)

TALLIES = ("decisions", "alerts", "settled_alerts", "confirmed_alerts", "unripe_alerts", "missed")

stream_days = Table(
    "stream_days",
    metadata,
    Column("stream", BigInteger, primary_key=True),
    Column("day", Integer, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in TALLIES),
    Column("latest", Double),
)

# Apart from the counts, whose rows are written again for every event and so must stay short.
stream_drift = Table(
    "stream_drift",
    metadata,
    Column("stream", ForeignKey("streams.seq", ondelete="CASCADE"), primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("model_id", Text, nullable=False),
    Column("events", BigInteger, nullable=False),
    Column("drift", Text, nullable=False),
    Column("sums", Text, nullable=False),
)

stream_changes = Table(
    "stream_changes",
    metadata,
    _seq(),
    Column("stream", ForeignKey("streams.seq", ondelete="CASCADE"), nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("model_id", Text, nullable=False),
    Column("threshold", Double, nullable=False),
    Column("author", Text),
    Column("reason", Text),
    Column("job_id", Text),
    Column("replaced_at", Double),
    # It keeps its model from being deleted, until the retention period after `replaced_at`.
    Column("holds_model", Boolean, nullable=False),
    sqlite_autoincrement=True,
)

retrainings = Table(
    "retrainings",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("stream", ForeignKey("streams.seq", ondelete="CASCADE"), nullable=False),
    Column("champion_id", Text, nullable=False),
    Column("request", Text, nullable=False),
)
