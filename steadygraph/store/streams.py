"""Starting, changing and deleting streams, and moving them on to a later snapshot."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from steadygraph.errors import ConflictError, SteadygraphError
from steadygraph.graphs.wording import counted
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.streams import Attributed, NewStream, StreamPatch
from steadygraph.schemas.verdicts import AddedVerdicts, NewVerdict
from steadygraph.settings import Settings
from steadygraph.store import removal
from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.folders import Folders
from steadygraph.store.graphs import Graphs
from steadygraph.store.lineage import count_unshared_verdicts, seen_by
from steadygraph.store.models import read_model_info
from steadygraph.store.rows import new_id, storable
from steadygraph.store.stream_log import STATE, Facts, Turn, facts_of, no_stream
from steadygraph.store.tables import (
    decisions,
    graphs,
    jobs,
    models,
    stream_changes,
    stream_days,
    streams,
    verdicts,
)
from steadygraph.store.verdicts import Verdicts
from steadygraph.store.webhooks import checked_url

_ROWS_AT_ONCE = 10_000

_Read = TypeVar("_Read")


class Streams:
    """A `stream` is its row of the table, as `find` gave it at some moment."""

    def __init__(
        self,
        database: Database,
        folders: Folders,
        graphs: Graphs,
        verdicts: Verdicts,
        settings: Settings,
    ) -> None:
        self._database = database
        self._folders = folders
        self._graphs = graphs
        self._verdicts = verdicts
        self._settings = settings

    def find(self, name: str) -> AnyRow:
        with self._database.reading() as connection:
            return _find(connection, name)

    def all(self) -> Sequence[AnyRow]:
        return self._database.read(select(streams).order_by(streams.c.seq.desc()))

    def of_base(self, name: str, read: Callable[[str], _Read]) -> _Read:
        """What `read` makes of the id of its base, which a snapshot may replace meanwhile."""
        while True:
            base_id = self.find(name).base_id
            try:
                found = read(base_id)
            except SteadygraphError:
                if self.find(name).base_id == base_id:
                    raise
            else:
                if self.find(name).base_id == base_id:
                    return found

    @contextmanager
    def turn(self, stream: AnyRow) -> Iterator[Turn]:
        with self._database.turn(stream.id) as connection:
            if (now := connection.execute(STATE, {"which": stream.id}).first()) is None:
                raise no_stream(stream.name)
            yield Turn(self._database, connection, now)

    def check(self, asked: StreamPatch) -> None:
        """Refuses what needs no loaded model to be refused."""
        if asked.webhook_url is not None:
            checked_url(asked.webhook_url, self._settings)
        if isinstance(asked, NewStream):
            with self._database.reading() as connection:
                _require_free(connection, asked.name)

    def create(self, new: NewStream, own_threshold: float, facts: Facts) -> AnyRow:
        """`new` has the ids of its model and its graph."""
        assert new.graph_id is not None
        stream_id = new_id("s")
        base = self.copy_graph(new.graph_id, new.name, stream_id, hidden=True)
        row = insert(streams).values(
            id=stream_id,
            created_at=NOW,
            name=new.name,
            graph_id=new.graph_id,
            base_id=base.id,
            base_position=0,
            head=0,
            settled=0,
            model_id=new.model_id,
            threshold=own_threshold if new.threshold is None else new.threshold,
            fixed_threshold=new.threshold is not None,
            webhook_url=new.webhook_url,
            facts=facts.model_dump_json(),
        )
        with self._database.write() as connection:
            _require_free(connection, new.name)
            read_model_info(connection, new.model_id)
            connection.execute(row)
            stream = _find(connection, new.name)
            _record(connection, stream, new, "The stream began.")
            return stream

    def change(self, name: str, patch: StreamPatch, own_threshold: float | None = None) -> None:
        """`own_threshold` is that of the model whose id the patch has."""
        with self._database.write() as connection:
            apply_patch(connection, _find(connection, name), patch, own_threshold)

    def add_verdicts(
        self, stream: AnyRow, items: Sequence[NewVerdict], by: str | None
    ) -> AddedVerdicts:
        """They count from just after the latest event, here and in every job on a snapshot."""
        with self.turn(stream) as turn:
            known_at = None if (now := turn.clock()) is None else math.nextafter(now, math.inf)
            return self._verdicts.add(turn.stream.base_id, items, by, known_at)

    def undecided(self, stream: AnyRow, ids: Sequence[str]) -> list[str]:
        """Those of these nodes that it has no decision on."""
        with self._database.reading() as connection:
            turn = Turn(self._database, connection, stream)
            found = {record["node_id"] for record in turn.find("node_id", set(map(storable, ids)))}
        return [node for node in dict.fromkeys(ids) if node not in found]

    def rows(self, stream: AnyRow, after: int, until: int) -> Iterator[list[str]]:
        """The events between two positions, as JSON, in parts."""
        step, position = facts_of(stream.facts).decisions_per_row, decisions.c.position
        query = select(decisions.c.row).where(decisions.c.stream == stream.seq).order_by(position)
        for start in range(after, until, _ROWS_AT_ONCE):
            end = min(start + _ROWS_AT_ONCE, until)
            part = self._database.read(query.where(position > start, position <= end))
            if len(part) < end - start:
                raise no_stream(stream.name)
            yield [row for (row,) in part[::step]]

    def copy_graph(self, graph_id: str, name: str, stream_id: str, hidden: bool) -> GraphInfo:
        """A next version with the same rows. On a disk its files are links, and take no room."""
        graph, (*shared, own) = self._graphs.get(graph_id), self._graphs.folders(graph_id)
        content = own, name, graph.profile, graph.warnings, self._graphs.fingerprint(graph_id)
        names = [folder.name for folder in shared]
        return self._graphs.add(*content, graph_id, True, names, stream_id=stream_id, hidden=hidden)

    def rebase(self, stream: AnyRow, graph_id: str) -> None:
        """Make this hidden graph, which has all up to `stream.head`, the base, and drop the old.

        If another snapshot was quicker, this one is dropped instead.
        """
        unmoved = (streams.c.id == stream.id) & (streams.c.base_id == stream.base_id)
        move = update(streams).where(unmoved).values(base_id=graph_id, base_position=stream.head)
        with self.turn(stream), self._database.write() as connection:
            moved = connection.execute(move).rowcount
        self._drop_graphs(graphs.c.id == (stream.base_id if moved else graph_id))

    def delete(self, name: str, cascade: bool) -> None:
        """Its snapshots, jobs and models stay."""
        with self._database.write() as connection:
            stream = _find(connection, name)
            own = seen_by(verdicts, stream.base_id) & ~seen_by(verdicts, stream.graph_id)
            count = connection.scalars(select(func.count(verdicts.c.seq)).where(own)).one()
            count = max(count, count_unshared_verdicts(connection, stream.base_id))
            if count and not cascade:
                raise ConflictError(
                    f"Stream {name!r} holds {counted(count, 'verdict')}. Save them first, from GET "
                    f"/v1/streams/{name}/verdicts?format=csv, and confirm with cascade=true.",
                    code="has_verdicts",
                )
            connection.execute(delete(streams).where(streams.c.seq == stream.seq))
        self._drop_graphs(graphs.c.stream_id == stream.id)
        self.sweep()

    def sweep(self) -> None:
        """Remove the logs of deleted streams, and the hidden graphs that a crash left behind."""
        self._drop_graphs(graphs.c.created_at < NOW - self._settings.orphan_seconds)
        gone = stream_days.c.stream.not_in(select(streams.c.seq))
        for (seq,) in self._database.read(select(stream_days.c.stream).where(gone).distinct()):
            its, position = decisions.c.stream == seq, decisions.c.position
            while last := self._database.read(select(func.max(position)).where(its))[0][0]:
                with self._database.write() as connection:
                    connection.execute(
                        delete(decisions).where(its, position > last - _ROWS_AT_ONCE)
                    )
            with self._database.write() as connection:
                connection.execute(delete(stream_days).where(stream_days.c.stream == seq))

    def _drop_graphs(self, which: ColumnElement[bool]) -> None:
        unused = select(graphs.c.id).where(
            which,
            graphs.c.hidden,
            graphs.c.id.not_in(select(streams.c.base_id).union(select(jobs.c.graph_id))),
            graphs.c.id.not_in(select(models.c.graph_id).where(models.c.graph_id.is_not(None))),
        )
        if self._database.read(unused):
            with self._folders.removing() as (connection, keys):
                for graph_id in connection.scalars(unused).all():
                    keys += removal.remove_graph(connection, graph_id, with_verdicts=True)


def apply_patch(
    connection: Connection,
    stream: AnyRow,
    patch: StreamPatch,
    own_threshold: float | None,
    job_id: str | None = None,
) -> None:
    values: dict[str, Any] = patch.model_dump(include={"webhook_url"}, exclude_unset=True)
    threshold = stream.threshold if stream.fixed_threshold else None
    if "threshold" in patch.model_fields_set:
        threshold = patch.threshold
    values["fixed_threshold"] = threshold is not None
    if threshold is None:
        threshold = stream.threshold if own_threshold is None else own_threshold
    if patch.model_id not in (None, stream.model_id):
        values |= {"model_id": read_model_info(connection, str(patch.model_id)).id, "drift": None}
    own = update(streams).where(streams.c.seq == stream.seq)
    connection.execute(own.values(threshold=threshold, **values))
    if "model_id" in values or threshold != stream.threshold:
        _record(connection, _find(connection, stream.name), patch, None, job_id)


def _record(
    connection: Connection,
    stream: AnyRow,
    asked: Attributed,
    reason: str | None,
    job_id: str | None = None,
) -> None:
    standing = (stream_changes.c.stream == stream.seq) & stream_changes.c.replaced_at.is_(None)
    connection.execute(update(stream_changes).where(standing).values(replaced_at=NOW))
    connection.execute(
        insert(stream_changes).values(
            stream=stream.seq,
            created_at=NOW,
            position=stream.head,
            model_id=stream.model_id,
            threshold=stream.threshold,
            author=storable(asked.by or "").strip() or None,
            reason=storable(asked.why or "").strip() or reason,
            job_id=job_id,
            holds_model=True,
        )
    )


def _find(connection: Connection, name: str) -> AnyRow:
    if row := connection.execute(select(streams).where(streams.c.name == storable(name))).first():
        return row
    raise no_stream(name)


def _require_free(connection: Connection, name: str) -> None:
    if connection.scalar(select(streams.c.seq).where(streams.c.name == name)):
        raise ConflictError(
            f"There is already a stream called {name!r}. Choose another name.", code="name_taken"
        )
