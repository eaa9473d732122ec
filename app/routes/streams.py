"""Streams: scoring events as they come, and the record of what was decided."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Body, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from steadygraph.app.downloads import attachment
from steadygraph.app.paging import Paging
from steadygraph.app.problems import invalid_request, problems
from steadygraph.app.routes.verdicts import AS_CSV, VERDICTS_BODY, VerdictQuery, receive_verdicts
from steadygraph.app.services import Uses
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.verdicts import check_events, check_nodes
from steadygraph.schemas.common import Page
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.reasons import MOST_EXPLAINED
from steadygraph.schemas.streams import (
    MAX_EVENT_BYTES,
    MAX_EVENTS,
    Attributed,
    DecisionFilter,
    Decisions,
    NewEvents,
    NewStream,
    RecordedDecision,
    Retraining,
    Stream,
    StreamChange,
    StreamPatch,
)
from steadygraph.schemas.verdicts import AddedVerdicts, Verdict, VerdictOptions
from steadygraph.store.export import MEDIA_TYPES, verdicts_as_csv

router = APIRouter(prefix="/v1/streams", tags=["streams"])
# Apart, so that it is matched first and without the dependencies that it does not need.
intake = APIRouter(prefix="/v1/streams", tags=["streams"])

Name = Annotated[str, Path(description="The stream's name.", examples=["cards"])]
_Asked = TypeVar("_Asked", bound=Attributed)

_PARSED_ON_THE_LOOP_BYTES = 2**18
_EVENTS = NewEvents.model_json_schema()
# The body is read by hand, within its own limit and only if there is room for it.
_EVENTS_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": _EVENTS,
            "example": {"items": _EVENTS["properties"]["items"]["examples"][0]},
        }
    },
}


class DecisionQuery(Paging, DecisionFilter):
    pass


@intake.post(
    "/{name}/events",
    response_model=Decisions,
    responses=problems(404, 408, 409, 413, 507),
    openapi_extra={"requestBody": _EVENTS_BODY},
)
async def send_events(
    name: Name,
    request: Request,
    explain: Annotated[bool, Query(description="As in the body.", examples=[False])] = False,
    idempotency_key: Annotated[
        str | None,
        Header(
            description="For rows without an id: a repeat with the same key gets the first answer.",
            examples=["batch-0172"],
            max_length=255,
        ),
    ] = None,
) -> Response:
    """Store events and score them, each with all before it in its history.

    An id that comes again gets its first answer, and a 409 if its values differ. After a 503, send
    the same request again.
    """
    scorer = request.state.services.scorer
    scorer.require_room(name)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_EVENT_BYTES:
            raise TooLargeError(f"Events come in at most {MAX_EVENT_BYTES:,} bytes; send parts.")
    is_short = len(body) <= _PARSED_ON_THE_LOOP_BYTES
    sent = _parse(body) if is_short else await to_thread.run_sync(_parse, body)
    if {} in sent.items:
        raise InvalidInputError(f"Row {sent.items.index({}) + 1} is empty.", code="empty_row")
    if (explain := explain or sent.explain) and len(sent.items) > MOST_EXPLAINED:
        raise TooLargeError(f"explain takes at most {MOST_EXPLAINED} rows; send parts.")
    answer = await scorer.ask(name, items=sent.items, explain=explain, key=idempotency_key or None)
    return Response(answer, media_type="application/json")


@router.post("", status_code=201, responses=problems(404, 409, 507))
async def create_stream(
    new: NewStream, request: Request, response: Response, services: Uses
) -> Stream:
    """Put a model to work. The answer comes once it is loaded, with its graph as its history."""
    await to_thread.run_sync(services.store.streams.check, new)
    model = await to_thread.run_sync(services.store.models.get, new.model_id)
    if (graph_id := new.graph_id or model.graph_id) is None:
        raise InvalidInputError(
            f"Model {model.id} was imported without its graph. Name a history in graph_id.",
            code="no_graph",
        )
    new = _signed(new, request).model_copy(update={"model_id": model.id, "graph_id": graph_id})
    await services.scorer.ask(new.name, create=new.model_dump())
    response.headers["Location"] = f"/v1/streams/{quote(new.name)}"
    return await to_thread.run_sync(get_stream, new.name, services)


@router.get("")
def list_streams(paging: Annotated[Paging, Query()], services: Uses) -> Page[Stream]:
    """Streams, newest first."""
    return paging.page(services.store.stream_view.all())


@router.get("/{name}", responses=problems(404))
def get_stream(name: Name, services: Uses) -> Stream:
    """Its model and threshold, and its counts, alert rate, drift and real precision by day."""
    return services.store.stream_view.figures(services.store.streams.find(name))


@router.patch("/{name}", responses=problems(404, 409))
async def change_stream(name: Name, patch: StreamPatch, request: Request, services: Uses) -> Stream:
    """Set its model, threshold or webhook. The old model answers until the new one is loaded."""
    store, patch = services.store, _signed(patch, request)
    await to_thread.run_sync(store.streams.check, patch)
    if patch.model_id is not None:
        model = await to_thread.run_sync(store.models.get, patch.model_id)
        patch = patch.model_copy(update={"model_id": model.id})
    if patch.model_id or (patch.threshold is None and "threshold" in patch.model_fields_set):
        await services.scorer.ask(name, change=patch.model_dump(exclude_unset=True))
    else:
        await to_thread.run_sync(store.streams.change, name, patch)
    return await to_thread.run_sync(get_stream, name, services)


@router.delete("/{name}", status_code=204, responses=problems(404, 409))
def delete_stream(
    name: Name,
    services: Uses,
    cascade: Annotated[
        bool, Query(description="Delete it even if it holds verdicts.", examples=[False])
    ] = False,
) -> None:
    """Delete a stream with its decisions. Its snapshots and models stay."""
    services.store.streams.delete(name, cascade)


@router.get("/{name}/events", responses=problems(404))
def list_decisions(
    name: Name, query: Annotated[DecisionQuery, Query()], services: Uses
) -> Page[RecordedDecision]:
    """The decisions as they were given, each with its row and the label that it has now."""
    stream = services.store.streams.find(name)
    return services.store.stream_view.decisions(stream, query, query.offset(), query.limit)


@router.post(
    "/{name}/verdicts",
    status_code=201,
    responses=problems(404, 408, 409, 413, 507),
    openapi_extra={"requestBody": VERDICTS_BODY},
)
async def add_stream_verdicts(
    request: Request, name: Name, _: Annotated[VerdictOptions, Query()], services: Uses
) -> AddedVerdicts:
    """Add verdicts or chargebacks, as on a graph. They count for every event that comes later."""
    streams = services.store.streams
    stream = await to_thread.run_sync(streams.find, name)

    def check(test: Callable[[Graph, list[str]], None], ids: list[str]) -> None:
        if undecided := streams.undecided(stream, ids):
            test(streams.of_base(name, services.graph), undecided)

    async def exist(ids: list[str]) -> None:
        await to_thread.run_sync(check, partial(check_nodes, graph_name=name), ids)

    whole_graph = partial(services.snapshots.advance, name)
    items, warnings = await receive_verdicts(request, services, exist, whole_graph)
    await to_thread.run_sync(
        check, check_events, [one.id for one in items if one.label is not None]
    )
    added = await to_thread.run_sync(streams.add_verdicts, stream, items, request.state.key_name)
    return added.model_copy(update={"warnings": warnings + added.warnings})


@router.get("/{name}/verdicts", response_model=Page[Verdict], responses=AS_CSV | problems(404))
def list_stream_verdicts(
    name: Name, query: Annotated[VerdictQuery, Query()], services: Uses
) -> Page[Verdict] | Response:
    """Its log of verdicts, with those of the graph that it started from."""
    log, streams = services.store.verdicts, services.store.streams
    if query.format == "json":
        return streams.of_base(
            name, lambda base: log.list(base, query, query.offset(), query.limit)
        )
    pages = streams.of_base(name, lambda base: list(log.pages(base, query)))
    headers = attachment(f"{name} verdicts", "csv")
    return StreamingResponse(verdicts_as_csv(pages), media_type=MEDIA_TYPES["csv"], headers=headers)


@router.post("/{name}/snapshot", status_code=201, responses=problems(404, 409, 413, 507))
async def take_snapshot(name: Name, response: Response, services: Uses) -> GraphInfo:
    """Store a graph of all that the stream holds, with its verdicts."""
    graph = await services.snapshots.take(name)
    response.headers["Location"] = f"/v1/graphs/{graph.id}"
    return graph


@router.post("/{name}/retrain", status_code=202, responses=problems(404, 409, 413, 429, 507))
async def retrain_stream(
    name: Name,
    request: Request,
    response: Response,
    services: Uses,
    asked: Annotated[Retraining, Body()] = Retraining(),  # noqa: B008
) -> Job:
    """Train on a snapshot, and promote the model if it is no worse than the recorded decisions.

    The job's result has the `comparison`. While one such job is unfinished, the answer is that job.
    """
    store = services.store
    stream = await to_thread.run_sync(store.streams.find, name)
    if (job := await to_thread.run_sync(store.retrainings.unfinished, stream)) is None:
        graph = await services.snapshots.take(name)
        submission = stream, str(graph.id), _signed(asked, request)
        job = await to_thread.run_sync(store.retrainings.submit, *submission)
        await to_thread.run_sync(services.broker.wake, job.id, job.config.device)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.get("/{name}/history", responses=problems(404))
def list_stream_history(
    name: Name, paging: Annotated[Paging, Query()], services: Uses
) -> Page[StreamChange]:
    """Each change of model or threshold, oldest first: when, by whom and why."""
    return paging.page(services.store.stream_view.history(services.store.streams.find(name)))


def _signed(asked: _Asked, request: Request) -> _Asked:
    return asked.model_copy(update={"by": request.state.key_name or asked.by})


def _parse(body: bytearray) -> NewEvents:
    try:
        return NewEvents.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        if (faults := error.errors())[0]["type"] == "too_long":
            raise TooLargeError(f"Send at most {MAX_EVENTS:,} events in a request.") from None
        raise invalid_request(faults) from None
