"""Stored graphs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, insert, select, update

from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.graphs import GraphInfo, Profile
from steadygraph.store import removal
from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.folders import Folders, graph_key
from steadygraph.store.lineage import descend, later_versions, not_latest
from steadygraph.store.rows import new_id, newest_first, not_found, storable, to_json, to_time
from steadygraph.store.tables import graphs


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
    ) -> GraphInfo:
        """Store the graph saved in `folder`, as the next version of `parent_id` if given."""
        graph_id = new_id("g")
        row = insert(graphs).values(
            id=graph_id,
            created_at=NOW,
            name=storable(name),
            fingerprint=storable(fingerprint),
            profile=to_json(Profile.model_validate(profile)),
            warnings=to_json(list(warnings)),
            parent_id=parent_id,
        )
        with self._folders.adding({graph_key(graph_id): folder}) as connection:
            connection.execute(row)
            if parent_id is not None:
                read_graph_info(connection, parent_id)
                if not branch and (latest := connection.scalar(later_versions(parent_id))):
                    raise not_latest(latest)
                descend(connection, graph_id, parent_id)
            return read_graph_info(connection, graph_id)

    def get(self, graph_id: str) -> GraphInfo:
        rows = self._database.read(select(graphs).where(graphs.c.id == storable(graph_id)))
        if not rows:
            raise not_found("graph", graph_id)
        return _to_info(rows[0])

    def check_latest(self, graph_id: str) -> None:
        """Refuses early what `add` would refuse."""
        if later := self._database.read(later_versions(graph_id)):
            raise not_latest(later[0].id)

    def find(self, fingerprint: str) -> GraphInfo | None:
        """The oldest stored graph with this content."""
        query = select(graphs).where(graphs.c.fingerprint == storable(fingerprint))
        rows = self._database.read(query.order_by(graphs.c.seq).limit(1))
        return _to_info(rows[0]) if rows else None

    def fingerprint(self, graph_id: str) -> str:
        query = select(graphs.c.fingerprint).where(graphs.c.id == storable(graph_id))
        if not (rows := self._database.read(query)):
            raise not_found("graph", graph_id)
        return str(rows[0].fingerprint)

    def list(self, limit: int = 100, cursor: str | None = None) -> Page[GraphInfo]:
        return newest_first(self._database, select(graphs), limit, cursor, _to_info)

    def folder(self, graph_id: str) -> Path:
        self.fingerprint(graph_id)  # Refuses an unknown id.
        return self._folders.local(graph_key(graph_id))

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


def read_graph_info(connection: Connection, graph_id: str) -> GraphInfo:
    row = connection.execute(select(graphs).where(graphs.c.id == storable(graph_id))).first()
    if row is None:
        raise not_found("graph", graph_id)
    return _to_info(row)


def _to_info(row: AnyRow) -> GraphInfo:
    return GraphInfo(
        id=row.id,
        name=row.name,
        parent_id=row.parent_id,
        created_at=to_time(row.created_at),
        profile=json.loads(row.profile),
        warnings=json.loads(row.warnings),
    )
