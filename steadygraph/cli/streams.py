"""The commands of `steadygraph stream`."""

import re
import tempfile
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from steadygraph.cli import display, options
from steadygraph.cli.outputs import digest
from steadygraph.client import Client
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.streams import Stream

Name = Annotated[str, Argument(help="The stream's name.")]
Threshold = Annotated[
    float | None, Option(help="The lowest risk of an alert.", show_default="the model's own")
]
Webhook = Annotated[str | None, Option(help="Called with the alerts.")]
Why = Annotated[str | None, Option(help="The reason, for the history.")]
By = Annotated[str | None, Option(help="Who asks, unless the API key has a name.")]

_SHOWN_DAYS = 14
_SHOWN_ALERTS = 10


def create(
    client: Client,
    name: Name,
    model: Annotated[str, Argument(help="A model's id or name, or the job that trained it.")],
    graph: Annotated[
        str | None, Option(help="The history to start with.", show_default="the model's graph")
    ] = None,
    threshold: Threshold = None,
    webhook_url: Webhook = None,
    by: By = None,
    as_json: options.AsJson = False,
) -> None:
    """Put a model to work on events as they come."""
    fields = options.given(threshold=threshold, webhook_url=webhook_url, by=by)
    if re.fullmatch("j_[0-9a-f]{16}", model):
        model = client.wait(model).model_id or model
    display.show(client.create_stream(name, model, graph, **fields), _show_stream, as_json)


def send(
    client: Client,
    name: Name,
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table like the upload.")],
    as_json: options.AsJson = False,
) -> None:
    """Store and score a table of events. Sending a file again counts nothing twice."""
    answers = display.rows_of(client.send_events(name, _read(file), idempotency_key=digest(file)))
    if as_json:
        return display.show_json(answers)
    alerts = sorted((row for row in answers if row["alert"]), key=lambda row: -row["risk"])
    display.say(f"Decisions: {len(answers):,}. Alerts: {len(alerts):,}.")
    if alerts:
        shown = ((row["id"], row["risk"]) for row in alerts[:_SHOWN_ALERTS])
        display.show_table(("id", "risk"), shown)
    return None


def alerts(
    client: Client,
    name: Name,
    limit: options.Limit = 20,
    since: Annotated[datetime | None, Option(help="Only those from this time on, in UTC.")] = None,
    everything: Annotated[bool, Option("--all", help="Also those with a label.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """List the alerts that wait for a verdict, the riskiest first."""
    wanted = {"since": since and since.isoformat(), "labelled": None if everything else False}
    rows = display.rows_of(client.decisions(name, limit=limit, alert=True, sort="-risk", **wanted))
    if as_json:
        return display.show_json(rows)
    cells = (
        [*map(row.get, ("id", "risk", "label")), _in_words(row["row"], row["id"])] for row in rows
    )
    return display.show_table(("id", "risk", "label", "event"), cells)


def verdict(
    client: Client,
    name: Name,
    ids: Annotated[list[str] | None, Argument(help="The ids of events or accounts.")] = None,
    label: Annotated[str | None, Option(help="Their class, or that of all in the file.")] = None,
    file: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A table of id, label and note.")
    ] = None,
    by: By = None,
    as_json: options.AsJson = False,
) -> None:
    """Record verdicts or chargebacks. They count for every later event."""
    if bool(file) == bool(ids) or (ids and label is None):
        raise BadParameter("give either ids with --label, or --file")
    added = client.add_verdicts(client.stream(name), file or ids, label=label, by=by)
    display.show_warnings(added.warnings)
    display.report(added, f"Recorded {len(added.items):,}. The log has {added.total:,}.", as_json)


def show(
    client: Client,
    name: Annotated[str | None, Argument(help="Left out, all streams.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a stream's alert rate, precision and drift, by day."""
    if name is not None:
        return display.show(client.stream(name), _show_stream, as_json)
    return display.show(client.streams(), _show_streams, as_json)


def change(
    client: Client,
    name: Name,
    model: Annotated[str | None, Option(help="The id or name of another model.")] = None,
    threshold: Annotated[str | None, Option(help="A risk, or null for the model's own.")] = None,
    webhook_url: Annotated[str | None, Option(help="Called with the alerts; '' for none.")] = None,
    why: Why = None,
    by: By = None,
    as_json: options.AsJson = False,
) -> None:
    """Set a stream's model, threshold or webhook."""
    fields = options.given(model_id=model, why=why, by=by)
    fields |= {} if threshold is None else options.parse_params([f"threshold={threshold}"])
    fields |= {} if webhook_url is None else {"webhook_url": webhook_url or None}
    display.show(client.change_stream(name, **fields), _show_stream, as_json)


def retrain(
    client: Client,
    name: Name,
    promote: Annotated[bool, Option(help="Go over to the new model if it is no worse.")] = True,
    wait: Annotated[bool, Option(help="Wait for the result.")] = True,
    why: Why = None,
    by: By = None,
    as_json: options.AsJson = False,
) -> None:
    """Train on all that a stream holds, and compare with its recorded decisions."""
    job, comparison = client.retrain(name, promote=promote, why=why, by=by), None
    if wait:
        comparison = client.result(job := client.wait(job)).comparison
    if as_json:
        return display.show_json(job.model_dump(mode="json") | {"comparison": comparison})
    display.show_job(job)
    if comparison is not None:
        display.say(f"{'Promoted' if comparison.promoted else 'Not promoted'}. {comparison.reason}")
    return None


def history(client: Client, name: Name, as_json: options.AsJson = False) -> None:
    """List each change of a stream's model or threshold."""
    changes = client.stream_history(name)
    if as_json:
        return display.show_json(changes)
    rows = (
        (f"{one.created_at:%Y-%m-%d %H:%M}", one.model_id, one.threshold, one.by, one.why)
        for one in changes
    )
    return display.show_table(("from (UTC)", "model", "threshold", "by", "why"), rows)


def snapshot(client: Client, name: Name, as_json: options.AsJson = False) -> None:
    """Store a graph of all that a stream holds."""
    display.show(client.snapshot(name), display.show_graph, as_json)


def delete(
    client: Client,
    name: Name,
    cascade: Annotated[bool, Option("--cascade", help="Even if it holds verdicts.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete a stream with its decisions. Its snapshots and models stay."""
    client.delete_stream(name, cascade=cascade)
    display.report({"deleted": name}, f"Deleted {name}", as_json)


COMMANDS = (create, send, alerts, verdict, show, change, retrain, history, snapshot, delete)


def _read(file: Path) -> list[dict[str, Any]]:
    """With the readers of an upload, and so in any of its formats."""
    if not find_spec("steadygraph.store"):
        raise InvalidInputError(
            "Reading a table needs the whole of steadygraph, and only its client is installed. "
            "Install steadygraph, or pass the rows to the client's send_events."
        )
    from steadygraph.config.upload import Limits, UploadOptions
    from steadygraph.ingest.intake import Intake
    from steadygraph.ingest.readers.gather import read_part
    from steadygraph.ingest.readers.tidying import without_total

    with tempfile.TemporaryDirectory() as scratch:
        intake = Intake(UploadOptions(), Limits(), Path(scratch))
        tables = map(without_total, read_part(file, file.name, intake, "nodes"))
        display.show_warnings(intake.warnings)
        if not (rows := [row for table in tables for row in table.frame.to_dicts()]):
            raise InvalidInputError(f"{file} has no rows.", code="empty_file")
        return rows


def _in_words(row: dict[str, Any], own_id: str) -> str:
    return ", ".join(f"{name} {cell}" for name, cell in row.items() if cell not in (None, own_id))


def _show_streams(streams: list[Stream]) -> None:
    rows = ((one.name, one.model_id, one.events, one.alerts, one.precision) for one in streams)
    display.show_table(("name", "model", "events", "alerts", "precision"), rows)


def _show_stream(stream: Stream) -> None:
    display.say(
        f"Stream {stream.name}: model {stream.model_id}, threshold {stream.threshold:.3g}. "
        f"Events: {stream.events:,}. Alerts: {stream.alerts:,}."
    )
    if stream.days:
        shown = ("day", "events", "alerts", "alert_rate", "settled_alerts", "precision", "missed")
        rows = ([getattr(day, name) for name in shown] for day in stream.days[-_SHOWN_DAYS:])
        display.show_table([name.replace("_", " ") for name in shown], rows)
    for drift in stream.drift[:_SHOWN_ALERTS]:
        display.complain("drift", drift.message)
