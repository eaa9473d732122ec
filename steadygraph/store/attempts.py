"""One worker's hold on one job. Every write proves first that the hold still stands.

A worker that wakes after its lease ran out, or whose job was cancelled, can change nothing.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from steadygraph.config.job import JobConfig
from steadygraph.errors import ConflictError
from steadygraph.schemas.jobs import Progress
from steadygraph.schemas.models import ModelCard
from steadygraph.store import transitions
from steadygraph.store.checksums import sealed
from steadygraph.store.database import NOW, Database
from steadygraph.store.folders import Folders, model_key
from steadygraph.store.models import insert_model
from steadygraph.store.retraining import promote
from steadygraph.store.rows import new_id, storable, to_json
from steadygraph.store.tables import checkpoints, epochs, jobs, seats


class AttemptLostError(Exception):
    """The job was cancelled, or given to another worker."""


@dataclass(frozen=True)
class Attempt:
    _database: Database
    _folders: Folders
    _lease_seconds: float
    id: str
    """The row that was claimed: a job, or a run of an experiment."""
    job_id: str
    """The job that users know, which for a run is its experiment."""
    claim: int
    number: int
    config: JobConfig
    run: str | None
    """For a run of an experiment, its JSON."""
    model_id: str | None
    job_age_seconds: float
    """Time from the job's first start to this claim."""
    rank: int = 0
    """Among the job's replicas, of which 0 leads."""

    def is_held(self) -> bool:
        return bool(self._database.read(select(jobs.c.seq).where(self._held)))

    def renew(self) -> None:
        with self._writing():
            pass

    def report(self, progress: Progress, points: Sequence[Mapping[str, Any]] = ()) -> None:
        """Record progress, and add points to the training curves."""
        values = progress.model_dump() | {"stage": progress.stage and storable(progress.stage)}
        with self._writing(**values) as connection:
            if self.run is not None:
                transitions.update_experiment(connection, self.job_id)
            elif points:
                last = select(func.max(epochs.c.position)).where(epochs.c.job_id == self.id)
                previous = connection.scalar(last)
                numbered = enumerate(points, 0 if previous is None else previous + 1)
                connection.execute(
                    insert(epochs).values(job_id=self.id),
                    [{"position": at, "point": to_json(point)} for at, point in numbered],
                )

    def start_group(self, address: str) -> None:
        with self._writing() as connection:
            connection.execute(
                update(seats).where(seats.c.job_id == self.id).values(address=address)
            )

    def save_checkpoint(self, name: str, source: Path) -> None:
        """Store the files in `source`, in place of any earlier checkpoint with this name."""
        key = self._new_key("checkpoints")
        with self._folders.adding({key: source}) as connection:
            self._prove_hold(connection)
            earlier = (checkpoints.c.job_id == self.id) & (checkpoints.c.name == name)
            transitions.drop_checkpoints(connection, earlier)
            connection.execute(insert(checkpoints).values(job_id=self.id, name=name, folder=key))

    def checkpoints(self, is_wanted: Callable[[str], bool] = bool) -> dict[str, Path]:
        query = select(checkpoints).where(checkpoints.c.job_id == self.id)
        found = {}
        for row in (row for row in self._database.read(query) if is_wanted(row.name)):
            # A restored backup may lack one, and then the job merely starts over.
            with suppress(ConflictError):
                found[row.name] = self._folders.local(row.folder)
        return found

    def runs(self) -> list[tuple[str | None, str | None]]:
        """For an experiment: the result and the error of each run, as JSON, in order."""
        query = select(jobs.c.result, jobs.c.error).where(jobs.c.parent_id == self.id)
        return [(row.result, row.error) for row in self._database.read(query.order_by(jobs.c.seq))]

    def succeed(
        self, result: Any, nodes: Path | None = None, model: tuple[Path, ModelCard] | None = None
    ) -> None:
        """Make the result, the node rows and the model visible, all at once or not at all."""
        nodes_key = self._new_key("results") if nodes else None
        model_id = new_id("m")
        sources = {nodes_key: nodes} if nodes_key and nodes else {}
        if model:
            sources[model_key(model_id)] = sealed(model[0])
        with self._folders.adding(sources) as connection:
            self._prove_hold(connection)
            if model:
                job = {"job_id": self.id, "job_name": self.config.name}
                insert_model(connection, model_id, model[1], graph_id=self.config.graph_id, **job)
                result = promote(connection, self.id, model_id, result)
            transitions.finish(
                connection,
                self.id,
                "succeeded",
                fraction=1.0,
                result=to_json(result),
                result_folder=nodes_key,
                model_id=model_id if model else self.model_id,
            )

    def fail(self, code: str, detail: str, *, whole_job: bool = False) -> None:
        """Fail for good. A run fails alone, unless `whole_job` takes its experiment along."""
        with self._writing() as connection:
            transitions.fail(connection, self.job_id if whole_job else self.id, code, detail)

    def retry_or_fail(self, code: str, cause: str) -> None:
        with self._writing() as connection:
            transitions.retry_or_fail(connection, self.id, self.number, code, cause)

    def hand_back(self) -> None:
        """Return the job to the queue through no fault of its own, so at no cost to it."""
        with self._writing() as connection:
            transitions.requeue(connection, self.id, refund_attempt=True)

    @property
    def _held(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.id) & (jobs.c.claims == self.claim) & (jobs.c.status == "running")

    @contextmanager
    def _writing(self, **values: Any) -> Iterator[Connection]:
        with self._database.write() as connection:
            self._prove_hold(connection, **values)
            yield connection

    def _prove_hold(self, connection: Connection, **values: Any) -> None:
        renewal = update(jobs).where(self._held).values(leased_until=NOW + self._lease_seconds)
        if not connection.execute(renewal.values(values) if values else renewal).rowcount:
            raise AttemptLostError

    def _new_key(self, kind: str) -> str:
        return f"{kind}/{self.id}-{self.claim}-{secrets.token_hex(4)}"
