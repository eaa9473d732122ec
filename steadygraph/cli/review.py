"""The commands of a review: who is next, why, who else, and what to label."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from steadygraph.cli import display, findings, options
from steadygraph.client import Client
from steadygraph.errors import ConflictError, UnavailableError

_Output = Annotated[
    Path | None,
    Option("--output", "-o", dir_okay=False, help="Also save all of it: .csv, .jsonl, .parquet."),
]
_Sort = Annotated[str, Option(help="A field, as in --sort=-expected_loss.")]
_CANDIDATES = 1000


def queue(
    client: Client,
    job_id: options.JobId,
    top: options.Top = 20,
    alerts: options.Alerts = False,
    new: Annotated[bool, Option("--new", help="Only alerts that the job before lacked.")] = False,
    kind: options.Type = None,
    entity: Annotated[str | None, Option(help="Only the events of this one, as card:c17.")] = None,
    sort: _Sort = "-risk",
    output: _Output = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the nodes without a label or a verdict, the riskiest first, with the main reason."""
    query = {"alert": alerts or None, "new_alert": new or None, "type": kind, "entity": entity}
    rows = queue_rows(client, job_id, limit=top, sort=sort, **query)
    if output:
        client.export(job_id, output, sort=sort, labelled=False, min_risk=0, **query)
    result = client.result(job_id)
    display.show(rows, lambda rows: findings.show_queue(rows, result), as_json)


def entities(
    client: Client,
    job_id: options.JobId,
    by: Annotated[list[str] | None, Option(help="An entity column; may be repeated.")] = None,
    top: options.Top = 20,
    sort: _Sort = "-risk",
    output: _Output = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a queue of events rolled up to its cards, merchants or other entities."""
    by = by or None
    if output:
        client.export_entities(job_id, output, by, sort=sort)
    display.show(client.entities(job_id, by, limit=top, sort=sort), findings.show_entities, as_json)


def claim(
    client: Client,
    job_id: options.JobId,
    by: Annotated[str, Option(help="Your name. It gives up the case that this name had.")],
    minutes: Annotated[float, Option(min=0.1, max=60, help="When the claim lapses.")] = 15,
    as_json: options.AsJson = False,
) -> None:
    """Take the riskiest case that nobody else has open."""
    ids = [
        row["id"] for row in display.rows_of(client.queue(job_id, limit=_CANDIDATES, explain=False))
    ]
    got = client.claim(client.job(job_id).graph_id, ids, by[:100], by=by, seconds=60 * minutes)
    display.report(got, got.id or "No case is left that nobody else has open.", as_json)


def queue_rows(client: Client, job_id: str, **query: Any) -> list[display.Row]:
    """Reasons need the model, which may be deleted or busy. The ranking does not."""
    try:
        return display.rows_of(client.queue(job_id, **query))
    except (ConflictError, UnavailableError) as error:
        rows = display.rows_of(client.queue(job_id, explain=False, **query))
        display.complain("warning", f"No reasons can be given. {error.detail}")
        return rows


def explain(
    client: Client,
    job_id: options.JobId,
    node_id: Annotated[str, Argument(help="The node's id.")],
    as_json: options.AsJson = False,
) -> None:
    """Show why a node was scored as it was."""
    display.show(client.node(job_id, node_id, explain=True), findings.show_explained, as_json)


def groups(
    client: Client,
    job_id: options.JobId,
    top: Annotated[int, Option(min=1, help="How many to show.")] = 10,
    min_risk: Annotated[float | None, Option(help="The lowest risk of a member.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show rings of risky nodes, the riskiest first."""
    found = client.groups(job_id, limit=top, min_risk=min_risk)
    display.show(found, findings.show_groups, as_json)


def subgraph(
    client: Client,
    job_id: options.JobId,
    ids: options.NodeIds,
    hops: Annotated[int | None, Option(help="How far to go from them.")] = None,
    limit: Annotated[int | None, Option(help="The most nodes.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="A .graphml or .json file.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the edge rows around some nodes, or save them for Gephi or networkx."""
    found = client.subgraph(job_id, ids, hops=hops, limit=limit)
    if output:
        client.export_subgraph(job_id, ids, output, hops=hops, limit=limit)
    display.show_warnings(found.warnings)
    size = f"{len(found.nodes):,} nodes and {len(found.edges):,} edge rows"
    display.report(found, f"Wrote {size} to {output}" if output else size, as_json)
    if not (output or as_json):
        display.show_edges([edge.model_dump() for edge in found.edges])


def suggestions(
    client: Client,
    job_id: options.JobId,
    limit: Annotated[int | None, Option(help="The size of a new batch.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Draw anew, though some are left.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show which nodes to label next."""
    batch = client.suggestions(job_id, limit=limit, fresh=fresh or None)
    display.show(batch, findings.show_suggestions, as_json)


def estimates(client: Client, job_id: options.JobId, as_json: options.AsJson = False) -> None:
    """Show how many positives are left among the unlabelled nodes, and how good the alerts are."""
    display.show(client.estimates(job_id), findings.show_estimates, as_json)
