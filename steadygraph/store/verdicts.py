"""Each graph's log of verdicts. It only grows, so its first n entries never change."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select

from steadygraph.errors import ConflictError
from steadygraph.graphs.verdicts import check_classes, standing
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.verdicts import AddedVerdicts, NewVerdict, Verdict
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.graphs import read_graph_info
from steadygraph.store.lineage import later_versions, seen_by
from steadygraph.store.rows import not_found, storable, to_time
from steadygraph.store.tables import graphs, overruled, verdicts

_CACHED_LOGS = 16
_IDS_IN_A_QUERY = 10_000


class Entry(NamedTuple):
    id: str
    label: str | None
    created_at: float
    """By the database's clock, as the times of draws are."""


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached = lru_cache(_CACHED_LOGS)(lambda *which: standing(self.log(*which)))

    def add(
        self, graph_id: str, items: Sequence[NewVerdict], by: str | None = None
    ) -> AddedVerdicts:
        """Append all of `items` or none. The caller has checked that their nodes exist.

        `by` is a name that is vouched for, and so overrides those in the items.
        """
        with self._database.write() as connection:
            own = list(read_graph_info(connection, graph_id).profile.classes)
            # Only verdicts can name the classes of a graph without labels.
            earlier = [] if own else read_log(connection, graph_id)
            check_classes(own, earlier, [(item.id, item.label) for item in items])
            rows = _new_rows(connection, graph_id, items, by)
            before, now = count_verdicts(connection, graph_id), connection.scalar(select(NOW))
            if rows:
                connection.execute(insert(verdicts).values(graph_id=graph_id, created_at=now), rows)
            warnings = _overrule(connection, graph_id, before)
        added = self._database.read(_log(graph_id).offset(before).limit(len(rows)))
        return AddedVerdicts(
            items=[_to_verdict(row) for row in added], total=before + len(rows), warnings=warnings
        )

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


def _new_rows(
    connection: Connection, graph_id: str, items: Sequence[NewVerdict], by: str | None
) -> list[dict[str, str | None]]:
    """Refuses an item whose `replaces` is out of date, and leaves out withdrawals of nothing."""
    last = _last_entries(connection, _log(graph_id), {storable(item.id) for item in items})
    labels = {node: row.label for node, row in last.items()}
    rows, changed = [], []
    for item in items:
        cells = {"node_id": item.id, "label": item.label, "note": item.note or None}
        cells["reviewer"] = by or (item.by or "").strip() or None
        node = storable(item.id)
        if "replaces" in item.model_fields_set and item.replaces != labels.get(node):
            seen = _to_verdict(last[node]) if node in last else None
            if item.replaces not in ((seen.label, seen.entry) if seen else (None,)):
                changed.append((item.id, seen))
        if item.label is not None or labels.get(node) is not None:
            rows.append({name: text and storable(text) for name, text in cells.items()})
        labels[node] = item.label
    if changed:
        raise _changed(*changed[0], [node for node, _ in changed[1:]])
    return rows


def _changed(node: str, now: Verdict | None, others: list[str]) -> ConflictError:
    state = "it has none"
    if now is not None:
        did = "withdrew it" if now.label is None else f"decided {quote(now.label)}"
        state = f"{now.by or 'someone'} {did} on {now.created_at:%Y-%m-%d at %H:%M} UTC"
    also = f" The same goes for {listed(others)}." if others else ""
    return ConflictError(
        f"The verdict on {quote(node)} is not the one that you saw: {state}.{also} Nothing was "
        "stored. To decide otherwise, send the verdict that now stands as `replaces`.",
        code="verdict_changed",
    )


def _overrule(connection: Connection, graph_id: str, start: int) -> list[Message]:
    """Keep the entries from `start` on out of each later version where a newer verdict stands."""
    if not (versions := connection.scalars(later_versions(graph_id)).all()):
        return []
    added = connection.execute(_log(graph_id).offset(start)).all()
    disputed: dict[str, None] = {}
    for version in versions:
        newer = _log(version).where(~seen_by(verdicts, graph_id))
        last = _last_entries(connection, newer, {row.node_id for row in added})
        held = {node: row.label for node, row in last.items() if row.label is not None}
        if late := [row for row in added if row.node_id in held]:
            rows = [{"graph_id": version, "verdict_seq": row.seq} for row in late]
            connection.execute(insert(overruled), rows)
            disputed |= {row.node_id: None for row in late if row.label != held[row.node_id]}
    if not disputed:
        return []
    message = (
        f"A later version of this graph has another verdict on {listed(disputed)}, which stands "
        f"there. To change that, give yours on the latest version, {versions[0]}."
    )
    return [Message(code="verdicts_overruled", message=message)]


def _last_entries(
    connection: Connection, log: AnySelect, ids: Collection[str]
) -> dict[str, AnyRow]:
    nodes = list(ids)
    parts = (nodes[at : at + _IDS_IN_A_QUERY] for at in range(0, len(nodes), _IDS_IN_A_QUERY))
    queries = (log.where(verdicts.c.node_id.in_(part)) for part in parts)
    return {row.node_id: row for query in queries for row in connection.execute(query)}


def _entries(graph_id: str, count: int | None) -> AnySelect:
    return (
        _log(graph_id).with_only_columns(*verdicts.c["node_id", "label", "created_at"]).limit(count)
    )


def _log(graph_id: str) -> AnySelect:
    kept_out = select(overruled.c.verdict_seq).where(seen_by(overruled, graph_id))
    inherited = seen_by(verdicts, graph_id) & verdicts.c.seq.not_in(kept_out)
    return select(verdicts).where(inherited).order_by(verdicts.c.seq)


def _length(graph_id: str) -> AnySelect:
    return _log(graph_id).with_only_columns(func.count(verdicts.c.seq)).order_by(None)


def _to_verdict(row: AnyRow) -> Verdict:
    return Verdict(
        id=row.node_id,
        label=row.label,
        note=row.note,
        by=row.reviewer,
        created_at=to_time(row.created_at),
        graph_id=row.graph_id,
        entry=f"v_{row.seq}",
    )
