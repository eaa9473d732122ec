"""The commands that submit, list, cancel and delete jobs."""

from dataclasses import dataclass
from typing import Annotated, Any, cast

from typer import Option

from steadygraph.cli import display, findings, options
from steadygraph.cli.results import estimates_of
from steadygraph.client import Client
from steadygraph.schemas.jobs import JobStatus


@dataclass
class Submission:
    """The flags of every command that starts a job."""

    param: options.Params = None
    name: Annotated[str | None, Option(help="A name for the job.")] = None
    webhook_url: Annotated[str | None, Option(help="Called when the job ends.")] = None
    wait: Annotated[bool, Option(help="Wait for the result.")] = True
    quiet: options.Quiet = False
    as_json: options.AsJson = False


def train(
    client: Client,
    graph_id: options.GraphId,
    flags: Submission,
    training: options.Training,
    verdicts: Annotated[
        int | None, Option(help="How many entries of the log to use.", show_default="all")
    ] = None,
    inductive: Annotated[
        bool, Option("--inductive", help="Hide validation and test nodes while training.")
    ] = False,
    seed: options.Seed = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    replicas: Annotated[int | None, Option(help="Workers that train one network together.")] = None,
) -> None:
    """Train a model on a stored graph."""
    config = vars(training) | {"verdicts": verdicts, "inductive": inductive, "seed": seed}
    _submit(client, graph_id, flags, **config, device=device, replicas=replicas)


def detect(client: Client, graph_id: options.GraphId, flags: Submission) -> None:
    """Score anomalies in a stored graph, without labels."""
    _submit(client, graph_id, flags, kind="detect")


def predict(
    client: Client, model_id: options.ModelId, graph_id: options.GraphId, flags: Submission
) -> None:
    """Run a stored model on a stored graph."""
    _submit(client, graph_id, flags, kind="predict", model_id=model_id)


def jobs(
    client: Client,
    status: Annotated[
        str | None, Option(help="Only queued, running, succeeded, failed or cancelled jobs.")
    ] = None,
    graph: Annotated[str | None, Option(help="Only the jobs on this graph.")] = None,
    limit: options.Limit = 20,
    as_json: options.AsJson = False,
) -> None:
    """List jobs, newest first."""
    found = client.jobs(status=cast(JobStatus | None, status), graph=graph, limit=limit)
    display.show(found, display.show_jobs, as_json)


def cancel(client: Client, job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Cancel a queued or running job."""
    display.show(client.cancel(job_id), display.show_job, as_json)


def delete_job(client: Client, job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Delete a finished job and its node rows. Its model stays."""
    client.delete_job(job_id)
    display.report({"deleted": job_id}, f"Deleted {job_id}", as_json)


def _submit(client: Client, graph_id: str, flags: Submission, **config: Any) -> None:
    config = options.given(**config, name=flags.name, webhook_url=flags.webhook_url)
    job = client.submit(graph_id, params=options.parse_params(flags.param), **config)
    result = estimates = None
    if flags.wait:
        try:
            job = client.wait(job)
        except KeyboardInterrupt:
            display.complain("warning", f"The job goes on. Stop it: steadygraph cancel {job.id}")
            raise
        result = client.result(job)
        estimates = estimates_of(client, job.id, result)
    if flags.as_json:
        display.show_json(job.model_dump(mode="json") | {"estimates": estimates, "result": result})
    elif flags.quiet:
        display.say(job.id)
    else:
        display.show_job(job)
        if result is not None:
            findings.show_result(result, estimates)
