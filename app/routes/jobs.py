"""Submitting, watching, cancelling and deleting jobs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Body, Header, Path, Query, Request, Response
from fastapi.openapi.models import Example
from fastapi.responses import StreamingResponse

from steadygraph.app.conditional import NOT_MODIFIED, Tagged
from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems, validated
from steadygraph.app.services import Services, Uses
from steadygraph.config.base import documented
from steadygraph.config.job import JobConfig
from steadygraph.errors import SteadygraphError
from steadygraph.schemas.common import EXAMPLE_GRAPH_ID, EXAMPLE_JOB_ID, Page
from steadygraph.schemas.jobs import Epoch, Job, JobStatus

log = logging.getLogger(__name__)

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

JobId = Annotated[str, Path(description="The job's id.", examples=[EXAMPLE_JOB_ID])]

# The route validates in its thread, as a large experiment would hold up the event loop.
_BODY = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/JobConfig"}}}}
_EVENT_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 15
_EVENT_EXAMPLE = (
    'id: 1\nevent: epoch\ndata: {"epoch":1,…}\n\nevent: job\ndata: {"status":"running",…}\n\n'
)
_EXAMPLE_FIELDS: dict[str, dict[str, Any]] = {
    "The default": {},
    "AirGNN with debiasing": {"model": "airgnn", "debias": "dvd", "params": {"epochs": 200}},
    "Anomalies without labels": {"kind": "detect"},
    "A stored model on another graph": {"kind": "predict", "model_id": "fraud-latest"},
    "An experiment": {"kind": "experiment"},
}
_REQUESTS = {
    summary: Example(value={"graph_id": EXAMPLE_GRAPH_ID, **fields})
    for summary, fields in _EXAMPLE_FIELDS.items()
}


class JobQuery(Paging):
    status: JobStatus | None = documented("Only jobs in this state.", "running", None)
    graph_id: str | None = documented("Only jobs on this graph.", EXAMPLE_GRAPH_ID, None)


class HistoryQuery(Paging):
    limit: int = documented("The most epochs on a page.", 200, 10_000, ge=1, le=10_000)


@router.post(
    "",
    status_code=202,
    responses=problems(404, 409, 413, 429, 507),
    openapi_extra={"requestBody": _BODY},
)
def submit_job(
    body: Annotated[Any, Body(openapi_examples=_REQUESTS)],
    response: Response,
    services: Uses,
    idempotency_key: Annotated[
        str | None,
        Header(
            description="A repeat with the same key returns the first job instead of a second.",
            examples=["nightly-2026-01-15"],
            max_length=255,
        ),
    ] = None,
) -> Job:
    """Queue a job. `Location` says where to poll it."""
    job = services.store.jobs.submit(validated(JobConfig, body), idempotency_key or None)
    log.info("Job accepted", extra={"job_id": job.id, "kind": job.kind})
    if job.status == "queued":
        services.broker.wake(job.id, job.config.device)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.get("", response_model=Page[Job], responses=NOT_MODIFIED)
def list_jobs(request: Request, query: Annotated[JobQuery, Query()], services: Uses) -> Response:
    """Jobs, newest first."""
    page = services.store.jobs.list(query.status, query.graph_id, query.limit, query.cursor)
    return Tagged.of(page).answer(request)


@router.get("/{job_id}", response_model=Job, responses=NOT_MODIFIED | problems(404))
async def get_job(
    request: Request,
    job_id: JobId,
    services: Uses,
    wait: Annotated[
        float,
        Query(
            description="Hold the answer until the job is final, for this many seconds; "
            "more than 60 counts as 60.",
            examples=[0],
            ge=0,
            allow_inf_nan=False,
        ),
    ] = 0,
) -> Response:
    """A job's state and progress."""
    snapshot = await services.job_reader.read_when_final(job_id, min(wait, 60))
    return snapshot.document.answer(request)


@router.get("/{job_id}/history", response_model=Page[Epoch], responses=NOT_MODIFIED | problems(404))
def get_history(
    request: Request, job_id: JobId, query: Annotated[HistoryQuery, Query()], services: Uses
) -> Response:
    """The training curves so far. The cursor is the number of points to skip."""
    later = services.store.jobs.history(job_id, after=query.offset())
    page = query.page_with(list(later[: query.limit]), query.offset() + len(later))
    return Tagged.of(page).answer(request)


@router.get(
    "/{job_id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {"example": _EVENT_EXAMPLE}}}}
    | {204: {"description": "The job is final, and no epoch follows Last-Event-ID."}}
    | problems(404),
)
async def stream_events(
    job_id: JobId,
    services: Uses,
    last_event_id: Annotated[
        int | None, Header(description="Resume after this many epochs.", examples=[0], ge=0)
    ] = None,
) -> Response:
    """Server-sent events: `epoch` for each point of the curves, `job` for each change of state.

    The stream ends with the job's final state, or when the job is deleted.
    """
    is_final = (await services.job_reader.read(job_id)).final
    history = services.store.jobs.history
    # EventSource reconnects to a stream that has ended, until it is told 204.
    if (
        is_final
        and last_event_id is not None
        and not await to_thread.run_sync(history, job_id, last_event_id)
    ):
        return Response(status_code=204)
    return StreamingResponse(
        _events(services, job_id, last_event_id or 0),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
    )


@router.post("/{job_id}/cancel", responses=problems(404, 409))
def cancel_job(job_id: JobId, services: Uses) -> Job:
    """Cancel a queued or running job. One that has succeeded or failed answers 409."""
    return services.store.jobs.cancel(job_id)


@router.delete("/{job_id}", status_code=204, responses=problems(404, 409))
def delete_job(job_id: JobId, services: Uses) -> None:
    """Delete a finished job and its result. A model that it trained stays."""
    services.delete_job(job_id)


async def _events(services: Services, job_id: str, sent: int) -> AsyncIterator[bytes]:
    etag, silent_seconds = None, 0.0
    while True:
        # The state comes first, so that a final one is never sent with epochs missing.
        try:
            snapshot = await services.job_reader.read(job_id)
            epochs = await to_thread.run_sync(services.store.jobs.history, job_id, sent)
        except SteadygraphError:  # Deleted, or an outage: reconnecting tells the client which.
            return
        for epoch in epochs:
            sent += 1
            yield f"id: {sent}\nevent: epoch\ndata: {epoch.model_dump_json()}\n\n".encode()
            await asyncio.sleep(0)  # Sending yields only to a full socket.
        if snapshot.document.etag != etag or silent_seconds > _KEEP_ALIVE_SECONDS:
            etag, silent_seconds = snapshot.document.etag, 0.0
            # The id makes a client say that it is reconnecting, even after a job without epochs.
            last_id = b"id: %d\n" % sent if snapshot.final else b""
            yield b"%bevent: job\ndata: %b\n\n" % (last_id, snapshot.document.body)
        if snapshot.final:
            return
        await asyncio.sleep(_EVENT_SECONDS)
        silent_seconds += _EVENT_SECONDS
