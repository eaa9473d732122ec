"""Each graph's log of verdicts. It only grows, so its first n entries never change."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select

from steadygraph.graphs.verdicts import check_classes, standing
from steadygraph.schemas.common import Page
from steadygraph.schemas.verdicts import AddedVerdicts, NewVerdict, Verdict
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.graphs import read_graph_info
from steadygraph.store.lineage import seen_by
from steadygraph.store.rows import not_found, storable, to_time
from steadygraph.store.tables import graphs, verdicts

_CACHED_LOGS = 16


class Entry(NamedTuple):
    id: str
    label: str | None
    created_at: float
    """By the database's clock, as the times of draws are."""


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached = lru_cache(_CACHED_LOGS)(lambda *which: standing(self.log(*which)))

    def add(self, graph_id: str, items: Sequence[NewVerdict]) -> AddedVerdicts:
        """Append all of `items` or none. The caller has checked that their nodes exist."""
        rows = [
            {"node_id": storable(item.id), "label": item.label and storable(item.label)}
            | {"note": storable(item.note) if item.note else None}
            for item in items
        ]
        with self._database.write() as connection:
            own = list(read_graph_info(connection, graph_id).profile.classes)
            # Only verdicts can name the classes of a graph without labels.
            earlier = [] if own else read_log(connection, graph_id)
            check_classes(own, earlier, [(item.id, item.label) for item in items])
            before, now = count_verdicts(connection, graph_id), connection.scalar(select(NOW))
            connection.execute(insert(verdicts).values(graph_id=graph_id, created_at=now), rows)
        added = self._database.read(_log(graph_id).offset(before).limit(len(rows)))
        return AddedVerdicts(items=[_to_verdict(row) for row in added], total=before + len(rows))

    def count(self, graph_id: str) -> int:
        """The length of the log, which changes whenever `current` does."""
        query = select(_length(graph_id).scalar_subquery()).where(graphs.c.id == storable(graph_id))
        if not (rows := self._database.read(query)):
            raise not_found("graph", graph_id)
        return int(rows[0][0])

    def log(self, graph_id: str, count: int | None = None) -> Sequence[Entry]:
        """The first `count` entries, or all, inherited ones included."""
        return [Entry(*row) for row in self._database.read(_entries(graph_id, count))]

    def current(self, graph_id: str, count: int | None = None) -> Mapping[str, str]:
        """Each node's class after `count` entries, or all. Withdrawn verdicts are left out."""
        return self._cached(graph_id, self.count(graph_id) if count is None else count)

    def list(
        self, graph_id: str, ids: Sequence[str] | None = None, offset: int = 0, limit: int = 100
    ) -> Page[Verdict]:
        """The log, oldest first, or its entries on some nodes."""
        query, total = _log(graph_id), self.count(graph_id)
        if ids is not None:
            theirs = verdicts.c.node_id.in_([storable(node) for node in ids])
            query = query.where(theirs)
            total = self._database.read(_length(graph_id).where(theirs))[0][0]
        rows = self._database.read(query.offset(offset).limit(min(limit, max(total - offset, 0))))
        return Page(
            items=[_to_verdict(row) for row in rows],
            total=total,
            next_cursor=str(offset + limit) if offset + limit < total else None,
        )


def count_verdicts(connection: Connection, graph_id: str) -> int:
    return int(connection.scalars(_length(graph_id)).one())


def read_log(connection: Connection, graph_id: str, count: int | None = None) -> list[Entry]:
    return [Entry(*row) for row in connection.execute(_entries(graph_id, count))]


def _entries(graph_id: str, count: int | None) -> AnySelect:
    return (
        _log(graph_id).with_only_columns(*verdicts.c["node_id", "label", "created_at"]).limit(count)
    )


def _log(graph_id: str) -> AnySelect:
    return select(verdicts).where(seen_by(verdicts, graph_id)).order_by(verdicts.c.seq)


def _length(graph_id: str) -> AnySelect:
    return select(func.count(verdicts.c.seq)).where(seen_by(verdicts, graph_id))


def _to_verdict(row: AnyRow) -> Verdict:
    return Verdict(
        id=row.node_id,
        label=row.label,
        note=row.note,
        created_at=to_time(row.created_at),
        graph_id=row.graph_id,
    )
