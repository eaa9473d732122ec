"""The commands that submit, list and cancel jobs."""

from typing import Annotated, Any, cast

from typer import Argument, Option

from steadygraph.cli import display, options
from steadygraph.schemas.jobs import JobStatus


def train(
    graph_id: options.GraphId,
    model: options.Model = "auto",
    debias: options.Debias = None,
    inductive: Annotated[
        bool, Option("--inductive", help="Hide validation and test nodes while training.")
    ] = False,
    seed: options.Seed = 0,
    param: options.Params = None,
    device: options.Device = "auto",
    wait: options.Wait = True,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Train a model on a stored graph."""
    config = {"model": model, "debias": debias, "inductive": inductive, "seed": seed}
    _submit(graph_id, config | {"device": device}, param, wait, as_json, url, api_key)


def detect(
    graph_id: options.GraphId,
    param: options.Params = None,
    wait: options.Wait = True,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Score anomalies in a stored graph, without labels."""
    _submit(graph_id, {"kind": "detect"}, param, wait, as_json, url, api_key)


def predict(
    model_id: Annotated[str, Argument(help="A model's id or name.")],
    graph_id: options.GraphId,
    param: options.Params = None,
    wait: options.Wait = True,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Run a stored model on a stored graph."""
    _submit(graph_id, {"kind": "predict", "model_id": model_id}, param, wait, as_json, url, api_key)


def jobs(
    status: Annotated[
        str | None, Option(help="Only queued, running, succeeded, failed or cancelled jobs.")
    ] = None,
    graph: Annotated[str | None, Option(help="Only the jobs on this graph.")] = None,
    limit: Annotated[int, Option(min=1, help="How many to list.")] = 20,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """List jobs, newest first."""
    with options.connect(url, api_key) as client:
        found = client.jobs(status=cast(JobStatus | None, status), graph=graph, limit=limit)
    if as_json:
        display.show_json(found)
    else:
        display.show_jobs(found)


def cancel(
    job_id: options.JobId,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Cancel a queued or running job."""
    with options.connect(url, api_key) as client:
        job = client.cancel(job_id)
    if as_json:
        display.show_json(job)
    else:
        display.show_job(job)


def _submit(
    graph_id: str,
    config: dict[str, Any],
    params: list[str] | None,
    wait: bool,
    as_json: bool,
    url: str | None,
    api_key: str | None,
) -> None:
    with options.connect(url, api_key) as client:
        job = client.submit(graph_id, params=options.parse_params(params), **config)
        result = None
        if wait:
            try:
                job = client.wait(job)
            except KeyboardInterrupt:
                display.complain(
                    "warning", f"The job goes on. Stop it: steadygraph cancel {job.id}"
                )
                raise
            result = client.result(job)
    if as_json:
        display.show_json(job.model_dump(mode="json") | {"result": result})
        return
    display.show_job(job)
    if result is not None:
        display.show_result(result)
