"""Figures about jobs, for /metrics. Every API replica reports the same ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import get_args

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    case,
    func,
    insert,
    literal,
    select,
    true,
    union_all,
    update,
)

from steadygraph.schemas.jobs import JobStatus
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.tables import job_times, jobs

_BOUNDS_SECONDS = (0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600, 14_400)
# A power of two, so that sums are exact and do not move when their order does.
_TICKS_A_SECOND = 1024
_VISIBLE = jobs.c.parent_id.is_(None)


@dataclass(frozen=True)
class Buckets:
    buckets: list[tuple[str, int]]
    """Upper bounds with cumulative counts, ending in "+Inf", as Prometheus wants them."""
    total_seconds: float


@dataclass(frozen=True)
class JobFigures:
    by_status: dict[str, int]
    longest_wait_seconds: float
    """The age of the oldest job that is queued now."""
    wait_seconds: dict[str, Buckets]
    """By kind: from submission to the first start."""
    run_seconds: dict[str, Buckets]
    """By kind: from the first start to success."""


def job_figures(database: Database) -> JobFigures:
    counts = (
        select(jobs.c.status, func.count().label("jobs")).where(_VISIBLE).group_by(jobs.c.status)
    )
    oldest = select(NOW - func.min(jobs.c.created_at)).where(_VISIBLE, jobs.c.status == "queued")
    # One statement, so that a job deleted meanwhile is counted exactly once.
    times = database.read(union_all(select(job_times), *_times_of(true())))
    return JobFigures(
        by_status=dict.fromkeys(get_args(JobStatus), 0)
        | {row.status: row.jobs for row in database.read(counts)},
        longest_wait_seconds=database.read(oldest)[0][0] or 0.0,
        wait_seconds=_histograms([row for row in times if row.measure == "wait"]),
        run_seconds=_histograms([row for row in times if row.measure == "run"]),
    )


def keep_times(connection: Connection, which: ColumnElement[bool]) -> None:
    """Call it before deleting these jobs: Prometheus takes a histogram that falls for a restart."""
    for row in connection.execute(union_all(*_times_of(which))).all():
        measure, kind, bucket, count, seconds = row
        more = (
            update(job_times)
            .filter_by(measure=measure, kind=kind, bucket=bucket)
            .values(count=job_times.c["count"] + count, seconds=job_times.c.seconds + seconds)
        )
        if not connection.execute(more).rowcount:
            connection.execute(insert(job_times).values(tuple(row)))


def _times_of(which: ColumnElement[bool]) -> Iterator[AnySelect]:
    """Stored jobs, as rows of `job_times`."""
    for measure, seconds, has_one in (
        ("wait", jobs.c.started_at - jobs.c.created_at, jobs.c.started_at.is_not(None)),
        ("run", jobs.c.finished_at - jobs.c.started_at, jobs.c.status == "succeeded"),
    ):
        within = [(seconds <= bound, number) for number, bound in enumerate(_BOUNDS_SECONDS)]
        bucket = case(*within, else_=len(within)).label("bucket")
        ticks = func.round(seconds * _TICKS_A_SECOND).label("ticks")
        each = select(jobs.c.kind, bucket, ticks).where(_VISIBLE, has_one, which).subquery()
        total = func.sum(each.c.ticks, type_=Double) * (1 / _TICKS_A_SECOND)
        yield select(literal(measure), each.c.kind, each.c.bucket, func.count(), total).group_by(
            each.c.kind, each.c.bucket
        )


def _histograms(times: Sequence[AnyRow]) -> dict[str, Buckets]:
    bounds = [*(str(float(bound)) for bound in _BOUNDS_SECONDS), "+Inf"]
    counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(bounds))
    totals: dict[str, float] = defaultdict(float)
    for _, kind, bucket, count, seconds in times:
        counts[kind][bucket] += count
        totals[kind] += seconds
    return {
        kind: Buckets(list(zip(bounds, accumulate(counts[kind]), strict=True)), totals[kind])
        for kind in sorted(counts)
    }
