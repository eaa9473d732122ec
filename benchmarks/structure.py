"""What structural features are worth on graphs that have none, beside the degree alone.

python -m benchmarks.structure --data DIR
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.report import hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.ingest.upload import UploadedFile, read_upload
from steadygraph.models.jobs.train import train

GRAPHS = {
    "lastfm": ("lastfm_asia_target.csv", "lastfm_asia_edges.csv"),
    "email-eu-core": ("email-Eu-core-department-labels.txt", "email-Eu-core.txt"),
}
SEEDS = range(3)


def accuracy(graph: Graph) -> str:
    scores = []
    for seed in SEEDS:
        result = train(graph, ModelConfig(model="gcn", seed=seed).resolved()).result.model_dump()
        scores.append(result["metrics"]["test"]["accuracy"])
    return f"{np.mean(scores):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data / "files"
    rows = []
    for name, filenames in GRAPHS.items():
        nodes, edges = (UploadedFile(folder / name / file, file) for file in filenames)
        graph = read_upload({"nodes": nodes, "edges": edges}, UploadOptions(), Limits()).graph
        degree = Attributes(graph.degrees.astype(np.float32)[:, None], ("degree",))
        largest = f"{np.bincount(graph.labels).max() / graph.node_count:.3f}"
        rows.append([name, largest, accuracy(replace(graph, attributes=degree)), accuracy(graph)])
    header = ["Graph", "Largest class", "Degree alone", "Degree and neighbours"]
    print(table(header, rows), hardware(), sep="\n\n")


if __name__ == "__main__":
    main()
