"""Who may do what: API keys, and without keys the Host and Origin that a browser sends."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Iterable
from hashlib import sha256

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steadygraph.app.problems import problem_for
from steadygraph.errors import ForbiddenError, SteadygraphError, UnauthorizedError
from steadygraph.settings import Settings, key_names

PROBES = ("/healthz", "/readyz")

_DASHBOARD = re.compile(r"/|/static/.*")
# A browser cannot send a bearer key to these pages, but it can ask for a password.
_REFERENCE = ("/docs", "/openapi.json")
_ASK_FOR_PASSWORD = {"WWW-Authenticate": 'Basic realm="Enter an API key as the password"'}
_ONLINE_PREDICTION = re.compile(r"/v1/models/[^/]+/predict")
_HOST = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[^:]+))(?::\d*)?")


class AccessControl:
    """Sits in front of routing, so that no route can forget it and no refused body is read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._full_keys = _digests(settings.api_keys)
        self._read_keys = _digests(settings.read_keys)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (path := scope["path"]) not in PROBES:
            try:
                may_write, name = self._check(scope["method"], path, Headers(scope=scope))
            except SteadygraphError as error:
                ask = isinstance(error, UnauthorizedError) and path in _REFERENCE
                refusal = problem_for(error, _ASK_FOR_PASSWORD if ask else None)
                return await refusal(scope, receive, send)
            # `read_only` is for a GET that keeps a record of what it gave out.
            read_only = not may_write or scope["method"] == "HEAD"
            scope.setdefault("state", {}).update(read_only=read_only, key_name=name)
            if not may_write and not _DASHBOARD.fullmatch(path):
                send = _marked_read_only(send)
        return await self._app(scope, receive, send)

    def _check(self, method: str, path: str, headers: Headers) -> tuple[bool, str | None]:
        """Whether the client may write, and the name of its key."""
        if not (self._full_keys or self._read_keys):
            self._check_host(headers.get("host", ""))
            self._check_origin(headers)
            return True, None
        if _DASHBOARD.fullmatch(path):
            return False, None
        return self._check_key(method, path, headers.get("authorization", ""))

    def _check_key(self, method: str, path: str, authorization: str) -> tuple[bool, str | None]:
        digest = sha256(_presented_key(authorization, path in _REFERENCE)).digest()
        full, read_only = _among(digest, self._full_keys), _among(digest, self._read_keys)
        if not (full or read_only):
            raise UnauthorizedError("Send a valid API key in the header Authorization: Bearer KEY.")
        changes_nothing = method in ("GET", "HEAD") or (
            method == "POST" and _ONLINE_PREDICTION.fullmatch(path)
        )
        if not (full or changes_nothing):
            raise ForbiddenError("This key is read-only. Use a full key.", code="read_only_key")
        return full, self._full_keys.get(digest)

    def _check_host(self, host: str) -> None:
        """A page that points its own name at this machine gives itself away by that name."""
        parts = _HOST.fullmatch(host.lower())
        name = (parts["v6"] or parts["name"]) if parts else ""
        if name == "localhost" or {name, "*"} & set(self._settings.allowed_hosts):
            return
        try:
            if ipaddress.ip_address(name).is_loopback or self._settings.allow_open_access:
                return
        except ValueError:
            pass
        raise ForbiddenError(
            f"Without API keys the Host {host!r} is refused. Use localhost, set "
            "STEADYGRAPH_API_KEYS, or list the name in STEADYGRAPH_ALLOWED_HOSTS.",
            code="foreign_host",
        )

    def _check_origin(self, headers: Headers) -> None:
        origin = headers.get("origin")
        if origin is None or origin.partition("://")[2].lower() == headers.get("host", "").lower():
            return
        if not {origin, "*"} & set(self._settings.cors_origins):
            raise ForbiddenError(
                f"Requests from the Origin {origin!r} are refused. "
                "List it in STEADYGRAPH_CORS_ORIGINS to allow them.",
                code="foreign_origin",
            )


def _marked_read_only(send: Send) -> Send:
    """So that a client can say so before an action fails."""

    async def marked(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)["X-Read-Only"] = "true"
        await send(message)

    return marked


def _digests(keys: Iterable[str]) -> dict[bytes, str | None]:
    # Digests have one length, so comparing them does not reveal a key's.
    return {sha256(key.encode()).digest(): name for key, name in key_names(keys).items()}


def _among(digest: bytes, known: Iterable[bytes]) -> bool:
    return sum(hmac.compare_digest(digest, candidate) for candidate in known) > 0


def _presented_key(authorization: str, allow_password: bool) -> bytes:
    scheme, _, credentials = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic" and allow_password:
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            pass
    return b""
