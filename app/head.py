"""Answers HEAD on every route that takes GET."""

from anyio import CancelScope
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class HeadAsGet:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "HEAD":
            return await self._app(scope, receive, send)
        as_get = {**scope, "method": "GET"}  # A copy, as the server reads the method again.

        async def send_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                await send(message)
                await send({"type": "http.response.body"})
                answering.cancel()  # An export or an event stream would otherwise run to its end.

        with CancelScope() as answering:
            await self._app(as_get, receive, send_headers)
        scope.update(as_get, method="HEAD")
        return None
