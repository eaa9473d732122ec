"""What a graph holds, and how its columns were read."""

import re
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.wording import LONGEST_VALUE, counted, listed
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

MOST_COLUMNS = 200
_OUTCOME = re.compile("fraud|label|class|target|outcome|anomal|outlier|illicit|churn|spam", re.I)


def profile_graph(graph: Graph, intake: Intake) -> dict[str, Any]:
    transform = FeatureTransform.fit(graph)
    _warn_of_gaps(graph, transform, intake)
    labelled = graph.labels[graph.labels != UNLABELLED]
    sizes = np.bincount(labelled, minlength=len(graph.classes)).tolist()
    degrees = graph.degrees
    component_sizes = _component_sizes(graph.adjacency)
    return {
        "nodes": graph.node_count,
        "edges": graph.edge_count,
        "features": transform.width,
        "labelled": len(labelled),
        "classes": dict(zip(graph.classes, sizes, strict=True)),
        "isolated": int((degrees == 0).sum()),
        "homophily": _homophily(graph),
        "weighted": graph.weighted,
        "structural_features": transform.structural,
        "split": _split_counts(graph),
        "degrees": _degrees(degrees),
        "components": len(component_sizes),
        "largest_component": int(component_sizes.max()),
        "columns": _columns(intake.columns, transform),
        "column_count": len(intake.columns),
    }


def _warn_of_gaps(graph: Graph, transform: FeatureTransform, intake: Intake) -> None:
    if transform.structural:
        intake.warn(
            "structural_features",
            "The nodes have no features, so each is described by its degree and its neighbours.",
        )
    if not graph.edge_count:
        intake.warn("no_edges", "The graph has no edges, so only features can be used.")
    flags = compress(transform.scaled_names, transform.scaler.unchanged)
    candidates = [name for name in flags if _OUTCOME.search(name)]
    candidates += [
        column["name"]
        for column in intake.columns
        if column["kind"] == "boolean" or 2 <= column.get("distinct", 0) <= 50
    ]
    if not graph.classes and candidates:
        intake.warn(
            "no_labels",
            f"No column is read as the label. To train, set label_column, perhaps to one of "
            f"{listed(dict.fromkeys(candidates))}.",
        )
    idle = int(np.count_nonzero((graph.split == TRAIN) & (graph.labels == UNLABELLED)))
    if idle and graph.classes:
        message = f"The training split has {counted(idle, 'node')} without a label."
        intake.warn("unlabelled_in_split", message)


def _component_sizes(adjacency: sparse.csr_array) -> NDArray[np.intp]:
    """Two edges a node already join most of a graph; only the rest needs all of its edges."""
    indptr, indices = adjacency.indptr, adjacency.indices
    linked = np.flatnonzero(np.diff(indptr))
    two_edges = np.tile(linked, 2), indices[np.r_[indptr[linked], indptr[linked + 1] - 1]]
    piece = _components(*two_edges, adjacency.shape[0])
    rest = np.flatnonzero(piece != np.bincount(piece).argmax())
    edges = adjacency[rest].tocoo()
    return np.bincount(
        _components(piece[rest[edges.row]], piece[edges.col], piece.max() + 1)[piece]
    )


def _components(
    source: NDArray[np.integer], target: NDArray[np.integer], count: int
) -> NDArray[np.int32]:
    edges = sparse.coo_array((np.ones(len(source)), (source, target)), shape=(count, count))
    return np.asarray(connected_components(edges, directed=False)[1])


def _homophily(graph: Graph) -> float | None:
    labels = graph.labels.astype(np.int16 if len(graph.classes) < 2**15 else np.int32)
    own, other = np.repeat(labels, graph.degrees), labels.take(graph.adjacency.indices)
    both = (own != UNLABELLED) & (other != UNLABELLED)
    count = np.count_nonzero(both)
    return round(float(np.count_nonzero(both & (own == other)) / count), 4) if count else None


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


def _columns(columns: list[dict[str, Any]], transform: FeatureTransform) -> list[dict[str, Any]]:
    """Features come last, so that a very wide table does not crowd out the other roles."""
    order = {"ignored": 1, "feature": 2}
    shown = sorted(columns, key=lambda column: order.get(column["role"], 0))[:MOST_COLUMNS]
    scaler, notes = transform.scaler, {}
    for name, flag, heavy in zip(
        transform.scaled_names, scaler.unchanged, scaler.heavy, strict=True
    ):
        scaled = "Heavy-tailed: log-scaled, then standardised." if heavy else "Standardised."
        notes[name] = "Kept as 0 and 1." if flag else scaled
    bag = "Part of a bag of words, whose rows are normalised."

    def note(column: dict[str, Any]) -> str | None:
        if column["role"] != "feature":
            return column.get("note")
        if column["kind"] in ("category", "tags"):
            return "One 0/1 feature for each value."
        if column["kind"] == "vector":
            is_bag = f"{column['name']}[{column['width'] - 1}]" not in notes
            return "A bag of words, whose rows are normalised." if is_bag else "Scaled by entry."
        return notes.get(column["name"], bag)

    edges = next(column["table"] for column in columns if column["role"] == "source")
    return [
        column
        | {
            "table": "edges" if column["table"] is edges else "nodes",
            "file": column["table"].title,
            "name": column["name"][:200],
            "examples": _examples(column["table"], column["name"]),
            "note": note(column),
        }
        for column in shown
    ]


def _examples(table: Table, name: str) -> list[str]:
    if name not in table.frame or not is_plain(table.frame[name]):
        return []
    values = table.frame[name].head(200).drop_nulls().unique(maintain_order=True).head(3)
    texts = values.cast(pl.String) if values.dtype.is_float() else as_text(values)
    return [text[:LONGEST_VALUE] for text in texts if text is not None]
