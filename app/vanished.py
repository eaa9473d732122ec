"""Tells a request that raced a deletion from one that met damaged storage."""

from collections.abc import AsyncIterator

from anyio import to_thread
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from steadygraph.app.services import Uses
from steadygraph.errors import SteadygraphError

_STORAGE_FAULTS = ("damaged_", "files_missing", "storage_unavailable", "internal_error")


async def vanished_is_not_found(request: Request, services: Uses) -> AsyncIterator[None]:
    """A row is deleted before its files, so once they fail, the database knows the cause."""
    try:
        yield
    except (RequestValidationError, HTTPException):
        raise
    except Exception as error:
        if not isinstance(error, SteadygraphError) or error.code.startswith(_STORAGE_FAULTS):
            store = services.store
            finders = {"graph": store.graphs.get, "job": store.jobs.get, "model": store.models.get}
            for kind, find in finders.items():
                if key := request.path_params.get(f"{kind}_id"):
                    await to_thread.run_sync(find, key)
        raise
