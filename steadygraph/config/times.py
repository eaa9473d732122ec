"""Moments and spans of time in a job's fields: ISO 8601, or a number in the graph's own unit."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError

_DURATION = TypeAdapter(timedelta)


def moment_in_seconds(text: str) -> float:
    """Since 1970. A moment without a zone is in UTC, as in an upload."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("give a date such as 2026-03-01, or a number") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def span_in_seconds(text: str) -> float:
    try:
        return _DURATION.validate_python(text).total_seconds()
    except ValidationError:
        raise ValueError("give an ISO 8601 duration such as P14D, or a number") from None


def shown_span(span: float, dated: bool) -> str | float:
    """As `label_delay` takes it."""
    return (
        str(_DURATION.dump_python(timedelta(seconds=round(span)), mode="json")) if dated else span
    )


def _number_if_any(value: Any) -> Any:
    """Flags and forms send numbers as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def _check_moment(value: str | float) -> str | float:
    if isinstance(value, str):
        moment_in_seconds(value)
    return value


def _check_span(value: str | float) -> str | float:
    if not (span_in_seconds(value) if isinstance(value, str) else value) >= 0:
        raise ValueError("a delay cannot be negative")
    return value


Moment = Annotated[str | float, BeforeValidator(_number_if_any), AfterValidator(_check_moment)]
Span = Annotated[str | float, BeforeValidator(_number_if_any), AfterValidator(_check_span)]
