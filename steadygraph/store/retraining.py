"""Train jobs whose model may replace a stream's. That happens in the commit that ends the job."""

from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import Connection, insert, select

from steadygraph.config.job import JobConfig
from steadygraph.errors import ConflictError
from steadygraph.schemas.jobs import FINAL_STATUSES, Job
from steadygraph.schemas.streams import Retraining, StreamPatch
from steadygraph.store.database import AnyRow, AnySelect, Database
from steadygraph.store.jobs import Jobs
from steadygraph.store.models import Models
from steadygraph.store.stream_log import Facts, facts_of
from steadygraph.store.streams import apply_patch
from steadygraph.store.tables import decisions, jobs, retrainings, streams

_ROWS_AT_ONCE = 100_000
_RECORDED = {"id": pl.String(), "risk": pl.Float64()}


class Retrainings:
    def __init__(self, database: Database, jobs: Jobs, models: Models) -> None:
        self._database = database
        self._jobs = jobs
        self._models = models

    def unfinished(self, stream: AnyRow) -> Job | None:
        rows = self._database.read(unfinished_retraining(stream.seq))
        return self._jobs.get(rows[0][0]) if rows else None

    def submit(self, stream: AnyRow, graph_id: str, asked: Retraining) -> Job:
        """With the settings of the stream's model, but for the date of its test."""
        facts = facts_of(stream.facts)
        fields = self._models.get(stream.model_id).config.model_dump(exclude={"test_from"})
        fields |= {"positive_class": facts.positive_class}
        if facts.silent_class and fields["label_delay"] is None:
            # An estimate would take the silence of the latest events for a longer delay.
            fields["label_delay"] = facts.label_delay
        config = JobConfig(graph_id=graph_id, name=f"Retraining of {stream.name}", **fields)

        def note(connection: Connection, job_id: str) -> None:
            still_here = connection.scalar(select(streams.c.seq).where(streams.c.id == stream.id))
            if not still_here or connection.scalar(unfinished_retraining(stream.seq)):
                raise ConflictError(
                    f"Stream {stream.name!r} was deleted or is being retrained by another request.",
                    code="retraining",
                )
            row = {"job_id": job_id, "stream": stream.seq, "champion_id": stream.model_id}
            connection.execute(insert(retrainings).values(**row, request=asked.model_dump_json()))

        return self._jobs.submit(config, also=note)

    def save_recorded(self, job_id: str, file: Path) -> Facts | None:
        """If the job is a retraining, write the `id` and `risk` of the decisions before it."""
        if not (found := self._database.read(_of_job(job_id))):
            return None
        stream, rows, parts = found[0], decisions.c, [pl.DataFrame(schema=_RECORDED)]
        submitted = select(jobs.c.created_at).where(jobs.c.id == job_id).scalar_subquery()
        query = select(rows.node_id, rows.risk).order_by(rows.position)
        query = query.where(rows.stream == stream.seq, rows.created_at <= submitted)
        for start in range(0, stream.head, _ROWS_AT_ONCE):
            part = query.where(rows.position > start, rows.position <= start + _ROWS_AT_ONCE)
            cells = list(map(tuple, self._database.read(part)))
            parts.append(pl.DataFrame(cells, _RECORDED, orient="row"))
        pl.concat(parts).write_parquet(file)
        return facts_of(stream.facts)


def unfinished_retraining(stream_seq: int) -> AnySelect:
    its = select(retrainings.c.job_id).join(jobs).where(retrainings.c.stream == stream_seq)
    return its.where(jobs.c.status.not_in(FINAL_STATUSES))


def promote(connection: Connection, job_id: str, model_id: str, result: Any) -> Any:
    """The trainer says in `promoted` whether the model deserves it. Returns what came of that."""
    if not (comparison := result.get("comparison")) or not comparison["promoted"]:
        return result
    if (stream := connection.execute(_of_job(job_id)).first()) is None:
        obstacle = "the stream has been deleted"
    elif not (asked := Retraining.model_validate_json(stream.request)).promote:
        obstacle = "only a comparison was asked for"
    elif stream.model_id != stream.champion_id:
        obstacle = "the stream was given another model meanwhile"
    else:
        why = " ".join(filter(None, (asked.why, comparison["reason"])))
        patch = StreamPatch.model_construct(model_id=model_id, by=asked.by, why=why)
        apply_patch(connection, stream, patch, result["operating_point"]["threshold"], job_id)
        return result
    reason = f"{comparison['reason']} It was not promoted, as {obstacle}."
    return result | {"comparison": comparison | {"promoted": False, "reason": reason}}


def _of_job(job_id: str) -> AnySelect:
    query = select(streams, retrainings.c.champion_id, retrainings.c.request).join(retrainings)
    return query.where(retrainings.c.job_id == job_id)
