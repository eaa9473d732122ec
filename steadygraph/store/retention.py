"""Deletes what nobody has needed for `retention_days`."""

from collections.abc import Callable

from sqlalchemy import Connection, select, update

from steadygraph.store import removal
from steadygraph.store.database import NOW, AnySelect, Database
from steadygraph.store.folders import Folders
from steadygraph.store.tables import ancestors, graphs, jobs, models, stream_changes, verdicts

_MOST_IN_A_TRANSACTION = 50

Remove = Callable[[Connection, str], list[str]]


def expire(database: Database, folders: Folders, days: float) -> list[str]:
    """Returns the ids of the jobs, models and graphs that went."""
    gone: list[str] = []
    over = stream_changes.c.holds_model & (stream_changes.c.replaced_at < NOW - days * 86_400)
    if database.read(select(stream_changes.c.seq).where(over).limit(1)):
        with database.write() as connection:
            connection.execute(update(stream_changes).where(over).values(holds_model=False))
    for remove, query in _expired(days):
        while database.read(query.limit(1)):
            # Asked again as a writer, in case it has just been given a name, a job or a verdict.
            with folders.removing() as (connection, keys):
                for key in connection.scalars(query.limit(_MOST_IN_A_TRANSACTION)).all():
                    keys += remove(connection, key)
                    gone.append(key)
    return gone


def _expired(days: float) -> list[tuple[Remove, AnySelect]]:
    """In an order in which each frees the next."""
    cutoff = NOW - days * 86_400
    named_models_jobs = select(models.c.seq).where(
        models.c.job_id == jobs.c.id, models.c.name.is_not(None)
    )
    old_jobs = select(jobs.c.id).where(
        jobs.c.parent_id.is_(None), jobs.c.finished_at < cutoff, ~named_models_jobs.exists()
    )
    old_models = select(models.c.id).where(
        models.c.created_at < cutoff,
        models.c.name.is_(None),
        ~select(jobs.c.seq).where(jobs.c.model_id == models.c.id).exists(),
        ~select(stream_changes.c.seq).where(removal.holds(models.c.id)).exists(),
    )
    heirs = select(ancestors.c.graph_id).where(
        select(verdicts.c.seq).where(verdicts.c.graph_id == ancestors.c.ancestor_id).exists()
    )
    has_verdicts = graphs.c.id.in_(heirs.union(select(verdicts.c.graph_id)))
    listed = select(graphs.c.id).where(~graphs.c.hidden).correlate(None)
    is_superseded = graphs.c.id.in_(
        select(ancestors.c.ancestor_id).where(ancestors.c.graph_id.in_(listed))
    )
    old_graphs = select(graphs.c.id).where(
        graphs.c.created_at < cutoff,
        ~graphs.c.hidden,
        is_superseded | ~has_verdicts,  # A later version keeps the verdicts.
        *(
            ~select(table.c.seq).where(table.c.graph_id == graphs.c.id).exists()
            for table in (jobs, models)
        ),
    )
    return [
        (removal.remove_job, old_jobs),
        (removal.remove_model, old_models),
        (removal.remove_graph, old_graphs),
    ]
