"""The latency of scoring one new node over HTTP, beside a stock PyG pass over the whole graph.

python -m benchmarks.online [--data DIR] [--keep DIR] [--payments FOLDER]

FOLDER has the nodes.csv.gz and edges.csv.gz of a graph whose edges have an amount and a time.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np
import orjson
import torch
from scipy import sparse

from benchmarks.baselines.protocol import Task
from benchmarks.baselines.stock import AirGnn
from benchmarks.datasets import load, locate
from benchmarks.queries import large_graph, large_result
from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import Graph
from steadygraph.schemas.jobs import Job

REQUESTS = 500
WARM_UP = 20
STOCK_PASSES = 30


def newcomers(graph: Graph) -> list[bytes]:
    """Each new node has the features and the neighbours of a random stored one."""
    bodies = []
    for node in np.random.default_rng(0).integers(graph.node_count, size=WARM_UP + REQUESTS):
        features = sparse.csr_array(graph.attributes.numbers[[node]]).toarray()[0].tolist()
        edges = [["new", other] for other in graph.ids.gather(graph.adjacency[[node]].indices)]
        bodies.append(
            orjson.dumps({"nodes": [{"id": "new", "features": features}], "edges": edges})
        )
    return bodies


def payments(client: Client, graph_id: str) -> list[bytes]:
    """Each is one more payment like a stored one, scored for the account that receives it."""
    rows = client.edges(graph_id, limit=10_000).sample(WARM_UP + REQUESTS, seed=0)
    return [
        orjson.dumps({"nodes": [{"id": row["target"]}], "edges": [row]})
        for row in rows.iter_rows(named=True)
    ]


def latencies(url: str, job: Job, bodies: Sequence[bytes]) -> tuple[float, float, float]:
    """Milliseconds: the first request, which may load the model, then p50 and p99."""
    times = []
    with httpx.Client(headers={"Content-Type": "application/json"}, timeout=600) as http:
        for body in bodies:
            started = time.perf_counter()
            http.post(f"{url}/v1/models/{job.model_id}/predict", content=body).raise_for_status()
            times.append(1000 * (time.perf_counter() - started))
    median, slowest = np.percentile(times[WARM_UP:], [50, 99])
    return times[0], median, slowest


def while_training(
    client: Client, url: str, job: Job, bodies: Sequence[bytes]
) -> tuple[float, float, float]:
    params = {"epochs": 1_000_000, "patience": None}
    endless = client.submit(job.graph_id, model="airgnn", params=params)
    try:
        while client.job(endless).progress.epoch == 0:
            time.sleep(0.1)
        figures = latencies(url, job, bodies)
        if client.job(endless).status != "running":
            raise SystemExit("The job that was meant to keep the machine busy ended early.")
        return figures
    finally:
        client.cancel(endless)


def stock_milliseconds(graph: Graph) -> float:
    """In this process, with the tensors ready, on as many threads as suit it best."""
    network = AirGnn(Task(graph), ModelConfig(model="airgnn").resolved().params).eval()
    medians = []
    for threads in {1, torch.get_num_threads()}:
        torch.set_num_threads(threads)
        times = []
        with torch.no_grad():
            for _ in range(STOCK_PASSES):
                started = time.perf_counter()
                network()
                times.append(1000 * (time.perf_counter() - started))
        medians.append(statistics.median(times))
    return min(medians)


def of_auto(folder: Path, data: Path | None) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        embedded_service(Path(scratch), keyless=True) as url,
        Client(url) as client,
    ):
        paying = client.train(client.upload(folder / "nodes.csv.gz", folder / "edges.csv.gz"))
        dense = client.train(client.upload(locate("tolokers", data)))
        figures = {
            f"{folder.name}, one payment": latencies(
                url, paying, payments(client, paying.graph_id)
            ),
            "tolokers, one new node": latencies(url, dense, newcomers(load("tolokers", data))),
        }
    rows = [(name, *(f"{ms:,.1f}" for ms in row)) for name, row in figures.items()]
    print(table(("Milliseconds", "First request", "p50", "p99"), rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--keep", type=Path, help="a data folder in which the large model is kept")
    parser.add_argument(
        "--payments", type=Path, help="measure `auto` on it and on tolokers instead"
    )
    arguments = parser.parse_args()
    if arguments.payments:
        of_auto(arguments.payments, arguments.data)
        return
    pubmed = load("pubmed", arguments.data)
    small_bodies, large_bodies = newcomers(pubmed), newcomers(large_graph())
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(arguments.keep or Path(folder), keyless=True) as url,
        Client(url) as client,
    ):
        large = large_result(client)
        small = client.train(client.upload(locate("pubmed", arguments.data)), model="airgnn")
        figures = {
            "Pubmed, idle": latencies(url, small, small_bodies),
            "Pubmed, while a job trains": while_training(client, url, small, small_bodies),
            "1M nodes, idle": latencies(url, large, large_bodies),
        }
    stock = stock_milliseconds(pubmed)
    rows = [(name, *(f"{ms:,.1f}" for ms in row)) for name, row in figures.items()]
    print(table(("Milliseconds", "First request", "p50", "p99"), rows))
    idle, huge = figures["Pubmed, idle"][1], figures["1M nodes, idle"][1]
    print(
        f"Stock PyG forward pass of Pubmed: {stock:.1f} ms, {stock / idle:.1f} times the idle p50"
    )
    print(f"1M nodes over Pubmed, at p50: {huge / idle:.1f}")
    print(hardware())


if __name__ == "__main__":
    main()
