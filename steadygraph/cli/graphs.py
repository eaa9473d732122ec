"""The commands that store, extend, list and delete graphs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from steadygraph.cli import display, options
from steadygraph.cli.models import Force
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.graphs import GraphInfo

if TYPE_CHECKING:
    from steadygraph.client import Client

_MISPLACED = ("unknown_node", "wrong_files", "no_edge_columns")
DryRun = Annotated[bool, Option("--dry-run", help="Read it without storing it.")]
Name = Annotated[str | None, Option(help="A name for the graph.")]


def upload(
    client: "Client",
    files: options.Files = None,
    nodes: options.Nodes = None,
    edges: options.Edges = None,
    labels: options.Labels = None,
    events: options.Events = None,
    name: Name = None,
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    option: options.UploadOptions = None,
    dry_run: DryRun = False,
    quiet: options.Quiet = False,
    as_json: options.AsJson = False,
) -> None:
    """Upload a graph and print its id."""
    tables = options.tables_of(files, nodes, edges, labels, events)
    chosen = options.parse_query(
        option, name=name, id_column=id_column, label_column=label_column, dry_run=dry_run or None
    )
    _show(uploaded(client, files, tables | chosen), quiet, as_json)


def append(
    client: "Client",
    graph_id: options.GraphId,
    table: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="More rows of a table of events.")
    ] = None,
    nodes: options.Nodes = None,
    edges: options.Edges = None,
    labels: options.Labels = None,
    events: options.Events = None,
    name: Name = None,
    branch: Annotated[bool, Option("--branch", help="Even if it has a later version.")] = False,
    option: options.UploadOptions = None,
    dry_run: DryRun = False,
    quiet: options.Quiet = False,
    as_json: options.AsJson = False,
) -> None:
    """Store a new version of a graph, with more rows, and print its id."""
    events = [*filter(None, [table]), *(events or ())]
    if not (nodes or edges or labels or events):
        raise BadParameter("name a file with --events, --nodes, --edges or --labels")
    tables = options.tables_of(None, nodes, edges, labels, events)
    chosen = options.parse_query(option, name=name, branch=branch or None, dry_run=dry_run or None)
    _show(client.append(graph_id, **tables | chosen), quiet, as_json)


def graphs(client: "Client", as_json: options.AsJson = False) -> None:
    """List graphs, newest first."""
    display.show(client.graphs(), display.show_graphs, as_json)


def versions(client: "Client", graph_id: options.GraphId, as_json: options.AsJson = False) -> None:
    """List a graph with its earlier and later versions, newest first."""
    display.show(client.versions(graph_id), display.show_graphs, as_json)


def edges(
    client: "Client",
    graph_id: options.GraphId,
    node: Annotated[str | None, Option(help="Only the rows of this node.")] = None,
    kind: options.Type = None,
    limit: options.Limit = 20,
    as_json: options.AsJson = False,
) -> None:
    """Show a graph's edge rows as they were sent."""
    rows = display.rows_of(client.edges(graph_id, limit=limit, node=node, type=kind))
    display.show(rows, display.show_edges, as_json)


def name_graph(
    client: "Client",
    graph_id: options.GraphId,
    name: Annotated[str, Argument(help="Its new name.")],
    as_json: options.AsJson = False,
) -> None:
    """Rename a graph."""
    graph = client.name_graph(graph_id, name)
    display.report(graph, f"Graph {graph.id} is called {graph.name}", as_json)


def delete_graph(
    client: "Client",
    graph_id: options.GraphId,
    cascade: Annotated[
        bool, Option("--cascade", help="Also delete its verdicts, finished jobs and models.")
    ] = False,
    force: Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete a graph."""
    client.delete_graph(graph_id, cascade=cascade, force=force)
    display.report({"deleted": graph_id}, f"Deleted {graph_id}", as_json)


def uploaded(client: "Client", files: list[Path] | None, arguments: dict[str, Any]) -> GraphInfo:
    try:
        return client.upload(**arguments)
    except InvalidInputError as error:
        # A table of ids and classes cannot be told from edges by its shape.
        if files and len(files) == 2 and error.code in _MISPLACED:
            advice = (
                f"If {files[1].name} holds labels, not edges, put --labels before it. A table of "
                "payments goes after --events, and one about its cards or merchants after --nodes."
            )
            raise InvalidInputError(f"{error.detail} {advice}", code=error.code) from None
        raise


def _show(graph: GraphInfo, quiet: bool, as_json: bool) -> None:
    if quiet:
        display.show_warnings(graph.warnings)
        display.report(graph, graph.id or "", as_json)
    else:
        display.show(graph, display.show_graph, as_json)
