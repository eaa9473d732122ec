"""Uploading, extending, listing and deleting graphs."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from steadygraph.app.leaving import while_connected
from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems, validated
from steadygraph.app.receive import file_schema, receive_files
from steadygraph.app.services import Services, Uses
from steadygraph.config.base import Strict, documented
from steadygraph.config.job import NAME_PATTERN
from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.common import EXAMPLE_GRAPH_ID, Page
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.nodes import UploadedEdge, UploadedNode
from steadygraph.store.uploaded_nodes import uploaded_edges, uploaded_nodes

router = APIRouter(prefix="/v1/graphs", tags=["graphs"])

GraphId = Annotated[str, Path(description="The graph's id.", examples=[EXAMPLE_GRAPH_ID])]
Force = Annotated[
    bool, Query(description="Delete a model even if it has a name.", examples=[False])
]

_FILE_FIELDS = {
    "file": "A whole graph in one file or archive, or a lone table of edges or events.",
    "events": "A table in which each row, such as a payment, is linked to the entities it names.",
    "nodes": "A node table, or one about the entities of `events`. Repeat the field for several.",
    "edges": "An edge table. Repeat the field for several.",
    "labels": "A table of ids and classes, or one column of ids: the known positives.",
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
        "description": "Each has a `source`, a `target` and optionally a `weight`, a `type`, a "
        "`time` and other attributes; or is a pair.",
        "examples": [_EDGES],
    },
}
_FORM_FIELDS = {field: file_schema(text, f"{field}.csv") for field, text in _FILE_FIELDS.items()}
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


class UploadedEdgeQuery(Paging):
    node: str | None = documented("Only rows with this node at either end.", "acct-7", None)
    type: str | None = documented("Only rows of this kind.", "transfer", None)
    row: list[Annotated[int, Field(ge=0, lt=2**31)]] | None = documented(
        "Only these rows, counted from 0 in the order sent, as findings cite them.", [17], None
    )
    sort: Literal["-time"] | None = documented(
        "The latest first; without times, the last that were sent.", "-time", None
    )


class GraphPatch(Strict):
    """A change to a graph."""

    name: str = documented("The new name.", "payments", max_length=200, pattern=NAME_PATTERN)


@router.post(
    "",
    status_code=201,
    responses={200: _DRY_RUN, **problems(408, 413, 507)},
    openapi_extra={"requestBody": _BODY},
)
async def upload_graph(
    request: Request, response: Response, _: Annotated[UploadOptions, Query()], services: Uses
) -> GraphInfo:
    """Store a graph, sent as JSON, as a form of files, or as one file in the body.

    Options may be query parameters or form fields. Every repair is listed in `warnings`.
    """
    return _located(await _read_upload(request, services), response)


@router.post("/example", status_code=201, responses=problems(507))
async def add_example_graph(response: Response, services: Uses) -> GraphInfo:
    """Store a generated payment network with biased labels and planted abnormal accounts."""
    async with services.scratch() as scratch:
        graph = await services.parsers.add_graph([], UploadOptions(name="example"), scratch)
    return _located(graph, response)


@router.post(
    "/{graph_id}/append",
    status_code=201,
    responses={200: _DRY_RUN, **problems(404, 408, 409, 413, 507)},
    openapi_extra={"requestBody": _BODY},
)
async def append_to_graph(
    graph_id: GraphId,
    request: Request,
    response: Response,
    _: Annotated[UploadOptions, Query()],
    services: Uses,
) -> GraphInfo:
    """Store a new version of a graph, with more events, nodes, edges or labels, as in an upload.

    The new graph's `parent_id` is this one, which stays as it is, with its results. If it has a
    later version already, the answer is a 409 that names it, unless `branch` is set.
    """
    await to_thread.run_sync(services.store.graphs.get, graph_id)  # Before the files are sent.
    return _located(await _read_upload(request, services, graph_id), response)


@router.get("")
def list_graphs(paging: Annotated[Paging, Query()], services: Uses) -> Page[GraphInfo]:
    """Stored graphs, newest first."""
    return services.store.graphs.list(paging.limit, paging.cursor)


@router.get("/{graph_id}", responses=problems(404))
def get_graph(graph_id: GraphId, services: Uses) -> GraphInfo:
    """A graph's profile and the warnings from its upload."""
    return services.store.graphs.get(graph_id)


@router.get("/{graph_id}/versions", responses=problems(404))
def list_versions(
    graph_id: GraphId, paging: Annotated[Paging, Query()], services: Uses
) -> Page[GraphInfo]:
    """A graph, the versions that it came from and those that came from it, newest first."""
    return services.store.graphs.versions(graph_id, paging.limit, paging.cursor)


@router.patch("/{graph_id}", responses=problems(404))
def name_graph(graph_id: GraphId, patch: GraphPatch, services: Uses) -> GraphInfo:
    """Rename a graph. Its content never changes."""
    return services.store.graphs.rename(graph_id, patch.name)


@router.get("/{graph_id}/nodes", responses=problems(404, 409))
def list_uploaded_nodes(
    graph_id: GraphId, query: Annotated[UploadedNodeQuery, Query()], services: Uses
) -> Page[UploadedNode]:
    """The nodes as they were read. With many features, a page may be shorter than `limit`."""
    graph = services.graph(graph_id)
    return query.page_with(*uploaded_nodes(graph, query.id, query.offset(), query.limit))


@router.get("/{graph_id}/edges", responses=problems(404, 409))
def list_uploaded_edges(
    graph_id: GraphId, query: Annotated[UploadedEdgeQuery, Query()], services: Uses
) -> Page[UploadedEdge]:
    """The edge rows in the order sent. With many columns, a page may be shorter than `limit`."""
    graph = services.graph(graph_id)
    rows, total = uploaded_edges(
        graph,
        query.node,
        query.type,
        query.offset(),
        query.limit,
        query.sort is not None,
        query.row,
    )
    return query.page_with(rows, total)


@router.delete("/{graph_id}", status_code=204, responses=problems(404, 409))
def delete_graph(
    graph_id: GraphId,
    services: Uses,
    cascade: Annotated[
        bool, Query(description="Also delete its verdicts, jobs and models.", examples=[False])
    ] = False,
    force: Force = False,
) -> None:
    """Delete a graph. If verdicts, jobs or models would go too, a 409 names them."""
    services.delete_graph(graph_id, cascade, force)


async def _read_upload(
    request: Request, services: Services, parent_id: str | None = None
) -> GraphInfo:
    async with services.scratch() as scratch:
        limit = services.settings.max_upload_bytes
        files, fields = await receive_files(request, scratch, _FILE_FIELDS, limit)
        options = _options([*request.query_params.multi_items(), *fields])
        if not files:
            raise InvalidInputError(
                "The form holds no file. Send `file`, `events`, or `nodes`, `edges` and `labels`.",
                code="no_file",
            )
        async with while_connected(request):
            return await services.parsers.add_graph(files, options, scratch, parent_id)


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
