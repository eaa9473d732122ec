"""Each graph's log of verdicts. It only grows, so its first n entries never change.

Notes without a verdict are listed with it, but are no part of its length or of what stands.
"""

import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, insert, or_, select

from steadygraph.errors import ConflictError
from steadygraph.graphs.verdicts import Log, check_classes, standing
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.verdicts import AddedVerdicts, NewVerdict, Verdict, VerdictFilter
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.graphs import read_graph_info
from steadygraph.store.lineage import later_versions, seen_by
from steadygraph.store.rows import not_found, storable, to_time
from steadygraph.store.tables import graphs, overruled, verdicts

_CACHED_LOGS = 16
_IDS_IN_A_QUERY = 10_000
_ENTRY = verdicts.c["node_id", "label", "created_at"]


class Entry(NamedTuple):
    id: str
    label: str | None
    created_at: float
    """By the database's clock, as the times of draws are."""


class FollowedLog:
    """A log as far as this process has read it, so that a request reads only what is new."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.standing: dict[str, str] = {}
        self.seq = 0
        self._class_sizes = Counter[str]()
        self._lock = threading.Lock()

    def extend(self, rows: Iterable[AnyRow]) -> None:
        with self._lock:
            for seq, node, label, created_at in rows:
                if seq <= self.seq:  # Another thread read it too.
                    continue
                if node in self.standing:
                    self._class_sizes[self.standing.pop(node)] -= 1
                if label is not None:
                    self.standing[node] = label
                    self._class_sizes[label] += 1
                self.entries.append(Entry(node, label, created_at))
                self.seq = seq

    def classes_apart_from(self, ids: Collection[str]) -> Log:
        """One stand-in entry for each class that stands on some other node."""
        with self._lock:
            theirs = Counter(self.standing[node] for node in ids if node in self.standing)
            return [((name,), name) for name in self._class_sizes - theirs]


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._followed = lru_cache(_CACHED_LOGS)(lambda graph_id: FollowedLog())
        self._cached = lru_cache(_CACHED_LOGS)(lambda *which: standing(self.log(*which)))

    def add(
        self,
        graph_id: str,
        items: Sequence[NewVerdict],
        by: str | None = None,
        known_at: float | None = None,
    ) -> AddedVerdicts:
        """Append all of `items` or none. The caller has checked that their nodes exist.

        `by` is a name that is vouched for, and so overrides those in the items.
        """
        self.count(graph_id)  # So that a long log is not first read under the lock.
        decisions = [(item.id, item.label) for item in items if not item.note_only]
        with self._database.write() as connection:
            own = list(read_graph_info(connection, graph_id).profile.classes)
            log = self.follow(connection, graph_id)
            check_classes(own, log.classes_apart_from(dict(decisions)), decisions)
            rows = _new_rows(connection, graph_id, items, by)
            last = connection.scalar(select(func.max(verdicts.c.seq))) or 0
            if rows:
                now = connection.scalar(select(NOW))
                shared = {"graph_id": graph_id, "created_at": now, "known_at": known_at}
                connection.execute(insert(verdicts).values(shared), rows)
            added = connection.execute(_with_notes(graph_id).where(verdicts.c.seq > last)).all()
            decided = [row for row in added if not row.note_only]
            total = len(log.entries) + len(decided)
            warnings = _overrule(connection, graph_id, decided)
        return AddedVerdicts(items=list(map(_to_verdict, added)), total=total, warnings=warnings)

    def follow(self, connection: Connection, graph_id: str) -> FollowedLog:
        """The log as it stands. `connection` must hold no verdict that may yet be rolled back."""
        if not connection.scalar(select(graphs.c.seq).where(graphs.c.id == storable(graph_id))):
            raise not_found("graph", graph_id)
        log = self._followed(graph_id)
        query = _log(graph_id).with_only_columns(verdicts.c.seq, *_ENTRY)
        log.extend(connection.execute(query.where(verdicts.c.seq > log.seq)).all())
        return log

    def count(self, graph_id: str) -> int:
        """The length of the log, which changes whenever `current` does."""
        return len(self._entries(graph_id))

    def log(self, graph_id: str, count: int | None = None, start: int = 0) -> Sequence[Entry]:
        """The entries from `start` up to `count`, or all, inherited ones included."""
        return self._entries(graph_id)[start:count]

    def current(self, graph_id: str, count: int | None = None) -> Mapping[str, str]:
        """Each node's class after `count` entries, or all. Withdrawn verdicts are left out."""
        return self._cached(graph_id, self.count(graph_id) if count is None else count)

    def times(self, graph_id: str, count: int | None = None) -> dict[str, float]:
        """Of the verdicts that stand after `count` entries and were given on a stream."""
        last = {row.node_id: row for row in self._database.read(timed_log(graph_id).limit(count))}
        return {node: at for node, label, at in last.values() if None not in (label, at)}

    def _entries(self, graph_id: str) -> Sequence[Entry]:
        with self._database.reading() as connection:
            return self.follow(connection, graph_id).entries

    def list(
        self, graph_id: str, wanted: VerdictFilter | None = None, offset: int = 0, limit: int = 100
    ) -> Page[Verdict]:
        self.count(graph_id)
        query = _matching(graph_id, wanted or VerdictFilter())
        total = self._database.read(_length(query))[0][0]
        rows = self._database.read(query.offset(offset).limit(min(limit, max(total - offset, 0))))
        return Page(
            items=[_to_verdict(row) for row in rows],
            total=total,
            next_cursor=str(offset + limit) if offset + limit < total else None,
        )

    def pages(self, graph_id: str, wanted: VerdictFilter) -> Iterator[Sequence[Verdict]]:
        """All that match, each once even while more are added. There is at least one page."""
        query = rest = _matching(graph_id, wanted).limit(_IDS_IN_A_QUERY)
        while True:
            rows = self._database.read(rest)
            yield [_to_verdict(row) for row in rows]
            if len(rows) < _IDS_IN_A_QUERY:
                return
            seq, last = verdicts.c.seq, rows[-1].seq
            rest = query.where(seq > last if wanted.sort == "created_at" else seq < last)


def count_verdicts(connection: Connection, graph_id: str) -> int:
    return int(connection.scalars(_length(_log(graph_id))).one())


def read_log(connection: Connection, graph_id: str, count: int | None = None) -> list[Entry]:
    query = _log(graph_id).with_only_columns(*_ENTRY).limit(count)
    return [Entry(*row) for row in connection.execute(query)]


def timed_log(graph_id: str, after: int = 0) -> AnySelect:
    """The entries whose `seq` is higher, each with the time from which a stream counts it."""
    query = _log(graph_id).where(verdicts.c.seq > after)
    return query.with_only_columns(*verdicts.c["node_id", "label", "known_at"])


def _new_rows(
    connection: Connection, graph_id: str, items: Sequence[NewVerdict], by: str | None
) -> list[dict[str, Any]]:
    """Refuses an item whose `replaces` is out of date, and leaves out withdrawals of nothing."""
    last = _last_entries(connection, _log(graph_id), {storable(item.id) for item in items})
    labels = {node: row.label for node, row in last.items()}
    rows, changed = [], []
    for item in items:
        node = storable(item.id)
        label = labels.get(node) if item.note_only else item.label
        cells = {"node_id": node, "label": label, "note": item.note or None}
        cells["reviewer"] = by or (item.by or "").strip() or None
        if "replaces" in item.model_fields_set and item.replaces != labels.get(node):
            seen = _to_verdict(last[node]) if node in last else None
            if item.replaces not in ((seen.label, seen.entry) if seen else (None,)):
                changed.append((item.id, seen))
        if item.note_only or label is not None or labels.get(node) is not None:
            texts = {name: text and storable(text) for name, text in cells.items()}
            rows.append({**texts, "note_only": item.note_only})
        labels[node] = label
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


def _overrule(connection: Connection, graph_id: str, added: Sequence[AnyRow]) -> list[Message]:
    """Keep these new entries out of each later version where a newer verdict stands."""
    versions = connection.scalars(later_versions(graph_id)).all()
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


def _with_notes(graph_id: str) -> AnySelect:
    kept_out = select(overruled.c.verdict_seq).where(seen_by(overruled, graph_id))
    inherited = seen_by(verdicts, graph_id) & verdicts.c.seq.not_in(kept_out)
    return select(verdicts).where(inherited).order_by(verdicts.c.seq)


def _log(graph_id: str) -> AnySelect:
    return _with_notes(graph_id).where(~verdicts.c.note_only)


def _length(log: AnySelect) -> AnySelect:
    return log.with_only_columns(func.count(verdicts.c.seq)).order_by(None)


def _matching(graph_id: str, wanted: VerdictFilter) -> AnySelect:
    query = _with_notes(graph_id).where(*_conditions(wanted))
    if wanted.sort == "created_at":
        return query
    return query.order_by(None).order_by(verdicts.c.seq.desc())


def _conditions(wanted: VerdictFilter) -> Iterator[ColumnElement[bool]]:
    row = verdicts.c
    if wanted.id is not None:
        yield row.node_id.in_([storable(node) for node in wanted.id])
    if wanted.search:
        # SQLite folds the case of ASCII letters only, so the usual spellings are all tried.
        text = storable(wanted.search)
        spellings = {text, text.lower(), text.upper(), text.title()}
        texts = row["node_id", "label", "note", "reviewer"]
        yield or_(*(cell.icontains(one, autoescape=True) for cell in texts for one in spellings))
    if wanted.by is not None:
        yield row.reviewer == storable(wanted.by)
    if wanted.label is not None:
        yield (row.label == storable(wanted.label)) & ~row.note_only
    if wanted.note_only is not None:
        yield row.note_only == wanted.note_only
    for time, is_after in ((wanted.since, True), (wanted.until, False)):
        if time is not None:
            # Times are shown to the millisecond, and one copied from an entry must find it.
            bound = time.replace(tzinfo=time.tzinfo or UTC).timestamp() - 0.0005
            yield row.created_at >= bound if is_after else row.created_at < bound


def _to_verdict(row: AnyRow) -> Verdict:
    return Verdict(
        id=row.node_id,
        label=row.label,
        note=row.note,
        by=row.reviewer,
        created_at=to_time(row.created_at),
        graph_id=row.graph_id,
        entry=f"v_{row.seq}",
        note_only=row.note_only,
    )
