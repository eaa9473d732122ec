"""What a heavy request costs, and how long a light one takes beside it.

python -m benchmarks.pressure [--scale 0.1]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.synthetic import random_graph
from steadygraph.store.node_table import write_node_table

CLASSES, EXPORTS = 1000, 6
EXPORTED_NODES, COLUMNS, MODEL_NODES = 20_000, 100_000, 200_000

Call = Callable[[], object]
Case = tuple[str, Call, str, Call]


def beside(heavy: Call, light: Call, api: psutil.Process) -> tuple[str, ...]:
    """Repeats `light` for as long as `heavy` lasts."""
    before, waits, started = own_bytes(api), list[float](), time.perf_counter()
    peak = before
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: (heavy(), time.perf_counter() - started))
        while not waits or not running.done():
            asked = time.perf_counter()
            light()
            waits.append((time.perf_counter() - asked) * 1000)
            peak = max(peak, own_bytes(api))
            time.sleep(0.02)
    figures = statistics.median(waits), max(waits), (peak - before) / 1e6
    return f"{running.result()[1]:.2f}", *(f"{figure:.0f}" for figure in figures)


def own_bytes(process: psutil.Process) -> int:
    """Without the mapped files, which the system can drop."""
    memory = process.memory_info()
    return int(memory.rss - memory.shared)


def trained(client: Client, folder: Path, nodes: int) -> Any:
    graph, path = random_graph(nodes, 5 * nodes, 16, 2), folder / "graph.npz"
    edges = np.stack(graph.adjacency.tocoo().coords)
    np.savez(path, edge_index=edges, x=graph.attributes.numbers, y=graph.labels)
    return client.train(client.upload(path), model="gcn", params={"epochs": 2}, progress=False)


def cases(http: httpx.Client, client: Client, folder: Path, scale: float) -> Iterator[Case]:
    def post(path: str, *statuses: int, **body: Any) -> None:
        response = http.post(f"/v1/{path}", **body)
        assert response.status_code in statuses, response.text

    def score(job: Any, count: int) -> None:
        nodes = [{"id": str(node)} for node in range(count)]
        post(f"models/{job.model_id}/predict", 200, json={"nodes": nodes})

    def export(file_format: str) -> None:
        def read(_: int) -> int:
            with http.stream("GET", f"/v1/jobs/{small.id}/export?format={file_format}") as file:
                return sum(map(len, file.raise_for_status().iter_raw()))

        with ThreadPoolExecutor(EXPORTS) as pool:
            list(pool.map(read, range(EXPORTS)))

    small, large = trained(client, folder, 1000), trained(client, folder, int(MODEL_NODES * scale))
    probe = "`/healthz`", partial(http.get, "/healthz")
    experiment = {"models": ["gcn"] * 1000, "grid": {f"k{key}": [1] for key in range(4000)}}
    job = {"graph_id": small.graph_id, "kind": "experiment", "experiment": experiment}
    yield "An experiment with 4,000 grid keys", partial(post, "jobs", 422, json=job), *probe

    columns, edges = range(int(COLUMNS * scale)), b"source,target\na,b\n"
    wide = "id," + ",".join(f"c{at}" for at in columns)
    wide += "".join(
        f"\n{node}," + ",".join(str(at % ord(node)) for at in columns) for node in "abc"
    )
    yield (
        f"A CSV of {len(columns):,} columns",
        partial(post, "graphs", 201, 413, files={"nodes": wide.encode(), "edges": edges}),
        "A small upload",
        partial(post, "graphs", 201, files={"edges": edges}),
    )

    one_node = "One node online", partial(score, small, 1)
    score(small, 1)
    yield "A model's first load", partial(score, large, 1), *one_node
    score(large, 1000)
    yield "1,000 nodes online", partial(score, large, 1000), *one_node

    # Rows put in a job's place, as training a thousand classes would only take longer.
    nodes = int(EXPORTED_NODES * scale)
    shares = np.random.default_rng(0).random((nodes, CLASSES), np.float32)
    scores = NodeScores(tuple(f"class {at}" for at in range(CLASSES)), shares)
    result = next(folder.glob(f"files/results/{small.id}*"))
    write_node_table(random_graph(nodes, nodes, 1, 2), scores, result)
    for name in ("csv", "jsonl", "parquet"):
        yield f"{EXPORTS} exports, {name}", partial(export, name), *probe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the inputs")
    scale = parser.parse_args().scale
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(Path(folder), keyless=True) as url,
        Client(url) as client,
        httpx.Client(base_url=url, timeout=None, trust_env=False) as http,
    ):
        (api,) = psutil.Process().children()
        rows = [
            (heavy_name, light_name, *beside(heavy, light, api))
            for heavy_name, heavy, light_name, light in cases(http, client, Path(folder), scale)
        ]
    header = ("Heavy", "Light", "Heavy, s", "Light, median ms", "Slowest", "API memory added, MB")
    print(table(header, rows))
    print(hardware())


if __name__ == "__main__":
    main()
