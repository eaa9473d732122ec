"""Deleting rows, for users and for retention. Each function returns the folders that it frees."""

from sqlalchemy import ColumnElement, Connection, delete, select, update

from steadygraph.errors import ConflictError
from steadygraph.graphs.wording import counted
from steadygraph.schemas.jobs import FINAL_STATUSES
from steadygraph.store.figures import keep_times
from steadygraph.store.folders import graph_key, model_key
from steadygraph.store.job_view import parse_config
from steadygraph.store.lineage import count_unshared_verdicts, forget
from steadygraph.store.tables import (
    graphs,
    jobs,
    models,
    shared_segments,
    stream_changes,
    streams,
    webhooks,
)

_MOST_NAMED = 5
_UNFINISHED = jobs.c.status.not_in(FINAL_STATUSES)
_WAIT = "Wait for that to finish, or cancel it."


def remove_job(connection: Connection, job_id: str) -> list[str]:
    folder = connection.scalar(select(jobs.c.result_folder).where(jobs.c.id == job_id))
    connection.execute(update(models).where(models.c.job_id == job_id).values(job_id=None))
    connection.execute(
        delete(webhooks).where(webhooks.c.job_id == job_id, webhooks.c.due_at.is_(None))
    )
    keep_times(connection, jobs.c.id == job_id)
    connection.execute(delete(jobs).where(jobs.c.id == job_id))
    return [folder] if folder else []


def holds(model_id: str | ColumnElement[str]) -> ColumnElement[bool]:
    """Which rows of `stream_changes` keep this model from being deleted."""
    return (stream_changes.c.model_id == model_id) & stream_changes.c.holds_model


def remove_model(connection: Connection, model_id: str, force: bool = False) -> list[str]:
    if users := _jobs(connection, (jobs.c.model_id == model_id) & _UNFINISHED):
        raise _in_use(_models(connection, models.c.id == model_id), users, _WAIT)
    holders = select(stream_changes.c.stream).where(holds(model_id))
    if users := _streams(connection, streams.c.seq.in_(holders)):
        advice = "A stream keeps its model, and its earlier ones until their retention is over."
        raise _in_use(_models(connection, models.c.id == model_id), users, advice)
    name = connection.scalar(select(models.c.name).where(models.c.id == model_id))
    if name is not None and not force:
        raise ConflictError(
            f"Requests that name the model {name!r} ({model_id}) would fail without it. Give its "
            "name to another model first, or confirm with force=true. Nothing was deleted.",
            code="model_named",
        )
    connection.execute(delete(models).where(models.c.id == model_id))
    return [model_key(model_id)]


def empty_graph(connection: Connection, graph_id: str, force: bool) -> list[str]:
    """Delete a graph's jobs and models, unless one is still at work."""
    if users := _jobs(connection, (jobs.c.graph_id == graph_id) & _UNFINISHED):
        raise _in_use(_graph(connection, graph_id), users, _WAIT)
    its_jobs = select(jobs.c.id).where(jobs.c.graph_id == graph_id, jobs.c.parent_id.is_(None))
    its_models = select(models.c.id).where(models.c.graph_id == graph_id)
    folders = []
    for job_id in connection.scalars(its_jobs).all():
        folders += remove_job(connection, job_id)
    for model_id in connection.scalars(its_models).all():
        folders += remove_model(connection, model_id, force)
    return folders


def remove_graph(connection: Connection, graph_id: str, with_verdicts: bool = False) -> list[str]:
    graph = _graph(connection, graph_id)
    if users := _streams(connection, streams.c.base_id == graph_id):
        raise _in_use(graph, users, "It goes with the stream.")
    users = _jobs(connection, jobs.c.graph_id == graph_id)
    users += _models(connection, models.c.graph_id == graph_id)
    lost = count_unshared_verdicts(connection, graph_id)
    log = f"the only copy of {counted(lost, 'verdict')}"
    if users:
        advice = "Delete those first, or all at once with cascade=true."
        raise _in_use(graph, users, f"{advice} It also holds {log}." if lost else advice)
    if lost and not with_verdicts:
        raise ConflictError(
            f"Deleting {graph[0]} would destroy {log}. Save the log first, from GET "
            f"/v1/graphs/{graph_id}/verdicts?format=csv, and confirm with cascade=true.",
            code="has_verdicts",
        )
    own = select(shared_segments.c.segment).where(shared_segments.c.graph_id == graph_id)
    segments = {graph_id, *connection.scalars(own)}
    parent_id = connection.scalar(select(graphs.c.parent_id).where(graphs.c.id == graph_id))
    children = update(graphs).where(graphs.c.parent_id == graph_id)
    connection.execute(children.values(parent_id=parent_id))
    connection.execute(delete(graphs).where(graphs.c.id == graph_id))
    forget(connection)
    for reader in (graphs.c.id, shared_segments.c.segment):
        segments -= set(connection.scalars(select(reader).where(reader.in_(segments)).distinct()))
    return list(map(graph_key, segments))


def _graph(connection: Connection, graph_id: str) -> list[str]:
    name = connection.scalar(select(graphs.c.name).where(graphs.c.id == graph_id))
    return _named("graph", [(graph_id, name)])


def _jobs(connection: Connection, which: ColumnElement[bool]) -> list[str]:
    query = select(jobs.c.id, jobs.c.config).where(which, jobs.c.parent_id.is_(None))
    rows = connection.execute(query.order_by(jobs.c.seq))
    return _named("job", [(key, parse_config(config).name) for key, config in rows])


def _models(connection: Connection, which: ColumnElement[bool]) -> list[str]:
    rows = connection.execute(select(models).where(which).order_by(models.c.seq))
    return _named("model", [(row.id, row.name) for row in rows])


def _streams(connection: Connection, which: ColumnElement[bool]) -> list[str]:
    names = connection.scalars(select(streams.c.name).where(which).limit(_MOST_NAMED))
    return [f"stream {name!r}" for name in names]


def _named(kind: str, things: list[tuple[str, str | None]]) -> list[str]:
    """Those with a name come first, as they are the ones that somebody cares about."""
    shown = sorted(things, key=lambda thing: thing[1] is None)[:_MOST_NAMED]
    words = [f"{kind} {name!r} ({key})" if name else f"{kind} {key}" for key, name in shown]
    if rest := len(things) - len(shown):
        words.append(f"{rest} more {kind}{'s' * (rest > 1)}")
    return words


def _in_use(needed: list[str], users: list[str], advice: str) -> ConflictError:
    subject = needed[0][0].upper() + needed[0][1:]
    return ConflictError(f"{subject} is needed by {', '.join(users)}. {advice}", code="in_use")
