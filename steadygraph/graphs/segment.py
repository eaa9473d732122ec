"""What an upload, or some appends in a row, put into a graph. A segment never changes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.components import components_of
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.lookup import Lookup


class Totals(BaseModel):
    """Figures of all the edge rows so far, which an append updates without reading those."""

    edge_types: dict[str, int]
    first_type: str | None = None
    """The type of the rows that were stored before the graph had types."""
    weighted: bool
    drift: int
    """The sum of the targets less that of the sources: 0 if each row has a twin that runs back."""
    agreement: tuple[int, int]
    """Of the ordered pairs of neighbours, how many have two labels, and how many one class."""


@dataclass(frozen=True)
class Segment:
    graph: Graph
    """Of an upload, the whole graph. Of appends, the labels, types and times of `nodes`, all their
    new values as `history`, and the new edge rows, whose ends are positions in the whole graph."""
    nodes: NDArray[np.int32] | None
    """Those that are new or have changed, ascending. None in an upload."""
    components: NDArray[np.int32]
    """Of the nodes in `graph`."""
    neighbours: Lookup
    """The pairs that no earlier segment links, both ways."""
    sent: Lookup
    """Its edge rows by their source."""
    period: tuple[float, float] | None
    """The first and last time of its edge rows."""
    totals: Totals
    appends: int = 0
    """How many it holds."""
    name: str | None = None
    """That of its folder, once it is stored."""

    @classmethod
    def of(cls, graph: Graph) -> Self:
        rows = graph.edges
        with ThreadPoolExecutor(1) as pool:
            components = pool.submit(components_of, graph.adjacency)
            totals = Totals(
                edge_types=rows.types.counts() if rows.types else {},
                weighted=rows.weight_column is not None and graph.weighted,
                drift=drift_of(rows),
                agreement=_agreement(graph) if graph.classes else (0, 0),
            )
        return cls(graph, None, components.result(), *lookups_of(graph), rows.period, totals)


def lookups_of(graph: Graph) -> tuple[Lookup, Lookup]:
    """An upload's `neighbours` and `sent`, which are indexes that it has anyway."""
    pairs, leaving = graph.adjacency, graph.edges.leaving
    return Lookup(pairs.indptr, pairs.indices), Lookup(leaving.starts, leaving.rows)


def drift_of(rows: EdgeRows) -> int:
    return int(rows.target.sum(dtype=np.int64) - rows.source.sum(dtype=np.int64))


def agreement_of(own: NDArray[np.integer], other: NDArray[np.integer]) -> NDArray[np.int64]:
    """As in `Totals`, for the labels at the two ends of some pairs."""
    both = (own != UNLABELLED) & (other != UNLABELLED)
    return np.array([np.count_nonzero(both), np.count_nonzero(both & (own == other))])


def _agreement(graph: Graph) -> tuple[int, int]:
    labels = graph.labels.astype(np.int16 if len(graph.classes) < 2**15 else np.int32)
    indptr, indices, counts = graph.adjacency.indptr, graph.adjacency.indices, np.zeros(2, np.int64)
    for nodes in chunks(graph.node_count):
        starts = indptr[nodes.start : nodes.stop + 1]
        own = np.repeat(labels[nodes], np.diff(starts))
        labelled = own != UNLABELLED
        counts += agreement_of(
            own[labelled], labels.take(indices[starts[0] : starts[-1]][labelled])
        )
    return int(counts[0]), int(counts[1])
