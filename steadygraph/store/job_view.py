"""A job as users see it, from one query. Status polls are the service's hottest path."""

from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, bindparam, case, func, literal_column, select

from steadygraph.config.job import JobConfig
from steadygraph.graphs.wording import counted
from steadygraph.schemas.jobs import Job, JobFailure, Progress, Webhook
from steadygraph.store.database import NOW, AnyRow
from steadygraph.store.rows import to_time
from steadygraph.store.tables import jobs, webhooks
from steadygraph.store.workers import able_workers


def _if_queued(count: ColumnElement[int], name: str) -> ColumnElement[int]:
    is_queued = jobs.c.status == literal_column("'queued'")
    return case((is_queued, count)).label(name)


_other = jobs.alias("other")
_ahead = select(func.count(_other.c.seq)).where(
    _other.c.queued_at <= func.coalesce(jobs.c.queued_at, jobs.c.created_at),
    _other.c.seq != jobs.c.seq,
    func.coalesce(_other.c.parent_id, _other.c.id) != jobs.c.id,
    # A job that waits for a GPU holds up only others that do.
    (_other.c.device != literal_column("'cuda'")) | (jobs.c.device == literal_column("'cuda'")),
)
_busy_workers = select(func.coalesce(func.sum(_other.c.replicas), literal_column("0"))).where(
    _other.c.leased_until > NOW
)
_WEBHOOK_COLUMNS = ("attempts", "due_at", "delivered_at", "error")

VISIBLE_JOBS = select(
    *jobs.c[
        "seq", "id", "graph_id", "model_id", "status", "attempt", "worker", "config", "error",
        "epoch", "fraction", "eta_seconds", "stage", "created_at", "started_at", "finished_at",
    ],
    _if_queued(able_workers(jobs.c.device), "able_workers"),
    _if_queued(_busy_workers.scalar_subquery(), "busy_workers"),
    _if_queued(_ahead.scalar_subquery(), "ahead"),
    *(webhooks.c[name].label(f"webhook_{name}") for name in _WEBHOOK_COLUMNS),
).outerjoin_from(jobs, webhooks, webhooks.c.job_id == jobs.c.id).where(
    jobs.c.parent_id.is_(None)
)  # fmt: skip

ONE_JOB = VISIBLE_JOBS.where(jobs.c.id == bindparam("id"))
SOME_JOBS = VISIBLE_JOBS.where(jobs.c.id.in_(bindparam("ids", expanding=True)))


@lru_cache(maxsize=1024)
def parse_config(text: str) -> JobConfig:
    config = JobConfig.model_validate_json(text)
    if config.verdicts is None:  # Release 0.1 lacked the later defaults, and had no verdicts.
        return config.resolved().model_copy(update={"verdicts": 0})
    return config


def to_job(row: AnyRow) -> Job:
    job = row._asdict()
    config = parse_config(job["config"])
    started_at, finished_at = job["started_at"], job["finished_at"]
    # Checked when it was stored; checking the config again would double the cost of a poll.
    return Job.model_construct(
        id=job["id"],
        name=config.name,
        kind=config.kind,
        graph_id=job["graph_id"],
        status=job["status"],
        config=config,
        # An experiment is under way long before a worker claims it to sum up its runs.
        attempt=job["attempt"] or int(config.kind == "experiment" and started_at is not None),
        progress=Progress(
            epoch=job["epoch"],
            fraction=job["fraction"],
            eta_seconds=job["eta_seconds"],
            stage=job["stage"],
        ),
        waiting_reason=_waiting_reason(job, config) if job["status"] == "queued" else None,
        worker=job["worker"],
        error=JobFailure.model_validate_json(job["error"]) if job["error"] else None,
        model_id=job["model_id"],
        webhook=None if job["webhook_attempts"] is None else _webhook(job),
        created_at=to_time(job["created_at"]),
        started_at=None if started_at is None else to_time(started_at),
        finished_at=None if finished_at is None else to_time(finished_at),
    )


def _webhook(job: dict[str, Any]) -> Webhook:
    attempts, due_at, delivered_at, error = (job[f"webhook_{name}"] for name in _WEBHOOK_COLUMNS)
    return Webhook(
        status="delivered" if delivered_at else "pending" if due_at else "failed",
        attempts=attempts,
        error=error,
        next_attempt_at=due_at and to_time(due_at),
        delivered_at=delivered_at and to_time(delivered_at),
    )


def _waiting_reason(job: dict[str, Any], config: JobConfig) -> str:
    if not job["able_workers"]:
        if config.device == "cuda":
            return (
                "No worker has a GPU. Start one with `steadygraph worker --device cuda:0`, "
                "or submit the job with device 'auto'."
            )
        return "No worker is ready. If none is starting, start one with `steadygraph worker`."
    if (able := job["able_workers"]) < config.replicas:
        return (
            f"It asks for {config.replicas} replicas, and only {counted(able, 'worker')} can run "
            "it. Start more with `steadygraph worker`, or submit it with fewer."
        )
    if ahead := job["ahead"]:
        return "1 job is ahead of it." if ahead == 1 else f"{ahead} jobs are ahead of it."
    if job["busy_workers"] >= job["able_workers"]:
        return "It is next, but every worker that could run it is busy."
    return "It is next, and waits for the broker to wake a worker."
