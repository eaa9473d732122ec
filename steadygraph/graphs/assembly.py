"""The one path from tables, in whatever format they came, to a graph."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.columns.attributes import read_attributes
from steadygraph.graphs.columns.choices import Choices, find_columns
from steadygraph.graphs.columns.labels import read_labels
from steadygraph.graphs.columns.split import read_split
from steadygraph.graphs.edge_columns import read_weights
from steadygraph.graphs.graph import Graph, Notice
from steadygraph.graphs.linking import Linked, link
from steadygraph.graphs.reading import Reading
from steadygraph.graphs.table import Tables


def assemble(tables: Tables, reading: Reading) -> Graph:
    reading.check("edges", tables.edges.height, tables.edges.title)
    ignored = find_columns(
        [*tables.nodes, tables.edges], reading.options.ignore_columns, "ignore_columns"
    )
    linked = link(tables, reading)
    weights = read_weights(linked.edges, linked.end_columns, ignored, reading)

    # NumPy sorts the edges without holding the interpreter, so the columns are read meanwhile.
    with ThreadPoolExecutor(1) as pool:
        edges = pool.submit(_adjacency, linked, weights)
        choices = Choices(linked.nodes, ignored, reading)
        for table, names in zip(linked.nodes, linked.id_columns, strict=True):
            for name in names:
                choices.take(table, name, "id")
        split = read_split(linked.nodes, choices, reading)
        labels, classes = read_labels(linked.nodes, linked.ids, choices, reading)
        attributes = read_attributes(linked.nodes, choices, reading)
        adjacency, notices = edges.result()
    reading.notices += notices
    return Graph(linked.ids, adjacency, attributes, labels, classes, split)


def _adjacency(
    linked: Linked, weights: NDArray[np.float64] | None
) -> tuple[sparse.csr_array, list[Notice]]:
    ends = linked.ends
    if not (known := (ends >= 0).all(axis=0)).all():
        ends, weights = ends[:, known], None if weights is None else weights[known]
    return build_adjacency(ends[0], ends[1], weights, len(linked.ids))
