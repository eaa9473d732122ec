"""Which workers are alive."""

from sqlalchemy import ColumnElement, delete, func, insert, literal_column, select, update

from steadygraph.schemas.jobs import Worker
from steadygraph.store.database import NOW, Database
from steadygraph.store.rows import to_time
from steadygraph.store.tables import jobs, seats, workers


def worker_name(scratch_owner: str) -> str:
    return f"worker-{scratch_owner}"


def able_workers(device: ColumnElement[str]) -> ColumnElement[int]:
    """How many live workers can run a job that asks for this device."""
    able = (device != literal_column("'cuda'")) | (workers.c.device != literal_column("'cpu'"))
    count = select(func.count(workers.c.id)).where(workers.c.alive_until > NOW, able)
    return count.scalar_subquery()


class Workers:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database = database
        self._lease_seconds = lease_seconds

    def list(self) -> list[Worker]:
        current_job = (
            select(func.coalesce(jobs.c.parent_id, jobs.c.id))
            .where(jobs.c.worker == workers.c.id, jobs.c.leased_until > NOW)
            .limit(1)
            .scalar_subquery()
        )
        seat = select(seats.c.job_id).where(seats.c.worker == workers.c.id).limit(1)
        job_id = func.coalesce(current_job, seat.scalar_subquery()).label("job_id")
        query = select(workers, job_id).where(workers.c.alive_until > NOW)
        return [
            Worker(
                id=row.id,
                device=row.device,
                threads=row.threads,
                job_id=row.job_id,
                started_at=to_time(row.started_at),
                seen_at=to_time(row.seen_at),
            )
            for row in self._database.read(query.order_by(workers.c.started_at, workers.c.id))
        ]

    def beat(self, name: str, device: str, threads: int) -> None:
        """Count the worker as alive for the length of a lease."""
        alive = {"seen_at": NOW, "alive_until": NOW + self._lease_seconds}
        with self._database.write() as connection:
            renewal = update(workers).where(workers.c.id == name).values(alive)
            if not connection.execute(renewal).rowcount:
                connection.execute(delete(workers).where(workers.c.alive_until < NOW - 86_400))
                connection.execute(
                    insert(workers).values(
                        id=name, device=device, threads=threads, started_at=NOW, **alive
                    )
                )

    def remove(self, name: str) -> None:
        """The worker is known to be gone, so its lease need not run out first."""
        with self._database.write() as connection:
            connection.execute(delete(workers).where(workers.c.id == name))
            holds = (jobs.c.worker == name) & jobs.c.leased_until.is_not(None)
            connection.execute(update(jobs).where(holds).values(leased_until=0.0))
