"""The commands that record, withdraw and list verdicts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from steadygraph.cli import display, options
from steadygraph.schemas.verdicts import AddedVerdicts, Verdict

if TYPE_CHECKING:
    from steadygraph.client import Client

Note = Annotated[str | None, Option(help="Why.")]
By = Annotated[str | None, Option(help="Who decided, unless the API key has a name.")]
Replaces = Annotated[
    str | None, Option(help="The verdict that you saw, or null. Refused if another now stands.")
]


def verdict(
    client: "Client",
    graph_id: options.GraphId,
    ids: Annotated[list[str] | None, Argument(help="The nodes' ids.")] = None,
    label: Annotated[str | None, Option(help="The class that they were found to have.")] = None,
    note: Note = None,
    by: By = None,
    replaces: Replaces = None,
    file: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, help="A table of id, label and note; with --label, of ids."
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Record what a review found. The next job learns from it."""
    if bool(file) == bool(ids) or (ids and label is None):
        raise BadParameter("give either ids with --label, or --file")
    added = client.add_verdicts(
        graph_id, file or ids, label=label, note=note, by=by, **_seen(replaces)
    )
    _report(added, "Recorded", as_json)


def withdraw(
    client: "Client",
    graph_id: options.GraphId,
    ids: options.NodeIds,
    note: Note = None,
    by: By = None,
    replaces: Replaces = None,
    as_json: options.AsJson = False,
) -> None:
    """Take back the verdicts on some nodes. The log keeps both entries."""
    added = client.withdraw_verdicts(graph_id, ids, note=note, by=by, **_seen(replaces))
    _report(added, "Withdrew", as_json)


def verdicts(
    client: "Client",
    graph_id: options.GraphId,
    ids: Annotated[list[str] | None, Argument(help="Only the entries on these nodes.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="Also save it as CSV.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a graph's log of verdicts, oldest first."""
    if output:
        client.export_verdicts(graph_id, output, ids=ids or None)
    display.show(client.verdicts(graph_id, ids=ids or None), _show_log, as_json)


def _show_log(log: list[Verdict]) -> None:
    rows = (
        (f"{one.created_at:%Y-%m-%d %H:%M}", one.id, one.label or "(withdrawn)", one.by, one.note)
        for one in log
    )
    display.show_table(("recorded (UTC)", "id", "label", "by", "note"), rows)


def _seen(replaces: str | None) -> dict[str, str | None]:
    if replaces is None:
        return {}
    return {"replaces": None if replaces.lower() in ("", "null", "none") else replaces}


def _report(added: AddedVerdicts, verb: str, as_json: bool) -> None:
    display.show_warnings(added.warnings)
    display.report(added, f"{verb} {len(added.items):,}. The log has {added.total:,}.", as_json)
