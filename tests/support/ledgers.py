"""Small graphs with edge rows, built without an upload."""

import numpy as np
import polars as pl

from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.models.features.featurizer import Featurizer


def ledger(edges, labels=None, numbers=None, others=None, classes=("fraud", "good"), **fields):
    count = edges.node_count
    numbers = numbers or {}
    table = np.array(list(numbers.values()), np.float32).reshape(len(numbers), count).T
    return Graph(
        ids=pl.Series([f"n{node}" for node in range(count)]),
        adjacency=build_adjacency(edges.source, edges.target, None, count)[0],
        attributes=Attributes(table.copy(), tuple(numbers), pl.DataFrame(others or {})),
        labels=np.full(count, -1, np.int32) if labels is None else np.int32(labels),
        classes=classes,
        edge_rows=edges,
        **fields,
    )


def payments(count, rows, directed=True):
    """Each row is a source, a target, an amount and a time."""
    source, target, amounts, times = np.array(rows, float).T
    ends = source.astype(np.int32), target.astype(np.int32)
    return EdgeRows(count, *ends, directed, times=times, numbers={"amount": amounts})


def with_gaps(rng, values, share=0.05):
    return np.where(rng.random(len(values)) < share, np.nan, values)


def messy_rows(rng, count, size, *, directed=True, types=3):
    """With a hub, repeats, self-loops, ties in time, and gaps in every column."""
    source, target = (count * rng.random((2, size)) ** 3).astype(np.int32)
    names = tuple(f"type{number}" for number in range(types))
    return EdgeRows(
        count,
        source,
        rng.permutation(target),
        directed,
        Categories(rng.integers(-1, types, size, np.int32), names) if types else None,
        with_gaps(rng, rng.integers(0, 200, size)),
        {
            "amount": with_gaps(rng, rng.lognormal(3, 0.5, size).round()),
            "fee": with_gaps(rng, rng.normal(size=size)),
        },
        {"channel": Categories(rng.integers(-1, 3, size, np.int32), ("atm", "shop", "web"))},
    )


def messy(seed, count=80, size=700, **edges):
    rng = np.random.default_rng(seed)
    times = with_gaps(rng, rng.integers(0, 200, count), 0.4)
    return ledger(
        messy_rows(rng, count, size, **edges),
        rng.integers(-1, 2, count),
        {"age": with_gaps(rng, rng.normal(40, 9, count), 0.2), "opened": times},
        {
            "city": rng.choice(list("abcde"), count).tolist(),
            "tags": [rng.choice(list("uvwxyz"), 2).tolist() for _ in range(count)],
        },
        node_times=times,
        time_column="opened",
    )


class Described:
    """A featurizer fitted to a graph, whose `table` is of that graph or another."""

    def __init__(self, graph, *, edge_activity=True, as_of=False, earlier_labels=False):
        self.graph, self.transform = graph, FeatureTransform.fit(graph)
        self.features = self.transform.apply(graph)
        self.featurizer, _ = Featurizer.fit(
            graph,
            self.transform,
            self.features,
            len(graph.classes),
            edge_activity=edge_activity,
            as_of=as_of,
            earlier_labels=earlier_labels,
        )
        self.names = [column.name for column in self.featurizer.columns]

    def table(self, graph=None, known=None):
        graph = graph or self.graph
        known = graph.labels if known is None else known
        return self.featurizer.table(graph, self.transform.apply(graph), known)

    def values(self, node):
        """By name, in the user's units."""
        cells = zip(self.featurizer.columns, self.table()[node], strict=True)
        return {column.name: column.value(cell) for column, cell in cells}
