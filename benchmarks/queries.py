"""Node queries on a small and a huge result.

python -m benchmarks.queries [--data DIR] [--keep DIR]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np
from scipy import sparse

from benchmarks.datasets import locate
from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.graphs.graph import TEST, TRAIN, VAL, Graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.schemas.jobs import Job

LARGE_NODES = 1_000_000
REPEATS = 200


def large_graph() -> Graph:
    return random_graph(LARGE_NODES, 10 * LARGE_NODES, features=64, classes=10)


def large_result(client: Client) -> Job:
    """A result with a million rows. Few epochs do, since its accuracy plays no part."""
    for job in client.jobs(status="succeeded"):
        if job.name == "million":
            return job
    graph = large_graph()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            path := Path(folder) / "million.npz",
            edge_index=np.stack(sparse.triu(graph.adjacency).coords),
            x=graph.attributes.numbers,
            y=graph.labels,
            train_mask=graph.split == TRAIN,
            val_mask=graph.split == VAL,
            test_mask=graph.split == TEST,
        )
        stored = client.upload(path)
    return client.train(stored, name="million", model="airgnn", debias="dvd", params={"epochs": 5})


def median_milliseconds(http: httpx.Client, paths: Sequence[str]) -> float:
    times = []
    for path in paths:
        started = time.perf_counter()
        http.get(path).raise_for_status()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def query_times(url: str, job: Job, node_count: int) -> dict[str, float]:
    some_nodes = np.random.default_rng(0).integers(node_count, size=REPEATS)
    queries = {
        "Top 100 by anomaly score": ["nodes?sort=-anomaly_score&limit=100"] * REPEATS,
        "Top 100 among test nodes": ["nodes?sort=-anomaly_score&limit=100&split=test"] * REPEATS,
        "One random node with its neighbours": [f"nodes/{node}" for node in some_nodes],
    }
    with httpx.Client(base_url=f"{url}/v1/jobs/{job.id}/") as http:
        return {name: median_milliseconds(http, paths) for name, paths in queries.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--keep", type=Path, help="a data folder in which the large result is kept")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(arguments.keep or Path(folder), keyless=True) as url,
        Client(url) as client,
    ):
        cora = client.upload(locate("cora", arguments.data))
        small_job, large_job = (
            client.train(cora, model="airgnn", debias="dvd"),
            large_result(client),
        )
        small = query_times(url, small_job, cora.profile.nodes)
        large = query_times(url, large_job, LARGE_NODES)
    rows = [(q, f"{small[q]:.1f}", f"{large[q]:.1f}", f"{large[q] / small[q]:.2f}") for q in small]
    print(table(("Median ms", "Cora", "1M nodes", "Ratio"), rows))
    print(hardware())


if __name__ == "__main__":
    main()
