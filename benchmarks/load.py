"""Many clients polling while a job trains, and memory over many small jobs.

python -m benchmarks.load polls|memory [--data DIR]
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.datasets import locate
from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.ingest.example import generate_example

CLIENTS = 200
SECONDS = 5.0
SMALL_JOBS = 500


async def poll(url: str, path: str, until: float, latencies: list[float]) -> Counter[int]:
    """One client on a bare socket: an HTTP library would be the bottleneck, hiding any gap."""
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    request = f"GET {path} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode()
    statuses: Counter[int] = Counter()
    while (started := time.perf_counter()) < until:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
        latencies.append(time.perf_counter() - started)
        statuses[int(head[9:12])] += 1
    writer.close()
    return statuses


async def crowd(url: str, paths: Sequence[str]) -> tuple[float, float, int]:
    """Requests a second, the 99th percentile in milliseconds, and the number of errors."""
    latencies: list[float] = []
    started = time.perf_counter()
    clients = (
        poll(url, paths[at % len(paths)], started + SECONDS, latencies) for at in range(CLIENTS)
    )
    statuses = sum(await asyncio.wait_for(asyncio.gather(*clients), SECONDS + 60), Counter[int]())
    rate = len(latencies) / (time.perf_counter() - started)
    return rate, statistics.quantiles(latencies, n=100)[-1] * 1000, len(latencies) - statuses[200]


def measure_polls(url: str, client: Client, data: Path | None) -> str:
    graph = client.upload(locate("pubmed", data))
    endless = {"epochs": 1_000_000, "patience": None}
    jobs = [client.submit(graph, model="airgnn", params=endless) for _ in range(CLIENTS)]
    deadline = time.monotonic() + 300
    while client.job(jobs[0]).progress.epoch == 0 and time.monotonic() < deadline:
        time.sleep(0.2)
    targets = {
        "`/healthz`": ["/healthz"],
        "the running job": [f"/v1/jobs/{jobs[0].id}"],
        "a different job each": [f"/v1/jobs/{job.id}" for job in jobs],
    }
    figures = {name: asyncio.run(crowd(url, paths)) for name, paths in targets.items()}
    if client.job(jobs[0]).status != "running":
        raise SystemExit("The job did not train throughout, so the figures are void.")
    baseline = figures["`/healthz`"][0]
    return table(
        (
            f"{CLIENTS} clients poll",
            "Requests a second",
            "Share of `/healthz`",
            "p99, ms",
            "Errors",
        ),
        (
            (name, f"{rate:,.0f}", f"{rate / baseline:.2f}", f"{p99:.0f}", errors)
            for name, (rate, p99, errors) in figures.items()
        ),
    )


def resident_megabytes() -> dict[str, float]:
    """By the module that each of the service's processes was launched with."""
    return {
        process.cmdline()[4].removeprefix("steadygraph."): process.memory_info().rss / 1e6
        for process in psutil.Process().children(recursive=True)
    }


def measure_memory(client: Client) -> str:
    example = generate_example()
    graph = client.upload(example.nodes, example.edges)
    samples = {}
    for number in range(1, SMALL_JOBS + 1):
        job = client.train(graph, model="dgnn", seed=number, params={"epochs": 5}, progress=False)
        client.anomalies(job)
        if number % 100 == 0:
            samples[number] = resident_megabytes()
    return table(
        ("Resident MB after", *(f"{number} jobs" for number in samples)),
        (
            (role, *(f"{sample[role]:.0f}" for sample in samples.values()))
            for role in samples[SMALL_JOBS]
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("polls", "memory"))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(Path(folder), keyless=True) as url,
        Client(url) as client,
    ):
        polls = arguments.part == "polls"
        print(measure_polls(url, client, arguments.data) if polls else measure_memory(client))
    print(hardware())


if __name__ == "__main__":
    main()
