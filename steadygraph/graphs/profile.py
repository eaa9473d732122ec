"""What a graph holds, in numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.edges import EdgeRows, are_midnights
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.log import Log
from steadygraph.graphs.money import amount_of, implied_columns, unit_of


def profile_of(log: Log, rows: EdgeRows) -> dict[str, Any]:
    """No edge row is read. `rows` need only have the columns of them all."""
    graph, degrees, totals = log.nodes, log.degrees, log.totals
    labelled = graph.labels[graph.labels != UNLABELLED]
    sizes = np.bincount(labelled, minlength=len(graph.classes)).tolist()
    component_sizes = np.bincount(log.components)
    amount, (between_labels, alike) = amount_of(rows), totals.agreement
    return {
        "nodes": graph.node_count,
        "edges": int(degrees.sum()) // 2,
        "edge_rows": log.row_count,
        "directed": rows.directed,
        "node_types": graph.node_types.counts() if graph.node_types else {},
        "edge_types": totals.edge_types,
        "time_range": _time_range(log),
        "amount_column": amount,
        "currency_column": None if implied_columns(rows) else unit_of(rows, amount),
        "labelled": len(labelled),
        "classes": dict(zip(graph.classes, sizes, strict=True)),
        "isolated": int((degrees == 0).sum()),
        "homophily": round(alike / between_labels, 4) if between_labels else None,
        "weighted": totals.weighted,
        "split": _split_counts(graph),
        "degrees": _degrees(degrees),
        "components": int(np.count_nonzero(component_sizes)),
        "largest_component": int(component_sizes.max()),
    }


def _time_range(log: Log) -> list[Any] | None:
    own = log.nodes.node_times
    times = np.concatenate([() if own is None else own, *(s.period or () for s in log.segments)])
    ends = np.array([np.fmin.reduce(times, initial=np.nan), np.fmax.reduce(times, initial=np.nan)])
    return None if np.isnan(ends[0]) else shown_times(ends, log.nodes.dated, are_midnights(ends))


def _split_counts(graph: Graph) -> dict[str | None, int] | None:
    if graph.split is None:
        return None
    return {SPLIT_NAMES[part]: int((graph.split == part).sum()) for part in (TRAIN, VAL, TEST)}


def _degrees(degrees: NDArray[np.int32]) -> dict[str, Any]:
    """The histogram's bins double in width: 0, 1, 2 to 3, 4 to 7, and so on."""
    counts, nodes = np.bincount(degrees), len(degrees)
    bins = np.bincount(np.frexp(np.arange(len(counts)))[1], counts).astype(int).tolist()
    middle = counts.cumsum().searchsorted([(nodes - 1) // 2, nodes // 2], side="right")
    return {
        "mean": round(float(degrees.mean()), 2),
        "median": float(middle.mean()),
        "max": len(counts) - 1,
        "histogram": [
            {"low": 2**bits // 2, "high": 2**bits - 1, "nodes": count}
            for bits, count in enumerate(bins)
        ],
    }
