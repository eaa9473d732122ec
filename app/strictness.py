"""Refusals on every route: unknown query options, and bodies too long or too slow."""

import re
from difflib import get_close_matches

from anyio import fail_after
from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steadygraph.errors import InvalidInputError, TooLargeError

_MAX_BODY_BYTES = 2**20
# These routes take files or nodes, and state their own limits.
_OWN_LIMIT = re.compile(
    r".*/v1/(graphs|graphs/[^/]+/(append|verdicts)|models|models/[^/]+/predict"
    r"|streams/[^/]+/(events|verdicts))"
)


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
    def __init__(self, app: ASGIApp, idle_seconds: float) -> None:
        self._app = app
        self._idle_seconds = idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") in (None, "GET", "HEAD"):
            return await self._app(scope, receive, send)
        received, is_whole = 0, False

        async def receive_within_limit() -> Message:
            nonlocal received, is_whole
            try:
                # After the body, a route listens only for the client leaving.
                with fail_after(None if is_whole else self._idle_seconds):
                    message = await receive()
            except TimeoutError:
                detail = (
                    f"Nothing more of the body arrived for {self._idle_seconds:g} s, the limit "
                    "upload_idle_seconds. Nothing was stored; send it again."
                )
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            received += len(message.get("body", b""))
            is_whole = not message.get("more_body")
            if received > _MAX_BODY_BYTES and not _OWN_LIMIT.fullmatch(scope["path"]):
                raise TooLargeError(
                    f"This route takes a body of at most {_MAX_BODY_BYTES:,} bytes. "
                    "Upload graphs to /v1/graphs."
                )
            return message

        return await self._app(scope, receive_within_limit, send)
