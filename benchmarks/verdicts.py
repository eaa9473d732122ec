"""A verdict and the next page of the queue, after many verdicts and after none.

python -m benchmarks.verdicts [--verdicts 50000]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.schemas.jobs import Job

LABELLED = 5000
REPEATS = 100
QUEUE = "sort=-risk&labelled=false&limit=50"


def payments(count: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    fraud = random.random(count) < 0.05
    return pl.DataFrame(
        {
            "id": np.arange(count),
            "card": "c" + pl.Series(random.integers(count // 10, size=count)).cast(pl.String),
            "amount": random.lognormal(3 + fraud).round(2),
            "is_fraud": pl.Series(fraud[:LABELLED]).extend_constant(None, count - LABELLED),
        }
    )


def review(http: httpx.Client, job: Job, node: str, label: str) -> tuple[float, str]:
    """The seconds that one case takes, and the next case."""
    started = time.perf_counter()
    body = {"items": [{"id": node, "label": label, "replaces": None}]}
    http.post(f"graphs/{job.graph_id}/verdicts", json=body).raise_for_status()
    page = http.get(f"jobs/{job.id}/nodes?{QUEUE}").raise_for_status()
    return time.perf_counter() - started, page.json()["items"][0]["id"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=50_000)
    many = parser.parse_args().verdicts
    rows = payments(2 * (many + LABELLED))
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(Path(folder), keyless=True) as url,
        Client(url) as client,
        httpx.Client(base_url=f"{url}/v1/") as http,
    ):
        graphs = [client.upload(rows) for _ in range(2)]
        jobs = [client.train(graph, model="trees", params={"epochs": 5}) for graph in graphs]
        label = min(graphs[0].profile.classes)
        for part in rows["id"][LABELLED : LABELLED + many].to_frame().iter_slices(50_000):
            client.add_verdicts(graphs[1], part["id"], label=label)
        cases = [client.queue(job, limit=1, explain=False)["id"][0] for job in jobs]
        times: list[list[float]] = [[], []]
        for _ in range(REPEATS):  # In turns, so that both meet the same load.
            for at, job in enumerate(jobs):
                seconds, cases[at] = review(http, job, cases[at], label)
                times[at].append(1000 * seconds)
    none, after = map(statistics.median, times)
    row = ("A verdict and the next page", f"{none:.1f}", f"{after:.1f}", f"{after / none:.2f}")
    print(table(("Median ms", "After none", f"After {many:,}", "Ratio"), [row]))
    print(hardware())


if __name__ == "__main__":
    main()
