"""The dashboard's views of a large job, in Chromium: how long they take and how much they hold.

    python -m benchmarks.dashboard [--edges 10000000] [--data-dir DIR]

The payments of `benchmarks.large` are trained on once, with effort fast, and kept in --folder.
With --data-dir, the newest finished job of that data folder is opened instead. A view is `shown`
when its content is in the page, and `complete` when its reasons are too and no request is open.
Each is opened twice, as the first time loads what it needs. One verdict is given and withdrawn.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import Page, Request, sync_playwright

from benchmarks.ingest import in_fresh_process
from benchmarks.payment_files import write_files
from benchmarks.report import OUT, hardware, table
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.schemas.jobs import Job

_PATIENCE_SECONDS = 3600
_HEADER = ["View", "Shown, s", "Complete, s", "Shown again", "Complete again", "Requests", "kB"]
# A view replaces the heading, so one without the mark is new.
_MARK = "document.querySelector('h1').dataset.old = ''"
_NEW = "main:not([aria-busy]) h1:not([data-old])"


class Tab:
    def __init__(self, page: Page) -> None:
        self._page, self._asked, self._open = page, list[Request](), set[Request]()
        page.on("request", self._note)
        page.on("requestfinished", lambda request: self._open.discard(request))
        page.on("requestfailed", lambda request: self._open.discard(request))

    def _note(self, request: Request) -> None:
        self._open.add(request)
        if "/v1/" in request.url:
            self._asked.append(request)

    def visit(self, address: str) -> None:
        self._page.evaluate("address => { location.hash = address; }", address)

    def timed(self, act: Callable[[], None]) -> list[str]:
        page = self._page
        page.evaluate(_MARK)
        self._asked.clear()
        start = time.perf_counter()
        act()
        page.wait_for_selector(_NEW)
        shown = time.perf_counter() - start
        while self._open:
            page.wait_for_timeout(5)
        problems = page.locator("main :is([role=alert], .notice:has-text('No reasons'))")
        assert not problems.count(), problems.all_inner_texts()
        # After a question to the page, which waits for any script that is still running.
        return [f"{shown:.2f}", f"{time.perf_counter() - start:.2f}"]

    def row(self, name: str, act: Callable[[], None], leave: Callable[[], None]) -> list[str]:
        first = self.timed(act)
        self.timed(leave)
        again = self.timed(act)
        answers = [request.response() for request in self._asked]
        size = sum(len(answer.body()) for answer in answers if answer)
        elements = self._page.locator("main *").count()
        return [name, *first, *again, str(len(answers)), f"{size / 1000:,.0f}", f"{elements:,}"]


def measure(page: Page, url: str, client: Client, job: Job) -> str:
    [top], [hub] = (
        client.nodes(job, limit=1, **query).to_dicts()
        for query in ({"sort": "-risk", "labelled": False}, {"sort": "-degree"})
    )
    tab, base = Tab(page), f"#/jobs/{job.id}"
    case = f"{base}/node?id={quote(top['id'])}&list=queue"
    views = {
        "Queue": f"{base}/queue",
        "The first case": case,
        f"A hub of {hub['degree']:,} neighbours": f"{base}/node?id={quote(hub['id'])}",
        "Rings": f"{base}/rings",
        "Improve": f"{base}/loop",
    }
    page.goto(f"{url}/#/models")
    page.wait_for_selector(_NEW)
    leave = partial(tab.visit, "#/models")
    rows = [tab.row(name, partial(tab.visit, address), leave) for name, address in views.items()]
    tab.timed(partial(tab.visit, case))
    decide, undo = (partial(page.keyboard.press, key) for key in "1u")
    rows.append(tab.row("A verdict, and the next case", decide, undo))
    tab.timed(undo)
    profile = client.graph(job.graph_id).profile
    size = f"{profile.nodes:,} nodes and {profile.edge_rows:,} edge rows"
    return f"{size}\n\n{table([*_HEADER, 'Elements'], rows)}"


def finished_job(client: Client, files: Path, rows: int) -> Job:
    if done := [job for job in client.jobs(status="succeeded") if job.kind == "train"]:
        return done[0]
    if not (files / "fraud.parquet").exists():
        in_fresh_process(write_files, files, rows)
    graph = client.upload(files / "nodes.parquet", files / "edges.parquet")
    return client.train(graph, effort="fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--folder", type=Path, default=OUT)
    parser.add_argument("--data-dir", type=Path)
    options = parser.parse_args()
    files = options.folder / f"large-{options.edges}"
    with (
        embedded_service(options.data_dir or files / "data", keyless=True) as url,
        Client(url, timeout_seconds=_PATIENCE_SECONDS) as client,
        sync_playwright() as playwright,
    ):
        job = finished_job(client, files, options.edges)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(_PATIENCE_SECONDS * 1000)
        print(f"{hardware()}\n\n{measure(page, url, client, job)}")


if __name__ == "__main__":
    main()
