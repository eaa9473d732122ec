"""Changes of a job's state. Each is conditional, so that a final state never changes.

An experiment is a parent row with one hidden row for each run. Only its next run is in the queue,
and goes to the back of it, so experiments take turns with other jobs instead of starving them.
When the last run ends, the parent itself is queued, for a worker to sum up.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, update

from steadygraph.config.job import JobConfig
from steadygraph.schemas.jobs import FINAL_STATUSES, JobFailure, JobStatus
from steadygraph.store.database import NOW, AnyRow
from steadygraph.store.folders import release
from steadygraph.store.outbox import announce_end
from steadygraph.store.rows import storable, to_json
from steadygraph.store.tables import checkpoints, jobs, seats

MAX_ATTEMPTS = 3

_UNFINISHED = jobs.c.status.not_in(FINAL_STATUSES)
_UNCLAIMED = {"leased_until": None, "eta_seconds": None, "stage": None}


def finish(connection: Connection, job_id: str, status: JobStatus, **values: Any) -> None:
    """Make a job final, unless it already is. Runs that it still has are cancelled."""
    final = {"finished_at": NOW, "queued_at": None, **_UNCLAIMED}
    change = update(jobs).where(_UNFINISHED).values(final)
    if not connection.execute(
        change.where(jobs.c.id == job_id).values(status=status, **values)
    ).rowcount:
        return
    connection.execute(change.where(jobs.c.parent_id == job_id).values(status="cancelled"))
    connection.execute(delete(seats).where(seats.c.job_id == job_id))
    family = select(jobs.c.id).where((jobs.c.id == job_id) | (jobs.c.parent_id == job_id))
    drop_checkpoints(connection, checkpoints.c.job_id.in_(family))
    if parent_id := connection.scalar(select(jobs.c.parent_id).where(jobs.c.id == job_id)):
        update_experiment(connection, parent_id)
    else:
        announce_end(connection, job_id)


def fail(connection: Connection, job_id: str, code: str, detail: str) -> None:
    detail = storable(detail)
    failure = JobFailure(code=code, message=detail, detail=detail)
    finish(connection, job_id, "failed", error=to_json(failure))


def requeue(connection: Connection, job_id: str, *, refund_attempt: bool) -> None:
    """Put a running job back, ahead of those that were submitted after it."""
    connection.execute(delete(seats).where(seats.c.job_id == job_id))
    connection.execute(
        update(jobs)
        .where(jobs.c.id == job_id, jobs.c.status == "running")
        .values(_UNCLAIMED)
        .values(status="queued", queued_at=jobs.c.created_at, worker=None)
        .values(attempt=jobs.c.attempt - int(refund_attempt))
    )


def retry_or_fail(connection: Connection, job_id: str, attempt: int, code: str, cause: str) -> None:
    if attempt < MAX_ATTEMPTS:
        requeue(connection, job_id, refund_attempt=False)
    else:
        fail(connection, job_id, code, f"The job was given up after {attempt} attempts. {cause}")


def drop_checkpoints(connection: Connection, which: ColumnElement[bool]) -> None:
    if folders := connection.scalars(select(checkpoints.c.folder).where(which)).all():
        release(connection, folders)
        connection.execute(delete(checkpoints).where(which))


def add_runs(connection: Connection, job_id: str, config: JobConfig, runs: Sequence[str]) -> None:
    rows = insert(jobs).values(
        created_at=NOW,
        parent_id=job_id,
        kind="run",
        graph_id=config.graph_id,
        device=config.device,
        status="queued",
    )
    connection.execute(rows, [{"id": f"{job_id}.{i}", "config": run} for i, run in enumerate(runs)])
    connection.execute(update(jobs).where(jobs.c.id == f"{job_id}.0").values(queued_at=NOW))


def start_run(connection: Connection, run: AnyRow) -> None:
    """A run is claimed for the first time: its experiment is under way, and the next one queues."""
    following = f"{run.parent_id}.{int(run.id.rpartition('.')[2]) + 1}"
    connection.execute(update(jobs).where(jobs.c.id == following).values(queued_at=NOW))
    connection.execute(
        update(jobs)
        .where(jobs.c.id == run.parent_id, jobs.c.status == "queued")
        .values(status="running", started_at=NOW)
    )


def update_experiment(connection: Connection, job_id: str) -> None:
    """Derive an experiment's progress from its runs, and queue it once they have all ended."""
    total, finished, work_done = connection.execute(
        select(
            func.count(),
            func.count(jobs.c.finished_at),
            func.sum(case((_UNFINISHED, jobs.c.fraction), else_=1.0)),
        ).where(jobs.c.parent_id == job_id)
    ).one()
    fraction = work_done / total
    eta = (NOW - jobs.c.started_at) * ((1 - fraction) / fraction) if fraction else None
    connection.execute(
        update(jobs)
        .where(jobs.c.id == job_id, _UNFINISHED)
        .values(
            epoch=finished,
            fraction=min(fraction, 0.999),
            eta_seconds=eta,
            stage=f"{finished} of {total} runs finished",
            queued_at=jobs.c.created_at if finished == total else None,
        )
    )
