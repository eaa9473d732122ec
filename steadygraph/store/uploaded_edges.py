"""Pages through a stored graph's edge rows as they were read."""

from functools import reduce
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from steadygraph.errors import NotFoundError
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.wording import quote
from steadygraph.schemas.nodes import EdgeFilter, UploadedEdge
from steadygraph.store.uploaded_nodes import names_at, page_length, times_at


def uploaded_edges(
    graph: Graph, wanted: EdgeFilter, offset: int, limit: int
) -> tuple[list[UploadedEdge], int]:
    """One page of the matching rows, in the order sent, and how many match."""
    edges, rows = graph.edges, _matching(graph, wanted)
    total = len(edges) if rows is None else len(rows)
    width = len(edges.numbers) + len(edges.categories) + edges.unused.width
    page = np.arange(min(offset, total), min(offset + page_length(limit, width), total))
    return edge_records(graph, page if rows is None else rows[page]), total


def edge_records(graph: Graph, rows: NDArray[np.integer]) -> list[UploadedEdge]:
    edges = graph.edges
    columns: dict[str, list[Any]] = {
        name: [None if value != value else value for value in values[rows].tolist()]
        for name, values in edges.numbers.items()
    } | {name: names_at(values, rows) for name, values in edges.categories.items()}
    unused = orjson.loads(edges.unused[rows].write_json()) if edges.unused.width else None
    sources, targets = (
        graph.ids.gather(end[rows]).to_list() for end in (edges.source, edges.target)
    )
    types, times = names_at(edges.types, rows), times_at(edges.times, rows, graph.dated)
    return [
        UploadedEdge(
            source=sources[at],
            target=targets[at],
            type=types[at],
            time=times[at],
            attributes={name: values[at] for name, values in columns.items()}
            | (unused[at] if unused else {}),
        )
        for at in range(len(rows))
    ]


def _matching(graph: Graph, wanted: EdgeFilter) -> NDArray[np.integer] | None:
    """Ascending row numbers; None if there is no condition."""
    edges, found = graph.edges, []
    if wanted.node is not None:
        node = _position(graph, wanted.node)
        found.append(np.union1d(edges.leaving.at(node), edges.arriving.at(node)))
    if wanted.source is not None:
        found.append(edges.leaving.at(_position(graph, wanted.source)))
    if wanted.target is not None:
        found.append(edges.arriving.at(_position(graph, wanted.target)))
    rows = reduce(np.intersect1d, found) if found else None
    return rows if wanted.type is None else _of_type(edges.types, wanted.type, rows)


def _of_type(
    types: Categories | None, name: str, rows: NDArray[np.integer] | None
) -> NDArray[np.integer]:
    if types is None or name not in types.names:
        return np.empty(0, np.int32)
    code = types.names.index(name)
    return np.flatnonzero(types.codes == code) if rows is None else rows[types.codes[rows] == code]


def _position(graph: Graph, node_id: str) -> int:
    position = graph.ids.index_of(node_id)
    if position is None:
        raise NotFoundError(f"This graph has no node with the id {quote(node_id)}.")
    return position
