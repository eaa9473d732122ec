"""The commands that record, withdraw and list verdicts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from steadygraph.cli import display, options
from steadygraph.client import Client
from steadygraph.schemas.verdicts import AddedVerdicts, Verdict


@dataclass
class Particulars:
    """The flags that a verdict and a withdrawal share."""

    note: Annotated[str | None, Option(help="Why.")] = None
    by: Annotated[str | None, Option(help="Who decided, unless the API key has a name.")] = None
    replaces: Annotated[
        str | None, Option(help="The verdict that you saw, or null. Refused if another now stands.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        saw_none = self.replaces is not None and self.replaces.lower() in ("", "null", "none")
        return options.given(**vars(self)) | ({"replaces": None} if saw_none else {})


def verdict(
    client: Client,
    graph_id: options.GraphId,
    flags: Particulars,
    ids: Annotated[list[str] | None, Argument(help="The nodes' ids.")] = None,
    label: Annotated[
        str | None, Option(help="The class of these ids, or of all in the file.")
    ] = None,
    file: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A table of id, label and note.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Record what a review found. The next job learns from it."""
    if bool(file) == bool(ids) or (ids and label is None):
        raise BadParameter("give either ids with --label, or --file")
    added = client.add_verdicts(graph_id, file or ids, label=label, **flags.arguments())
    _report(added, "Recorded", as_json)


def withdraw(
    client: Client,
    graph_id: options.GraphId,
    ids: options.NodeIds,
    flags: Particulars,
    as_json: options.AsJson = False,
) -> None:
    """Take back the verdicts on some nodes. The log keeps both entries."""
    added = client.withdraw_verdicts(graph_id, ids, **flags.arguments())
    _report(added, "Withdrew", as_json)


def note(
    client: Client,
    graph_id: options.GraphId,
    node_id: Annotated[str, Argument(help="The node's id.")],
    text: Annotated[str, Argument(help="The note.")],
    by: Annotated[str | None, Option(help="Who wrote it, unless the API key has a name.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Save a note on a node, without a verdict."""
    display.report(client.add_note(graph_id, node_id, text, by=by), "Saved the note.", as_json)


def verdicts(
    client: Client,
    graph_id: options.GraphId,
    ids: Annotated[list[str] | None, Argument(help="Only the entries on these nodes.")] = None,
    search: Annotated[str | None, Option(help="Text in the id, class, note or name.")] = None,
    by: Annotated[str | None, Option(help="Only those of this reviewer.")] = None,
    label: Annotated[str | None, Option(help="Only the verdicts of this class.")] = None,
    since: Annotated[str | None, Option(help="From this date or time on, in UTC.")] = None,
    until: Annotated[str | None, Option(help="Before this one.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="Also save it as CSV.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a graph's log of verdicts, oldest first."""
    wanted = options.given(
        ids=ids or None, search=search, by=by, label=label, since=since, until=until
    )
    if output:
        client.export_verdicts(graph_id, output, **wanted)
    display.show(client.verdicts(graph_id, **wanted), _show_log, as_json)


def _show_log(log: list[Verdict]) -> None:
    labels = ("(note)" if one.note_only else one.label or "(withdrawn)" for one in log)
    rows = (
        (f"{one.created_at:%Y-%m-%d %H:%M}", one.id, label, one.by, one.note)
        for one, label in zip(log, labels, strict=True)
    )
    display.show_table(("recorded (UTC)", "id", "label", "by", "note"), rows)


def _report(added: AddedVerdicts, verb: str, as_json: bool) -> None:
    display.show_warnings(added.warnings)
    display.report(added, f"{verb} {len(added.items):,}. The log has {added.total:,}.", as_json)
