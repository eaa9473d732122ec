"""Structured logs: JSON lines for machines, plain lines on a terminal, and no secret in either."""

import logging
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from structlog import dev, processors, stdlib
from structlog.contextvars import bound_contextvars, merge_contextvars
from structlog.typing import EventDict

if TYPE_CHECKING:
    from steadygraph.settings import Settings

log_context = bound_contextvars
"""Adds fields such as `request_id` or `job_id` to everything logged inside the block."""

_JSON_NAMES = {"event": "message", "timestamp": "time", "exception": "traceback"}
_TALKATIVE_LIBRARIES = (
    "aiobotocore", "alembic", "botocore", "celery", "fsspec", "httpcore", "httpx", "kombu",
    "numba", "s3fs", "uvicorn",
)  # fmt: skip


def configure_logging(settings: "Settings", role: str) -> None:
    """Send this process's logs to stderr. A call's `extra` becomes fields of its line."""
    on_terminal = sys.stderr.isatty()
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not on_terminal)
    formatter = stdlib.ProcessorFormatter(
        processors=[
            merge_contextvars,
            stdlib.ExtraAdder(),
            stdlib.add_log_level,
            processors.TimeStamper("iso" if as_json else "%H:%M:%S"),
            processors.format_exc_info,
            stdlib.ProcessorFormatter.remove_processors_meta,
            partial(_own_fields, role, _JSON_NAMES if as_json else {}, _secrets(settings)),
            # Quoting keeps a user's text from forging a line or steering the terminal.
            processors.JSONRenderer()
            if as_json
            else dev.ConsoleRenderer(colors=on_terminal, repr_native_str=True, sort_keys=False),
        ]
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
    for library in _TALKATIVE_LIBRARIES:
        logging.getLogger(library).setLevel(max(logging.WARNING, logging.getLogger().level))


def _own_fields(
    role: str, names: dict[str, str], secrets: Sequence[str], _: Any, __: str, fields: EventDict
) -> EventDict:
    # Uvicorn repeats its message in colour, and Celery attaches a task's arguments.
    return {"role": role} | {
        names.get(name, name): _hidden(value, secrets)
        for name, value in fields.items()
        if name not in ("color_message", "data", "message")
    }


def _hidden(value: Any, secrets: Sequence[str]) -> Any:
    if value is None or isinstance(value, bool | int | float):
        return value
    text = str(value)
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def _secrets(settings: "Settings") -> list[str]:
    urls = (settings.database_url, settings.broker_url, settings.storage_url)
    passwords = [urlsplit(url).password for url in urls if url]
    found = [*settings.keys, settings.s3_secret_key, *passwords]
    found += settings.webhook_secret
    # Longest first, in case one secret contains another.
    return sorted(filter(None, found), key=len, reverse=True)
