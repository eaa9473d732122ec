"""The one place where errors become RFC 9457 problem documents."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from steadygraph.errors import InvalidInputError, SteadygraphError, disk_full_error, is_disk_full
from steadygraph.schemas.common import Problem
from steadygraph.schemas.statuses import status_of

MEDIA_TYPE = "application/problem+json"

_Model = TypeVar("_Model", bound=BaseModel)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_ROUTING = {
    404: ("not_found", "There is no such route. /docs lists them all."),
    405: (
        "method_not_allowed",
        "This route does not take this method. /docs lists those it takes.",
    ),
}
_MEANINGS = {
    401: "The API key is missing or unknown.",
    403: "The key is read-only, or the Host or Origin is foreign.",
    404: "Nothing has this id.",
    408: "The body stopped arriving.",
    409: "The resource is in the wrong state for this.",
    413: "A limit is exceeded.",
    422: "The request's content is wrong.",
    429: "The queue is full; retry later.",
    503: "A part of the service is down or overloaded; retry later.",
    507: "The storage is full.",
}
_SHOWN_FAULTS = 5
_SHOWN_CHARACTERS = 60


def problem_fields(status: int, code: str, detail: str) -> dict[str, Any]:
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **fields: Any
) -> Response:
    # The standard encoder, because it escapes any broken Unicode that `detail` quotes.
    body = json.dumps(problem_fields(status, code, detail) | fields)
    return Response(body, status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def problem_for(error: SteadygraphError, headers: Mapping[str, str] | None = None) -> Response:
    return problem(status_of(error), error.code, error.detail, headers, **error.fields)


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can answer with these errors."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def validated(schema: type[_Model], values: Any) -> _Model:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def invalid_request(faults: Sequence[Any]) -> InvalidInputError:
    """One error that words pydantic's findings."""
    sentences = [_describe(fault) for fault in faults[:_SHOWN_FAULTS]]
    if len(faults) > _SHOWN_FAULTS:
        sentences.append(f"There are {len(faults) - _SHOWN_FAULTS} more faults.")
    codes = {"json_invalid": "malformed_json", "extra_forbidden": "unknown_field"}
    return InvalidInputError(
        " ".join(sentences), code=codes.get(faults[0]["type"], "invalid_request")
    )


def _describe(fault: Mapping[str, Any]) -> str:
    location = list(fault["loc"])
    if location[:1] in (["body"], ["query"], ["path"], ["header"]):
        location = location[1:]
    field, given = ".".join(map(str, location)), fault.get("input")
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON: {fault['ctx']['error']} at character {field or 0}."
    if isinstance(given, bytes) and not field:
        return "Send the body as JSON, with the header Content-Type: application/json."
    if fault["type"] == "extra_forbidden":
        return f"{field} is not a known field; check its spelling against /docs."
    if fault["type"] == "missing":
        return f"{field or 'A JSON body'} is required."
    if fault["type"] == "value_error":
        message = fault["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{field}: {message}." if field else f"{message}."
    shown = "" if isinstance(given, dict | list) else f" (got {repr(given)[:_SHOWN_CHARACTERS]})"
    return f"{field or 'The body'}: {fault['msg']}{shown}."


def _allowed(request: Request) -> str:
    """Starlette names only the methods of the first route with this path."""
    methods = [
        method
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        for route in request.app.routes
        if route.matches({**request.scope, "method": method})[0] == Match.FULL
    ]
    return ", ".join(sorted({*methods, *(["HEAD"] if "GET" in methods else [])}))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(SteadygraphError)
    async def own_error(_: Request, error: SteadygraphError) -> Response:
        return problem_for(error)

    @app.exception_handler(RequestValidationError)
    async def validation_error(_: Request, error: RequestValidationError) -> Response:
        return problem_for(invalid_request(error.errors()))

    @app.exception_handler(HTTPException)
    async def framework_error(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, SteadygraphError):
            return problem_for(error.__cause__)
        if error.status_code == 400:
            detail = "The body is not valid JSON: it is not UTF-8, or is nested too deeply."
            return problem(422, "malformed_json", detail)
        if error.status_code == 408:
            return problem(408, "request_timeout", error.detail, error.headers)
        code, detail = _ROUTING.get(error.status_code, ("invalid_request", error.detail))
        headers = {"Allow": _allowed(request)} if error.status_code == 405 else error.headers
        return problem(error.status_code, code, detail, headers)

    @app.exception_handler(UnicodeEncodeError)
    async def broken_text(_: Request, error: UnicodeEncodeError) -> Response:
        # JSON can spell a lone surrogate, and pydantic fails on a message that quotes one.
        if error.encoding != "utf-8":
            raise error
        detail = "The body's text holds half of a surrogate pair. Send whole characters."
        return problem(422, "malformed_json", detail)

    @app.exception_handler(ClientDisconnect)
    async def client_gone(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "aborted", "The connection closed before the request was complete.")

    @app.exception_handler(OSError)
    async def disk_error(_: Request, error: OSError) -> Response:
        if not is_disk_full(error):
            raise error
        return problem_for(disk_full_error())
