"""What explanations cost: a page of the queue, and online scoring beside them.

python -m benchmarks.reasons --data DIR
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median
from threading import Event
from typing import Any

import httpx
import numpy as np
import polars as pl

from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client

QUEUE = {"sort": "-risk", "labelled": "false", "limit": 50}
PAGES = 3


def timed(http: httpx.Client, method: str, route: str, **request: Any) -> float:
    """Milliseconds. A refusal, such as a 503, ends the benchmark."""
    started = time.perf_counter()
    http.request(method, route, **request).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def measure(
    http: httpx.Client, job_id: str, model_id: str | None, ids: list[str]
) -> list[list[str]]:
    def page(**more: Any) -> float:
        return timed(http, "GET", f"/v1/jobs/{job_id}/nodes", params=QUEUE | more)

    def online() -> list[float]:
        route = f"/v1/models/{model_id}/predict"
        return [timed(http, "POST", route, json={"nodes": [{"id": node}]}) for node in ids]

    def read_on(reader: int, done: Event) -> list[float]:
        """Pages from beyond the stored head, which the model must explain."""
        times = []
        for turn in count():
            times.append(page(explain="true", cursor=600 + 50 * (turn * PAGES + reader) % 2000))
            if done.is_set():
                break
        return times

    plain, first = median(page() for _ in range(21)), page(explain="true")
    online()  # Loads the model.
    page(explain="true", cursor=600)
    alone, done = online(), Event()
    with ThreadPoolExecutor(PAGES) as pool:
        readers = [pool.submit(read_on, reader, done) for reader in range(PAGES)]
        try:
            beside = online()
        finally:
            done.set()
    pages = [each for reader in readers for each in reader.result()]
    print(f"Each of {len(pages)} pages that the model explained: {median(pages):.0f} ms.")
    rows = [
        ("The first explained page of 50, against a plain page", first, plain),
        ("Online median beside three explained pages, against none", median(beside), median(alone)),
        ("The same, 95th percentile", np.quantile(beside, 0.95), np.quantile(alone, 0.95)),
    ]
    return [[name, f"{ms:.1f}", f"{base:.1f}", f"{ms / base:.1f}"] for name, ms, base in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds field/amlsim")
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--requests", type=int, default=500)
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    files = options.data / "field/amlsim"
    nodes = pl.read_csv(files / "nodes.csv.gz", infer_schema=False)
    with tempfile.TemporaryDirectory() as folder:
        path, shown = Path(folder) / "nodes.csv", pl.col("split") != "test"
        nodes.with_columns(pl.when(shown).then(pl.col("label", "split"))).write_csv(path)
        with embedded_service(Path(folder) / "data", keyless=True) as url, Client(url) as client:
            graph = client.upload(path, files / "edges.csv.gz")
            job = client.wait(client.submit(graph, effort=options.effort))
            ids = nodes["id"].sample(options.requests, seed=0).to_list()
            with httpx.Client(base_url=url, timeout=600) as http:
                rows = measure(http, job.id, job.model_id, ids)
    print(table(["Work", "ms", "Against, ms", "Ratio"], rows))


if __name__ == "__main__":
    main()
