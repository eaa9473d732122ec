"""The commands that read a finished job."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from steadygraph.cli import display, options


def anomalies(
    job_id: options.JobId,
    top: options.Top = 20,
    flagged: Annotated[bool, Option("--flagged", help="Only flagged nodes.")] = False,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Show a job's most suspect nodes, and why."""
    with options.connect(url, api_key) as client:
        rows = client.anomalies(job_id, limit=top, flagged=flagged or None).to_dicts()
    if as_json:
        display.show_json(rows)
    else:
        display.show_nodes(rows)


def export(
    job_id: options.JobId,
    file: Annotated[Path, Argument(dir_okay=False, help="A .csv, .jsonl or .parquet file.")],
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Save all of a job's node rows."""
    with options.connect(url, api_key) as client:
        client.export(job_id, file)
    if as_json:
        display.show_json({"file": str(file)})
    else:
        display.say(f"Wrote {file}")
