"""Whether a graph from outside keeps every promise of `Graph`."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows, Incidence
from steadygraph.graphs.graph import NO_SPLIT, TEST, UNLABELLED, Attributes, Graph
from steadygraph.graphs.values import LARGEST_NUMBER

OTHER_TYPES = (pl.String(), pl.Datetime("us"), pl.List(pl.String))
UNUSED_TYPES = (pl.String(), pl.Int64(), pl.Float64(), pl.Boolean(), pl.List(pl.String))
_SECONDS_OF_YEARS_1_TO_9999 = (-62_135_596_800.0, 253_402_300_800.0)
_ANY_NUMBER = (-LARGEST_NUMBER, LARGEST_NUMBER)


def check_graph(graph: Graph) -> None:
    """Refuse a graph from outside unless everything that `Graph` promises holds."""
    count, adjacency, attributes = graph.node_count, graph.adjacency, graph.attributes
    ids, others = graph.ids, attributes.others
    _require(ids.dtype == pl.String and not ids.has_nulls() and ids.n_unique() == count, "ids")

    _require(adjacency.shape == (count, count) and _is_sound(adjacency), "edges")
    _require(bool((np.isfinite(adjacency.data) & (adjacency.data > 0)).all()), "edge weights")
    _require(not adjacency.diagonal().any() and not (adjacency != adjacency.T).nnz, "edges")

    _check_attributes(attributes, count)

    for labels in (graph.labels, graph.first_labels):
        last = len(graph.classes) - 1
        _require(labels is None or _within(labels, np.int32, count, UNLABELLED, last), "labels")
    _require(graph.split is None or _within(graph.split, np.int8, count, NO_SPLIT, TEST), "split")
    times = _SECONDS_OF_YEARS_1_TO_9999 if graph.labels_dated else _ANY_NUMBER
    _require(_are_numbers(graph.label_times, count, times), "label times")
    _require(_are_numbers(graph.label_chances, count, (0, 1)), "label chances")
    _require(_fits(pl.DataFrame(graph.label_remarks), count, (pl.String(),)), "label remarks")

    times = _SECONDS_OF_YEARS_1_TO_9999 if graph.dated else _ANY_NUMBER
    _require(_are_categories(graph.node_types, count), "node types")
    _require(_are_numbers(graph.node_times, count, times), "node times")
    names = {None, *attributes.number_names, *others.columns}
    _require({graph.type_column, graph.time_column} <= names, "type or time column")
    if (history := graph.history) is not None:
        since, values = history.times, history.values
        _check_attributes(values, len(since))
        _require(
            _within(history.nodes, np.int32, len(since), 0, count - 1)
            and _are_numbers(since, len(since), (-np.inf, times[1]))
            and bool((since[1:] >= since[:-1]).all())
            and (type(values.numbers), values.number_names, values.others.schema)
            == (type(attributes.numbers), attributes.number_names, others.schema),
            "earlier values",
        )
    if graph.edge_rows is not None:
        _check_rows(graph.edge_rows, count, times)
        _require(not (adjacency_of(graph.edge_rows) != adjacency).nnz, "edge rows")


def _check_attributes(attributes: Attributes, count: int) -> None:
    numbers = attributes.numbers
    _require(numbers.shape == (count, len(attributes.number_names)), "features")
    if isinstance(numbers, np.ndarray):
        _require(numbers.dtype == np.float32 and not np.isinf(numbers).any(), "features")
    else:
        _require(_is_sound(numbers) and not np.isinf(numbers.data).any(), "features")
    _require(_fits(attributes.others, count, OTHER_TYPES), "features")
    _require(_fits(attributes.texts, count, (pl.String(),)), "text")


def _check_rows(rows: EdgeRows, nodes: int, times: tuple[float, float]) -> None:
    count = len(rows)
    for ends, index in ((rows.source, "leaving"), (rows.target, "arriving")):
        _require(_within(ends, np.int32, count, 0, nodes - 1), "edge rows")
        right = Incidence.of(ends, nodes)
        for part, values in vars(getattr(rows, index)).items():
            wanted = getattr(right, part)
            _require(values.dtype == wanted.dtype and np.array_equal(values, wanted), "edge index")
    _require(_are_numbers(rows.times, count, times), "edge times")
    _require(
        all(_are_categories(column, count) for column in (rows.types, *rows.categories.values()))
        and all(_are_numbers(column, count, _ANY_NUMBER) for column in rows.numbers.values())
        and {rows.weight_column, *rows.flags} <= {None, *rows.numbers}
        and _fits(rows.unused, count, UNUSED_TYPES),
        "edge attributes",
    )
    _require(_are_numbers(rows.weights, count, (0, LARGEST_NUMBER)), "edge weights")


def _fits(frame: pl.DataFrame, count: int, types: tuple[pl.DataType, ...]) -> bool:
    return not frame.width or (frame.height == count and all(t in types for t in frame.dtypes))


def _are_categories(column: Categories | None, count: int) -> bool:
    return column is None or (
        len(set(column.names)) == len(column.names)
        and _within(column.codes, np.int32, count, NO_CATEGORY, len(column.names) - 1)
    )


def _are_numbers(column: NDArray[Any] | None, count: int, bounds: tuple[float, float]) -> bool:
    return column is None or (
        column.dtype == np.float64
        and column.shape == (count,)
        and not ((column < bounds[0]) | (column > bounds[1])).any()
    )


def _is_sound(matrix: sparse.csr_array) -> bool:
    """Whether a kernel may follow the matrix's indices without checking them."""
    indptr, indices = matrix.indptr, matrix.indices
    return bool(
        matrix.dtype == np.float32
        and indptr[0] == 0
        and indptr[-1] == len(indices) == len(matrix.data)
        and (indptr[1:] >= indptr[:-1]).all()
        and (not len(indices) or (indices.min() >= 0 and indices.max() < matrix.shape[1]))
        and matrix.has_canonical_format
    )


def _within(array: NDArray[Any], dtype: type, count: int, low: int, high: int) -> bool:
    sized = array.dtype == dtype and array.shape == (count,)
    return bool(sized and ((array >= low) & (array <= high)).all())


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise damaged(part)


def damaged(part: str) -> InvalidInputError:
    return InvalidInputError(
        f"The stored graph is damaged (its {part}). Upload or import it again.",
        code="damaged_graph",
    )
