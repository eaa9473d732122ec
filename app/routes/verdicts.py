"""Recording and listing what reviewers decided."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from steadygraph.app.downloads import attachment
from steadygraph.app.leaving import while_connected
from steadygraph.app.paging import Paging
from steadygraph.app.problems import invalid_request, problems, validated
from steadygraph.app.receive import File, file_schema, receive_files
from steadygraph.app.routes.graphs import GraphId
from steadygraph.app.services import Services, Uses
from steadygraph.config.base import documented
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.verdicts import check_events, check_nodes
from steadygraph.schemas.claims import Claim, NewClaim
from steadygraph.schemas.common import Message, Page
from steadygraph.schemas.verdicts import (
    MAX_VERDICT_BYTES,
    AddedVerdicts,
    NewVerdict,
    NewVerdicts,
    Verdict,
    VerdictFilter,
    VerdictOptions,
)
from steadygraph.store.export import MEDIA_TYPES, verdicts_as_csv

router = APIRouter(prefix="/v1/graphs", tags=["review"])

AS_CSV: dict[int | str, dict[str, Any]] = {
    200: {"content": {MEDIA_TYPES["csv"]: {"example": "id,label,note,by,…\n"}}}
}
_OWN_JSON = re.compile(rb'\s*\{\s*"items"\s*:')
_ITEMS = NewVerdicts.model_json_schema()["properties"]["items"]
_FILE = file_schema(
    "A table with `id`, `label` and optionally `note`, `by` and `replaces`.", "verdicts.csv"
)
# The body is streamed to disk rather than bound to a model, so it is described by hand.
VERDICTS_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "properties": {"items": _ITEMS | {"items": NewVerdict.model_json_schema()}},
                "required": ["items"],
                "additionalProperties": False,
            },
            "example": {"items": [{"id": "acct-7", "label": "fraud", "note": "Confirmed."}]},
        },
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
    },
}


class VerdictQuery(Paging, VerdictFilter):
    format: Literal["json", "csv"] = documented("As `csv`, all pages in one file.", "json", "json")


@router.post(
    "/{graph_id}/verdicts",
    status_code=201,
    responses=problems(404, 408, 409, 413, 507),
    openapi_extra={"requestBody": VERDICTS_BODY},
)
async def add_verdicts(
    request: Request, graph_id: GraphId, _: Annotated[VerdictOptions, Query()], services: Uses
) -> AddedVerdicts:
    """Add verdicts to the graph's log, as JSON or as a table: all of them, or none if one is wrong.

    The last verdict on a node counts, and null withdraws it. Later jobs train on them, and graphs
    appended to this one inherit them, except on a node that has a verdict of theirs. The options
    are for a table.
    """
    graph = await to_thread.run_sync(services.store.graphs.get, graph_id)

    async def check(ids: list[str]) -> None:
        await to_thread.run_sync(lambda: check_nodes(services.graph(graph_id), ids, graph.name))

    async def whole_graph() -> str:
        return graph_id

    items, warnings = await receive_verdicts(request, services, check, whole_graph)
    if graph.profile.events:
        decided = [item.id for item in items if item.label is not None]
        await to_thread.run_sync(lambda: check_events(services.graph(graph_id), decided))
    by = request.state.key_name
    added = await to_thread.run_sync(services.store.verdicts.add, graph_id, items, by)
    return added.model_copy(update={"warnings": warnings + added.warnings})


@router.get("/{graph_id}/verdicts", response_model=Page[Verdict], responses=AS_CSV | problems(404))
def list_verdicts(
    graph_id: GraphId, query: Annotated[VerdictQuery, Query()], services: Uses
) -> Page[Verdict] | Response:
    """The log, with withdrawals, notes and what it inherits from earlier versions."""
    log = services.store.verdicts
    if query.format == "json":
        return log.list(graph_id, query, query.offset(), query.limit)
    return StreamingResponse(
        verdicts_as_csv(log.pages(graph_id, query)),
        media_type=MEDIA_TYPES["csv"],
        headers=attachment(f"{services.store.graphs.get(graph_id).name} verdicts", "csv"),
    )


@router.post("/{graph_id}/claims", responses=problems(404))
def claim_case(graph_id: GraphId, wanted: NewClaim, request: Request, services: Uses) -> Claim:
    """Take the first of these cases that nobody else has open. Ask again to keep it."""
    return services.store.claims.take(graph_id, wanted, request.state.key_name)


async def receive_verdicts(
    request: Request,
    services: Services,
    check: Callable[[list[str]], Awaitable[None]],
    whole_graph: Callable[[], Awaitable[str]],
) -> tuple[list[NewVerdict], list[Message]]:
    """Ids in JSON pass through `check`. A table is read against the graph with that id."""
    async with services.scratch() as scratch:
        files, fields = await receive_files(request, scratch, ["file"], _limit(request, services))
        options = validated(VerdictOptions, dict([*request.query_params.items(), *fields]))
        if len(files) != 1:
            raise InvalidInputError("Send one table, in the field `file`.", code="wrong_files")
        is_json = request.headers.get("content-type", "").lower().startswith("application/json")
        items = await to_thread.run_sync(_read_json, files[0].path, is_json, options)
        if items is None:
            async with while_connected(request):
                return await _read_table(files[0], await whole_graph(), options, scratch, services)
        await check([item.id for item in items])
        return items, []


def _limit(request: Request, services: Services) -> int:
    if int(request.headers.get("content-length", 0)) > MAX_VERDICT_BYTES:
        raise TooLargeError(f"Verdicts come in at most {MAX_VERDICT_BYTES:,} bytes; send parts.")
    return min(MAX_VERDICT_BYTES, services.settings.max_upload_bytes)


def _read_json(path: Path, is_json: bool, options: VerdictOptions) -> list[NewVerdict] | None:
    body = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if not (is_json or _OWN_JSON.match(body)):
        return None
    if options.model_fields_set:
        name = min(options.model_fields_set)
        raise InvalidInputError(f"The option {name} is for a table.", code="invalid_request")
    try:
        return NewVerdicts.model_validate_json(body).items
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


async def _read_table(
    file: File, graph_id: str, options: VerdictOptions, scratch: Path, services: Services
) -> tuple[list[NewVerdict], list[Message]]:
    name = "".join(filter(str.isprintable, PureWindowsPath(file.name).name))[-120:]
    request: dict[str, Any] = {
        "path": str(file.path),
        "name": re.sub(r"^graph(?=\.|$)", "verdicts", name or "graph"),
        "options": options.model_dump(),
        "graph_folder": str(await to_thread.run_sync(services.store.graphs.folder, graph_id)),
        "current": await to_thread.run_sync(services.store.verdicts.current, graph_id),
    }
    read = await services.parsers.call({"verdicts": request}, scratch)
    verdicts = await to_thread.run_sync(partial(NewVerdicts, items=read["items"]))
    return verdicts.items, [Message(**warning) for warning in read["warnings"]]
