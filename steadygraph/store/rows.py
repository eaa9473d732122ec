"""What the tables have in common: ids, times, JSON and paging."""

import base64
import json
import re
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import func

from steadygraph.errors import InvalidInputError, NotFoundError
from steadygraph.schemas.common import Page
from steadygraph.store.database import AnyRow, AnySelect, Database

Item = TypeVar("Item")

_ID = re.compile(r"[gjm]_[0-9a-f]{16}")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def looks_like_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def storable(text: str) -> str:
    """`text` with a replacement character for each NUL or lone surrogate, which SQL refuses."""
    return _UNSTORABLE.sub("\ufffd", text)


def not_found(kind: str, key: str) -> NotFoundError:
    known_by = "id or name" if kind == "model" else "id"
    return NotFoundError(
        f"No {kind} has the {known_by} {key[:200]!r}. GET /v1/{kind}s lists those that exist."
    )


def to_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


def to_json(value: Any) -> str:
    """ASCII JSON of plain values and pydantic models."""
    return json.dumps(value, separators=(",", ":"), default=_dump_model)


def _dump_model(model: BaseModel) -> Any:
    return model.model_dump(mode="json")


def newest_first(
    database: Database,
    query: AnySelect,
    limit: int,
    cursor: str | None,
    convert: Callable[[AnyRow], Item],
) -> Page[Item]:
    """One page of `query`. Rows added or deleted meanwhile do not shift the later pages."""
    seq = query.selected_columns.seq
    remaining = query if cursor is None else query.where(seq < _decode(cursor))
    rows = database.read(remaining.order_by(seq.desc()).limit(limit + 1))
    total = database.read(query.with_only_columns(func.count(seq)))[0][0]
    next_cursor = _encode(rows[limit - 1].seq) if len(rows) > limit else None
    return Page(items=[convert(row) for row in rows[:limit]], total=total, next_cursor=next_cursor)


def _encode(seq: int) -> str:
    return base64.urlsafe_b64encode(b"s%d" % seq).decode().rstrip("=")


def _decode(cursor: str) -> int:
    try:
        seq = int(base64.urlsafe_b64decode(cursor + "==")[1:])
    except ValueError:
        seq = -1
    if not 0 <= seq < 2**63 or _encode(seq) != cursor:
        raise InvalidInputError(
            "The cursor is not one that this list gave out. Pass `next_cursor` unchanged.",
            code="invalid_cursor",
        )
    return seq
