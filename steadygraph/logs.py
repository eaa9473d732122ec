"""Structured logs: JSON lines for machines, plain lines on a terminal, and no secret in either."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from steadygraph.settings import Settings

_context: ContextVar[Mapping[str, Any]] = ContextVar("log_context", default=MappingProxyType({}))

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "color_message", "data"}
_TALKATIVE_LIBRARIES = (
    "aiobotocore", "alembic", "botocore", "celery", "fsspec", "httpcore", "httpx", "kombu",
    "numba", "s3fs", "uvicorn",
)  # fmt: skip


@contextmanager
def log_context(**fields: Any) -> Iterator[None]:
    """Add fields such as `request_id` or `job_id` to everything logged inside the block."""
    token = _context.set({**_context.get(), **fields})
    try:
        yield
    finally:
        _context.reset(token)


def configure_logging(settings: "Settings", role: str) -> None:
    """Send this process's logs to stderr. A call's `extra` becomes fields of its line."""
    as_json = settings.log_format == "json" or (
        settings.log_format == "auto" and not sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role, as_json, _secrets(settings)))
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
    for library in _TALKATIVE_LIBRARIES:
        logging.getLogger(library).setLevel(max(logging.WARNING, logging.getLogger().level))


class _Formatter(logging.Formatter):
    def __init__(self, role: str, as_json: bool, secrets: Sequence[str]) -> None:
        super().__init__()
        self._role = role
        self._as_json = as_json
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        extra = {k: v for k, v in vars(record).items() if k not in _STANDARD_ATTRIBUTES}
        fields = {name: self._hide(value) for name, value in {**_context.get(), **extra}.items()}
        message = self._hide(record.getMessage())
        trace = self._hide(self.formatException(record.exc_info)) if record.exc_info else None
        time = datetime.fromtimestamp(record.created, UTC)
        if self._as_json:
            head = {
                "time": time.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "role": self._role,
                "message": message,
            }
            return json.dumps(head | fields | ({"traceback": trace} if trace else {}))
        # JSON quoting keeps a user's text from forging a line or steering the terminal.
        pairs = "".join(f" {name}={json.dumps(value)}" for name, value in fields.items())
        line = f"{time:%H:%M:%S} {record.levelname.lower():<7} {self._role}: {message}{pairs}"
        return f"{line}\n{trace}" if trace else line

    def _hide(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float):
            return value
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _secrets(settings: "Settings") -> list[str]:
    urls = (settings.database_url, settings.broker_url, settings.storage_url)
    passwords = [urlsplit(url).password for url in urls if url]
    found = [*settings.api_keys, *settings.read_keys, settings.s3_secret_key, *passwords]
    # Longest first, in case one secret contains another.
    return sorted(filter(None, found), key=len, reverse=True)
