"""Figures about the stored jobs, for /metrics. Every API replica reports the same ones."""

from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import ColumnElement, case, func, select

from steadygraph.schemas.jobs import JobStatus
from steadygraph.store.database import NOW, Database
from steadygraph.store.tables import jobs

_BOUNDS_SECONDS = (0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600, 14_400)
_VISIBLE = jobs.c.parent_id.is_(None)


@dataclass(frozen=True)
class Histogram:
    buckets: list[tuple[str, int]]
    """Upper bounds with cumulative counts, ending in "+Inf", as Prometheus wants them."""
    total_seconds: float


@dataclass(frozen=True)
class JobFigures:
    by_status: dict[str, int]
    longest_wait_seconds: float
    """The age of the oldest job that is queued now."""
    wait_seconds: dict[str, Histogram]
    """By kind: from submission to the first start."""
    run_seconds: dict[str, Histogram]
    """By kind: from the first start to success."""


def job_figures(database: Database) -> JobFigures:
    counts = (
        select(jobs.c.status, func.count().label("jobs")).where(_VISIBLE).group_by(jobs.c.status)
    )
    oldest = select(NOW - func.min(jobs.c.created_at)).where(_VISIBLE, jobs.c.status == "queued")
    return JobFigures(
        by_status=dict.fromkeys(get_args(JobStatus), 0)
        | {row.status: row.jobs for row in database.read(counts)},
        longest_wait_seconds=database.read(oldest)[0][0] or 0.0,
        wait_seconds=_histograms(
            database, jobs.c.started_at - jobs.c.created_at, jobs.c.started_at.is_not(None)
        ),
        run_seconds=_histograms(
            database, jobs.c.finished_at - jobs.c.started_at, jobs.c.status == "succeeded"
        ),
    )


def _histograms(
    database: Database, seconds: ColumnElement[Any], which: ColumnElement[bool]
) -> dict[str, Histogram]:
    within = [func.count(case((seconds <= bound, 1))) for bound in _BOUNDS_SECONDS]
    query = select(jobs.c.kind, func.sum(seconds), *within, func.count()).where(_VISIBLE, which)
    bounds = [*(str(float(bound)) for bound in _BOUNDS_SECONDS), "+Inf"]
    return {
        kind: Histogram(list(zip(bounds, counts, strict=True)), total)
        for kind, total, *counts in database.read(query.group_by(jobs.c.kind))
    }
