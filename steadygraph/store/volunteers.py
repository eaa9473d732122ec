"""Idle workers that do parts of another worker's job, such as the candidates of `auto`.

The job's own worker, the leader, opens a seat for each part, and then does the parts itself from
the first on. Volunteers take them from the last, and leave what they finish as a checkpoint.
Unlike a replica's seat, these come after every job in the queue, and nobody waits for them: a
volunteer that is slow, fails or dies costs the job nothing.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select, update

from steadygraph.store.attempts import AttemptLostError
from steadygraph.store.database import AnySelect
from steadygraph.store.seats import Seat
from steadygraph.store.tables import jobs, seats, workers


@dataclass(frozen=True, kw_only=True)
class Volunteer(Seat):
    """The hold on part `rank`. However it ends, the job and its lease stay as they are."""

    worker: str
    device: str
    """`cpu` or `cuda`, as the leader's."""

    def succeed(self, result: Any, nodes: Any = None, model: Any = None) -> None:
        self._leave()

    def fail(self, code: str, detail: str, *, whole_job: bool = False) -> None:
        self._leave()

    def retry_or_fail(self, code: str, cause: str) -> None:
        """The part is left to the leader, as it may be what kills a process."""
        self._leave()

    def hand_back(self) -> None:
        with self._writing() as connection:
            connection.execute(update(seats).where(self._seat).values(worker=None))

    def _leave(self) -> None:
        with self._writing() as connection:
            connection.execute(delete(seats).where(self._seat))

    @property
    def _seat(self) -> ColumnElement[bool]:
        mine = (seats.c.rank == self.rank) & (seats.c.worker == self.worker)
        return (seats.c.job_id == self.id) & mine

    @property
    def _held(self) -> ColumnElement[bool]:
        return super()._held & select(seats.c.rank).where(self._seat).exists()

    def _prove_hold(self, connection: Connection, **values: Any) -> None:
        if not connection.execute(select(jobs.c.seq).where(self._held)).first():
            raise AttemptLostError


def open_parts() -> AnySelect:
    query = select(seats).join(jobs, jobs.c.id == seats.c.job_id)
    return query.where(seats.c.worker.is_(None), jobs.c.replicas == 1)


def first_part(worker: str, has_gpu: bool) -> AnySelect:
    """With another number of threads, sums are rounded differently and the result would change."""
    leader, own = workers.alias("leader"), workers.alias("own")
    query = (
        open_parts()
        .join(leader, leader.c.id == jobs.c.worker)
        .join(own, (own.c.id == worker) & (own.c.threads == leader.c.threads))
    )
    if not has_gpu:
        query = query.where(seats.c.device != "cuda")
    return query.order_by(jobs.c.seq, seats.c.rank.desc()).limit(1)
