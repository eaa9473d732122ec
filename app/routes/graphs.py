"""Uploading, listing and deleting graphs."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems, validated
from steadygraph.app.receive import receive_files
from steadygraph.app.services import Uses
from steadygraph.config.base import documented
from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.common import EXAMPLE_GRAPH_ID, Page
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.nodes import UploadedNode
from steadygraph.store.uploaded_nodes import uploaded_nodes

router = APIRouter(prefix="/v1/graphs", tags=["graphs"])

GraphId = Annotated[str, Path(description="The graph's id.", examples=[EXAMPLE_GRAPH_ID])]

_FILE_FIELDS = {
    "file": "A whole graph in one file or archive, or an edge list alone.",
    "nodes": "The node table.",
    "edges": "The edge table.",
    "features": "A table of features, or JSON of feature indices, joined to the nodes by id.",
}
_NODES = [
    {"id": "a", "features": [0.1, 2], "label": "fraud", "split": "train"},
    {"id": "b", "features": [0, 1], "label": "genuine", "split": "train"},
    {"id": "c", "features": [0.2, 1]},
]
_EDGES = [{"source": "a", "target": "b"}, ["b", "c"]]
_JSON_FIELDS = {
    "nodes": {
        "description": "Each has an `id`, `features` or named attributes, a `label` and a `split`; "
        "only the id is required.",
        "examples": [_NODES],
    },
    "edges": {
        "description": "Each has a `source`, a `target` and optionally a `weight`, or is a pair.",
        "examples": [_EDGES],
    },
}
_FORM_FIELDS = {
    field: {"type": "string", "format": "binary", "description": text, "examples": [f"{field}.csv"]}
    for field, text in _FILE_FIELDS.items()
}
# The body is streamed to disk rather than bound to a model, so it is described by hand.
_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "properties": _FORM_FIELDS}},
        "application/json": {
            "schema": {"type": "object", "properties": _JSON_FIELDS},
            "example": {"nodes": _NODES, "edges": _EDGES},
        },
    },
}
_LIST_OPTIONS = {
    name
    for name, field in UploadOptions.model_fields.items()
    if field.annotation in (list[str], list[str] | None)
}
_DRY_RUN = {"model": GraphInfo, "description": "A dry run: the graph was read but not stored."}


class UploadedNodeQuery(Paging):
    id: list[str] | None = documented("Only these nodes; repeat it for several.", ["acct-7"], None)


@router.post(
    "",
    status_code=201,
    responses={200: _DRY_RUN, **problems(413, 507)},
    openapi_extra={"requestBody": _BODY},
)
async def upload_graph(
    request: Request, response: Response, _: Annotated[UploadOptions, Query()], services: Uses
) -> GraphInfo:
    """Store a graph, sent as JSON, as a form of files, or as one file in the body.

    Options may be query parameters or form fields. Every repair is listed in `warnings`.
    """
    with services.store.scratch() as scratch:
        limit = services.settings.max_upload_bytes
        received = await receive_files(request, scratch, _FILE_FIELDS, limit)
        options = _options([*request.query_params.multi_items(), *received.options])
        if not received.files:
            raise InvalidInputError(
                "The form holds no file. Send `file`, or `nodes` and `edges`.", code="no_file"
            )
        graph = await services.parsers.add_graph(received.files, options, scratch)
    return _located(graph, response)


@router.post("/example", status_code=201, responses=problems(507))
async def add_example_graph(response: Response, services: Uses) -> GraphInfo:
    """Store a generated payment network with biased labels and planted abnormal accounts."""
    with services.store.scratch() as scratch:
        graph = await services.parsers.add_graph({}, UploadOptions(name="example"), scratch)
    return _located(graph, response)


@router.get("")
def list_graphs(paging: Annotated[Paging, Query()], services: Uses) -> Page[GraphInfo]:
    """Stored graphs, newest first."""
    return services.store.graphs.list(paging.limit, paging.cursor)


@router.get("/{graph_id}", responses=problems(404))
def get_graph(graph_id: GraphId, services: Uses) -> GraphInfo:
    """A graph's profile and the warnings from its upload."""
    return services.store.graphs.get(graph_id)


@router.get("/{graph_id}/nodes", responses=problems(404))
def list_uploaded_nodes(
    graph_id: GraphId, query: Annotated[UploadedNodeQuery, Query()], services: Uses
) -> Page[UploadedNode]:
    """The nodes as they were read. With many features, a page may be shorter than `limit`."""
    graph = services.graph(graph_id)
    items, total = uploaded_nodes(graph, query.id, query.offset(), query.limit)
    end = query.offset() + len(items)
    return Page(items=items, total=total, next_cursor=str(end) if end < total else None)


@router.delete("/{graph_id}", status_code=204, responses=problems(404, 409))
def delete_graph(
    graph_id: GraphId,
    services: Uses,
    cascade: Annotated[
        bool, Query(description="Also delete its finished jobs and its models.", examples=[False])
    ] = False,
) -> None:
    """Delete a graph. While a job or model needs it, the answer is a 409 that names them."""
    services.delete_graph(graph_id, cascade)


def _options(pairs: Iterable[tuple[str, str]]) -> UploadOptions:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in _LIST_OPTIONS:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise InvalidInputError(
                f"The option {name} is given twice, with different values.", code="invalid_request"
            )
    return validated(UploadOptions, values)


def _located(graph: GraphInfo, response: Response) -> GraphInfo:
    if graph.id is None:
        response.status_code = 200
    else:
        response.headers["Location"] = f"/v1/graphs/{graph.id}"
    return graph
