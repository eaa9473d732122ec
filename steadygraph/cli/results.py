"""The commands that read a finished job."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from steadygraph.cli import display, findings, options
from steadygraph.client import Client
from steadygraph.schemas.results import JobResult
from steadygraph.schemas.review import Estimates


def result(client: Client, job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Show what to expect of a job's queue, then its metrics."""
    found = client.result(job_id)
    estimates = estimates_of(client, job_id, found)
    if as_json:
        display.show_json({"estimates": estimates} | found.model_dump(mode="json"))
    else:
        findings.show_result(found, estimates)


def estimates_of(client: Client, job_id: str, found: JobResult) -> Estimates | None:
    return None if found.sought_class is None else client.estimates(job_id)


def curve(
    client: Client,
    job_id: options.JobId,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Show what to expect in the queue instead.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show the precision and recall that thresholds give on the test nodes."""
    points = display.rows_of(client.curve(job_id, labelled=not unlabelled))
    found = client.result(job_id)
    display.show(points, lambda points: findings.show_curve(points, found, unlabelled), as_json)


def anomalies(
    client: Client,
    job_id: options.JobId,
    top: options.Top = 20,
    flagged: Annotated[bool, Option("--flagged", help="Only flagged nodes.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show a job's most suspect nodes, and why."""
    rows = display.rows_of(client.anomalies(job_id, limit=top, flagged=flagged or None))
    display.show(rows, findings.show_anomalies, as_json)


def export(
    client: Client,
    job_id: options.JobId,
    output: Annotated[
        Path, Argument(metavar="FILE", dir_okay=False, help="A .csv, .jsonl or .parquet file.")
    ],
    sort: Annotated[str | None, Option(help="A field, as in --sort=-risk.")] = None,
    where: Annotated[
        list[str] | None,
        Option("--filter", "-f", metavar="NAME=VALUE", help="Any filter: -f labelled=false."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Save a job's node rows."""
    client.export(job_id, output, **options.parse_query(where, sort=sort))
    display.report({"file": str(output)}, f"Wrote {output}", as_json)
