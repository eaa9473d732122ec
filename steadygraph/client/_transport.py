"""HTTP with safe retries. Only steadygraph's own errors leave this module."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from steadygraph.client._convert import to_json
from steadygraph.client._files import FormPart
from steadygraph.errors import InvalidInputError, SteadygraphError, UnavailableError
from steadygraph.schemas.statuses import error_class_of

_REFUSED = (429, 503)
_LOST_BY_A_PROXY = (502, 504)
_PAGE_SIZE = 10_000
_LONGEST_PAUSE_SECONDS = 30.0


def segment(text: str) -> str:
    """`text` as one path segment. Dots are escaped because URL libraries resolve `..`."""
    return quote(text, safe="").replace(".", "%2E")


class Transport:
    def __init__(self, url: str, api_key: str | None, timeout_seconds: float, retries: int) -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidInputError(f"The URL {url!r} must start with http:// or https://.")
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        try:
            # A proxy named in the environment cannot reach this machine's loopback.
            is_remote = httpx.URL(url).host not in ("localhost", "127.0.0.1", "::1")
            self._http = httpx.Client(
                base_url=url, headers=headers, timeout=timeout_seconds, trust_env=is_remote
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise InvalidInputError(f"The URL or the API key is malformed: {error}") from None
        self._retries = retries

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        once: bool = False,
    ) -> Any:
        """Returns the JSON answer. `once` is for a request that must not arrive twice."""
        request = self._request(
            method,
            path,
            params=_given(query or {}),
            headers={"Content-Type": "application/json", **(headers or {})},
            content=None if body is None else to_json(body),
        )
        return _json(self._send(request, repeatable=not once and method != "DELETE"))

    def post_files(self, path: str, files: Sequence[FormPart], query: Mapping[str, Any]) -> Any:
        with ExitStack() as stack:
            try:
                parts = [
                    (field, (name, stack.enter_context(file.open("rb"))))
                    for field, name, file in files
                ]
            except OSError as error:
                raise InvalidInputError(
                    f"Cannot read {error.filename}: {error.strerror}."
                ) from None
            # Reading a large upload takes as long as it takes.
            timeout = httpx.Timeout(self._http.timeout.connect, read=None)
            request = self._request(
                "POST", path, params=_given(query), files=parts, timeout=timeout
            )
            return _json(self._send(request, repeatable=False))

    def items(
        self, path: str, query: Mapping[str, Any], limit: int | None, page_size: int | None = None
    ) -> Iterator[Any]:
        """The entries of a list, page after page."""
        cursor, left, most = None, limit, page_size or _PAGE_SIZE
        while left is None or left > 0:
            size = min(left or most, most)
            page = self.call("GET", path, query={**query, "limit": size, "cursor": cursor})
            yield from page["items"]
            left = None if left is None else left - len(page["items"])
            if (cursor := page.get("next_cursor")) is None:
                return

    def download(self, path: str, query: Mapping[str, Any], target: Path) -> Path:
        """Save the answer as `target`, which is left alone unless all of it arrives."""
        request = self._request("GET", path, params=_given(query))
        response = self._send(request, repeatable=True, stream=True)
        partial = target.with_name(f"{target.name}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines(response.iter_bytes())
            return partial.replace(target)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from error
        except OSError as error:
            raise InvalidInputError(f"Cannot write {target}: {error.strerror}.") from error
        finally:
            response.close()
            partial.unlink(missing_ok=True)

    def _request(self, method: str, path: str, **parts: Any) -> httpx.Request:
        try:
            return self._http.build_request(method, path, **parts)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise InvalidInputError(f"An option or header cannot be sent: {error}.") from None

    def _send(
        self, request: httpx.Request, *, repeatable: bool, stream: bool = False
    ) -> httpx.Response:
        """A request that is not `repeatable` is sent again only if it surely had no effect."""
        transient = _REFUSED + _LOST_BY_A_PROXY if repeatable else _REFUSED
        for attempt in count():
            may_retry = attempt < self._retries
            pause_seconds = 0.25 * 2**attempt
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    break
                response.read()
            except httpx.HTTPError as error:
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if not (may_retry and (repeatable or unsent)):
                    raise self._unreachable(error) from error
            else:
                if not (may_retry and response.status_code in transient):
                    raise _error_of(response)
                if (asked := response.headers.get("Retry-After", "")).isdigit():
                    pause_seconds = max(pause_seconds, int(asked))
            time.sleep(min(pause_seconds, _LONGEST_PAUSE_SECONDS))
        return response

    def _unreachable(self, error: httpx.HTTPError) -> UnavailableError:
        address = self._http.base_url.copy_with(userinfo=b"")
        return UnavailableError(
            f"No answer from {address} ({error}). Check the URL and that the service is running.",
            code="unreachable",
        )


def _given(query: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


def _json(response: httpx.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise SteadygraphError(
            "The answer is not JSON. Check that the URL leads to steadygraph.", code="bad_answer"
        ) from None


def _error_of(response: httpx.Response) -> SteadygraphError:
    kind = error_class_of(response.status_code)
    try:
        problem = response.json()
        fields = {name: problem[name] for name in ("candidates", "columns") if name in problem}
        return kind(problem["detail"], code=problem["code"], fields=fields)
    except (ValueError, KeyError, TypeError):
        return kind(f"The server answered {response.status_code} {response.reason_phrase}.")
