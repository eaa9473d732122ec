"""What users do with jobs. queue.py and attempts.py hold what workers do with them."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from steadygraph.config.job import JobConfig
from steadygraph.errors import ConflictError, InvalidInputError, NotFoundError, QueueFullError
from steadygraph.schemas.common import Page
from steadygraph.schemas.jobs import FINAL_STATUSES, Epoch, Job, JobStatus
from steadygraph.schemas.results import JobResult
from steadygraph.settings import Settings
from steadygraph.store import removal
from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.folders import Folders
from steadygraph.store.job_view import ONE_JOB, SOME_JOBS, VISIBLE_JOBS, parse_config, to_job
from steadygraph.store.lineage import in_line_with
from steadygraph.store.models import read_model_info
from steadygraph.store.node_table import NodeTable
from steadygraph.store.rows import looks_like_id, new_id, newest_first, not_found, storable, to_json
from steadygraph.store.submission import is_same_request, pin_verdicts
from steadygraph.store.tables import epochs, graphs, jobs
from steadygraph.store.transitions import add_runs, finish
from steadygraph.store.webhooks import checked_url


class Jobs:
    def __init__(self, database: Database, folders: Folders, settings: Settings) -> None:
        self._database = database
        self._folders = folders
        self._settings = settings

    def submit(
        self,
        config: JobConfig,
        idempotency_key: str | None = None,
        also: Callable[[Connection, str], None] | None = None,
    ) -> Job:
        """Queue a job, or return the one that was submitted with this key before.

        `also` gets the new job's id, within its transaction.
        """
        if config.webhook_url is not None:
            checked_url(config.webhook_url, self._settings)
        # Else anyone with a key could have a worker read any folder, or download any amount.
        if config.text_model not in (None, *self._settings.text_models):
            raise InvalidInputError(
                "This text_model is not offered here. The operator lists the hub ids and folders "
                "that jobs may name in STEADYGRAPH_TEXT_MODELS.",
                code="text_model_not_allowed",
            )
        key = None if idempotency_key is None else _digest(idempotency_key)
        job_id = new_id("j")
        with self._database.write() as connection:
            if key is not None and (earlier := _earlier_job(connection, key, config)):
                return earlier
            config = pin_verdicts(connection, config)
            runs = [to_json(run) for run in config.experiment.runs()] if config.experiment else []
            name = config.model_id
            model = None if name is None else read_model_info(connection, name)
            self._check_room(connection)
            connection.execute(
                insert(jobs).values(
                    id=job_id,
                    created_at=NOW,
                    kind=config.kind,
                    graph_id=config.graph_id,
                    model_id=model and model.id,
                    device=config.device,
                    replicas=config.replicas,
                    idempotency_key=key,
                    status="queued",
                    queued_at=None if runs else NOW,
                    config=to_json(config),
                )
            )
            if runs:
                add_runs(connection, job_id, config, runs)
            if also:
                also(connection, job_id)
            return _read_job(connection, job_id)

    def get(self, job_id: str) -> Job:
        with self._database.reading() as connection:
            return _read_job(connection, job_id)

    def get_many(self, job_ids: Sequence[str]) -> dict[str, Job]:
        """Those of the jobs that exist, from one query."""
        ids = [job_id for job_id in job_ids if looks_like_id(job_id)]
        return {row.id: to_job(row) for row in self._database.read(SOME_JOBS, {"ids": ids})}

    def list(
        self,
        status: JobStatus | None = None,
        graph_id: str | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page[Job]:
        query = VISIBLE_JOBS
        if status is not None:
            query = query.where(jobs.c.status == status)
        if graph_id is not None:
            query = query.where(jobs.c.graph_id == storable(graph_id))
        return newest_first(self._database, query, limit, cursor, to_job)

    def cancel(self, job_id: str) -> Job:
        """The job is final on return; its worker sees that and stops. Repeating this is fine."""
        with self._database.write() as connection:
            job = _read_job(connection, job_id)
            if job.status in ("succeeded", "failed"):
                raise ConflictError(
                    f"Job {job_id} has already {job.status}, and a final state never changes.",
                    code="job_finished",
                )
            finish(connection, job_id, "cancelled")
            return _read_job(connection, job_id)

    def delete(self, job_id: str) -> None:
        """Delete a finished job with its result. A model that it trained stays."""
        with self._folders.removing() as (connection, keys):
            job = _read_job(connection, job_id)
            if job.status not in FINAL_STATUSES:
                raise ConflictError(
                    f"Job {job_id} is {job.status}. Cancel it or let it finish, then delete it.",
                    code="job_not_finished",
                )
            keys += removal.remove_job(connection, job_id)

    def history(self, job_id: str, after: int = 0) -> Sequence[Epoch]:
        """The training curves without their first `after` points. They only ever grow."""
        self.get(job_id)
        query = select(epochs.c.point).where(
            epochs.c.job_id == job_id, epochs.c.position >= min(max(after, 0), 2**31 - 1)
        )
        rows = self._database.read(query.order_by(epochs.c.position))
        return [Epoch.model_validate_json(row.point) for row in rows]

    def result(self, job_id: str) -> JobResult:
        return JobResult.model_validate_json(self._succeeded(job_id, "result").result)

    def result_folder(self, job_id: str) -> Path:
        """Where the job's node rows are."""
        key = self._succeeded(job_id, "result_folder").result_folder
        if key is None:
            raise ConflictError(
                f"Job {job_id} is an experiment, which has no node rows. Its table is in "
                f"GET /v1/jobs/{job_id}/result.",
                code="no_node_rows",
            )
        return self._folders.local(key)

    def earlier_alerts(self, job_id: str) -> Sequence[str]:
        """Those of the last job with risks before this one, on the same line of graphs."""
        own = select(jobs.c.seq).where(jobs.c.id == job_id).scalar_subquery()
        line = select(graphs.c.id).where(in_line_with(self.get(job_id).graph_id))
        query = select(jobs.c.id).where(
            jobs.c.seq < own,
            jobs.c.graph_id.in_(line),
            jobs.c.kind.in_(("train", "predict")),
            jobs.c.status == "succeeded",
        )
        for (earlier,) in self._database.read(query.order_by(jobs.c.seq.desc())):
            with suppress(NotFoundError, ConflictError):  # It was deleted meanwhile, or is damaged.
                if self.result(earlier).positive_class is not None:
                    table = NodeTable(self.result_folder(earlier))
                    return list(table.column("id").filter(table.column("alert")).tolist())
        return []

    def _succeeded(self, job_id: str, column: str) -> AnyRow:
        query = select(jobs.c.status, jobs.c[column]).where(jobs.c.id == job_id)
        if not (looks_like_id(job_id) and (rows := self._database.read(query))):
            raise not_found("job", job_id)
        status = rows[0].status
        if status != "succeeded":
            advice = "submit it again" if status in FINAL_STATUSES else "wait for it with ?wait=60"
            raise ConflictError(
                f"Job {job_id} has no result, as its status is {status}. "
                f"See GET /v1/jobs/{job_id}, and {advice}.",
                code="job_not_succeeded",
            )
        return rows[0]

    def _check_room(self, connection: Connection) -> None:
        queued = select(func.count()).where(jobs.c.parent_id.is_(None), jobs.c.status == "queued")
        if connection.scalars(queued).one() >= (most := self._settings.max_queued_jobs):
            raise QueueFullError(
                f"{most} jobs are waiting, which is the most that "
                "STEADYGRAPH_MAX_QUEUED_JOBS allows. Try again later, or cancel some."
            )


def _read_job(connection: Connection, job_id: str) -> Job:
    if looks_like_id(job_id) and (row := connection.execute(ONE_JOB, {"id": job_id}).first()):
        return to_job(row)
    raise not_found("job", job_id)


def _digest(idempotency_key: str) -> str:
    return hashlib.sha256(idempotency_key.encode(errors="surrogatepass")).hexdigest()


def _earlier_job(connection: Connection, key: str, config: JobConfig) -> Job | None:
    row = connection.execute(VISIBLE_JOBS.where(jobs.c.idempotency_key == key)).first()
    if row is None:
        return None
    if not is_same_request(config, parse_config(row.config)):
        raise ConflictError(
            f"This Idempotency-Key belongs to job {row.id}, which was a different request. "
            "Use a new key for a new job.",
            code="idempotency_key_reused",
        )
    return to_job(row)
