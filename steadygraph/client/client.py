"""The client, with its methods for jobs and models."""

import os
import time
import uuid
import warnings
from pathlib import Path
from typing import Any, Self

from steadygraph.client._base import FilePath, id_of, parse, path_of
from steadygraph.client._convert import as_records
from steadygraph.client._files import as_parts
from steadygraph.client._frames import Table, node_frame
from steadygraph.client._graphs import GraphMethods
from steadygraph.client._progress import progress_bar
from steadygraph.client._results import ResultMethods
from steadygraph.client._streams import StreamMethods
from steadygraph.client._transport import Transport
from steadygraph.errors import JobError, UnavailableError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import FINAL_STATUSES, Job, JobStatus, Worker
from steadygraph.schemas.models import ModelInfo, ModelInput

DEFAULT_URL = "http://127.0.0.1:8000"


class Client(GraphMethods, ResultMethods, StreamMethods):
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

    def submit(
        self, graph: GraphInfo | str, *, idempotency_key: str | None = None, **config: Any
    ) -> Job:
        """Queue a job and return at once. `config` holds the other fields of the API's request."""
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        body = {"graph_id": id_of(graph), **config}
        return parse(Job, self._transport.call("POST", "/v1/jobs", body=body, headers=headers))

    def wait(
        self, job: Job | str, *, timeout_seconds: float | None = None, progress: bool = True
    ) -> Job:
        """Return the job once it has succeeded; raise `JobError` if it fails or is cancelled."""
        deadline = time.monotonic() + (float("inf") if timeout_seconds is None else timeout_seconds)
        with progress_bar(progress) as show:
            while (latest := self._get(Job, path_of("jobs", job), wait=0.5)).status != "succeeded":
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
        job = self.submit(graph, kind="predict", model_id=id_of(model), **config)
        return self.wait(job, progress=progress)

    def score(
        self, model: ModelInfo | str, nodes: Any = None, edges: Any = (), **options: Any
    ) -> Table:
        """Score a few new or changed nodes at once, or without `nodes` the ends of `edges`.

        Both arguments are frames or records."""
        body = {} if nodes is None else {"nodes": as_records(nodes)}
        body |= {"edges": as_records(edges), **options}
        answer = self._transport.call("POST", path_of("models", model, "predict"), body=body)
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
        graph_id = None if graph is None else id_of(graph)
        return self._list(Job, "/v1/jobs", limit, status=status, graph_id=graph_id)

    def job(self, job: Job | str) -> Job:
        return self._get(Job, path_of("jobs", job))

    def cancel(self, job: Job | str) -> Job:
        return parse(Job, self._transport.call("POST", path_of("jobs", job, "cancel")))

    def delete_job(self, job: Job | str) -> None:
        self._transport.call("DELETE", path_of("jobs", job))

    def models(self) -> list[ModelInfo]:
        return self._list(ModelInfo, "/v1/models")

    def model(self, model: ModelInfo | str) -> ModelInfo:
        return self._get(ModelInfo, path_of("models", model))

    def model_inputs(self, model: ModelInfo | str) -> list[ModelInput]:
        """The attributes of a node that a model reads."""
        return self._list(ModelInput, path_of("models", model, "inputs"))

    def name_model(self, model: ModelInfo | str, name: str | None) -> ModelInfo:
        """Give a model a name, taking it from any model that has it."""
        answer = self._transport.call("PATCH", path_of("models", model), body={"name": name})
        return parse(ModelInfo, answer)

    def delete_model(self, model: ModelInfo | str, *, force: bool = False) -> None:
        """A model that has a name goes only with `force`."""
        self._transport.call("DELETE", path_of("models", model), query={"force": force or None})

    def download_model(self, model: ModelInfo | str, path: FilePath, **options: Any) -> Path:
        return self._transport.download(path_of("models", model, "download"), options, Path(path))

    def import_model(self, path: FilePath, **options: Any) -> ModelInfo:
        files = as_parts({"file": Path(path)}, Path())
        return parse(ModelInfo, self._transport.post_files("/v1/models", files, options))

    def workers(self) -> list[Worker]:
        return self._list(Worker, "/v1/workers")


def _failure_of(job: Job) -> JobError:
    if job.error is None:
        return JobError(f"Job {job.id} was cancelled.", code="cancelled")
    return JobError(f"Job {job.id} failed. {job.error.message}", code=job.error.code)
