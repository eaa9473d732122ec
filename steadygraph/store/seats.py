"""Groups of workers on one job.

The worker that claims the job leads, and opens a seat for each other replica. Open seats come
before every job in the queue, so two groups never each wait for the other's workers. The seats
share the leader's claim: whoever meets a fault ends it for all, and the seats go with it.

A job without replicas opens seats for idle workers while it scores a large graph. These helpers
can end nothing but their own seats.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from steadygraph.schemas.jobs import Progress
from steadygraph.store.attempts import Attempt, AttemptLostError
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.tables import jobs, seats, workers
from steadygraph.store.workers import Workers, able_workers


@dataclass(frozen=True)
class Seat(Attempt):
    """The hold of a worker other than the leader, who alone keeps the lease and the results."""

    def renew(self) -> None:
        pass

    def report(self, progress: Progress, points: Sequence[Mapping[str, Any]] = ()) -> None:
        if not self.is_held():
            raise AttemptLostError

    def checkpoints(self, is_wanted: Callable[[str], bool] = bool) -> dict[str, Path]:
        return {}

    def succeed(self, result: Any, nodes: Any = None, model: Any = None) -> None:
        with self._writing() as connection:
            mine = (seats.c.job_id == self.id) & (seats.c.rank == self.rank)
            connection.execute(delete(seats).where(mine))


@dataclass(frozen=True)
class Helper(Seat):
    worker: str = ""
    helpers: int = 1

    checkpoints = Attempt.checkpoints

    def succeed(self, result: Any, nodes: Any = None, model: Any = None) -> None:
        self.hand_back()

    def fail(self, code: str, detail: str, *, whole_job: bool = False) -> None:
        self.hand_back()

    def retry_or_fail(self, code: str, cause: str) -> None:
        self.hand_back()

    def hand_back(self) -> None:
        with self._writing() as connection:
            connection.execute(delete(seats).where(self._mine))

    @property
    def _mine(self) -> ColumnElement[bool]:
        return (seats.c.job_id == self.id) & (seats.c.worker == self.worker)

    @property
    def _held(self) -> ColumnElement[bool]:
        return super()._held & select(seats).where(self._mine).exists()

    def _prove_hold(self, connection: Connection, **values: Any) -> None:
        """Without renewing the lease, which would hide the leader's death."""
        if not connection.execute(select(jobs.c.seq).where(self._held)).first():
            raise AttemptLostError


@dataclass(frozen=True)
class SeatGroup:
    device: str
    open_seats: int
    can_fill: bool
    address: str | None
    """Where the leader listens, once every seat is taken."""


class SeatGroups:
    def __init__(self, database: Database, workers: Workers) -> None:
        self._database = database
        self._workers = workers

    def of(self, attempt: Attempt) -> SeatGroup:
        able = able_workers(seats.c.device).label("able")
        rows = self._database.read(select(seats, able).where(seats.c.job_id == attempt.id))
        # Asked second, so that the seats were not those of a later claim.
        if not (rows and attempt.is_held()):
            raise AttemptLostError
        open_seats = sum(row.worker is None for row in rows)
        can_fill = rows[0].able >= attempt.config.replicas
        return SeatGroup(rows[0].device, open_seats, can_fill, rows[0].address)

    def seat_helpers(self, attempt: Attempt, wanted: bool) -> None:
        """Dismiss the job's helpers and, if `wanted`, open a seat for each idle worker."""
        idle = sum(each.job_id in (None, attempt.id) for each in self._workers.list()) - 1
        with attempt._writing() as connection:
            connection.execute(delete(seats).where(seats.c.job_id == attempt.id))
            if wanted and idle > 0:
                _open(connection, attempt.id, "cpu", idle)


def open_seats(connection: Connection, job: AnyRow, has_gpu: bool) -> None:
    """A group is on GPUs or on CPUs throughout, so `auto` takes GPUs only if there are enough."""
    gpus = select(func.count()).where(workers.c.alive_until > NOW, workers.c.device != "cpu")
    on_gpus = has_gpu and job.device != "cpu" and connection.scalars(gpus).one() >= job.replicas
    _open(connection, job.id, "cuda" if on_gpus else "cpu", job.replicas - 1)


def _open(connection: Connection, job_id: str, device: str, count: int) -> None:
    rows = insert(seats).values(job_id=job_id, device=device, opened_at=NOW)
    connection.execute(rows, [{"rank": rank + 1} for rank in range(count)])


def first_seat(has_gpu: bool) -> AnySelect:
    query = select(seats).where(seats.c.worker.is_(None))
    if not has_gpu:
        query = query.where(seats.c.device != "cuda")
    return query.order_by(seats.c.opened_at, seats.c.job_id, seats.c.rank).limit(1)


def take_seat(connection: Connection, seat: AnyRow, worker: str) -> AnyRow:
    """Returns the row of its job."""
    which = (seats.c.job_id == seat.job_id) & (seats.c.rank == seat.rank)
    connection.execute(update(seats).where(which).values(worker=worker))
    return connection.execute(select(jobs).where(jobs.c.id == seat.job_id)).one()


def deserted(deadline: Any) -> AnySelect:
    """The jobs with a replica whose worker has not been alive since `deadline`."""
    alive = select(workers.c.id).where(workers.c.alive_until > deadline)
    of_replicas = select(seats.c.job_id).join(jobs).where(jobs.c.replicas > 1)
    return of_replicas.where(seats.c.worker.is_not(None), seats.c.worker.not_in(alive))
