"""What users send while the faults strike, and whether all of it was kept exactly once."""

import json
import random
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl

from steadygraph.client import Client
from steadygraph.errors import UnavailableError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import Job

_VERDICTS_BETWEEN_APPENDS = 20
_ROWS_IN_AN_APPEND = 3


class Reviewer:
    """Gives verdicts on any version of a graph, and now and then appends to the newest."""

    def __init__(self, client: Client, graph: GraphInfo, edges: pl.DataFrame) -> None:
        self.versions = [graph]
        self.accepted: set[str] = set()
        self._client = client
        self._edges = edges
        self._sent = 0

    def act(self, rng: random.Random) -> None:
        self._sent += 1
        with suppress(UnavailableError):
            if self._sent % _VERDICTS_BETWEEN_APPENDS == 1:
                rows = self._edges.sample(_ROWS_IN_AN_APPEND, seed=self._sent)
                # A long run draws some rows again.
                # An append whose answer was lost may have left a later version.
                options = {"allow_repeat": True, "branch": True}
                self.versions.append(self._client.append(self.versions[-1], edges=rows, **options))
            version = rng.choice(self.versions)
            verdict = {rng.choice(self._edges[:, 0]): rng.choice(list(version.profile.classes))}
            self._client.add_verdicts(version, verdict, note=str(self._sent))
            self.accepted.add(str(self._sent))

    def wrongs(self) -> dict[str, int]:
        """A verdict whose answer was lost may be in the log or not, but not twice."""
        logs = (self._client.verdicts(version) for version in self.versions)
        kept = Counter({verdict.entry: verdict.note for log in logs for verdict in log}.values())
        rows = len(self._client.edges(self.versions[-1]))
        expected = self.versions[0].profile.edge_rows or 0
        expected += _ROWS_IN_AN_APPEND * (len(self.versions) - 1)
        return {
            "Verdicts lost": len(self.accepted - kept.keys()),
            "Verdicts doubled": kept.total() - len(kept),
            "Appended rows lost or doubled": abs(rows - expected),
        }


class Receiver(ThreadingHTTPServer):
    """Takes webhooks on loopback, and refuses the first call for every third job."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.seen: set[str] = set()
        self.events: dict[str, set[tuple[str, str]]] = defaultdict(set)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def wrongs(self, jobs: list[Job]) -> dict[str, int]:
        types = {job.id: [kind for _, kind in self.events[job.id]] for job in jobs}
        return {
            "Webhooks never delivered": sum(not found for found in types.values()),
            "Webhooks with a second id or a wrong status": sum(
                types[job.id] not in ([], [f"job.{job.status}"]) for job in jobs
            ),
        }


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["content-length"])))
        job_id, seen = event["data"]["id"], self.server.seen
        refuse = job_id not in seen and len(seen) % 3 == 0
        seen.add(job_id)
        if not refuse:
            self.server.events[job_id].add((self.headers["webhook-id"], event["type"]))
        self.send_response(503 if refuse else 204)
        self.end_headers()

    def log_message(self, format: str, *_: object) -> None:
        pass
