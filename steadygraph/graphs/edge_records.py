"""Edge rows as JSON values, as they were sent."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import implied_columns

_EPOCH = datetime(1970, 1, 1)


def edge_page(
    graph: Graph,
    offset: int,
    limit: int,
    node: int | None = None,
    type_name: str | None = None,
    latest_first: bool = False,
    numbers: list[int] | None = None,
) -> tuple[list[dict[str, Any]], int]:
    """A page of the rows of this type that touch the node at this position, and their number.

    `numbers` narrows them to those positions, in that order.
    """
    edges, types = graph.edges, graph.edges.types
    rows: NDArray[np.integer] | None = None if node is None else edges.touching(node)
    if numbers is not None:
        wanted = np.array(numbers, np.intp)
        rows = wanted[wanted < len(edges) if rows is None else np.isin(wanted, rows)]
    if type_name is not None:
        if types is None or type_name not in types.names:
            return [], 0
        code = types.names.index(type_name)
        rows = (
            np.flatnonzero(types.codes == code) if rows is None else rows[types.codes[rows] == code]
        )
    if latest_first:
        rows = (np.arange(len(edges)) if rows is None else rows)[::-1]
        if edges.times is not None:
            rows = rows[np.argsort(-edges.times[rows], kind="stable")]
    total = len(edges if rows is None else rows)
    page = np.arange(min(offset, total), min(offset + limit, total))
    return edge_records(graph, page if rows is None else rows[page]), total


def edge_records(graph: Graph, rows: NDArray[np.integer]) -> list[dict[str, Any]]:
    """Each has `source`, `target`, `type`, `time`, and those `attributes` that have a value."""
    edges, nothing = graph.edges, [None] * len(rows)
    columns: dict[str, list[Any]] = {
        name: [
            bool(value) if name in edges.flags and value is not None else value
            for value in _shown_numbers(values[rows])
        ]
        for name, values in edges.numbers.items()
    }
    columns |= {name: values.at(rows) for name, values in edges.categories.items()}
    for name in implied_columns(edges):
        del columns[name]
    for column in edges.unused:
        pairs = zip(column.gather(rows).to_list(), columns.get(column.name, nothing), strict=True)
        columns[column.name] = [read if sent is None else sent for sent, read in pairs]
    fields = zip(
        graph.ids.gather(edges.source[rows]),
        graph.ids.gather(edges.target[rows]),
        nothing if edges.types is None else edges.types.at(rows),
        nothing
        if edges.times is None
        else shown_times(edges.times[rows], graph.dated, graph.dated and edges.on_whole_days),
        (
            {name: values[at] for name, values in columns.items() if values[at] is not None}
            for at in range(len(rows))
        ),
        strict=True,
    )
    keys = ("source", "target", "type", "time", "attributes")
    return [dict(zip(keys, values, strict=True)) for values in fields]


def shown_times(times: NDArray[np.float64], dated: bool, whole_days: bool = False) -> list[Any]:
    """Numbers, or ISO 8601 in UTC; None where there is no time."""
    numbers = _shown_numbers(times)
    if not dated:
        return numbers
    moments = (None if value is None else _EPOCH + timedelta(seconds=value) for value in numbers)
    return [
        moment and (moment.date().isoformat() if whole_days else f"{moment.isoformat()}Z")
        for moment in moments
    ]


def _shown_numbers(values: NDArray[np.float64]) -> list[Any]:
    return [None if value != value else value for value in values.tolist()]
