"""The describer's table for a dataset, made only from what training may see."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import TEST
from steadygraph.models.activity.describer import Describer
from steadygraph.models.training.dataset import Dataset


def described(dataset: Dataset, edge_activity: bool) -> Dataset:
    graph, features, known = dataset.graph, dataset.features, dataset.known
    if dataset.inductive:
        graph = graph.subgraph(np.flatnonzero(dataset.visible))
        features = dataset.transform.apply(graph)
    describer = Describer.fit(
        graph,
        dataset.transform,
        features,
        dataset.classes,
        edge_activity=edge_activity,
        as_of=dataset.as_of,
    )
    if not dataset.inductive:
        return replace(dataset, describer=describer, table=describer.table(graph, features, known))

    table: NDArray[np.float32] = np.zeros((len(known), len(describer.columns)), np.float32)
    # Validation nodes are described without the test nodes, and all others without both.
    untested = np.flatnonzero(dataset.split != TEST)
    wider = dataset.graph.subgraph(untested)
    table[untested] = describer.table(wider, dataset.transform.apply(wider), known[untested])
    table[dataset.visible] = describer.table(graph, features, known[dataset.visible])
    return replace(dataset, describer=describer, table=table)
