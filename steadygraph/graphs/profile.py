"""What a graph holds, in numbers."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from steadygraph.graphs.chunks import SortedPairs, chunks, gathered
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.edges import are_midnights
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.money import amount_of, implied_columns, unit_of


def profile_graph(graph: Graph, transform: FeatureTransform) -> dict[str, Any]:
    labelled = graph.labels[graph.labels != UNLABELLED]
    sizes = np.bincount(labelled, minlength=len(graph.classes)).tolist()
    degrees, rows = graph.degrees, graph.edge_rows
    with ThreadPoolExecutor(1) as pool:
        pieces = pool.submit(_component_sizes, graph.adjacency)
        homophily, time_range = _homophily(graph) if len(labelled) else None, _time_range(graph)
        edge_types = rows.types.counts() if rows and rows.types else {}
    component_sizes = pieces.result()
    amount = None if rows is None else amount_of(rows)
    currency = None if rows is None or implied_columns(rows) else unit_of(rows, amount)
    return {
        "nodes": graph.node_count,
        "edges": graph.edge_count,
        "edge_rows": graph.edge_count if rows is None else len(rows),
        "directed": rows is not None and rows.directed,
        "node_types": graph.node_types.counts() if graph.node_types else {},
        "edge_types": edge_types,
        "time_range": time_range,
        "amount_column": amount,
        "currency_column": currency,
        "features": transform.width,
        "labelled": len(labelled),
        "classes": dict(zip(graph.classes, sizes, strict=True)),
        "isolated": int((degrees == 0).sum()),
        "homophily": homophily,
        "weighted": (rows is None or rows.weight_column is not None) and graph.weighted,
        "structural_features": transform.structural,
        "split": _split_counts(graph),
        "degrees": _degrees(degrees),
        "components": len(component_sizes),
        "largest_component": int(component_sizes.max()),
    }


def _time_range(graph: Graph) -> list[Any] | None:
    both = (graph.node_times, None if graph.edge_rows is None else graph.edge_rows.times)
    timed = [times for times in both if times is not None and len(times)]
    first = np.fmin.reduce([np.nan, *map(np.fmin.reduce, timed)])
    last = np.fmax.reduce([np.nan, *map(np.fmax.reduce, timed)])
    ends = np.array([first, last])
    return None if np.isnan(first) else shown_times(ends, graph.dated, are_midnights(ends))


def _component_sizes(adjacency: sparse.csr_array) -> NDArray[np.intp]:
    """Two edges a node already join most of a graph; only the rest needs all of its edges."""
    indptr, indices = adjacency.indptr, adjacency.indices
    linked = np.flatnonzero(np.diff(indptr))
    piece = _trees(linked, indices[indptr[linked]], adjacency.shape[0])
    piece = _joined(piece, piece[linked], piece[indices[indptr[linked + 1] - 1]])
    rest = np.flatnonzero(piece != np.bincount(piece).argmax())
    crossing = [np.empty((2, 0), piece.dtype)]
    for chunk in chunks(len(rest)):
        edges = adjacency[rest[chunk]].tocoo()
        ends = np.stack([piece[rest[chunk][edges.row]], piece[edges.col]])
        crossing.append(ends[:, ends[0] != ends[1]])
    return np.bincount(_joined(piece, *np.hstack(crossing)))


def _trees(nodes: NDArray[np.intp], lowest: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """Each node's tree, if each hangs from its lowest neighbour, where that is lower than it."""
    own = np.arange(count, dtype=np.int32)
    roots = own.copy()
    roots[nodes] = np.minimum(nodes, lowest)
    while not np.array_equal(above := gathered(roots, roots), roots):
        roots = above
    return gathered(np.cumsum(roots == own, dtype=np.int32) - 1, roots)


def _joined(
    piece: NDArray[np.int32], first: NDArray[np.int32], second: NDArray[np.int32]
) -> NDArray[np.int32]:
    """Each node's piece, once these pairs of pieces are one."""
    count = int(piece.max()) + 1
    pairs = SortedPairs(len(first))
    pairs.add(first, second)
    starts, others = pairs.by_node(count, distinct=True)
    links = sparse.csr_array(
        (np.ones(len(others)), others, starts.astype(np.int32)), shape=(count, count)
    )
    return gathered(connected_components(links, directed=False)[1], piece)


def _homophily(graph: Graph) -> float | None:
    labels = graph.labels.astype(np.int16 if len(graph.classes) < 2**15 else np.int32)
    indptr, indices, count, alike = graph.adjacency.indptr, graph.adjacency.indices, 0, 0
    for nodes in chunks(graph.node_count):
        starts = indptr[nodes.start : nodes.stop + 1]
        own = np.repeat(labels[nodes], np.diff(starts))
        labelled = own != UNLABELLED
        other = labels.take(indices[starts[0] : starts[-1]][labelled])
        count += int(np.count_nonzero(other != UNLABELLED))
        alike += int(np.count_nonzero(other == own[labelled]))
    return round(alike / count, 4) if count else None


def _split_counts(graph: Graph) -> dict[str | None, int] | None:
    if graph.split is None:
        return None
    return {SPLIT_NAMES[part]: int((graph.split == part).sum()) for part in (TRAIN, VAL, TEST)}


def _degrees(degrees: NDArray[np.int32]) -> dict[str, Any]:
    """The histogram's bins double in width: 0, 1, 2 to 3, 4 to 7, and so on."""
    counts = np.bincount(np.frexp(degrees)[1]).tolist()
    return {
        "mean": round(float(degrees.mean()), 2),
        "median": float(np.median(degrees)),
        "max": int(degrees.max()),
        "histogram": [
            {"low": 2**bits // 2, "high": 2**bits - 1, "nodes": count}
            for bits, count in enumerate(counts)
        ],
    }
