"""JSON answers with an ETag, and 304 for a client that already has them."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

from fastapi import Request, Response
from pydantic import BaseModel

NOT_MODIFIED: dict[int | str, dict[str, Any]] = {
    304: {"description": "Nothing has changed since the ETag sent in If-None-Match."}
}


@dataclass(frozen=True)
class Tagged:
    body: bytes
    etag: str

    @classmethod
    def of(cls, content: BaseModel) -> Self:
        body = content.model_dump_json().encode()
        return cls(body, f'"{blake2b(body, digest_size=12).hexdigest()}"')

    def answer(self, request: Request) -> Response:
        headers = {"ETag": self.etag, "Cache-Control": "private, no-cache"}
        known = request.headers.get("if-none-match", "")
        if self.etag in known or known == "*":
            return Response(status_code=304, headers=headers)
        return Response(self.body, headers=headers, media_type="application/json")
