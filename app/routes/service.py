"""The state of the service itself."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from steadygraph.app.job_metrics import JobMetrics
from steadygraph.app.paging import Paging
from steadygraph.app.problems import problems
from steadygraph.app.services import Uses
from steadygraph.config.job import PARAMS_BY_KIND
from steadygraph.config.model import MODEL_NAMES, allowed_debias, default_params
from steadygraph.schemas.common import Page
from steadygraph.schemas.jobs import Worker
from steadygraph.schemas.service import Defaults, Health, ModelChoice

probes = APIRouter(tags=["service"])
router = APIRouter(tags=["service"])

_METRICS_EXAMPLE = 'steadygraph_jobs{status="queued"} 2.0\n'


@probes.get("/healthz")
async def check_alive() -> Health:
    """Answers as long as the API's process runs."""
    return Health()


@probes.get("/readyz", responses=problems(503))
def check_ready(services: Uses) -> Health:
    """Answers 503 unless the database and the file storage both answer."""
    services.store.check()
    return Health()


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"example": _METRICS_EXAMPLE}}}},
)
def get_metrics(request: Request, services: Uses) -> Response:
    """Prometheus metrics for requests, queue depth, job times and workers."""
    own = generate_latest(request.app.state.registry)
    return Response(
        own + generate_latest(JobMetrics(services.store)), media_type=CONTENT_TYPE_LATEST
    )


@router.get("/v1/workers")
def list_workers(paging: Annotated[Paging, Query()], services: Uses) -> Page[Worker]:
    """Live workers, their devices and their current jobs."""
    return paging.page(services.store.workers.list())


@router.get("/v1/defaults")
async def get_defaults() -> Defaults:
    """The `debias` values and `params` that each model takes, with their defaults."""
    return Defaults(
        models={
            name: ModelChoice(debias=list(allowed_debias(name)), params=default_params(name))
            for name in MODEL_NAMES
        },
        kinds=PARAMS_BY_KIND,
    )
