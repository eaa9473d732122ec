"""Gives each request an id, a log line and a place in the Prometheus metrics."""

import asyncio
import logging
import re
import secrets
import time
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steadygraph.app.problems import problem
from steadygraph.logs import log_context

log = logging.getLogger(__name__)

_ACCEPTED_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class Observe:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "steadygraph_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self._seconds = Histogram(
            "steadygraph_http_request_seconds",
            "Time to answer a request.",
            ["method", "route"],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _ACCEPTED_ID.fullmatch(offered) else secrets.token_hex(8)
        started, status = time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        with log_context(request_id=request_id):
            try:
                await self._app(scope, receive, send_with_id)
            except asyncio.CancelledError:  # A stopping server ends long polls this way.
                if not status:
                    detail = "The service is stopping. Try again shortly."
                    await problem(503, "stopping", detail)(scope, receive, send_with_id)
            except Exception:
                if status:  # Half an answer is out; only a broken connection can say so.
                    raise
                log.exception("Unexpected error")
                detail = f"Something unexpected went wrong. The log has it under {request_id}."
                await problem(500, "internal_error", detail)(scope, receive, send_with_id)
            finally:
                self._record(scope, status, time.perf_counter() - started)
        return None

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path: that holds users' ids, and has no bound in number.
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        # Polls and events would drown everything else.
        is_routine = method == "GET" or route.endswith("/events")
        level = logging.DEBUG if is_routine and status < 400 else logging.INFO
        if log.isEnabledFor(level):
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "seconds": round(seconds, 4),
            }
            if job_id := scope.get("path_params", {}).get("job_id"):
                fields["job_id"] = job_id[:64]
            log.log(level, "Request", extra=fields)
