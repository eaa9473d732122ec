"""Training from a list of known bad ids alone, with other fraud hidden among the unlabelled.

    python -m benchmarks.positives --data DIR [--hide test] [--graphs amlsim ...]

DIR is as for `benchmarks.field`. All labels are dropped but `fraud` outside the hidden split.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.graph import SPLIT_NAMES, UNLABELLED
from steadygraph.ingest.upload import UploadedFile, read_upload
from steadygraph.models.jobs.train import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--graphs", nargs="*", default=["amlsim", "telecom", "weibo", "medicare"])
    parser.add_argument("--hide", default="test", choices=["val", "test"])
    parser.add_argument("--effort", default="balanced")
    options = parser.parse_args()
    print("| Graph | Fraud in the top 100 | Hidden | Estimated |\n|---|---|---|---|")
    for name in options.graphs:
        paths = {part: options.data / name / f"{part}.csv.gz" for part in ("nodes", "edges")}
        files = {part: UploadedFile(path, path.name) for part, path in paths.items()}
        graph = read_upload(files, UploadOptions(), Limits()).graph
        fraud = graph.labels == graph.classes.index("fraud")
        hidden = fraud & (graph.split == SPLIT_NAMES.index(options.hide))
        labels = np.where(fraud & ~hidden, 0, UNLABELLED).astype(np.int32)
        listed = replace(graph, labels=labels, classes=("positive",), split=None)
        outcome = train(listed, ModelConfig(effort=options.effort).resolved())
        queue = np.argsort(-np.where(labels == UNLABELLED, required(outcome.nodes.risk), -1))
        estimate = required(outcome.result.mixture).remaining_positives
        print(f"| {name} | {fraud[queue[:100]].sum()} | {hidden.sum()} | {estimate} |", flush=True)


if __name__ == "__main__":
    main()
