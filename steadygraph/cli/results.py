"""The commands that read a finished job."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from steadygraph.cli import display, findings, options
from steadygraph.client import Client


def result(client: Client, job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Show a job's metrics and threshold."""
    display.show(client.result(job_id), findings.show_result, as_json)


def curve(client: Client, job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Show the precision and recall that thresholds give on the test nodes."""
    points, found = display.rows_of(client.curve(job_id)), client.result(job_id)
    display.show(points, lambda points: findings.show_curve(points, found), as_json)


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
