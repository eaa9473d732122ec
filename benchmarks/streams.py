"""The speed of a stream over HTTP, as ratios and as rates.

python -m benchmarks.streams --table DIR/events/payments [--parts single batch clients million]

The folder holds table.csv.gz, and roles.json with its `label` and `time`. The default model learns
from the first four fifths. The rest is sent without labels, and then the whole table over and over
at later times, so that every entity's history keeps growing. The service runs on SQLite.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import orjson
import polars as pl
import psutil

from benchmarks.report import hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client

PARTS = ("single", "batch", "clients", "million")
CLIENTS, BATCH, WARM_UP = 32, 1000, 50
_EVENTS = "/v1/streams/bench/events"


class Replay:
    def __init__(self, rows: pl.DataFrame, time_column: str, start: int) -> None:
        self.sent = 0
        self._rows = islice(self._for_ever(rows, time_column), start, None)

    def requests(self, number: int, size: int) -> list[bytes]:
        self.sent += number * size
        bodies = (orjson.dumps({"items": list(islice(self._rows, size))}) for _ in range(number))
        return [_request("POST", _EVENTS, body) for body in bodies]

    @staticmethod
    def _for_ever(rows: pl.DataFrame, time_column: str) -> Iterator[dict[str, Any]]:
        times = pl.col(time_column)
        for lap in count():
            later = times + lap * (times.max() - times.min() + 1)
            yield from rows.with_columns(later).iter_rows(named=True)


def _request(method: str, path: str, body: bytes = b"") -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Content-Type: application/json\r\n\r\n".encode() + body


def timed(url: str, requests: Sequence[bytes], clients: int = 1) -> tuple[list[float], float]:
    """Each request's milliseconds, and the seconds of all.

    On bare sockets, as an HTTP library's own work would be most of the cheapest request.
    """
    waiting, times, address = iter(requests), [], urlsplit(url)

    async def client() -> None:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for request in waiting:
            started = time.perf_counter()
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            times.append(1000 * (time.perf_counter() - started))
            if head.split()[1] != b"200":
                raise SystemExit(body.decode())
        writer.close()

    async def together() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    started = time.perf_counter()
    asyncio.run(together())
    return times, time.perf_counter() - started


def latency(url: str, requests: Sequence[bytes]) -> tuple[float, float, float]:
    """The median and p99 in milliseconds, and requests a second."""
    timed(url, requests[:WARM_UP])
    times, seconds = timed(url, requests[WARM_UP:])
    return float(np.median(times)), float(np.percentile(times, 99)), len(times) / seconds


def scorer_megabytes() -> float:
    children = psutil.Process().children(recursive=True)
    scorers = (child for child in children if "steadygraph.workers.scorer" in child.cmdline())
    return float(sum(scorer.memory_info().rss for scorer in scorers) / 1e6)


def measure(url: str, replay: Replay, arguments: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    number = WARM_UP + arguments.requests
    floor, _, _ = latency(url, [_request("GET", "/v1/workers")] * number)
    yield "`GET /v1/workers`", f"{floor:.2f} ms", "", ""
    single, p99, rate = latency(url, replay.requests(number, 1))
    yield (
        "One event, median",
        f"{single:.2f} ms, {rate:,.0f} a second",
        f"{single / floor:.1f}",
        "6",
    )
    yield "One event, p99", f"{p99:.2f} ms", f"{p99 / single:.1f}", "3"
    if "batch" in arguments.parts:
        batch = float(np.median(timed(url, replay.requests(9, BATCH))[0]))
        figure = f"{batch:.0f} ms, {1000 * BATCH / batch:,.0f} a second"
        yield f"{BATCH:,} events in a request", figure, f"{batch / single:.1f}", "25"
    if "clients" in arguments.parts:
        times, seconds = timed(url, replay.requests(4 * number, 1), CLIENTS)
        figure = f"{len(times) / seconds:,.0f} a second at {np.median(times):.0f} ms"
        yield f"{CLIENTS} clients", figure, f"{len(times) / seconds / rate:.1f}", "at least 4"
    if "million" in arguments.parts:
        before, sent, seconds = scorer_megabytes(), replay.sent, 0.0
        while replay.sent < arguments.events:
            seconds += timed(url, replay.requests(20, BATCH), 2)[1]
        yield "Filling, by two clients", f"{(replay.sent - sent) / seconds:,.0f} a second", "", ""
        time.sleep(20)  # For the last snapshot, which would take a core from the measurement.
        later, p99, _ = latency(url, replay.requests(number, 1))
        figure = f"{later:.2f} ms, p99 {p99:.2f} ms"
        yield f"One event after {replay.sent:,}", figure, f"{later / single:.2f}", "1.2"
        after = scorer_megabytes()
        each = f"{1e6 * (after - before) / (replay.sent - sent):,.0f} bytes an event"
        yield "The scorer's memory", f"{before:,.0f} to {after:,.0f} MB, {each}", "", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="A data folder, to train only once.")
    parser.add_argument("--effort", default="balanced")
    arguments = parser.parse_args()
    roles = json.loads((arguments.table / "roles.json").read_text())
    rows = pl.read_csv(arguments.table / "table.csv.gz", infer_schema_length=None)
    start = 4 * rows.height // 5
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(arguments.keep or Path(folder), keyless=True) as url,
        Client(url, timeout_seconds=600) as client,
    ):
        if not client.models():
            client.train(client.upload(events=rows.head(start)), effort=arguments.effort)
        for stream in client.streams():
            client.delete_stream(stream)
        client.create_stream("bench", client.models()[0])
        replay = Replay(rows.drop(roles["label"]), roles["time"], start)
        print(table(("Work", "Measured", "Ratio", "Target"), list(measure(url, replay, arguments))))
    print(hardware())


if __name__ == "__main__":
    main()
