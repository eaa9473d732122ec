"""The one path from tables, in whatever format they came, to a graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.ingest import roles
from steadygraph.ingest.columns.attributes import read_attributes
from steadygraph.ingest.columns.choices import Choices, EdgeChoices
from steadygraph.ingest.columns.edge_attributes import read_edge_rows
from steadygraph.ingest.columns.labels import read_labels
from steadygraph.ingest.columns.split import read_split
from steadygraph.ingest.columns.type_and_time import read_times, read_types
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking import link
from steadygraph.ingest.table import Tables


def assemble(tables: Tables, intake: Intake) -> Graph:
    if tables.edges[1:] or tables.labels:
        raise InvalidInputError("Send one table of edges, and no `labels`.", code="wrong_files")
    tables = replace(tables, nodes=tables.nodes + tables.features)
    intake.check("edges", tables.edges[0].height, tables.edges[0].title)
    shared = EdgeChoices(tables.nodes, tables.edges, intake)
    linked = link(tables, intake)
    source, target = linked.ends.astype(np.int32, copy=False)
    rows = EdgeRows(len(linked.ids), source, target)
    rows = read_edge_rows(linked.edges, linked.end_columns, rows, [], shared, intake)
    if not (known := (source >= 0) & (target >= 0)).all():
        rows = rows.take(np.flatnonzero(known))
    directed = tables.directed if intake.options.directed is None else intake.options.directed
    directed = not rows.are_mirrored() if directed is None else directed
    rows = replace(rows, directed=directed).indexed(rows.leaving, rows.arriving)

    # NumPy sorts the edges without holding the interpreter, so the columns are read meanwhile.
    with ThreadPoolExecutor(1) as pool:
        edges = pool.submit(
            build_adjacency, rows.source, rows.target, rows.weights, rows.node_count
        )
        choices = Choices(linked.nodes, shared, intake)
        for table, names in zip(linked.nodes, linked.id_columns, strict=True):
            for name in names:
                choices.take(table, name, "id")
        split = read_split(linked.nodes, choices, intake)
        labels, classes = read_labels(linked.nodes, linked.ids, choices, intake)
        attributes = read_attributes(linked.nodes, choices, intake)
        nodes = linked.nodes[0]
        free = [name for name in nodes.names if name not in choices.ignored]
        types = read_types(nodes, "type_column", roles.NODE_TYPE, free, intake)
        times = read_times(nodes, "time_column", nodes.aliases(roles.TIME), free, intake)
        adjacency, warnings = edges.result()
    intake.warnings += warnings
    names = [*attributes.number_names, *attributes.others.columns]
    return Graph(
        linked.ids,
        adjacency,
        attributes,
        labels,
        classes,
        split,
        rows,
        node_types=types[1] if types else None,
        node_times=times.read.values if times else None,
        dated=bool(intake.dated),
        type_column=types[0] if types and types[0] in names else None,
        time_column=times.column if times and times.column in names else None,
    )
