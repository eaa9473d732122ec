"""A small generated citation-like graph: classes have their own words and mostly link inward."""

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.graphs.graph import TEST, TRAIN, VAL, Attributes, Graph


def topic_graph(nodes=300, classes=3, words=90, seed=0):
    rng = np.random.default_rng(seed)
    labels = (np.arange(nodes) % classes).astype(np.int32)
    on_topic = np.arange(words) % classes == labels[:, None]
    bag = rng.random((nodes, words)) < np.where(on_topic, 0.15, 0.04)

    sources = np.repeat(np.arange(nodes), 3)
    inward = rng.integers(nodes // classes, size=len(sources)) * classes + labels[sources]
    anywhere = rng.integers(nodes, size=len(sources))
    targets = np.where(rng.random(len(sources)) < 0.8, inward, anywhere)
    edges = sparse.coo_array((sources != targets, (sources, targets)), shape=(nodes, nodes)).tocsr()
    adjacency = (edges + edges.T).astype(np.float32)
    adjacency.sort_indices()
    return Graph(
        ids=pl.Series([f"n{node}" for node in range(nodes)]),
        adjacency=adjacency,
        attributes=Attributes(
            sparse.csr_array(bag, dtype=np.float32), tuple(f"w{word}" for word in range(words))
        ),
        labels=labels,
        classes=tuple(f"topic{label}" for label in range(classes)),
        split=rng.permutation(np.resize([TRAIN, TRAIN, VAL, TEST, TEST], nodes)).astype(np.int8),
    )
