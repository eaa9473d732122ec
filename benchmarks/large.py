"""From Parquet files to a ranked queue, stage by stage, as a client of a real service sees it.

    python -m benchmarks.large [--edges 1000000 10000000 100000000] [--effort fast] [--predict]
    python -m benchmarks.large --edges 10000000 --spread

The files are generated once and kept in --folder. Stages are those that the job reports, asked for
ten times a second. Memory is the sum over this process and all of the service's, sampled as often:
`own` is resident memory that no file backs, and `all` adds the pages of mapped files, which the
system takes back when it needs them. A page that several processes map counts once for each.
"""

import argparse
import contextlib
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl
import psutil

from benchmarks.ingest import in_fresh_process
from benchmarks.payment_files import write_files
from benchmarks.report import OUT, hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.params import required
from steadygraph.ingest.example import generate_example
from steadygraph.schemas.jobs import Job

PAGE = 100
_PAUSE = 0.1


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    own_bytes: int = 0
    all_bytes: int = 0


class Meter:
    """Books time and memory to whatever `stage` says."""

    def __init__(self) -> None:
        self.stage = "upload"
        self.costs: defaultdict[str, Cost] = defaultdict(Cost)
        self._used: dict[int, float] = {}
        self._done, self._thread = threading.Event(), threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def total(self) -> Cost:
        seconds, cpu, own, every = zip(
            *(vars(c).values() for c in self.costs.values()), strict=True
        )
        return Cost(sum(seconds), sum(cpu), max(own), max(every))

    def _watch(self) -> None:
        before, ended = self._sample(), False
        while not ended:
            stage, ended = self.stage, self._done.wait(_PAUSE)
            cost, now = self.costs[stage], self._sample()
            cost.seconds += now.seconds - before.seconds
            cost.cpu_seconds += now.cpu_seconds - before.cpu_seconds
            cost.own_bytes = max(cost.own_bytes, now.own_bytes)
            cost.all_bytes = max(cost.all_bytes, now.all_bytes)
            before = now

    def _sample(self) -> Cost:
        own = every = 0
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                memory, self._used[process.pid] = (
                    process.memory_info(),
                    sum(process.cpu_times()[:2]),
                )
                own, every = own + memory.rss - memory.shared, every + memory.rss
        return Cost(time.perf_counter(), sum(self._used.values()), own, every)


def follow(client: Client, job: Job, meter: Meter, prefix: str = "") -> Job:
    while (job := client.job(job)).status in ("queued", "running"):
        meter.stage = prefix + (job.progress.stage or "starting")
        time.sleep(_PAUSE)
    return client.wait(job, progress=False)


def measure(folder: Path, predict: bool, **fields: Any) -> str:
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        embedded_service(Path(scratch)) as url,
        Client(url, timeout_seconds=3600) as client,
    ):
        example = generate_example()
        client.train(client.upload(example.nodes, example.edges), effort="fast", progress=False)
        with Meter() as meter:
            graph = client.upload(folder / "nodes.parquet", folder / "edges.parquet")
            meter.stage = "starting"
            job = follow(client, client.submit(graph, **fields), meter)
            meter.stage = "first queue page"
            page = client.nodes(job, sort="-risk", labelled=False, limit=PAGE)
        costs, result = meter.costs | {"**Files to queue**": meter.total()}, client.result(job)
        if predict:
            with Meter() as meter:
                again = client.submit(graph, kind="predict", model_id=job.model_id)
                follow(client, again, meter)
            costs["A predict job"] = meter.total()
    fraud = pl.read_parquet(folder / "fraud.parquet")["id"]
    found, test = fraud.is_in(list(page["id"])).sum(), required(required(result.metrics).test)
    rows = [
        [stage, f"{c.seconds:.1f}", f"{c.cpu_seconds:.1f}"]
        + [f"{size / 1e9:.2f}" for size in (c.own_bytes, c.all_bytes)]
        for stage, c in costs.items()
    ]
    return (
        f"{table(['Stage', 'Seconds', 'CPU seconds', 'GB, own', 'GB, all'], rows)}\n\n"
        f"Test average precision {test.auprc:.3f}. Fraud among the queue's first {PAGE}: {found}. "
        f"Warnings: {', '.join(each.code for each in result.warnings) or 'none'}."
    )


def one_worker_against_two(folder: Path, **fields: Any) -> str:
    """Each worker has one thread, so that two cores stand for two machines."""
    rows, risks = [], []
    for count in (1, 2):
        with (
            tempfile.TemporaryDirectory(dir=folder) as scratch,
            embedded_service(Path(scratch), count, threads=1) as url,
            Client(url, timeout_seconds=3600) as client,
        ):
            graph = client.upload(folder / "nodes.parquet", folder / "edges.parquet")
            while len(client.workers()) < count:
                time.sleep(_PAUSE)
            config, row = fields, [str(count)]
            for _ in ("train", "predict"):
                with Meter() as meter:
                    job = follow(client, client.submit(graph, **config), meter)
                row += [f"{each.seconds:.1f}" for each in (meter.total(), meter.costs["scoring"])]
                config = {"kind": "predict", "model_id": job.model_id}
                risks.append(
                    pl.read_parquet(client.export(job, Path(scratch) / "x.parquet"))["risk"]
                )
            rows.append(row)
    header = "Workers", "Train job", "Its scoring", "Predict job", "Its scoring"
    are_equal = all(map(pl.Series.equals, risks[:2], risks[2:]))
    return f"{table(header, rows)}\n\nAll risks are equal: {are_equal}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--effort", choices=["fast", "balanced", "best"], default="fast")
    parser.add_argument("--predict", action="store_true", help="then run the model as a job")
    parser.add_argument("--spread", action="store_true", help="compare one worker with two")
    parser.add_argument("--folder", type=Path, default=OUT)
    parser.add_argument("--generate-only", action="store_true")
    options = parser.parse_args()
    print(hardware())
    for rows in options.edges:
        folder = options.folder / f"large-{rows}"
        if not (folder / "fraud.parquet").exists():
            in_fresh_process(write_files, folder, rows)
        if not options.generate_only:
            run = (
                one_worker_against_two
                if options.spread
                else partial(measure, predict=options.predict)
            )
            report = run(folder, effort=options.effort)
            print(f"\n{rows:,} edge rows, effort {options.effort}\n\n{report}", flush=True)


if __name__ == "__main__":
    main()
