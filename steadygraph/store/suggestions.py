"""The record of the batches that were drawn for review."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from steadygraph.schemas.review import DrawnBatch
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.graphs import read_graph_info
from steadygraph.store.lineage import seen_by
from steadygraph.store.rows import to_json
from steadygraph.store.tables import draws
from steadygraph.store.verdicts import Entry


class Draw(NamedTuple):
    seq: int
    job_id: str
    batch: DrawnBatch


class Draws:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of_graph(self, graph_id: str) -> list[Draw]:
        """The draws on this very version of a graph, the oldest first."""
        query = select(draws).where(draws.c.graph_id == graph_id).order_by(draws.c.seq)
        return [_to_draw(row) for row in self._database.read(query)]

    def latest(self, job_id: str) -> Draw | None:
        return next(map(_to_draw, self._database.read(_latest(job_id))), None)

    def add(
        self, graph_id: str, job_id: str, batch: DrawnBatch, after: Draw | None, replace: bool
    ) -> DrawnBatch:
        """Record a batch as the job's next `after` the one given, or with `replace` in its place.

        If another request has drawn meanwhile, its batch stands and is returned instead.
        """
        with self._database.write() as connection:
            read_graph_info(connection, graph_id)
            newest = connection.execute(_latest(job_id)).first()
            if newest and not (after and after.seq == newest.seq):
                return _to_draw(newest).batch
            if after and replace:
                connection.execute(delete(draws).where(draws.c.seq == after.seq))
            row = {"graph_id": graph_id, "job_id": job_id, "batch": to_json(batch)}
            connection.execute(insert(draws).values(created_at=NOW, **row))
        return batch

    def inclusion(self, graph_id: str, log: Sequence[Entry]) -> dict[str, float]:
        """For each node that was drawn and then reviewed, its chance in the last such draw.

        A later draw cannot change the answer for the same `log`, so a job's config repeats.
        """
        if not log:
            return {}
        reviewed_at = {entry.id: entry.created_at for entry in log}
        query = select(draws).where(seen_by(draws, graph_id)).order_by(draws.c.seq)
        return {
            node: chance
            for row in self._database.read(query)
            for batch in [_to_draw(row).batch]
            for node, chance in zip(batch.ids, batch.chances, strict=True)
            if reviewed_at.get(node, 0) >= row.created_at
        }


def _latest(job_id: str) -> AnySelect:
    return select(draws).where(draws.c.job_id == job_id).order_by(draws.c.seq.desc()).limit(1)


def _to_draw(row: AnyRow) -> Draw:
    return Draw(row.seq, row.job_id, DrawnBatch.model_validate_json(row.batch))
