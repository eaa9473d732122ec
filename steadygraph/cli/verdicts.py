"""The commands that record, withdraw and list verdicts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from steadygraph.cli import display, options
from steadygraph.schemas.verdicts import AddedVerdicts

if TYPE_CHECKING:
    from steadygraph.client import Client

Note = Annotated[str | None, Option(help="Why, or by whom.")]


def verdict(
    client: "Client",
    graph_id: options.GraphId,
    ids: Annotated[list[str] | None, Argument(help="The nodes' ids.")] = None,
    label: Annotated[str | None, Option(help="The class that they were found to have.")] = None,
    note: Note = None,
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
    added = client.add_verdicts(graph_id, file or ids, label=label, note=note)
    _report(added, "Recorded", as_json)


def withdraw(
    client: "Client",
    graph_id: options.GraphId,
    ids: options.NodeIds,
    note: Note = None,
    as_json: options.AsJson = False,
) -> None:
    """Take back the verdicts on some nodes. The log keeps both entries."""
    _report(client.withdraw_verdicts(graph_id, ids, note=note), "Withdrew", as_json)


def verdicts(
    client: "Client",
    graph_id: options.GraphId,
    ids: Annotated[list[str] | None, Argument(help="Only the entries on these nodes.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a graph's log of verdicts, oldest first."""
    display.show(client.verdicts(graph_id, ids=ids or None), display.show_verdicts, as_json)


def _report(added: AddedVerdicts, verb: str, as_json: bool) -> None:
    display.show_warnings(added.warnings)
    display.report(added, f"{verb} {len(added.items):,}. The log has {added.total:,}.", as_json)
