"""Choose batches that fit in memory or refuse the fit, and explain one that runs out."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil
import torch

from steadygraph.config.backbones import DECORRELATING
from steadygraph.config.model import ModelConfig, backbone_of
from steadygraph.config.params import required
from steadygraph.errors import JobError
from steadygraph.graphs.room import CGROUPS, MEMBERSHIP, cgroup_room
from steadygraph.graphs.scratch import LEAST_MAPPED_BYTES
from steadygraph.models.nn.backbones.network import Builder, build_network
from steadygraph.models.nn.ops.diffusion import padded_width
from steadygraph.models.nn.ops.sampling import most_rows
from steadygraph.models.training.batches import SampledBatches, source_for
from steadygraph.models.training.dataset import Dataset

_FLOAT = 4
_FLOATS_A_NODE = 16  # Degrees, positions and the starts of rows.
_BATCH_SIZES = (1024, 256, 64)
_ADVICE = {
    "the weights": "lower params.hidden or params.layers, or upload fewer feature columns",
    "hidden layers": "lower params.hidden or params.layers",
    "propagation": "lower params.steps, or use fewer classes",
    "attention": "lower params.heads, or choose a model without attention",
    "debiasing": "lower params.hidden, use two or more layers, or set debias to 'none'",
    "the graph": "upload fewer nodes, edges or feature columns",
}


def estimate_bytes(
    dataset: Dataset, config: ModelConfig, device: str = "cpu", backbone: Builder | None = None
) -> dict[str, int]:
    """What training and then scoring all nodes add to the prepared dataset, by cause.

    Batches need no mapped page to stay in memory, so their estimate counts none.
    """
    params, sizes = config.params, dataset.sizes
    with torch.device("meta"):
        network = build_network(backbone or backbone_of(config.model), params, sizes)
    passes = 2 if params.consistency else 1
    nodes, edges = dataset.graph.node_count, dataset.adjacency.nnz + dataset.graph.node_count
    if source_for(dataset, config) is SampledBatches:
        most = most_rows(passes * required(params.batch_size), network.hops)
        rows, entries = min(most, nodes), min(2 * most, edges)
        # All nodes are scored on the CPU if they do not fit the GPU.
        scored, scored_edges = (nodes, edges) if device == "cpu" else (0, 0)
        wide = network.layers_held * scored
        # Scoring makes the normalised edges' two arrays, and may rescale or guard the features.
        copies = [scored_edges, scored_edges, _stored(dataset) * scored // nodes]
        graph = 2 * _stored(dataset) * rows // nodes + 24 * entries + _FLOATS_A_NODE * scored
        graph += sum(size for size in copies if _FLOAT * size < LEAST_MAPPED_BYTES)
    else:
        view = dataset.view("visible" if params.consistency else "train", network.hops, device)
        rows, entries = len(view.nodes), view.adjacency.nnz + len(view.nodes)
        scored, scored_edges, wide = nodes, edges, 2 * nodes
        # Off the CPU, each size of ring has a matrix and a transpose; validation has about as many.
        rings = {view.rows(hops) for hops in range(network.hops + 1)} if device != "cpu" else set()
        ring_entries = 2 * sum(int(view.adjacency.indptr[end]) + end for end in rings)
        graph = _whole_graph(dataset) + 7 * ring_entries
    width = (params.hidden or sizes.classes) * (params.heads or 1)
    layers, heads = params.layers or 1, max(params.heads or 0, params.output_heads or 0)
    classes = padded_width(sizes.classes) * (params.output_heads or 1)
    scored_logits = (6 if params.steps else 2) * scored
    embedding = network.embedding_width if config.debias in DECORRELATING else 0
    # With one layer the embeddings are the features themselves, made dense.
    embedded_rows = 5 * len(dataset.train) + (3 * rows if layers == 1 else 0)
    # Only the CPU's kernel avoids a message for each edge.
    per_head = 1 if device == "cpu" else 1 + 2 * (params.hidden or 1)
    floats = {
        # Each has a gradient, two moments, the best epoch's copy and a checkpoint's.
        "the weights": 7 * sum(parameter.numel() for parameter in network.parameters()),
        "hidden layers": width * max(passes * rows * 2 * layers, wide),
        "propagation": classes * max(passes * rows * ((params.steps or 0) + 8), scored_logits),
        "attention": heads * per_head * max(passes * entries * (layers + 1), scored_edges),
        "debiasing": embedding * (5 * embedding + embedded_rows),
        "the graph": graph,
    }
    return {cause: _FLOAT * count for cause, count in floats.items()}


def _stored(dataset: Dataset) -> int:
    x = dataset.features.x
    return int(x.size if isinstance(x, np.ndarray) else 2 * x.nnz)


def _whole_graph(dataset: Dataset) -> int:
    return 2 * _stored(dataset) + 8 * int(dataset.adjacency.nnz + dataset.graph.node_count)


def smaller_batches(dataset: Dataset, config: ModelConfig) -> Iterator[ModelConfig]:
    for size in _BATCH_SIZES:
        if size < (config.params.batch_size or dataset.graph.node_count):
            yield with_batch_size(config, size)


def with_batch_size(config: ModelConfig, size: int | None) -> ModelConfig:
    return config.model_copy(
        update={"params": config.params.model_copy(update={"batch_size": size})}
    )


def require_memory(
    dataset: Dataset, config: ModelConfig, device: str, backbone: Builder | None = None
) -> ModelConfig:
    """`config`, with the largest batches that fit if it names none and the full batch does not."""
    options, free = [config], free_bytes(device)
    if config.params.batch_size is None:
        options += smaller_batches(dataset, config)
        # Estimating the full batch builds its view, which itself might not fit.
        if options[1:] and 2 * _FLOAT * _whole_graph(dataset) > free:
            del options[0]
    for option in options:
        causes = estimate_bytes(dataset, option, device, backbone)
        if sum(causes.values()) <= free:
            return option
        dataset.forget_views()
    largest = max(causes, key=causes.__getitem__)
    batches = "lower params.batch_size, or " if config.params.batch_size else ""
    raise JobError(
        f"Training needs about {_amount(sum(causes.values()))} of memory, and {_amount(free)} is "
        f"free on this worker's {'CPU' if device == 'cpu' else 'GPU'}. {_amount(causes[largest])} "
        f"of it is for {largest}: {batches}{_ADVICE[largest]}. Or run a worker with more memory.",
        code="insufficient_memory",
    )


def free_bytes(device: str) -> int:
    if device != "cpu":
        held_but_unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held_but_unused
    room = cgroup_room(MEMBERSHIP, CGROUPS)
    return min([int(psutil.virtual_memory().available), *room])


@contextmanager
def device_errors() -> Iterator[None]:
    """Turn a failed allocation into a job error that says what to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_gpu = isinstance(error, torch.OutOfMemoryError) or "CUDA error: out of mem" in str(error)
        if not (on_gpu or isinstance(error, MemoryError) or "can't allocate memory" in str(error)):
            raise
        other = "submit the job with device 'cpu'" if on_gpu else "run a worker with more memory"
        raise JobError(
            f"The {'GPU' if on_gpu else 'worker'} ran out of memory. Lower params.batch_size, "
            f"params.hidden, params.layers or params.steps, or {other}.",
            code="out_of_memory",
        ) from error


def _amount(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
