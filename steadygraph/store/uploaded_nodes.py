"""Pages through a stored graph's nodes as they were read."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from steadygraph.graphs.features.records import record_of
from steadygraph.graphs.graph import SPLIT_NAMES, UNLABELLED, Graph
from steadygraph.schemas.nodes import UploadedNode

_MAX_PAGE_CELLS = 200_000


def uploaded_nodes(
    graph: Graph, ids: Sequence[str] | None, offset: int, limit: int
) -> tuple[list[UploadedNode], int]:
    """One page of the nodes with these ids, or of all, and how many there are."""
    wanted = range(graph.node_count) if ids is None else graph.ids.is_in(ids).arg_true().to_list()
    width = len(graph.attributes.number_names) + graph.attributes.others.width
    limit = min(limit, 1 + _MAX_PAGE_CELLS // max(width, 1))
    return [_node(graph, position) for position in wanted[offset : offset + limit]], len(wanted)


def _node(graph: Graph, position: int) -> UploadedNode:
    label, starts = graph.labels[position], graph.adjacency.indptr
    record = record_of(graph.attributes, position)
    return UploadedNode(
        id=graph.ids[position],
        label=None if label == UNLABELLED else graph.classes[label],
        split=None if graph.split is None else SPLIT_NAMES[graph.split[position]],
        degree=int(starts[position + 1] - starts[position]),
        attributes={name: _as_written(value) for name, value in record.items()},
    )


def _as_written(value: Any) -> Any:
    """0.1 rather than the 0.10000000149 that float32 makes of it."""
    if not isinstance(value, float) or value == 0:
        return value
    return None if math.isnan(value) else float(str(np.float32(value)))
