"""A graph's content as named arrays and a header, and a digest of it.

Storage format 1, the first, holds nodes and pairs. Later ones add edge rows, types and times.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Graph, Matrix

Arrays = dict[str, NDArray[Any]]


def fingerprint(graph: Graph) -> str:
    """A digest of the content, the same for the same nodes and rows, in order, from any file."""
    if (rows := graph.edge_rows) is None:
        return _first_fingerprint(graph)
    arrays = [*later_arrays(graph).values(), *rows.numbers.values()]
    arrays += [column.codes for column in rows.categories.values()]
    header = later_header(graph) | {"type_column": None, "time_column": None}
    digest = hashlib.sha256(orjson.dumps(header))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(_first_fingerprint, graph)
        for array in arrays:
            digest.update(bytes_of(array))
        for part in graph.attributes.texts.iter_slices(100_000):
            digest.update(part.write_ndjson().encode())
        digest.update(first.result().encode())
    if (history := graph.history) is not None:
        changed: list[NDArray[Any]] = [history.nodes, history.times]
        changed += matrix_arrays("", history.values.numbers).values()
        for array in changed:
            digest.update(bytes_of(array))
        for frame in (history.values.others, history.values.texts):
            digest.update(frame.write_ndjson().encode())
    return digest.hexdigest()


def has_fingerprint(graph: Graph, digest: str) -> bool:
    """Whether this is the graph that was given `digest`, when stored in this format or in 1."""
    return digest == fingerprint(graph) or (
        graph.edge_rows is not None and digest == _first_fingerprint(graph)
    )


def _first_fingerprint(graph: Graph) -> str:
    """Of what format 1 holds. Stored models and the database keep these, so it cannot change."""
    digest = hashlib.sha256(orjson.dumps(first_header(graph)))
    for name, array in first_arrays(graph).items():
        digest.update(f"{name}{array.shape}".encode())
        digest.update(bytes_of(array))
    for frame in (graph.ids.to_frame("id"), graph.attributes.others):
        for rows in frame.iter_slices(100_000):
            digest.update(rows.write_ndjson().encode())
    return digest.hexdigest()


def first_header(graph: Graph) -> dict[str, Any]:
    return {
        "format_version": 1,
        "classes": graph.classes,
        "number_names": graph.attributes.number_names,
        "other_names": graph.attributes.others.columns,
        "sparse": sparse.issparse(graph.attributes.numbers),
        "has_split": graph.split is not None,
    }


def later_header(graph: Graph) -> dict[str, Any]:
    header: dict[str, Any] = {
        "format_version": 2,
        "node_types": graph.node_types and graph.node_types.names,
        "dated": graph.dated,
        "type_column": graph.type_column,
        "time_column": graph.time_column,
        "edges": None,
    }
    if (rows := graph.edge_rows) is not None:
        header["edges"] = {
            "directed": rows.directed,
            "types": rows.types and rows.types.names,
            "numbers": list(rows.numbers),
            "categories": {name: column.names for name, column in rows.categories.items()},
            "weight_column": rows.weight_column,
            "flags": rows.flags,
        }
    return header


def first_arrays(graph: Graph) -> Arrays:
    return (
        {"labels": graph.labels}
        | matrix_arrays("adjacency", graph.adjacency)
        | matrix_arrays("numbers", graph.attributes.numbers)
        | given(split=graph.split)
    )


def matrix_arrays(name: str, matrix: Matrix) -> Arrays:
    if isinstance(matrix, np.ndarray):
        return {name: np.ascontiguousarray(matrix)}
    index_type = np.int32 if matrix.nnz < 2**31 else np.int64
    return {
        f"{name}_data": matrix.data,
        f"{name}_indices": matrix.indices.astype(index_type, copy=False),
        f"{name}_indptr": matrix.indptr.astype(index_type, copy=False),
    }


def later_arrays(graph: Graph) -> Arrays:
    types = graph.node_types
    arrays = given(node_types=None if types is None else types.codes, node_times=graph.node_times)
    if (rows := graph.edge_rows) is not None:
        arrays |= given(
            edge_source=rows.source,
            edge_target=rows.target,
            edge_types=None if rows.types is None else rows.types.codes,
            edge_times=rows.times,
        )
    return arrays


def given(**arrays: Any) -> Arrays:
    return {name: array for name, array in arrays.items() if array is not None}


def bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
