"""What a candidate will need at the least, so that a hopeless one is not started."""

import torch

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.models.features.lazy_table import LazyTable
from steadygraph.models.training.dataset import Dataset

# For one thread, forward and backward, and on the hopeful side: the first epochs tell the rest.
_SECONDS_A_PRODUCT = 5e-11
_SECONDS_AN_EDGE_STEP = 1e-8
_SECONDS_TO_PREPARE_AN_EDGE = 1e-7
_SECONDS_TO_DESCRIBE_AN_EDGE = 2e-6
_TABLE_COPIES = 6
"""The table itself, scaled, in views for training and validation, and again for scoring."""
_GRAPH_COPIES = 8


def least_epochs(config: ModelConfig) -> int:
    """Early stopping seldom ends a fit before three times its patience."""
    epochs, patience = required(config.params.epochs), config.params.patience
    return min(epochs, 3 * patience) if patience else epochs


def least_seconds(dataset: Dataset, config: ModelConfig, device: str, epochs: int) -> float:
    """0 where the graph's size says too little: for trees, sampled batches and GPUs."""
    params = config.params
    if config.model == "trees" or params.batch_size or device != "cpu":
        return 0.0
    nodes, edges = dataset.graph.node_count, dataset.graph.adjacency.nnz
    rows, steps = float(nodes if params.consistency else len(dataset.train)), 0.0
    for _ in range(0 if config.model == "mlp" else params.steps or params.layers or 0):
        steps += rows * edges / nodes
        rows = min(rows * (1 + edges / nodes), nodes)
    width = _columns(dataset) if config.reads_table else dataset.features.x.size / nodes
    products = rows * width * required(params.hidden)
    epoch = (
        products * _SECONDS_A_PRODUCT + steps * _SECONDS_AN_EDGE_STEP
    ) / torch.get_num_threads()
    once, table = _SECONDS_TO_PREPARE_AN_EDGE, dataset.table
    if config.reads_table and isinstance(table, LazyTable) and len(table.kept) < len(table):
        once += _SECONDS_TO_DESCRIBE_AN_EDGE / torch.get_num_threads()
    return float(edges * once + epochs * epoch)


def table_bytes(dataset: Dataset, config: ModelConfig) -> int:
    """A network needs every node's row of the table at once, and trees do not."""
    if config.model == "trees" or not config.reads_table:
        return 0
    return _TABLE_COPIES * 4 * dataset.graph.node_count * _columns(dataset)


def volunteer_bytes(dataset: Dataset, config: ModelConfig) -> int:
    """Roughly what another worker holds to fit this candidate."""
    graph = dataset.graph
    own = dataset.features.x.size + graph.adjacency.nnz + 64 * graph.node_count
    table = _TABLE_COPIES * graph.node_count * _columns(dataset) * config.reads_table
    return 4 * int(_GRAPH_COPIES * own + table)


def _columns(dataset: Dataset) -> int:
    """Until the nodes are described, a usual number."""
    return len(dataset.featurizer.columns) if dataset.featurizer else 500
