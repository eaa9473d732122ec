"""Refusals that apply to every route: unknown query options and oversized JSON bodies."""

import re
from difflib import get_close_matches

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steadygraph.errors import InvalidInputError, TooLargeError

_MAX_BODY_BYTES = 2**20
# These routes take files or nodes, and state their own limits.
_OWN_LIMIT = re.compile(r".*/v1/(graphs|models|models/[^/]+/predict)")


async def refuse_unknown_options(request: Request) -> None:
    """A misspelt filter must not quietly return unfiltered rows."""
    if not request.scope["query_string"]:
        return
    operation = request.app.openapi()["paths"][request.scope["route"].path_format]
    parameters = operation[request.method.lower()].get("parameters", [])
    known = {entry["name"]: entry["schema"] for entry in parameters if entry["in"] == "query"}
    for name in request.query_params:
        if name not in known:
            close = get_close_matches(name, known, 1)
            hint = (
                f"Did you mean {close[0]}?" if close else f"It takes {', '.join(known) or 'none'}."
            )
            raise InvalidInputError(
                f"{name!r} is not an option of this route. {hint}", code="unknown_field"
            )
        is_list = any(
            choice.get("type") == "array" for choice in known[name].get("anyOf", [known[name]])
        )
        if not is_list and len(request.query_params.getlist(name)) > 1:
            raise InvalidInputError(f"Give the option {name} only once.", code="invalid_request")


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > _MAX_BODY_BYTES and not _OWN_LIMIT.fullmatch(scope["path"]):
                raise TooLargeError(
                    f"This route takes a body of at most {_MAX_BODY_BYTES:,} bytes. "
                    "Upload graphs to /v1/graphs."
                )
            return message

        await self._app(scope, receive_within_limit, send)
