"""Training time beside stock PyG and careful plain torch: python -m benchmarks.speed --data DIR

All take the same architecture, epochs and threads, and validate after every epoch. A run is timed
from the graph in memory to the test accuracy, with preparation but without compilation.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.baselines import careful, stock
from benchmarks.datasets import PLANETOID, load
from benchmarks.report import hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST, Graph
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit

Train = Callable[[Graph, ModelConfig], float]


def ours(graph: Graph, config: ModelConfig) -> float:
    dataset = prepare(graph, config.seed)
    network = fit(dataset, config).network
    logits = run_network(network, View(dataset.features.x, graph.adjacency)).logits
    test = (dataset.split == TEST) & (graph.labels >= 0)
    return float((logits.argmax(axis=1) == dataset.labels)[test].mean())


# For each backbone: name, trainer and debiasing. Ratios are to the first.
CONTESTS: dict[str, list[tuple[str, Train, str]]] = {
    "gcn": [
        ("steadygraph GCN-DVD", ours, "dvd"),
        ("steadygraph GCN", ours, "none"),
        ("careful GCN-DVD", careful.train, "dvd"),
        ("stock GCN", stock.train, "none"),
    ],
    "airgnn": [
        ("steadygraph AirGNN", ours, "none"),
        ("careful AirGNN", careful.train, "none"),
        ("stock AirGNN", stock.train, "none"),
    ],
    "gat": [
        ("steadygraph GAT-DVD", ours, "dvd"),
        ("steadygraph GAT", ours, "none"),
        ("stock GAT", stock.train, "none"),
    ],
}


def config_of(model: str, debias: str, seed: int, epochs: int) -> ModelConfig:
    params = {"epochs": epochs, "patience": None}
    settings = {"model": model, "debias": debias, "seed": seed, "params": params}
    return ModelConfig.model_validate(settings).resolved()


def contest(name: str, graph: Graph, model: str, options: argparse.Namespace) -> list[list[object]]:
    """The contestants take turns, so that a slow minute of the machine falls on all of them."""
    runs: dict[str, list[tuple[float, float]]] = {}
    for seed in range(options.seeds):
        for label, train, debias in CONTESTS[model]:
            if train is stock.train and seed >= options.stock_seeds:
                continue
            if seed == 0:
                train(graph, config_of(model, debias, 0, 2))
            started = time.perf_counter()
            accuracy = train(graph, config_of(model, debias, seed, options.epochs))
            runs.setdefault(label, []).append((time.perf_counter() - started, accuracy))
    rows: list[list[object]] = []
    reference = None
    for label, figures in runs.items():
        times, accuracies = zip(*figures, strict=True)
        seconds = statistics.median(times)
        reference = reference or seconds
        spread = f" ± {statistics.stdev(accuracies):.3f}" if len(times) > 1 else ""
        cells = f"{seconds:.2f}", f"{seconds / reference:.2f}"
        rows.append([name, label, *cells, f"{statistics.mean(accuracies):.3f}{spread}", len(times)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--graphs", nargs="+", default=PLANETOID)
    parser.add_argument("--models", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stock-seeds", type=int, default=1, help="0 leaves the slow stock out")
    options = parser.parse_args()
    print(f"{hardware()}, {torch.get_num_threads()} threads, {options.epochs} epochs")
    for name in options.graphs:
        graph = load(name, options.data)
        rows = [row for model in options.models for row in contest(name, graph, model, options)]
        header = ["Graph", "Model", "Seconds", "Ratio", "Test accuracy", "Seeds"]
        print(f"\n{table(header, rows)}", flush=True)


if __name__ == "__main__":
    main()
