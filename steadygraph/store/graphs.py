"""Stored graphs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, insert, select, update

from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.graphs import GraphInfo, Profile
from steadygraph.store import removal
from steadygraph.store.database import NOW, AnyRow, AnySelect, Database
from steadygraph.store.folders import Folders, graph_key
from steadygraph.store.lineage import descend, in_line_with, later_versions, not_latest
from steadygraph.store.rows import new_id, newest_first, not_found, storable, to_json, to_time
from steadygraph.store.tables import ancestors, graphs, shared_segments

# Deleted ancestors count too, so that a version's number never changes.
_EARLIER = select(func.count()).where(ancestors.c.graph_id == graphs.c.id).scalar_subquery()
_NUMBERED = select(graphs, (_EARLIER + 1).label("version"))
_LISTED = _NUMBERED.where(~graphs.c.hidden)


class Graphs:
    def __init__(self, database: Database, folders: Folders) -> None:
        self._database = database
        self._folders = folders

    def add(
        self,
        folder: Path,
        name: str,
        profile: Profile | Mapping[str, Any],
        warnings: Sequence[Message | Mapping[str, Any]],
        fingerprint: str,
        parent_id: str | None = None,
        branch: bool = False,
        shared: Sequence[str] = (),
        **of_a_stream: Any,
    ) -> GraphInfo:
        """Store the graph saved in `folder`, as the next version of `parent_id` if given.

        `shared` names those of the parent's folders that it reads too.
        """
        graph_id = new_id("g")
        row = insert(graphs).values(
            id=graph_id,
            created_at=NOW,
            name=storable(name),
            fingerprint=storable(fingerprint),
            profile=to_json(Profile.model_validate(profile)),
            warnings=to_json(list(warnings)),
            parent_id=parent_id,
            **of_a_stream,
        )
        with self._folders.adding({graph_key(graph_id): folder}) as connection:
            connection.execute(row)
            if parent_id is not None:
                read_graph_info(connection, parent_id)
                if not branch and (latest := connection.scalar(_appended_to(parent_id))):
                    raise not_latest(latest)
                descend(connection, graph_id, parent_id)
            if shared:
                rows = [{"graph_id": graph_id, "segment": segment} for segment in shared]
                connection.execute(insert(shared_segments), rows)
            return read_graph_info(connection, graph_id)

    def get(self, graph_id: str) -> GraphInfo:
        rows = self._database.read(_NUMBERED.where(graphs.c.id == storable(graph_id)))
        if not rows:
            raise not_found("graph", graph_id)
        return _to_info(rows[0])

    def check_latest(self, graph_id: str) -> None:
        """Refuses early what `add` would refuse."""
        if later := self._database.read(_appended_to(graph_id)):
            raise not_latest(later[0].id)

    def find(self, fingerprint: str) -> GraphInfo | None:
        """The oldest stored graph with this content."""
        query = _LISTED.where(graphs.c.fingerprint == storable(fingerprint))
        rows = self._database.read(query.order_by(graphs.c.seq).limit(1))
        return _to_info(rows[0]) if rows else None

    def fingerprint(self, graph_id: str) -> str:
        query = select(graphs.c.fingerprint).where(graphs.c.id == storable(graph_id))
        if not (rows := self._database.read(query)):
            raise not_found("graph", graph_id)
        return str(rows[0].fingerprint)

    def list(self, limit: int = 100, cursor: str | None = None) -> Page[GraphInfo]:
        return newest_first(self._database, _LISTED, limit, cursor, _to_info)

    def versions(
        self, graph_id: str, limit: int = 100, cursor: str | None = None
    ) -> Page[GraphInfo]:
        self.get(graph_id)
        line = _LISTED.where(in_line_with(graph_id))
        return newest_first(self._database, line, limit, cursor, _to_info)

    def folders(self, graph_id: str) -> Sequence[Path]:
        """Those that it shares with earlier versions, and last its own, all side by side."""
        query = select(shared_segments.c.segment).select_from(graphs.outerjoin(shared_segments))
        if not (rows := self._database.read(query.where(graphs.c.id == storable(graph_id)))):
            raise not_found("graph", graph_id)
        names = [*(row.segment for row in rows if row.segment), graph_id]
        return [self._folders.local(graph_key(name)) for name in names]

    def folder(self, graph_id: str) -> Path:
        """What `load_graph` takes."""
        return self.folders(graph_id)[-1]

    def rename(self, graph_id: str, name: str) -> GraphInfo:
        with self._database.write() as connection:
            renaming = update(graphs).where(graphs.c.id == storable(graph_id))
            connection.execute(renaming.values(name=storable(name)))
            return read_graph_info(connection, graph_id)

    def delete(self, graph_id: str, cascade: bool = False, force: bool = False) -> None:
        """`cascade` takes its verdicts, finished jobs and models along; named ones need `force`."""
        with self._folders.removing() as (connection, keys):
            read_graph_info(connection, graph_id)
            if cascade:
                keys += removal.empty_graph(connection, graph_id, force)
            keys += removal.remove_graph(connection, graph_id, cascade or force)


def _appended_to(graph_id: str) -> AnySelect:
    """The snapshots of a stream are a line of their own, and stand in no upload's way."""
    return later_versions(graph_id).where(graphs.c.stream_id.is_(None))


def read_graph_info(connection: Connection, graph_id: str) -> GraphInfo:
    row = connection.execute(_NUMBERED.where(graphs.c.id == storable(graph_id))).first()
    if row is None:
        raise not_found("graph", graph_id)
    return _to_info(row)


def _to_info(row: AnyRow) -> GraphInfo:
    return GraphInfo(
        id=row.id,
        name=row.name,
        version=row.version,
        parent_id=row.parent_id,
        created_at=to_time(row.created_at),
        profile=json.loads(row.profile),
        warnings=json.loads(row.warnings),
    )
