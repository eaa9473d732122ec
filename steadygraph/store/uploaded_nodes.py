"""Pages through a stored graph's nodes as they were read."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.edges import NO_CATEGORY, Categories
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
    page = np.array(wanted[offset : offset + page_length(limit, width)], np.intp)
    types, times = names_at(graph.node_types, page), times_at(graph.node_times, page, graph.dated)
    return [_node(graph, *node) for node in zip(page.tolist(), types, times, strict=True)], len(
        wanted
    )


def page_length(limit: int, width: int) -> int:
    return min(limit, 1 + _MAX_PAGE_CELLS // max(width, 1))


def names_at(categories: Categories | None, rows: NDArray[np.integer]) -> list[str | None]:
    if categories is None:
        return [None] * len(rows)
    codes = categories.codes[rows].tolist()
    return [None if code == NO_CATEGORY else categories.names[code] for code in codes]


def times_at(
    times: NDArray[np.float64] | None, rows: NDArray[np.integer], dated: bool
) -> list[float | str | None]:
    if times is None:
        return [None] * len(rows)
    return [
        None if math.isnan(time) else _as_date(time) if dated else time
        for time in times[rows].tolist()
    ]


def _as_date(seconds: float) -> str:
    text = str(np.datetime64(round(seconds * 1e6), "us"))
    return f"{text.rstrip('0').removesuffix('.')}Z"


def _node(graph: Graph, position: int, kind: str | None, time: float | str | None) -> UploadedNode:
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
    )


def _as_written(value: Any) -> Any:
    """0.1 rather than the 0.10000000149 that float32 makes of it."""
    if not isinstance(value, float) or value == 0:
        return value
    return None if math.isnan(value) else float(str(np.float32(value)))
