"""What a finished job found."""

from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import field_validator
from starlette.convertors import PathConvertor, register_url_convertor

from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems
from steadygraph.app.routes.jobs import JobId
from steadygraph.app.services import Uses
from steadygraph.config.base import documented
from steadygraph.schemas.common import Page
from steadygraph.schemas.nodes import NUMERIC_FIELDS, Histograms, NodeDetail, NodeFilter, NodeRow
from steadygraph.schemas.results import JobResult
from steadygraph.store.export import MEDIA_TYPES, ExportFormat, export
from steadygraph.store.node_rows import as_frame
from steadygraph.store.node_table import NodeTable, Positions


class _AnyText(PathConvertor):
    regex = "(?s:.+)"


register_url_convertor("any_text", _AnyText())

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"], responses=problems(404, 409))

_SORT_KEYS = [sign + name for name in ("id", *NUMERIC_FIELDS) for sign in ("-", "")]
_EXPORT_EXAMPLES = {
    "csv": "id,label,split,degree,…\n",
    "jsonl": '{"id":"a",…}\n',
    "parquet": "PAR1…",
}
_EXPORT_CONTENT = {MEDIA_TYPES[name]: {"example": _EXPORT_EXAMPLES[name]} for name in MEDIA_TYPES}


class NodeQuery(Paging, NodeFilter):
    sort: str | None = documented(
        "A field to sort by, descending with a leading `-`. Nulls come last. "
        "Without it, nodes keep the upload's order.",
        "-anomaly_score",
        None,
        json_schema_extra={"enum": _SORT_KEYS},
    )

    @field_validator("sort")
    @classmethod
    def _known_field(cls, key: str | None) -> str | None:
        if key is not None and key not in _SORT_KEYS:
            fields = ", ".join(("id", *NUMERIC_FIELDS))
            raise ValueError(f"cannot sort by {key!r}; use one of {fields}, with - for descending")
        return key


@router.get("/result")
def get_result(job_id: JobId, services: Uses) -> JobResult:
    """Metrics, timing and summaries. Answers 409 until the job has succeeded."""
    return services.store.jobs.result(job_id)


@router.get("/nodes", response_model=Page[NodeRow])
def list_nodes(job_id: JobId, query: Annotated[NodeQuery, Query()], services: Uses) -> Response:
    """One row for each node, filtered, sorted and paged."""
    table = services.node_table(job_id)
    positions, total = table.select(query, query.sort, query.offset(), query.limit)
    items = orjson.Fragment(_rows_json(table, positions))
    return _json({"items": items, "total": total, "next_cursor": query.next_cursor(total)})


@router.get("/nodes/{node_id:any_text}", response_model=NodeDetail)
def get_node(
    job_id: JobId,
    node_id: Annotated[str, Path(description="The node's id, URL-encoded.", examples=["acct-7"])],
    services: Uses,
    limit: Annotated[
        int, Query(description="The most neighbours to list.", examples=[50], ge=0, le=10_000)
    ] = 1000,
) -> Response:
    """One node's row, with the rows of its neighbours."""
    table = services.node_table(job_id)
    position = table.find(node_id)
    positions = np.append(position, table.neighbours(position, limit))
    row, *neighbours = orjson.loads(_rows_json(table, positions))
    return _json(row | {"neighbours": neighbours})


@router.get("/histograms")
def get_histograms(job_id: JobId, services: Uses) -> Histograms:
    """How the numeric fields of the node rows are spread."""
    table = services.node_table(job_id)
    return Histograms(**{field: table.histogram(field) for field in Histograms.model_fields})


@router.get("/export", response_class=Response, responses={200: {"content": _EXPORT_CONTENT}})
def export_nodes(
    job_id: JobId,
    services: Uses,
    file_format: Annotated[
        ExportFormat, Query(alias="format", description="The file format.", examples=["csv"])
    ] = "csv",
) -> Response:
    """All node rows as a file. In CSV, text that a spreadsheet would run gets a leading `'`."""
    return StreamingResponse(
        export(services.node_table(job_id), file_format),
        media_type=MEDIA_TYPES[file_format],
        headers={"Content-Disposition": f'attachment; filename="{job_id}.{file_format}"'},
    )


def _rows_json(table: NodeTable, positions: Positions) -> str:
    return as_frame(table.rows(positions)).write_json()


def _json(content: dict[str, Any]) -> Response:
    # Rows skip pydantic, which would take longer than the query itself.
    return Response(orjson.dumps(content), media_type="application/json")
