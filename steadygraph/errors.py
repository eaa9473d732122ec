"""Every error that steadygraph raises on purpose. Each has a stable code and names its cause."""

from typing import Any

__all__ = [
    "ConflictError", "ForbiddenError", "InvalidInputError", "JobError", "NotFoundError",
    "QueueFullError", "SteadygraphError", "StorageFullError", "TooLargeError", "UnauthorizedError",
    "UnavailableError",
]  # fmt: skip


class SteadygraphError(Exception):
    """`detail` is shown to users: it names the cause and the way out, and holds no path."""

    code = "internal_error"

    def __init__(
        self, detail: str, *, code: str | None = None, fields: dict[str, Any] | None = None
    ) -> None:
        super().__init__(detail)
        self.fields = fields or {}
        """What a program needs to act on it, as further members of the problem."""
        self.detail = detail
        if code is not None:
            self.code = code


class InvalidInputError(SteadygraphError):
    """The content of a file, request or setting is wrong."""

    code = "invalid_input"


class TooLargeError(SteadygraphError):
    """A stated limit is exceeded."""

    code = "too_large"


class NotFoundError(SteadygraphError):
    """No resource has this id."""

    code = "not_found"


class ConflictError(SteadygraphError):
    """The resource is in the wrong state for the request."""

    code = "conflict"


class UnauthorizedError(SteadygraphError):
    """The API key is missing or unknown."""

    code = "unauthorized"


class ForbiddenError(SteadygraphError):
    """The key, host or origin may not do this."""

    code = "forbidden"


class QueueFullError(SteadygraphError):
    """Too many jobs are waiting."""

    code = "queue_full"


class UnavailableError(SteadygraphError):
    """A part of the service is down or overloaded; the same request may succeed later."""

    code = "unavailable"


class StorageFullError(SteadygraphError):
    """There is no room left to store the data."""

    code = "storage_full"


class JobError(SteadygraphError):
    """A job cannot produce a result, and trying again unchanged would not help."""

    code = "job_failed"


# Polars, NumPy, SQLite and S3 report a full disk in words only, without an errno.
_DISK_FULL_PHRASES = (
    "no space left", "quota exceeded", "file too large", "requested and", "disk is full",
    "storagefull", "storage backend has reached",
)  # fmt: skip


def is_disk_full(error: BaseException) -> bool:
    return any(phrase in str(error).lower() for phrase in _DISK_FULL_PHRASES)


def disk_full_error() -> StorageFullError:
    return StorageFullError(
        "The service's storage is full. Delete graphs, jobs or models that are no longer needed, "
        "or give it more room, then try again."
    )
