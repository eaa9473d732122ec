"""The HTTP status of each kind of error, for the API one way and the client the other."""

from steadygraph import errors

_STATUSES: dict[type[errors.SteadygraphError], int] = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.QueueFullError: 429,
    errors.UnavailableError: 503,
    errors.StorageFullError: 507,
}


def status_of(error: errors.SteadygraphError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def error_class_of(status: int) -> type[errors.SteadygraphError]:
    kinds = (kind for kind, known in _STATUSES.items() if known == status)
    return next(kinds, errors.SteadygraphError)
