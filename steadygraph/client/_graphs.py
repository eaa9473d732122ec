"""The client's methods for graphs and the verdicts on their nodes."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import EllipsisType
from typing import Any

from steadygraph.client._base import Connected, FilePath, parse, path_of
from steadygraph.client._convert import as_ids, as_records, is_frame
from steadygraph.client._files import as_parts, is_file
from steadygraph.client._frames import Table, frame
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.claims import Claim
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.streams import Stream
from steadygraph.schemas.verdicts import AddedVerdicts, Verdict


class GraphMethods(Connected):
    def upload(
        self,
        nodes: Any = None,
        edges: Any = None,
        features: Any = None,
        *,
        labels: Any = None,
        events: Any = None,
        **options: Any,
    ) -> GraphInfo:
        """Store a graph, given as tables or as one object. `options` are the API's.

        A table is a path or a pandas or Polars frame. Several are a list of them, or a dict by
        the name of their type. A whole graph, passed first, is a path, a networkx graph, a PyG
        `Data` or `HeteroData`, or a dict of `nodes` and `edges`. `labels` is a table, a dict of
        id to class, or the ids of the known positives. A table of payments goes first alone, or as
        `events`, with any tables about its cards or merchants as `nodes`.
        """
        first = "file" if edges is None and features is None and events is None else "nodes"
        sources = {first: nodes, "edges": edges, "features": features, "labels": labels}
        sources["events"] = events
        return parse(GraphInfo, self._send("/v1/graphs", sources, options))

    def append(
        self,
        graph: GraphInfo | str,
        nodes: Any = None,
        edges: Any = None,
        *,
        labels: Any = None,
        events: Any = None,
        **options: Any,
    ) -> GraphInfo:
        """Store a new version of a graph with more rows, given as to `upload`. The old stays."""
        sources = {"events": events, "nodes": nodes, "edges": edges, "labels": labels}
        return parse(GraphInfo, self._send(path_of("graphs", graph, "append"), sources, options))

    def graphs(self) -> list[GraphInfo]:
        return self._list(GraphInfo, "/v1/graphs")

    def graph(self, graph: GraphInfo | str) -> GraphInfo:
        return self._get(GraphInfo, path_of("graphs", graph))

    def versions(self, graph: GraphInfo | str) -> list[GraphInfo]:
        """The graph with its earlier and later versions, newest first."""
        return self._list(GraphInfo, path_of("graphs", graph, "versions"))

    def name_graph(self, graph: GraphInfo | str, name: str) -> GraphInfo:
        answer = self._transport.call("PATCH", path_of("graphs", graph), body={"name": name})
        return parse(GraphInfo, answer)

    def delete_graph(
        self, graph: GraphInfo | str, *, cascade: bool = False, force: bool = False
    ) -> None:
        """`cascade` takes its verdicts, finished jobs and models along; named ones need `force`."""
        query = {"cascade": cascade or None, "force": force or None}
        self._transport.call("DELETE", path_of("graphs", graph), query=query)

    def edges(self, graph: GraphInfo | str, *, limit: int | None = None, **filters: Any) -> Table:
        """Edge rows as they were sent. `filters` are the API's: `node`, `type` and `row`."""
        rows = self._transport.items(path_of("graphs", graph, "edges"), filters, limit)
        return frame(rows, ("source", "target", "type", "time", "attributes"))

    def add_verdicts(
        self,
        graph: GraphInfo | Stream | str,
        verdicts: Any,
        *,
        label: str | None = None,
        note: str | None = None,
        by: str | None = None,
        replaces: str | EllipsisType | None = ...,
    ) -> AddedVerdicts:
        """Record what a review found: all of the verdicts, or none if one is wrong.

        `verdicts` is a file, a frame or records with `id`, `label` and optionally `note`, `by` and
        `replaces`, or a dict of id to class. With `label` it is ids alone, in a file or a
        collection. `replaces` is the verdict that you saw, or None: if another now stands, this
        raises `ConflictError`.
        """
        path = path_of("graphs", graph, "verdicts")
        if is_file(verdicts) or (isinstance(verdicts, str) and label is None):
            if note is not None or replaces is not ...:
                raise InvalidInputError("A file has its own columns called 'note' and 'replaces'.")
            options = {"label": label, "by": by}
            return parse(AddedVerdicts, self._send(path, {"file": verdicts}, options))
        if label is not None:
            items = [{"id": node, "label": label} for node in as_ids(verdicts)]
        elif isinstance(verdicts, Mapping) and not {"id", "label"} <= verdicts.keys():
            items = [{"id": node, "label": given} for node, given in verdicts.items()]
        else:
            items = as_records(verdicts)
        if not all(isinstance(item, dict) for item in items):
            raise InvalidInputError("Say what these ids were found to be, as in label='fraud'.")
        # A frame's blank is None and that of its records NaN. Both would be sent as null.
        labels = [item.get("label", "") for item in items]
        blanks = ("nan", "<NA>", "None") if is_frame(verdicts) else ("nan", "<NA>")
        if any(str(name) in blanks for name in labels if not isinstance(name, str)):
            raise InvalidInputError(
                "Some rows have no label. Leave them out, or pass them to withdraw_verdicts."
            )
        shared: dict[str, str | None] = {"note": note, "by": by} if by else {"note": note}
        if replaces is not ...:
            shared["replaces"] = replaces
        body = {"items": [shared | item for item in items]}
        return parse(AddedVerdicts, self._transport.call("POST", path, body=body, once=True))

    def withdraw_verdicts(
        self,
        graph: GraphInfo | Stream | str,
        ids: Any,
        *,
        note: str | None = None,
        by: str | None = None,
        replaces: str | EllipsisType | None = ...,
    ) -> AddedVerdicts:
        """Take back the verdicts on these nodes. The log keeps both entries."""
        withdrawals = [{"id": node, "label": None} for node in as_ids(ids)]
        return self.add_verdicts(graph, withdrawals, note=note, by=by, replaces=replaces)

    def add_note(
        self, graph: GraphInfo | Stream | str, ids: Any, note: str, *, by: str | None = None
    ) -> AddedVerdicts:
        """Save a note on one node or several, and leave their verdicts as they are."""
        return self.add_verdicts(graph, [{"id": node} for node in as_ids(ids)], note=note, by=by)

    def verdicts(
        self, graph: GraphInfo | Stream | str, *, ids: Any = None, **filters: Any
    ) -> list[Verdict]:
        """The log, oldest first. `filters` are the API's, such as `search`, `by` and `since`."""
        wanted = None if ids is None else as_ids(ids)
        path = path_of("graphs", graph, "verdicts")
        return [] if wanted == [] else self._list(Verdict, path, id=wanted, **filters)

    def export_verdicts(
        self, graph: GraphInfo | Stream | str, path: FilePath, *, ids: Any = None, **filters: Any
    ) -> Path:
        """Save the log as CSV, which `add_verdicts` reads."""
        query = {"format": "csv", "id": None if ids is None else as_ids(ids), **filters}
        return self._transport.download(path_of("graphs", graph, "verdicts"), query, Path(path))

    def claim(
        self, graph: GraphInfo | Stream | str, ids: Any, session: str, **fields: Any
    ) -> Claim:
        """Take the first of these cases that no other session has open, and give up your last.

        `fields` are `by` and `seconds`.
        """
        body = {"ids": as_ids(ids), "session": session, **fields}
        answer = self._transport.call("POST", path_of("graphs", graph, "claims"), body=body)
        return parse(Claim, answer)

    def _send(self, path: str, sources: dict[str, Any], options: dict[str, Any]) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            if not (parts := as_parts(sources, Path(folder))):
                raise InvalidInputError("There is nothing to upload: pass a graph, or its tables.")
            return self._transport.post_files(path, parts, options)
