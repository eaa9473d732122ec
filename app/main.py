"""Puts the HTTP application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry, ProcessCollector

from steadygraph.app import openapi
from steadygraph.app.access import AccessControl
from steadygraph.app.head import HeadAsGet
from steadygraph.app.observe import Observe
from steadygraph.app.problems import handle_errors, problems
from steadygraph.app.routes import graphs, jobs, models, results, review, service, streams, verdicts
from steadygraph.app.routes.dashboard import serve_dashboard
from steadygraph.app.services import Services
from steadygraph.app.strictness import BodyLimit, refuse_unknown_options
from steadygraph.app.vanished import vanished_is_not_found
from steadygraph.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Services]]:
        services = Services(settings)
        services.start()
        try:
            yield {"services": services}
        finally:
            services.stop()

    # This variant serves the reference page's scripts itself, for machines without the internet.
    app: FastAPI = FastAPIOffline(
        title="steadygraph",
        version=version("steadygraph"),
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/static/reference",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    app.include_router(service.probes)
    app.include_router(
        streams.intake,
        dependencies=[Depends(refuse_unknown_options)],
        responses=problems(401, 403, 422, 503),
    )
    for routes in (jobs, results, review, graphs, verdicts, models, streams, service):
        app.include_router(
            routes.router,
            dependencies=[Depends(refuse_unknown_options), Depends(vanished_is_not_found)],
            responses=problems(401, 403, 422, 503),
        )
    serve_dashboard(app)
    handle_errors(app)
    _add_middleware(app, settings)
    generate = app.openapi
    app.openapi = cache(lambda: openapi.complete(generate()))  # type: ignore[method-assign]
    return app


def _add_middleware(app: FastAPI, settings: Settings) -> None:
    """The last one added sees a request first."""
    app.state.registry = CollectorRegistry()
    ProcessCollector(registry=app.state.registry)
    app.add_middleware(HeadAsGet)
    app.add_middleware(BodyLimit, idle_seconds=settings.upload_idle_seconds)
    app.add_middleware(AccessControl, settings=settings)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[
                *("Content-Disposition", "ETag", "Location", "Retry-After"),
                *("X-Read-Only", "X-Request-ID"),
            ],
        )
    app.add_middleware(Observe, registry=app.state.registry)
