"""How long a whole `auto` job takes: on Cora beside one stock PyG GCN fit, or on a large graph."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.datasets import load
from benchmarks.report import hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.train import train


def seconds(run: Callable[[Graph, ModelConfig], object], graph: Graph, model: str) -> list[str]:
    """Wall-clock and CPU, after a short run that pays for imports and compilation."""
    run(graph, ModelConfig(model=model, params=Params(epochs=2)).resolved())
    wall, cpu = time.perf_counter(), time.process_time()
    run(graph, ModelConfig(model=model).resolved())
    return [f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}"]


def beside_stock_gcn(graph: Graph) -> str:
    from benchmarks.baselines import stock  # Importing PyG takes seconds.

    rows = [
        ["auto, with scoring and label review", *seconds(train, graph, "auto")],
        ["stock PyG GCN, 200 epochs", *seconds(stock.train, graph, "gcn")],
    ]
    return table(["Cora", "seconds", "CPU seconds"], rows)


def within_budget(nodes: int, budget: float) -> str:
    graph = random_graph(nodes, 5 * nodes, features=32, classes=4)
    result = train(graph, ModelConfig(params=Params(time_budget_seconds=budget)).resolved()).result
    selection = required(result.selection)
    rows = [
        [entry.name, entry.status, entry.epochs, f"{entry.seconds:.1f}", entry.val_score or ""]
        for entry in selection.candidates
    ]
    rows.append(["the whole job", selection.chosen, "", f"{result.timing.train_seconds:.1f}", ""])
    return table([f"{nodes:,} nodes", "status", "epochs", "seconds", selection.metric], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto_time", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of NPZ graphs")
    parser.add_argument("--nodes", type=int, help="use a generated graph of this size instead")
    parser.add_argument("--budget", type=float, default=300, help="seconds, with --nodes")
    arguments = parser.parse_args()
    print(f"{hardware()}, {torch.get_num_threads()} threads\n")
    if arguments.nodes:
        print(within_budget(arguments.nodes, arguments.budget))
    else:
        print(beside_stock_gcn(load("cora", arguments.data)))


if __name__ == "__main__":
    main()
