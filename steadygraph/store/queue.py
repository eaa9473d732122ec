"""The queue, which lives in SQL. The broker's messages only wake workers to look at it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, select, update

from steadygraph.store.attempts import Attempt
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.folders import Folders
from steadygraph.store.job_view import parse_config
from steadygraph.store.seats import Helper, Seat, deserted, first_seat, open_seats, take_seat
from steadygraph.store.tables import jobs, seats
from steadygraph.store.transitions import retry_or_fail, start_run
from steadygraph.store.workers import able_workers

_WORKER_LOST = (
    "Its worker was killed or stopped answering. The likely cause is a lack of memory: lower "
    "params.hidden, use a smaller graph, or give the worker more memory."
)


@dataclass(frozen=True)
class Waiting:
    """A job or run that a worker could claim."""

    id: str
    device: str
    seconds: float


class JobQueue:
    def __init__(self, database: Database, folders: Folders, lease_seconds: float) -> None:
        self._database = database
        self._folders = folders
        self._lease_seconds = lease_seconds

    def first(self, has_gpu: bool) -> Waiting | None:
        """What a worker with or without a GPU would claim now."""
        seat = first_seat(has_gpu).with_only_columns(
            seats.c.job_id, seats.c.device, NOW - seats.c.opened_at
        )
        job = _front(has_gpu).with_only_columns(jobs.c.id, jobs.c.device, NOW - jobs.c.queued_at)
        rows = self._database.read(seat) or self._database.read(job)
        return Waiting(*rows[0]) if rows else None

    def claim(self, worker: str, has_gpu: bool) -> Attempt | None:
        """Take a seat, else the first job that this worker can run."""
        if not self.first(has_gpu):  # Spares a stale message the write lock.
            return None
        with self._database.write() as connection:
            if seat := connection.execute(first_seat(has_gpu)).first():
                job = take_seat(connection, seat, worker)
                if job.replicas > 1:
                    return self._hold(Seat, connection, job, rank=seat.rank)
                # Seats are taken in order, so the last one is still there.
                last = select(func.max(seats.c.rank)).where(seats.c.job_id == job.id)
                own = {"rank": seat.rank, "worker": worker, "helpers": connection.scalar(last)}
                return self._hold(Helper, connection, job, **own)
            row = connection.execute(_front(has_gpu)).first()
            if row is None:
                return None
            claimed = connection.execute(
                update(jobs)
                .where(jobs.c.id == row.id, jobs.c.queued_at.is_not(None))
                .values(status="running", queued_at=None, worker=worker)
                .values(claims=jobs.c.claims + 1, attempt=jobs.c.attempt + 1)
                .values(leased_until=NOW + self._lease_seconds)
                .values(started_at=func.coalesce(jobs.c.started_at, NOW))
                .returning(jobs)
            ).one()
            if row.parent_id and row.claims == 0:
                start_run(connection, row)
            if row.replicas > 1:
                open_seats(connection, row, has_gpu)
            return self._hold(Attempt, connection, claimed)

    def expire_leases(self, *, only_dead_workers: bool = False) -> list[str]:
        """Take jobs back from workers that are dead or stopped renewing; return their ids."""
        deadline = 0.0 if only_dead_workers else NOW  # `Workers.remove` ends a lease at 0.
        lapsed = select(jobs.c.id).where(jobs.c.leased_until <= deadline).union(deserted(deadline))
        expired = select(jobs.c.id, jobs.c.attempt).where(jobs.c.id.in_(lapsed))
        if not self._database.read(expired):
            return []
        with self._database.write() as connection:
            rows = connection.execute(expired).all()
            for job_id, attempt in rows:
                retry_or_fail(connection, job_id, attempt, "worker_lost", _WORKER_LOST)
        return [row.id for row in rows]

    def _hold(
        self, kind: type[Attempt], connection: Connection, row: AnyRow, **own: Any
    ) -> Attempt:
        job_id = row.parent_id or row.id
        config, age = connection.execute(
            select(jobs.c.config, NOW - jobs.c.started_at).where(jobs.c.id == job_id)
        ).one()
        return kind(
            self._database,
            self._folders,
            self._lease_seconds,
            id=row.id,
            job_id=job_id,
            claim=row.claims,
            number=row.attempt,
            config=parse_config(config),
            run=row.config if row.parent_id else None,
            model_id=row.model_id,
            job_age_seconds=age,
            **own,
        )


def _front(has_gpu: bool) -> AnySelect:
    has_workers = (jobs.c.replicas == 1) | (jobs.c.replicas <= able_workers(jobs.c.device))
    query = select(jobs).where(jobs.c.queued_at.is_not(None), has_workers)
    if not has_gpu:
        query = query.where(jobs.c.device != "cuda")
    return query.order_by(jobs.c.queued_at, jobs.c.seq).limit(1)
