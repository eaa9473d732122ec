"""Pay for loading kernels before the first job arrives."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.training.boosting import Forest
from steadygraph.models.training.dataset import Dataset, heard_as_of, prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from steadygraph.models.training.table import described


def warm_up(device: str = "cpu") -> None:
    """On a fresh install this compiles them, which takes half a minute; later it reads them."""
    dataset = prepare(random_graph(60, 120, 8, 3, 0))
    warm_up_networks(dataset, device)
    rows = required(described(dataset, edge_activity=True).table)[dataset.train]
    Forest.fit(rows, dataset.labels[dataset.train], len(dataset.classes), rounds=1).logits(rows)
    _warm_up_events(dataset.graph)


def _warm_up_events(graph: Graph) -> None:
    """On this graph's nodes, of which the last becomes the entity that all others name."""
    count = graph.node_count - 1
    events, times = np.arange(count, dtype=np.int32), np.r_[np.arange(count), np.nan]
    kinds = Categories.all("card", count)
    rows = EdgeRows(count + 1, events, np.full_like(events, count), types=kinds, times=times[:-1])
    graph = replace(graph, adjacency=adjacency_of(rows), edge_rows=rows, node_times=times)
    dataset = prepare(replace(graph, labels=np.append(graph.labels[:-1], np.int32(UNLABELLED))))
    fitting = dataset.graph, dataset.transform, dataset.features, dataset.classes, dataset.known
    required(EventFeaturizer.fit(*fitting))[1].heard(events)
    heard_as_of(graph, None)


def warm_up_networks(dataset: Dataset, device: str = "cpu") -> None:
    # Sparse features take every kernel that dense ones do, and a few more.
    features = replace(dataset.features, x=sparse.csr_array(dataset.features.x))
    for model in ("gcn", "airgnn"):
        config = ModelConfig(model=model, debias="dvd", params=Params(epochs=1)).resolved()
        fit(replace(dataset, features=features), config, Runtime(device=device))
