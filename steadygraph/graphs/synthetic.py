"""Random graphs with planted classes, of any size."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, VAL, Attributes, Graph


def random_edges(
    labels: NDArray[np.int32], count: int, homophily: float, random: np.random.Generator
) -> NDArray[np.int32]:
    """About `count` distinct pairs (2 x E) with uneven degrees.

    A share `homophily` of them is drawn within a class and the rest between any two nodes.
    """
    nodes = len(labels)
    by_class = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)
    starts = np.cumsum(sizes) - sizes
    sources = random.integers(nodes, size=count)
    # The power favours the first nodes of each class, which become hubs.
    rank = random.random(count) ** 1.5
    classes = labels[sources]
    within = by_class[starts[classes] + (rank * sizes[classes]).astype(np.int64)]
    targets = np.where(random.random(count) < homophily, within, random.integers(nodes, size=count))
    keys = np.minimum(sources, targets) * nodes + np.maximum(sources, targets)
    keys = pl.Series(keys[sources != targets]).unique().sort().to_numpy()
    return np.stack(np.divmod(keys, nodes)).astype(np.int32)


def random_graph(nodes: int, edges: int, features: int, classes: int, seed: int = 0) -> Graph:
    """Dense Gaussian features around class centres; 10% train, 10% val and 20% test nodes."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(nodes, dtype=np.int32) % classes)
    centres = random.standard_normal((classes, features), dtype=np.float32) * 1.5 / features**0.5
    numbers = random.standard_normal((nodes, features), dtype=np.float32)
    numbers += centres[labels]
    sources, targets = random_edges(labels, edges, 0.7, random)
    weights = np.ones(len(sources), dtype=np.float32)
    upper = sparse.csr_array((weights, (sources, targets)), shape=(nodes, nodes))
    adjacency = (upper + upper.T).tocsr()
    adjacency.sort_indices()
    tenths = np.array([TRAIN, VAL, TEST, TEST, *[NO_SPLIT] * 6], dtype=np.int8)
    digits = len(str(classes - 1))
    return Graph(
        ids=pl.int_range(nodes, eager=True).cast(pl.String).alias("id"),
        adjacency=adjacency,
        attributes=Attributes(numbers, tuple(f"f{column}" for column in range(features))),
        labels=labels,
        classes=tuple(f"c{label:0{digits}}" for label in range(classes)),
        split=tenths[np.arange(nodes) % 10],
    )
