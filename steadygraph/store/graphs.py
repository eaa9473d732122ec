"""Stored graphs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from steadygraph.errors import ConflictError
from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.graphs import GraphInfo, Profile
from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.folders import Folders
from steadygraph.store.rows import new_id, newest_first, not_found, storable, to_json, to_time
from steadygraph.store.tables import graphs, jobs, models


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
    ) -> GraphInfo:
        """Store the graph saved in `folder`."""
        graph_id = new_id("g")
        row = insert(graphs).values(
            id=graph_id,
            created_at=NOW,
            name=storable(name),
            fingerprint=storable(fingerprint),
            profile=to_json(Profile.model_validate(profile)),
            warnings=to_json(list(warnings)),
        )
        with self._folders.adding({_key(graph_id): folder}) as connection:
            connection.execute(row)
            return read_graph_info(connection, graph_id)

    def get(self, graph_id: str) -> GraphInfo:
        rows = self._database.read(select(graphs).where(graphs.c.id == storable(graph_id)))
        if not rows:
            raise not_found("graph", graph_id)
        return _to_info(rows[0])

    def find(self, fingerprint: str) -> GraphInfo | None:
        """The oldest stored graph with this content."""
        query = select(graphs).where(graphs.c.fingerprint == storable(fingerprint))
        rows = self._database.read(query.order_by(graphs.c.seq).limit(1))
        return _to_info(rows[0]) if rows else None

    def list(self, limit: int = 100, cursor: str | None = None) -> Page[GraphInfo]:
        return newest_first(self._database, select(graphs), limit, cursor, _to_info)

    def folder(self, graph_id: str) -> Path:
        if not self._database.read(select(graphs.c.seq).where(graphs.c.id == storable(graph_id))):
            raise not_found("graph", graph_id)
        return self._folders.local(_key(graph_id))

    def delete(self, graph_id: str) -> None:
        with self._folders.removing() as (connection, keys):
            read_graph_info(connection, graph_id)
            _refuse_if_used(connection, graph_id)
            connection.execute(delete(graphs).where(graphs.c.id == graph_id))
            keys.append(_key(graph_id))


def read_graph_info(connection: Connection, graph_id: str) -> GraphInfo:
    row = connection.execute(select(graphs).where(graphs.c.id == storable(graph_id))).first()
    if row is None:
        raise not_found("graph", graph_id)
    return _to_info(row)


def _refuse_if_used(connection: Connection, graph_id: str) -> None:
    its_jobs = select(jobs.c.id).where(jobs.c.graph_id == graph_id, jobs.c.parent_id.is_(None))
    its_models = select(models.c.id).where(models.c.graph_id == graph_id)
    users = []
    for kind, query in (("job", its_jobs), ("model", its_models)):
        ids = connection.scalars(query).all()
        users += [f"{kind} {user}" for user in ids[:5]]
        if len(ids) > 5:
            users.append(f"{len(ids) - 5} more {kind}s")
    if users:
        raise ConflictError(
            f"Graph {graph_id} is needed by {', '.join(users)}. Delete those first.", code="in_use"
        )


def _key(graph_id: str) -> str:
    return f"graphs/{graph_id}"


def _to_info(row: AnyRow) -> GraphInfo:
    return GraphInfo(
        id=row.id,
        name=row.name,
        created_at=to_time(row.created_at),
        profile=json.loads(row.profile),
        warnings=json.loads(row.warnings),
    )
