"""What a finished job found."""

from itertools import chain
from typing import Annotated, Any, Literal, Self

import numpy as np
import orjson
from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import field_validator, model_validator
from starlette.convertors import PathConvertor, register_url_convertor

from steadygraph.app.downloads import attachment
from steadygraph.app.leaving import while_connected
from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems
from steadygraph.app.routes.jobs import JobId
from steadygraph.app.services import Services, Uses
from steadygraph.config.base import documented
from steadygraph.schemas.common import Page
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.nodes import (
    BY_PROBABILITY,
    NUMERIC_FIELDS,
    OTHER_ORDERS,
    CurvePoint,
    EntityFilter,
    EntityRow,
    ExplainedRow,
    Histograms,
    NodeDetail,
    NodeFilter,
)
from steadygraph.schemas.reasons import MOST_EXPLAINED
from steadygraph.schemas.results import JobResult
from steadygraph.store.curve import MOST_POINTS, curve
from steadygraph.store.export import MEDIA_TYPES, ExportFormat, export, json_items, write
from steadygraph.store.node_table import NodeTable, Positions
from steadygraph.store.roll_up import as_table, entity_rows, roll_up


class _AnyText(PathConvertor):
    regex = "(?s:.+)"


register_url_convertor("any_text", _AnyText())

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"], responses=problems(404, 409))

_SORTABLE = ("id", *NUMERIC_FIELDS, *OTHER_ORDERS)
_SORT_FIELDS = ", ".join((*_SORTABLE, f"{BY_PROBABILITY}CLASS"))
_UNSTREAMED_CELLS = 200_000
_EXPORT_EXAMPLES = {
    "csv": "id,risk,alert,…\n",
    "jsonl": '{"id":"a",…}\n',
    "parquet": "PAR1…",
}
_EXPORT_CONTENT = {MEDIA_TYPES[name]: {"example": _EXPORT_EXAMPLES[name]} for name in MEDIA_TYPES}


class _Ordered(NodeFilter):
    sort: str | None = documented(
        f"A field to sort by, descending with a leading `-`: {_SORT_FIELDS}. Nulls come last. "
        "Without it, nodes keep the upload's order.",
        "-risk",
        None,
    )

    @field_validator("sort")
    @classmethod
    def _known_field(cls, key: str | None) -> str | None:
        field = "id" if key is None else key.removeprefix("-")
        if field not in _SORTABLE and not field.startswith(BY_PROBABILITY):
            raise ValueError(
                f"cannot sort by {key!r}; use one of {_SORT_FIELDS}, with - for descending"
            )
        return key


class NodeQuery(Paging, _Ordered):
    explain: bool = documented(
        f"Add `explanation` to each row, with a limit of at most {MOST_EXPLAINED}.", True, False
    )

    @model_validator(mode="after")
    def _few_explained(self) -> Self:
        if self.explain and self.limit > MOST_EXPLAINED:
            raise ValueError(f"with explain, limit is at most {MOST_EXPLAINED}; ask page by page")
        return self


class ExportQuery(_Ordered):
    format: ExportFormat = documented("The file format.", "csv", "csv")


class EntityQuery(Paging, EntityFilter):
    format: Literal["json", ExportFormat] = documented("Or all pages as a file.", "json", "json")


class CurveQuery(Paging):
    limit: int = documented("The most points on a page.", 100, MOST_POINTS, ge=1, le=10_000)
    labelled: bool = documented(
        "If false, what the risks promise of the nodes without a label or a verdict.", False, True
    )


@router.get("/result")
def get_result(job_id: JobId, services: Uses) -> JobResult:
    """Metrics, timing and summaries. Answers 409 until the job has succeeded."""
    return services.store.jobs.result(job_id)


@router.get("/nodes", response_model=Page[ExplainedRow])
async def list_nodes(
    job_id: JobId, query: Annotated[NodeQuery, Query()], services: Uses, request: Request
) -> Response:
    """One row for each node, filtered, sorted and paged.

    Of a table of events it lists the events, unless `type`, `id` or `neighbours_of` is given.
    """

    def page() -> tuple[dict[str, Any], NodeTable, Positions]:
        table = services.node_table(job_id)
        positions, total = table.select(query, query.sort, query.offset(), query.limit)
        head = {"total": total, "next_cursor": query.next_cursor(len(positions), total)}
        return head, table, positions

    if not query.explain:
        return await to_thread.run_sync(lambda: _with_rows("items", *page()))
    head, table, positions = await to_thread.run_sync(page)
    rows = await _explained(request, services, job_id, table, positions, neighbours=False)
    return Response(orjson.dumps(head | {"items": rows}), media_type="application/json")


@router.get("/nodes/{node_id:any_text}", response_model=NodeDetail)
async def get_node(
    job_id: JobId,
    node_id: Annotated[str, Path(description="The node's id, URL-encoded.", examples=["acct-7"])],
    services: Uses,
    request: Request,
    limit: Annotated[
        int, Query(description="The most neighbours to list.", examples=[50], ge=0, le=10_000)
    ] = 1000,
    explain: Annotated[bool, Query(description="Add `explanation`.", examples=[True])] = False,
) -> Response:
    """One node's row, with the rows of its neighbours."""

    def find() -> tuple[NodeTable, Positions, dict[str, Any]]:
        table = services.node_table(job_id)
        position = np.array([table.find(node_id)])
        return table, position, node_records(table, position)[0]

    table, position, row = await to_thread.run_sync(find)
    if explain:
        [row] = await _explained(request, services, job_id, table, position, neighbours=True)
    return await to_thread.run_sync(
        lambda: _with_rows("neighbours", row, table, table.neighbours(int(position[0]), limit))
    )


@router.get(
    "/entities", response_model=Page[EntityRow], responses={200: {"content": _EXPORT_CONTENT}}
)
def list_entities(
    job_id: JobId, query: Annotated[EntityQuery, Query()], services: Uses
) -> Page[EntityRow] | Response:
    """The queue of a table of events, rolled up to its cards, merchants or other entities."""
    table, result = services.node_table(job_id), services.store.jobs.result(job_id)
    rows = roll_up(table, result.sought_class, query)
    if query.format == "json":
        return query.page_with(entity_rows(rows.slice(query.offset(), query.limit)), len(rows))
    return StreamingResponse(
        write([as_table(rows)], query.format),
        media_type=MEDIA_TYPES[query.format],
        headers=attachment(
            f"{services.name_of(job_id)} by {' '.join(query.by or ['entity'])}", query.format
        ),
    )


@router.get("/histograms")
def get_histograms(job_id: JobId, services: Uses) -> Histograms:
    """How the numeric fields of the node rows are spread."""
    table = services.node_table(job_id)
    return Histograms(**{field: table.histogram(field) for field in Histograms.model_fields})


@router.get("/curve")
def get_curve(
    job_id: JobId, query: Annotated[CurveQuery, Query()], services: Uses
) -> Page[CurvePoint]:
    """Precision and recall on the test nodes or in the queue, from the highest threshold down."""
    table, result = services.node_table(job_id), services.store.jobs.result(job_id)
    return query.page(curve(table, result.positive_class, query.labelled))


@router.get("/export", response_class=Response, responses={200: {"content": _EXPORT_CONTENT}})
def export_nodes(job_id: JobId, query: Annotated[ExportQuery, Query()], services: Uses) -> Response:
    """The node rows as a file with the user's own columns, filtered and sorted as in `/nodes`.

    In CSV, text that a spreadsheet would run gets a leading `'`.
    """
    table = services.node_table(job_id)
    positions, _ = table.select(query, query.sort, 0, len(table))
    graph = services.graph(services.store.jobs.get(job_id).graph_id)
    why = {node: each["why"] for node, each in services.reasons(job_id).of(table).items()}
    content = "alerts" if query.alert else "queue" if query.labelled is False else "results"
    return StreamingResponse(
        export(table, positions, query.format, graph, why),
        media_type=MEDIA_TYPES[query.format],
        headers=attachment(f"{services.name_of(job_id)} {content}", query.format),
    )


def node_records(table: NodeTable, positions: Positions) -> list[dict[str, Any]]:
    return list(orjson.loads(b"".join([b"[", *json_items(table, positions), b"]"])))


async def _explained(
    request: Request,
    services: Services,
    job_id: str,
    table: NodeTable,
    positions: Positions,
    *,
    neighbours: bool,
) -> list[dict[str, Any]]:
    """The model is asked for what is not stored, and so for the `neighbours`' effects."""

    def read() -> tuple[Job, list[dict[str, Any]], dict[str, Any]]:
        job, rows = services.store.jobs.get(job_id), node_records(table, positions)
        ids = [] if neighbours and job.model_id else [row["id"] for row in rows]
        return job, rows, services.reasons(job_id).of(table, ids)

    job, rows, found = await to_thread.run_sync(read)
    # Without the model, a page that begins with stored reasons still gives those.
    if (rest := [row["id"] for row in rows if row["id"] not in found]) and (
        job.model_id or not found
    ):
        async with while_connected(request):
            found |= zip(rest, await services.predictor.explain(job, rest, neighbours), strict=True)
    return [row | {"explanation": found.get(row["id"])} for row in rows]


def _with_rows(key: str, head: dict[str, Any], table: NodeTable, positions: Positions) -> Response:
    """`head` with rows under `key`. They skip pydantic, which takes longer than the query."""
    opening = orjson.dumps(head | {key: []}).removesuffix(b"]}")
    pieces = chain([opening], json_items(table, positions), [b"]}"])
    if len(positions) * len(table.classes) > _UNSTREAMED_CELLS:
        return StreamingResponse(pieces, media_type="application/json")
    return Response(b"".join(pieces), media_type="application/json")
