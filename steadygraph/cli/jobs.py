"""The commands that submit, list, cancel and delete jobs."""

from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from steadygraph.cli import display, findings, options
from steadygraph.schemas.jobs import JobStatus

if TYPE_CHECKING:
    from steadygraph.client import Client

Name = Annotated[str | None, Option(help="A name for the job.")]
WebhookUrl = Annotated[str | None, Option(help="Called when the job ends.")]


def train(
    client: "Client",
    graph_id: options.GraphId,
    model: options.Model = "auto",
    debias: options.Debias = None,
    effort: options.Effort = None,
    positive_class: options.PositiveClass = None,
    positives_only: options.PositivesOnly = None,
    split_by: options.SplitBy = None,
    alert_budget: options.AlertBudget = None,
    target_precision: options.TargetPrecision = None,
    refit: options.Refit = None,
    text_model: options.TextModel = None,
    verdicts: Annotated[
        int | None, Option(help="How many entries of the log to use.", show_default="all")
    ] = None,
    inductive: Annotated[
        bool, Option("--inductive", help="Hide validation and test nodes while training.")
    ] = False,
    seed: options.Seed = 0,
    param: options.Params = None,
    device: options.Device = "auto",
    replicas: Annotated[int | None, Option(help="Workers that train one network together.")] = None,
    name: Name = None,
    webhook_url: WebhookUrl = None,
    wait: options.Wait = True,
    quiet: options.Quiet = False,
    as_json: options.AsJson = False,
) -> None:
    """Train a model on a stored graph."""
    config = options.given(
        model=model,
        debias=debias,
        effort=effort,
        positive_class=positive_class,
        positives_only=positives_only,
        split_by=split_by,
        alert_budget=alert_budget,
        target_precision=target_precision,
        refit=refit,
        text_model=text_model,
        verdicts=verdicts,
        inductive=inductive,
        seed=seed,
        device=device,
        replicas=replicas,
        name=name,
        webhook_url=webhook_url,
    )
    _submit(client, graph_id, config, param, wait, quiet, as_json)


def detect(
    client: "Client",
    graph_id: options.GraphId,
    param: options.Params = None,
    name: Name = None,
    webhook_url: WebhookUrl = None,
    wait: options.Wait = True,
    quiet: options.Quiet = False,
    as_json: options.AsJson = False,
) -> None:
    """Score anomalies in a stored graph, without labels."""
    config = options.given(kind="detect", name=name, webhook_url=webhook_url)
    _submit(client, graph_id, config, param, wait, quiet, as_json)


def predict(
    client: "Client",
    model_id: options.ModelId,
    graph_id: options.GraphId,
    param: options.Params = None,
    name: Name = None,
    webhook_url: WebhookUrl = None,
    wait: options.Wait = True,
    quiet: options.Quiet = False,
    as_json: options.AsJson = False,
) -> None:
    """Run a stored model on a stored graph."""
    config = options.given(kind="predict", model_id=model_id, name=name, webhook_url=webhook_url)
    _submit(client, graph_id, config, param, wait, quiet, as_json)


def jobs(
    client: "Client",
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


def cancel(client: "Client", job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Cancel a queued or running job."""
    display.show(client.cancel(job_id), display.show_job, as_json)


def delete_job(client: "Client", job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Delete a finished job and its node rows. Its model stays."""
    client.delete_job(job_id)
    display.report({"deleted": job_id}, f"Deleted {job_id}", as_json)


def _submit(
    client: "Client",
    graph_id: str,
    config: dict[str, Any],
    params: list[str] | None,
    wait: bool,
    quiet: bool,
    as_json: bool,
) -> None:
    job = client.submit(graph_id, params=options.parse_params(params), **config)
    result = None
    if wait:
        try:
            job = client.wait(job)
        except KeyboardInterrupt:
            display.complain("warning", f"The job goes on. Stop it: steadygraph cancel {job.id}")
            raise
        result = client.result(job)
    if as_json:
        display.show_json(job.model_dump(mode="json") | {"result": result})
    elif quiet:
        display.say(job.id)
    else:
        display.show_job(job)
        if result is not None:
            findings.show_result(result)
