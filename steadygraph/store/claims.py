"""Which case each reviewer has open. A claim only advises: it never blocks a verdict."""

from sqlalchemy import delete, insert, select

from steadygraph.schemas.claims import Claim, NewClaim
from steadygraph.store.database import NOW, Database
from steadygraph.store.lineage import in_line_with
from steadygraph.store.rows import storable
from steadygraph.store.tables import claims, graphs
from steadygraph.store.verdicts import Verdicts


class Claims:
    def __init__(self, database: Database, verdicts: Verdicts) -> None:
        self._database = database
        self._verdicts = verdicts

    def take(self, graph_id: str, wanted: NewClaim, by: str | None = None) -> Claim:
        """`by` is a name that is vouched for. All versions of a graph share their claims."""
        holder, name = storable(wanted.session), storable(by or wanted.by or "").strip() or None
        self._verdicts.count(graph_id)  # So that a long log is not first read under the lock.
        with self._database.write() as connection:
            decided = self._verdicts.follow(connection, graph_id).standing
            ended = (claims.c.holder == holder) | (claims.c.expires_at <= NOW)
            connection.execute(delete(claims).where(ended))
            held = connection.execute(select(claims).join(graphs).where(in_line_with(graph_id)))
            others = {row.node_id: row.reviewer for row in held}
            ids = [storable(node) for node in wanted.ids]
            if len(ids) > 1:  # A colleague may have decided one since the caller read the queue.
                ids = [node for node in ids if node not in decided]
            free = next((node for node in ids if node not in others), None)
            if free is not None:
                row = {"holder": holder, "graph_id": graph_id, "node_id": free, "reviewer": name}
                connection.execute(insert(claims).values(expires_at=NOW + wanted.seconds, **row))
        return Claim(id=free, others=others)
