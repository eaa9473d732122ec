"""The one path from tables, in whatever format they came, to a graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.graph import Graph
from steadygraph.ingest.columns.attributes import read_attributes
from steadygraph.ingest.columns.choices import Choices, find_columns
from steadygraph.ingest.columns.labels import read_labels
from steadygraph.ingest.columns.split import read_split
from steadygraph.ingest.edge_columns import read_weights
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking import Linked, link
from steadygraph.ingest.table import Tables
from steadygraph.schemas.common import Message


def assemble(tables: Tables, intake: Intake) -> Graph:
    if tables.edges[1:] or tables.labels:
        raise InvalidInputError("Send one table of edges, and no `labels`.", code="wrong_files")
    tables = replace(tables, nodes=tables.nodes + tables.features)
    intake.check("edges", tables.edges[0].height, tables.edges[0].title)
    ignored = find_columns(
        [*tables.nodes, *tables.edges], intake.options.ignore_columns, "ignore_columns"
    )
    linked = link(tables, intake)
    weights = read_weights(linked.edges, linked.end_columns, ignored, intake)

    # NumPy sorts the edges without holding the interpreter, so the columns are read meanwhile.
    with ThreadPoolExecutor(1) as pool:
        edges = pool.submit(_adjacency, linked, weights)
        choices = Choices(linked.nodes, ignored, intake)
        for table, names in zip(linked.nodes, linked.id_columns, strict=True):
            for name in names:
                choices.take(table, name, "id")
        split = read_split(linked.nodes, choices, intake)
        labels, classes = read_labels(linked.nodes, linked.ids, choices, intake)
        attributes = read_attributes(linked.nodes, choices, intake)
        adjacency, warnings = edges.result()
    intake.warnings += warnings
    return Graph(linked.ids, adjacency, attributes, labels, classes, split)


def _adjacency(
    linked: Linked, weights: NDArray[np.float64] | None
) -> tuple[sparse.csr_array, list[Message]]:
    ends = linked.ends
    if not (known := (ends >= 0).all(axis=0)).all():
        ends, weights = ends[:, known], None if weights is None else weights[known]
    return build_adjacency(ends[0], ends[1], weights, len(linked.ids))
