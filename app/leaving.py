"""Stops work whose client has left."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import CancelScope
from fastapi import Request
from starlette.requests import ClientDisconnect


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Cancels the block when the connection closes. The body must have been read.

    A thread in the block ends at its next `anyio.from_thread.check_cancelled`.
    """

    async def watch(work: CancelScope) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        work.cancel()

    with CancelScope() as work:
        watching = asyncio.create_task(watch(work))
        try:
            yield
        finally:
            watching.cancel()
    if work.cancelled_caught:
        raise ClientDisconnect
