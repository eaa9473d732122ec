"""The client's public methods."""

import os
import tempfile
import time
import uuid
import warnings
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import polars as pl
from pydantic import BaseModel

from steadygraph.client._convert import as_file, as_records
from steadygraph.client._frames import node_frame
from steadygraph.client._progress import progress_bar
from steadygraph.client._transport import Transport, segment
from steadygraph.errors import InvalidInputError, JobError, UnavailableError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import FINAL_STATUSES, Job, JobStatus, Worker
from steadygraph.schemas.models import ModelInfo
from steadygraph.schemas.nodes import NodeDetail
from steadygraph.schemas.results import JobResult

DEFAULT_URL = "http://127.0.0.1:8000"

# Proxies commonly refuse a request line over 8 KiB.
_MOST_ID_CHARACTERS = 7_000

_Parsed = TypeVar("_Parsed", bound=BaseModel)
_FilePath = str | os.PathLike[str]


class Client:
    """A connection to one service. Its methods raise only `steadygraph.errors`.

    `url` and `api_key` default to `STEADYGRAPH_URL` and `STEADYGRAPH_API_KEY`. Wherever a method
    takes a graph, job or model, its id will do, and so will a model's name.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout_seconds: float = 60,
        retries: int = 5,
    ) -> None:
        self._transport = Transport(
            url or os.environ.get("STEADYGRAPH_URL") or DEFAULT_URL,
            api_key or os.environ.get("STEADYGRAPH_API_KEY"),
            timeout_seconds,
            retries,
        )

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(
        self, nodes: Any = None, edges: Any = None, features: Any = None, **options: Any
    ) -> GraphInfo:
        """Store a graph, given as tables or as one object. `options` are the API's.

        A table is a path or a pandas or Polars frame. A whole graph, passed alone, is a path,
        a networkx graph, a PyG `Data` or a dict of `nodes` and `edges`.
        """
        tables = {"nodes": nodes, "edges": edges, "features": features}
        sources = {field: table for field, table in tables.items() if table is not None}
        if not sources:
            raise InvalidInputError("There is nothing to upload: pass a graph, or its tables.")
        if list(sources) == ["nodes"]:
            sources = {"file": nodes}
        with tempfile.TemporaryDirectory() as folder:
            files = {name: as_file(source, name, Path(folder)) for name, source in sources.items()}
            return _parse(GraphInfo, self._transport.post_files("/v1/graphs", files, options))

    def graphs(self) -> list[GraphInfo]:
        return self._list(GraphInfo, "/v1/graphs")

    def graph(self, graph: GraphInfo | str) -> GraphInfo:
        return self._get(GraphInfo, _path("graphs", graph))

    def delete_graph(self, graph: GraphInfo | str) -> None:
        self._transport.call("DELETE", _path("graphs", graph))

    def submit(
        self, graph: GraphInfo | str, *, idempotency_key: str | None = None, **config: Any
    ) -> Job:
        """Queue a job and return at once. `config` holds the other fields of the API's request."""
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        body = {"graph_id": _id(graph), **config}
        return _parse(Job, self._transport.call("POST", "/v1/jobs", body=body, headers=headers))

    def wait(
        self, job: Job | str, *, timeout_seconds: float | None = None, progress: bool = True
    ) -> Job:
        """Return the job once it has succeeded; raise `JobError` if it fails or is cancelled."""
        deadline = time.monotonic() + (float("inf") if timeout_seconds is None else timeout_seconds)
        with progress_bar(progress) as show:
            while (latest := self._get(Job, _path("jobs", job), wait=0.5)).status != "succeeded":
                show(latest)
                if latest.status in FINAL_STATUSES:
                    raise _failure_of(latest)
                if time.monotonic() >= deadline:
                    detail = f"Job {latest.id} is still {latest.status}; wait again or cancel it."
                    raise UnavailableError(detail, code="wait_timeout")
        return latest

    def train(self, graph: GraphInfo | str, *, progress: bool = True, **config: Any) -> Job:
        """Train a model and wait for it."""
        return self.wait(self.submit(graph, kind="train", **config), progress=progress)

    def detect(self, graph: GraphInfo | str, *, progress: bool = True, **config: Any) -> Job:
        """Score anomalies without labels and wait for the result."""
        return self.wait(self.submit(graph, kind="detect", **config), progress=progress)

    def predict(
        self,
        model: ModelInfo | str,
        graph: GraphInfo | str,
        *,
        progress: bool = True,
        **config: Any,
    ) -> Job:
        """Run a stored model on a stored graph and wait for the result."""
        job = self.submit(graph, kind="predict", model_id=_id(model), **config)
        return self.wait(job, progress=progress)

    def score(
        self, model: ModelInfo | str, nodes: Any, edges: Any = (), **options: Any
    ) -> pl.DataFrame:
        """Score a few new or changed nodes at once. Both arguments are frames or records."""
        body = {"nodes": as_records(nodes), "edges": as_records(edges), **options}
        answer = self._transport.call("POST", _path("models", model, "predict"), body=body)
        for warning in answer["warnings"]:
            warnings.warn(warning["message"], stacklevel=2)
        return node_frame(answer["items"])

    def jobs(
        self,
        *,
        status: JobStatus | None = None,
        graph: GraphInfo | str | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """Jobs, newest first."""
        graph_id = None if graph is None else _id(graph)
        return self._list(Job, "/v1/jobs", limit, status=status, graph_id=graph_id)

    def job(self, job: Job | str) -> Job:
        return self._get(Job, _path("jobs", job))

    def cancel(self, job: Job | str) -> Job:
        return _parse(Job, self._transport.call("POST", _path("jobs", job, "cancel")))

    def delete_job(self, job: Job | str) -> None:
        self._transport.call("DELETE", _path("jobs", job))

    def result(self, job: Job | str) -> JobResult:
        return self._get(JobResult, _path("jobs", job, "result"))

    def history(self, job: Job | str) -> pl.DataFrame:
        """The training curves, one row an epoch."""
        epochs = list(self._transport.items(_path("jobs", job, "history"), {}, None))
        return pl.DataFrame(epochs, infer_schema_length=None)

    def nodes(
        self,
        job: Job | str,
        *,
        sort: str | None = None,
        limit: int | None = None,
        ids: Sequence[str] | None = None,
        **filters: Any,
    ) -> pl.DataFrame:
        """Node rows, all of them unless `limit` is given. `filters` are the API's."""
        path, query = _path("jobs", job, "nodes"), {"sort": sort, **filters}
        if ids is None:
            return node_frame(self._transport.items(path, query, limit))
        wanted = {ids} if isinstance(ids, str) else set(map(str, ids))
        if not wanted:
            return node_frame([])
        if sum(len(f"&id={segment(node)}") for node in wanted) <= _MOST_ID_CHARACTERS:
            return node_frame(self._transport.items(path, query | {"id": sorted(wanted)}, limit))
        rows = (row for row in self._transport.items(path, query, None) if row["id"] in wanted)
        return node_frame(islice(rows, limit))

    def anomalies(self, job: Job | str, *, limit: int | None = 20, **filters: Any) -> pl.DataFrame:
        """The most suspect nodes, in that order."""
        return self.nodes(job, sort="-anomaly_score", limit=limit, **filters)

    def node(self, job: Job | str, node_id: str) -> NodeDetail:
        return self._get(NodeDetail, _path("jobs", job, "nodes", str(node_id)))

    def export(self, job: Job | str, path: _FilePath) -> Path:
        """Save all node rows; the suffix (.csv, .jsonl or .parquet) chooses the format."""
        query = {"format": Path(path).suffix.removeprefix(".").lower()}
        return self._transport.download(_path("jobs", job, "export"), query, Path(path))

    def models(self) -> list[ModelInfo]:
        return self._list(ModelInfo, "/v1/models")

    def model(self, model: ModelInfo | str) -> ModelInfo:
        return self._get(ModelInfo, _path("models", model))

    def name_model(self, model: ModelInfo | str, name: str | None) -> ModelInfo:
        """Give a model a name, taking it from any model that has it."""
        answer = self._transport.call("PATCH", _path("models", model), body={"name": name})
        return _parse(ModelInfo, answer)

    def delete_model(self, model: ModelInfo | str) -> None:
        self._transport.call("DELETE", _path("models", model))

    def download_model(self, model: ModelInfo | str, path: _FilePath, **options: Any) -> Path:
        return self._transport.download(_path("models", model, "download"), options, Path(path))

    def import_model(self, path: _FilePath, **options: Any) -> ModelInfo:
        files = {"file": as_file(Path(path), "file", Path())}
        return _parse(ModelInfo, self._transport.post_files("/v1/models", files, options))

    def workers(self) -> list[Worker]:
        return self._list(Worker, "/v1/workers")

    def _get(self, schema: type[_Parsed], path: str, **query: Any) -> _Parsed:
        return _parse(schema, self._transport.call("GET", path, query=query))

    def _list(
        self, schema: type[_Parsed], path: str, limit: int | None = None, **query: Any
    ) -> list[_Parsed]:
        return [_parse(schema, item) for item in self._transport.items(path, query, limit)]


def _parse(schema: type[_Parsed], answer: Any) -> _Parsed:
    # A newer service may send fields that this client does not know.
    return schema.model_validate(answer, extra="ignore")


def _id(resource: GraphInfo | Job | ModelInfo | str) -> str:
    identifier = resource if isinstance(resource, str) else getattr(resource, "id", None)
    if not identifier:
        raise InvalidInputError(
            "Pass an id or a stored graph, job or model; a dry run stores none."
        )
    return identifier


def _path(collection: str, resource: GraphInfo | Job | ModelInfo | str, *rest: str) -> str:
    return "/".join(["/v1", collection, *map(segment, (_id(resource), *rest))])


def _failure_of(job: Job) -> JobError:
    if job.error is None:
        return JobError(f"Job {job.id} was cancelled.", code="cancelled")
    return JobError(f"Job {job.id} failed. {job.error.message}", code=job.error.code)
