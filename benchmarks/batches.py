"""Sampled batches beside the full batch: python -m benchmarks.batches --data DIR

Both start from the same seed. As a yardstick for their agreement, each figure in brackets compares
the full batch with itself under the next seed, on the same split.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import load
from benchmarks.report import hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit

CASES = ("pubmed:dgnn:32", "pubmed:airgnn:32", "tolokers:dgnn:1024", "tolokers:airgnn:1024")


@dataclass(frozen=True)
class Run:
    accuracy: float
    auroc: float
    beta: NDArray[np.float32] | None
    weights: NDArray[np.float32] | None
    seconds: float


def run(dataset: Dataset, model: str, seed: int, **params: int | None) -> Run:
    settings = {"model": model, "debias": "dvd", "seed": seed, "params": params}
    started = time.process_time()
    trained = fit(dataset, ModelConfig.model_validate(settings).resolved())
    seconds = time.process_time() - started
    outputs = run_network(trained.network, View(dataset.features.x, dataset.graph.adjacency))
    test = (dataset.split == TEST) & (dataset.labels >= 0)
    chances, labels = softmax(outputs.logits[test], axis=1), dataset.labels[test]
    auroc = roc_auc_score(np.eye(chances.shape[1])[labels], chances)
    accuracy = (chances.argmax(axis=1) == labels).mean()
    return Run(accuracy, auroc, outputs.beta, trained.sample_weights, seconds)


def agreement(figure: str, full: list[Run], sampled: list[Run]) -> list[str]:
    """The mean correlation and the mean absolute gap."""
    if getattr(full[0], figure) is None:
        return ["", ""]

    def compare(others: list[Run]) -> NDArray[np.float64]:
        pairs = [
            [getattr(each, figure) for each in pair] for pair in zip(full, others, strict=True)
        ]
        figures = [(np.corrcoef(a, b)[0, 1], np.abs(a - b).mean()) for a, b in pairs]
        return np.asarray(np.mean(figures, axis=0))

    both = zip(compare(sampled), compare([*full[1:], full[0]]), strict=True)
    return [f"{ours:.3f} ({yardstick:.3f})" for ours, yardstick in both]


def measure(case: str, options: argparse.Namespace) -> list[object]:
    name, model, size = case.split(":")
    dataset, seeds = prepare(load(name, options.data)), range(options.seeds)
    full, sampled = (
        [run(dataset, model, seed, epochs=options.epochs, batch_size=batch) for seed in seeds]
        for batch in (None, int(size))
    )
    means = [
        " / ".join(
            f"{np.mean([getattr(each, figure) for each in runs]):.{digits}f}"
            for runs in (full, sampled)
        )
        for figure, digits in (("accuracy", 3), ("auroc", 3), ("seconds", 1))
    ]
    agreements = [*agreement("beta", full, sampled), *agreement("weights", full, sampled)]
    return [name, model, size, *means, *agreements]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cases", nargs="+", default=CASES, help="graph:model:batch size")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(f"{hardware()}, {options.epochs} epochs, {options.seeds} seeds; full / sampled\n")
    header = ["Graph", "Model", "Batch", "Accuracy", "AUROC", "CPU seconds"]
    header += ["β: r", "β: gap", "Weights: r", "Weights: gap"]
    print(table(header, [measure(case, options) for case in options.cases]))


if __name__ == "__main__":
    main()
