"""Rings, neighbourhoods, what to label next, and what the verdicts on those say."""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from steadygraph.app import graphml
from steadygraph.app.downloads import attachment
from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems
from steadygraph.app.routes.jobs import JobId
from steadygraph.app.routes.results import node_records
from steadygraph.app.services import Uses
from steadygraph.config.base import documented
from steadygraph.graphs.edge_records import edge_records
from steadygraph.models.review.neighbourhood import neighbourhood, rows_among
from steadygraph.models.review.scored import of_class
from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.review import Estimates, Group, Subgraph, Suggestions

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["review"], responses=problems(404, 409))

_ROWS_A_NODE = 20
_FEWEST_ROWS = 1000


class GroupQuery(Paging):
    limit: int = documented("The most rings on a page.", 10, 100, ge=1, le=10_000)
    min_risk: float | None = documented(
        "The lowest risk of a member. Without it, members are the alerts.", 0.5, None, ge=0, le=1
    )


class SubgraphQuery(BaseModel):
    id: list[str] = documented(
        "The node in the middle; repeat it for several.", ["acct-7"], max_length=200
    )
    hops: int = documented("How far to go from it.", 2, 1, ge=0, le=6)
    limit: int = documented(
        f"The most nodes. Edge rows stop at {_ROWS_A_NODE} times as many, or {_FEWEST_ROWS:,}.",
        100,
        300,
        ge=1,
        le=2000,
    )
    format: Literal["json", "graphml"] = documented("The file format.", "json", "json")


class SuggestionQuery(BaseModel):
    limit: int = documented("How many nodes to suggest.", 20, 50, ge=1, le=10_000)
    fresh: bool = documented("Give up what is left of the last batch.", False, False)
    draw: bool = documented("If false, only what is left of the last batch, if any.", False, True)


@router.get("/groups")
def list_groups(
    job_id: JobId, query: Annotated[GroupQuery, Query()], services: Uses
) -> Page[Group]:
    """Rings of risky nodes, the riskiest first. Without a positive class, of flagged nodes."""
    groups, start = services.review.groups(job_id, query.min_risk), query.offset()
    return query.page_with(groups.between(start, start + query.limit), len(groups))


@router.get(
    "/subgraph",
    response_model=Subgraph,
    responses={200: {"content": {graphml.MEDIA_TYPE: {"example": "<graphml>…</graphml>"}}}},
)
def get_subgraph(
    job_id: JobId, query: Annotated[SubgraphQuery, Query()], services: Uses
) -> Subgraph | Response:
    """A neighbourhood with its edge rows and scores. Past the limit, the riskiest nearest stay."""
    table = services.node_table(job_id)
    centres = np.array([table.find(node) for node in dict.fromkeys(query.id)])
    scored, now = services.review.open(job_id)
    risk = scored.suspicion + of_class(now, scored.positive_class)
    near = neighbourhood(now.adjacency, centres, query.hops, query.limit, risk)
    rows, total = rows_among(now.edges, near.nodes, max(_ROWS_A_NODE * query.limit, _FEWEST_ROWS))
    warnings = []
    if near.cut_at is not None:
        message = (
            f"The neighbourhood has more than {query.limit:,} nodes. Of those at distance "
            f"{near.cut_at}, only the riskiest are here, and none beyond. Raise limit for more."
        )
        warnings.append(Message(code="nodes_cut", message=message))
    if len(rows) < total:
        message = f"Only {len(rows):,} of the {total:,} edge rows are here, the last of each pair."
        warnings.append(Message(code="edges_cut", message=message))
    nodes = node_records(table, near.nodes)
    subgraph = Subgraph.model_validate(
        {
            "directed": now.edges.directed,
            "truncated": bool(warnings),
            "warnings": warnings,
            "nodes": [
                node | {"hops": hops, "label": node["verdict"] or node["label"]}
                for node, hops in zip(nodes, near.hops.tolist(), strict=True)
            ],
            "edges": edge_records(now, rows),
        }
    )
    if query.format == "json":
        return subgraph
    headers = attachment(f"{services.name_of(job_id)} around {query.id[0]}", "graphml")
    return Response(graphml.as_graphml(subgraph), media_type=graphml.MEDIA_TYPE, headers=headers)


@router.get("/suggestions")
def list_suggestions(
    job_id: JobId, query: Annotated[SuggestionQuery, Query()], request: Request, services: Uses
) -> Suggestions:
    """Which nodes to label next: a random batch in which each node's chance is known.

    The same batch comes back, less what has a verdict, until it is used up or a larger one is
    asked for. The draw is recorded, except for a read key.
    """
    record = not request.state.read_only
    return services.review.suggestions(job_id, query.limit, query.fresh, record, query.draw)


@router.get("/estimates")
def get_estimates(job_id: JobId, services: Uses) -> Estimates:
    """The positives left, and the alerts' precision and recall, among the unlabelled nodes.

    They come from the job's risks until a batch of suggestions has been reviewed.
    """
    return services.review.estimates(job_id)
