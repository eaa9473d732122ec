"""Small generated graphs for the tests of anomaly scores."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.config.params import Params
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, VAL, Attributes, Graph
from steadygraph.graphs.synthetic import random_edges
from steadygraph.models.jobs.detect import detect
from steadygraph.models.training.runtime import Runtime

NODES = 900
CLASSES = np.arange(NODES, dtype=np.int32) % 3


def graph_of(numbers, edges, labels=None, names=None, others=None):
    count = numbers.shape[0]
    labels = np.full(count, -1, np.int32) if labels is None else labels
    names = names or tuple(f"f{column}" for column in range(numbers.shape[1]))
    parts = np.array([TRAIN, TRAIN, VAL, TEST, TEST, NO_SPLIT, NO_SPLIT], np.int8)
    return Graph(
        ids=pl.Series("id", [f"n{node}" for node in range(count)]),
        adjacency=adjacency_of(edges, count),
        attributes=Attributes(
            numbers.astype(np.float32), names, pl.DataFrame() if others is None else others
        ),
        labels=labels,
        classes=tuple(f"c{label}" for label in range(labels.max() + 1)),
        split=parts[np.arange(count) % len(parts)],
    )


def adjacency_of(edges, count):
    sources, targets = np.asarray(edges, np.int32).reshape(2, -1)
    apart = sources != targets
    one_way = sparse.csr_array((apart[apart], (sources[apart], targets[apart])), (count, count))
    adjacency = sparse.csr_array(one_way + one_way.T, dtype=np.float32)
    adjacency.sort_indices()
    return adjacency


def edges_of(graph):
    return np.array(graph.adjacency.nonzero())


def with_edges(graph, edges):
    return replace(graph, adjacency=adjacency_of(edges, graph.node_count))


def with_numbers(graph, numbers):
    return replace(graph, attributes=replace(graph.attributes, numbers=numbers))


def word_graph(edges=None):
    """Each class favours its own hundred of the 300 words."""
    random = np.random.default_rng(0)
    odds = np.where(np.arange(300) // 100 == CLASSES[:, None], 0.14, 0.02)
    words = sparse.csr_array(random.random((NODES, 300)) < odds)
    edges = random_edges(CLASSES, 3000, 0.9, random) if edges is None else edges
    return graph_of(words, edges, CLASSES, tuple(f"word{column}" for column in range(300)))


def table_graph(labels=CLASSES):
    """Skewed amounts, plain measures, two flags and a category, with a few gaps."""
    random = np.random.default_rng(0)
    kind = np.minimum(labels, 2)
    columns = {
        "age": random.normal(35 + 12 * kind, 5).round(),
        "amount": random.lognormal(4 + kind / 2, 0.7).round(2),
        "height": random.normal(170, 8, NODES),
        "visits": random.poisson(np.array([20, 8, 14])[kind]),
        "rating": random.normal(np.array([3, 4, 2.5])[kind], 0.4),
        "refunds": random.pareto(1.5, NODES) * (random.random(NODES) < 0.08),
        "verified": random.random(NODES) < 0.6,
        "premium": random.random(NODES) < 0.2,
    }
    columns["height"][random.random(NODES) < 0.05] = np.nan
    home = np.where(random.random(NODES) < 0.85, kind, random.integers(3, size=NODES))
    others = pl.DataFrame({"country": np.array(["DE", "FR", "PT"])[home]})
    edges = random_edges(labels, 3000, 0.9, random)
    return graph_of(np.column_stack(list(columns.values())), edges, labels, tuple(columns), others)


def detected(graph, contamination=None):
    params = Params(steps=10, amp_lambda=0.5, contamination=contamination)
    return detect(graph, params, Runtime())


def among(nodes, count=NODES):
    return np.isin(np.arange(count), nodes)


def said(scores, node):
    return " ".join(scores.reasons[int(node)])
