"""Pages through a stored graph's nodes and edge rows as they were read."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import NotFoundError
from steadygraph.graphs.edge_records import edge_page, shown_times
from steadygraph.graphs.edges import are_midnights
from steadygraph.graphs.graph import SPLIT_NAMES, UNLABELLED, Graph
from steadygraph.graphs.node_records import record_of
from steadygraph.graphs.wording import quote
from steadygraph.schemas.nodes import UploadedEdge, UploadedNode

_MAX_PAGE_CELLS = 200_000


def uploaded_nodes(
    graph: Graph, ids: Sequence[str] | None, offset: int, limit: int
) -> tuple[list[UploadedNode], int]:
    """One page of the nodes with these ids, or of all, and how many there are."""
    wanted = range(graph.node_count) if ids is None else graph.ids.is_in(ids).arg_true().to_list()
    width = len(graph.attributes.number_names) + graph.attributes.others.width
    page = np.array(wanted[offset : offset + _page_length(limit, width)], np.intp)
    types = [None] * len(page) if graph.node_types is None else graph.node_types.at(page)
    times = _times(graph.node_times, page, graph.dated)
    found = _times(graph.label_times, page, graph.labels_dated)
    nodes = zip(page.tolist(), types, times, found, strict=True)
    return [_node(graph, *node) for node in nodes], len(wanted)


def uploaded_edges(
    graph: Graph,
    node_id: str | None,
    type_name: str | None,
    offset: int,
    limit: int,
    latest_first: bool = False,
    numbers: list[int] | None = None,
) -> tuple[list[UploadedEdge], int]:
    """One page of the rows of this type that touch this node, and how many there are."""
    edges, node = graph.edges, None
    if node_id is not None and (node := graph.ids.index_of(node_id)) is None:
        raise NotFoundError(f"This graph has no node with the id {quote(node_id)}.")
    width = len(edges.numbers) + len(edges.categories) + edges.unused.width
    rows, total = edge_page(
        graph, offset, _page_length(limit, width), node, type_name, latest_first, numbers
    )
    return [UploadedEdge(**row) for row in rows], total


def _times(times: NDArray[np.float64] | None, page: NDArray[np.intp], dated: bool) -> list[Any]:
    if times is None:
        return [None] * len(page)
    return shown_times(times[page], dated, dated and are_midnights(times))


def _page_length(limit: int, width: int) -> int:
    return min(limit, 1 + _MAX_PAGE_CELLS // max(width, 1))


def _node(graph: Graph, position: int, kind: str | None, time: Any, found: Any) -> UploadedNode:
    label, starts = graph.labels[position], graph.adjacency.indptr
    record = record_of(graph.attributes, position)
    return UploadedNode(
        id=graph.ids[position],
        label=None if label == UNLABELLED else graph.classes[label],
        split=None if graph.split is None else SPLIT_NAMES[graph.split[position]],
        degree=int(starts[position + 1] - starts[position]),
        attributes={name: _as_written(value) for name, value in record.items()},
        type=kind,
        time=time,
        label_time=found,
        remark=None if graph.label_remarks is None else graph.label_remarks[position],
    )


def _as_written(value: Any) -> Any:
    """0.1 rather than the 0.10000000149 that float32 makes of it."""
    if not isinstance(value, float) or value == 0:
        return value
    return None if math.isnan(value) else float(str(np.float32(value)))
